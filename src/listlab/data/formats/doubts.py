"""Stop where the values of a column belie the role that its name suggested."""

import pandas as pd

from listlab.data.formats.cells import Cells, shown
from listlab.data.formats.header import Question, quoted, words

_NOBODY = ("na", "n/a", "nan", "null", "none", "\\n", "anonymous", "guest", "unknown")
# Enough rows to tell, and enough items in several lists that their agreeing is no accident.
_ROWS, _REPEATED_ITEMS = 100_000, 5


def _describes_items(frame: pd.DataFrame, role: str) -> bool:
    rows = frame[:_ROWS].drop_duplicates([key for key in ("user", "list", "item") if key in frame])
    values = rows[rows.duplicated("item", keep=False)].groupby("item")[role]
    return values.first().nunique() >= _REPEATED_ITEMS and values.nunique().max() == 1


def _doubt(frame: pd.DataFrame, role: str) -> str | None:
    values = frame[role]
    if role == "user":
        spellings = [case(one) for one in _NOBODY for case in (str.lower, str.upper, str.title)]
        nobody = values[values.isin([*spellings, "NaN"])][:1].tolist()
        return f"the value {shown(nobody[0])}, which may stand for nobody" if nobody else None
    if role == "time" and values.dtype.kind != "f":
        sample = values[:_ROWS]
        years = sample[sample != ""].str.fullmatch(r"(1[5-9]|20)[0-9]{2}(\.0)?")
        if len(years) and years.all():
            return "only years, which may be those of the items"
    return (
        "one value for each item, which may describe it" if _describes_items(frame, role) else None
    )


def check_found(cells: Cells, roles: tuple[str, ...]) -> None:
    """`roles` were found, not named. A column that bears its role's own name counts as named."""
    for role in ("user", "position", "time"):
        if (
            role not in roles
            or role not in cells.frame
            or (role == "time" and "position" in cells.frame)
        ):
            continue
        (name,) = cells.found.names(role)
        if words(name) != role and (doubt := _doubt(cells.frame, role)):
            raise Question(
                f"{cells.name} has in its column {shown(name)} {doubt}; set `columns: {{{role}: "
                f"{quoted(name)}}}` to read it as the {role}, or `columns: {{{role}: null}}` to "
                "pass it over.",
                {"columns": {role: None}},
            )
