"""Turn a column of times into seconds since 1970, UTC."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

from listlab.data.formats import dates
from listlab.data.formats.cells import Cells, shown
from listlab.errors import UserError

NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
# Spellings of a missing number.
MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "None")
COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
# 1e11 is the year 5138 in seconds and 1973 in milliseconds, so size tells the unit.
UNIT_BOUNDS = (1e11, 1e14, 1e17)
# Spreadsheets count days from 1899-12-30. These bounds are the years 1954 and 2119.
SERIAL_DAYS, SERIAL_EPOCH = (20_000, 80_000), 25_569
NO_TIME = "has no time; fill it in, or set `columns: {time: null}` to keep the file's order."


def to_numbers(values: pd.Series) -> np.ndarray:
    """Floats, with NaN for what is not a finite number."""
    floats, is_number = np.full(len(values), np.nan), values.str.fullmatch(NUMBER).to_numpy()
    numbers = values if is_number.all() else values[is_number]
    floats[is_number] = numbers.astype("float64[pyarrow]").to_numpy(np.float64)
    return np.where(np.isfinite(floats), floats, np.nan)


def _from_numbers(cells: Cells, values: pd.Series, numbers: np.ndarray) -> np.ndarray:
    if SERIAL_DAYS[0] <= numbers.min() and numbers.max() <= SERIAL_DAYS[1]:
        return np.round((numbers - SERIAL_EPOCH) * 86400, 3)
    sizes = np.abs(numbers)
    units = np.searchsorted(UNIT_BOUNDS, sizes, side="right")
    # Small numbers fit any unit: 0 often stands for an unknown time.
    telling = np.flatnonzero(sizes >= 1e8)
    other = telling[units[telling] != units[telling[:1]]]
    if len(other):
        raise cells.error(
            values.index[other[0]],
            f"has the time {shown(values.iloc[other[0]])}, in another unit than "
            f"{shown(values.iloc[telling[0]])} above it; use one unit throughout.",
        )
    per_second = 1000 ** int(units.max())
    if values.str.fullmatch(r"[0-9]{1,19}").all():
        # Nanosecond counts have more digits than a float keeps, so divide them as integers.
        whole, rest = np.divmod(values.astype("uint64[pyarrow]").to_numpy(np.uint64), per_second)
        return whole + rest / per_second
    return numbers / per_second


def _by_pattern(values: pd.Series, pattern: str) -> np.ndarray:
    # Without a directive, pandas would take a word such as "mixed" as leave to guess.
    if "%" in pattern:
        with suppress(ValueError, re.error):
            return dates.by_pattern(values, pattern)
    raise UserError(
        f"`time_format` {shown(pattern)} is not a strptime pattern; write it like '%d/%m/%Y'."
    )


def _parse(cells: Cells, values: pd.Series, time_format: str | None) -> np.ndarray:
    if time_format:
        return _by_pattern(values, time_format)
    digits = len(values.iloc[0])
    if digits in COMPACT and values.str.fullmatch(f"(?:19|20)[0-9]{{{digits - 2}}}").all():
        return _by_pattern(values, COMPACT[digits])
    if np.isnan(to_numbers(values[:1000])).all():
        return dates.parse(cells, values)
    numbers = to_numbers(values)
    is_number = ~np.isnan(numbers)
    if is_number.all():
        return _from_numbers(cells, values, numbers)
    # In a mixed column, the error should point at the odd value and not at the usual ones.
    return numbers if is_number.mean() >= 0.5 else dates.parse(cells, values)


def to_seconds(cells: Cells, time_format: str | None) -> np.ndarray:
    values = cells.frame["time"]
    if (empty := values.isna() | (values == "")).any():
        raise cells.error(values.index[empty][0], NO_TIME)
    if values.dtype.kind == "f":
        return values.to_numpy()
    seconds = _parse(cells, values, time_format)
    cause = f"does not fit {shown(time_format)}" if time_format else "cannot be read"
    cells.refuse(
        np.isnan(seconds),
        "time",
        f"has the time {{}}, which {cause}; correct it, set `time_format` to its strptime pattern, "
        "or give `columns: {time: [DATE, CLOCK]}` if it is a time of day.",
    )
    return seconds
