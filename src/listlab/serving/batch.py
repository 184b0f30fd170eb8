"""Read many new lists from a DataFrame or a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from listlab.config.data import Layout
from listlab.data.formats.assemble import assemble
from listlab.data.formats.cells import Found
from listlab.data.formats.columns import read_columns
from listlab.data.formats.header import Wanted, missing, words
from listlab.data.formats.roles import sure_column
from listlab.errors import UserError

# Stands for an empty cell. A row without an item still opens its list, or gives it a title.
BLANK = "\0"
_ROLES = ("item", "list", "user", "position", "time", "list_title")


@dataclass(frozen=True)
class _Columns(Wanted):
    # The columns that the run's own data was read from, by role.
    as_fitted: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def _places(self, header: Sequence[str]) -> dict[str, tuple[int, ...]]:
        """A column that is named for its role, or else as in the run's data, or else plainly."""
        places: dict[str, tuple[int, ...]] = {}
        for role in _ROLES:
            taken = {at for ats in places.values() for at in ats}
            free = {words(name): at for at, name in enumerate(header) if at not in taken}
            choices = [role], self.as_fitted.get(role, ()), sure_column(role, list(free))
            for names in choices:
                if names and all(words(name) in free for name in names):
                    places[role] = tuple(free[words(name)] for name in names)
                    break
        return places

    def score(self, header: Sequence[str]) -> int:
        return len(places) if "item" in (places := self._places(header)) else 0

    def find(self, table: object, header: Sequence[str]) -> Found:
        places = self._places(header)
        for role in ("list", "item"):
            if role not in places:
                raise UserError(
                    f"{missing(table, header, role)}; a batch needs the columns list and item."
                )
        return Found(header, places)


def read_batch(
    table: pd.DataFrame | str | Path, as_fitted: Mapping[str, Sequence[str]]
) -> tuple[pd.DataFrame, bool]:
    """`user`, `list`, `item` and the list's `title`, in list order; and whether it has owners."""
    if not isinstance(table, pd.DataFrame | str | Path):
        raise UserError(
            f"The batch is a {type(table).__name__}; give a DataFrame or a file with the columns "
            "list and item."
        )
    if not isinstance(table, pd.DataFrame) and not (table := Path(table).expanduser()).is_file():
        raise UserError(f"The batch '{table}' is not a file; correct its path.")
    cells = read_columns(table, _Columns({}, as_fitted=as_fitted), Layout())
    frame, has_users = cells.frame[(cells.frame != "").any(axis=1)], "user" in cells.frame
    cells = replace(cells, frame=frame)
    cells.refuse(frame["list"] == "", "list", "has no list; give every row its list's id.")
    frame["user"] = frame["user"].replace("", BLANK) if has_users else BLANK
    frame["item"] = frame["item"].replace("", BLANK)
    if "position" in frame:
        frame["position"] = frame["position"].mask(frame["item"] == BLANK, "0")
    raw = assemble(cells)
    rows = raw.rows[["user", "list", "item"]].drop_duplicates()
    return rows.merge(raw.lists, "left"), has_users
