"""From what a caller passes to the codes of a run."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd

from listlab.data.formats.cells import EXCEL_TEXT, get_exact_integer_limit
from listlab.data.lists import PAD
from listlab.errors import UserError
from listlab.text import remove_formula_guard, shortened

# Text, or a whole number or a UUID, which stands for its text.
Id = str | int | UUID
_NAMED = 10


def _is_whole(value: object) -> bool:
    """One missing value turns a pandas column of integer ids into floats, so those count too."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return False
    if isinstance(value, Integral):
        return True
    float_type = type(value) if isinstance(value, np.floating) else np.float64
    return abs(float(value)) < get_exact_integer_limit(float_type) and float(value).is_integer()


def checked_k(k: object) -> int:
    if not _is_whole(k) or int(k) < 1:  # type: ignore[call-overload]
        raise UserError(
            f"k is {shortened(repr(k), 40)}; ask for a whole number, at least one item."
        )
    return int(k)  # type: ignore[call-overload]


def as_text(value: object, what: str) -> str:
    if isinstance(value, str | UUID):
        return str(value)
    if _is_whole(value):
        return str(int(value))  # type: ignore[call-overload]
    nested = isinstance(value, Iterable) and not isinstance(value, bytes)
    fix = (
        "give one id there; for_lists takes many lists" if nested else "give text or a whole number"
    )
    kind = type(value).__name__
    raise UserError(f"The id {shortened(repr(value), 40)} in '{what}' is a {kind}; {fix}.")


def as_texts(values: object, what: str) -> list[str]:
    """The distinct ids, in order. One id may stand for a list of it."""
    if isinstance(values, Mapping | pd.DataFrame):
        raise UserError(f"'{what}' is a {type(values).__name__}; give a list or a column of ids.")
    many = isinstance(values, Iterable) and not isinstance(values, str | bytes)
    given = values if many and getattr(values, "ndim", None) != 0 else [values]
    return list(dict.fromkeys(as_text(value, what) for value in given))  # type: ignore[attr-defined]


def with_file(ids: list[str] | None, file: str | Path | None) -> list[str] | None:
    """`ids`, and those on the lines of `file`."""
    if file is None:
        return ids
    try:
        lines = Path(file).expanduser().read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise UserError(
            f"'{file}' cannot be read ({error}); give UTF-8 text, an id a line."
        ) from None
    return [*(ids or ()), *filter(None, map(str.strip, lines))]


def named(ids: Iterable[str]) -> str:
    """For a message."""
    ids = list(ids)
    more = f" and {len(ids) - _NAMED:,} more" * (len(ids) > _NAMED)
    return ", ".join(repr(shortened(one, 60)) for one in ids[:_NAMED]) + more


class Ids:
    """The user's id of each code. Lists of different owners may share one."""

    def __init__(self, ids: pd.Series) -> None:
        self.index = pd.Index(ids, dtype=object)
        # As Python's strings, and as a table's column holds them.
        self.texts, self.column = self.index.to_numpy(), ids.astype("str").array

    def spelt(self, text: str) -> str:
        """`text` if it is known, and otherwise as the readers would store it.

        That is without surrounding spaces, Excel's ="...", or the quotes and apostrophe of our own
        CSV, and with its accents composed.
        """
        if text in self.index:
            return text
        text = unicodedata.normalize("NFC", re.sub(EXCEL_TEXT, r"\1", text.strip()))
        unquoted = re.sub(r'^"(.*)"$', lambda match: match[1].replace('""', '"'), text)
        spellings = text, unquoted, remove_formula_guard(unquoted)
        return next((spelling for spelling in spellings if spelling in self.index), text)

    def codes(self, texts: Iterable[str]) -> np.ndarray:
        """PAD for an id that is not known."""
        spelt = map(self.spelt, texts)
        return np.array(
            [self.index.get_loc(one) if one in self.index else PAD for one in spelt], int
        )

    def all_codes(self, text: str) -> np.ndarray:
        if (text := self.spelt(text)) not in self.index:
            return np.empty(0, np.int64)
        found = self.index.get_loc(text)
        return np.array([found]) if isinstance(found, int) else np.arange(len(self.index))[found]
