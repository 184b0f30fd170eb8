"""Dates as people spell them.

The date and the time of day are read apart, because even millions of distinct moments have few
distinct values of each. pandas is always given a pattern: left to guess, it would choose between
day-first and month-first value by value, and fill in missing parts from today's date.
"""

import numpy as np
import pandas as pd

from listlab.data.formats.cells import Cells, shown

_ISO = r"[0-9]{4}-[0-9]{2}|[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.+Z-]+)?|[0-9]{8}T[0-9.+Z-]+"
_CLOCK = (
    r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}(?:[.,][0-9]+)?))?\s*(?:([ap])\.?m\.?)?"
    r"\s*(?:z|utc|gmt)?\s*(?:([+-])([0-9]{1,2}):?([0-9]{2})?)?"
)
_FILLERS = r"\b(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|t|at|of|st|nd|rd|th)\b"
_PLAIN = ("%Y %m %d", "%Y %b %d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y")
_ORDERS = {
    "day-first": ("%d %m %Y", "%d %m %y"),
    "month-first": ("%m %d %Y", "%m %d %y"),
    "year-first": ("%y %m %d",),
}
# pandas makes a Python string of each value, so it is given this many at a time.
_PIECE = 200_000


def by_pattern(values: pd.Series, pattern: str) -> np.ndarray:
    """Seconds, with NaN for values that do not fit."""
    seconds = np.empty(len(values))
    for start in range(0, len(values), _PIECE):
        piece = values.iloc[start : start + _PIECE]
        # pandas reads these two words as the present, whatever the pattern.
        piece = piece.mask(piece.isin(["now", "today"]))
        moments = pd.to_datetime(piece, format=pattern, utc=True, errors="coerce")
        elapsed = moments.dt.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64(0, "us")
        seconds[start : start + _PIECE] = elapsed / np.timedelta64(1, "s")
    return seconds


def _clocks(texts: pd.Series) -> np.ndarray:
    """Seconds from midnight in UTC; 0 where there is no time of day."""
    parts = texts.str.extract(_CLOCK).replace({"": None})
    hour, minute, second, zone_hour, zone_minute = (
        parts[at].str.replace(",", ".").astype(float).fillna(0).to_numpy() for at in (0, 1, 2, 5, 6)
    )
    has_half = parts[3].notna().to_numpy()
    valid = (hour <= np.where(has_half, 12, 23)) & (minute < 60) & (second < 61)
    hour = np.where(has_half, hour % 12 + 12 * (parts[3] == "p"), hour)
    ahead = np.where(parts[4] == "-", -60, 60) * (zone_hour * 60 + zone_minute)
    return np.where(valid, hour * 3600 + minute * 60 + second - ahead, np.nan)


def _days(texts: pd.Series) -> dict[str, np.ndarray]:
    """The seconds of each date, under each order of day, month and year."""
    parts = texts.str.findall(r"[0-9]+|[^\W0-9]+").str.join(" ").astype("str")
    parts = parts.str.replace(_FILLERS, "", regex=True).str.replace(
        r"([a-z]{3})[a-z]+", r"\1", regex=True
    )
    parts = parts.str.replace(" +", " ", regex=True).str.strip()
    readings = {}
    plain = [by_pattern(parts, one) for one in _PLAIN]
    for order, patterns in _ORDERS.items():
        # A two-digit year comes first only in shortened ISO dates.
        own = parts.where(texts.str.contains("-")) if order == "year-first" else parts
        readings[order] = np.fmax.reduce(plain + [by_pattern(own, one) for one in patterns])
    return readings


def _spelled(cells: Cells, values: pd.Series) -> np.ndarray:
    lower = values.str.lower().str.replace("[\u00a0\u202f]", " ", regex=True)
    day_of, days = pd.factorize(lower.str.replace(_CLOCK, " ", regex=True))
    clock_of, clocks = pd.factorize(lower.str.replace(f"^.*?({_CLOCK}).*$", r"\1", regex=True))
    readings = {order: seconds[day_of] for order, seconds in _days(pd.Series(days)).items()}
    # The order that explains the most values wins, and the caller reports those it does not.
    failures = {order: np.isnan(reading).sum() for order, reading in readings.items()}
    best, rival, _ = sorted(_ORDERS, key=failures.__getitem__)
    if (
        failures[best] == failures[rival] == 0
        and (differs := readings[best] != readings[rival]).any()
    ):
        raise cells.error(
            values.index[differs.argmax()],
            f"has the time {shown(values.iloc[differs.argmax()])}, which may be {best} or {rival}; "
            "set `time_format` to a strptime pattern such as '%d/%m/%Y' or '%m/%d/%Y %H:%M'.",
        )
    return readings[best] + _clocks(pd.Series(clocks))[clock_of]


def parse(cells: Cells, values: pd.Series) -> np.ndarray:
    """Seconds, with NaN for values that are not dates."""
    seconds, is_iso = np.full(len(values), np.nan), values.str.fullmatch(_ISO).to_numpy()
    seconds[is_iso] = by_pattern(values if is_iso.all() else values[is_iso], "ISO8601")
    if (rest := np.isnan(seconds)).any():
        seconds[rest] = _spelled(cells, values[rest])
    return seconds
