"""What every reader returns."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

# What the name of a feature's column starts with, so that it can be any name.
FEATURE = "feature:"


def _empty(*columns: str) -> pd.DataFrame:
    return pd.DataFrame(columns=list(columns), dtype="str")


@dataclass
class Raw:
    """A dataset as its file states it: repeats are still there, and every id is text.

    `rows` has the columns `user`, `list` and `item`. A list is a (user, list) pair, and its rows
    stand in list order. Two columns are optional: `time` (float seconds since 1970, UTC) and
    `part` ("train" or "test", for a published split).
    """

    rows: pd.DataFrame
    # A row for each `item` that is described, with its `title` and features as text, or null.
    items: pd.DataFrame = field(default_factory=lambda: _empty("item", "title"))
    # A row for each `user` and `list` that has a `title`.
    lists: pd.DataFrame = field(default_factory=lambda: _empty("user", "list", "title"))
    # Why rows of the file were left out, and how many, e.g. {"missing id": 3}.
    dropped: dict[str, int] = field(default_factory=dict)
    # The item ids, where the format declares items that occur in no row.
    catalogue: list[str] | None = None
    # For the split's statistics: `columns`, `unread_columns`, and the kinds of the `features`.
    about: dict[str, Any] = field(default_factory=dict)
