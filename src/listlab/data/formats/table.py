"""A user's own tables: of lists, or with one list per user, as RecBole's are too."""

from dataclasses import replace
from typing import Any

import pandas as pd

from listlab.config.data import Column, Features, Source
from listlab.data.formats.assemble import assemble
from listlab.data.formats.cells import TABLE_STEP, Cells
from listlab.data.formats.columns import Tables, read_named
from listlab.data.formats.doubts import check_found
from listlab.data.formats.header import Question, missing
from listlab.data.formats.ratings import well_rated
from listlab.data.formats.registry import FORMATS
from listlab.data.formats.roles import Roles
from listlab.data.raw import FEATURE, Raw
from listlab.errors import UserError

# In the order in which they are settled.
_ROLES = ("item", "list", "user", "position", "time", "rating", "title", "list_title")


def roles_for(given: dict[str, Column], features: Features, has_header: bool) -> Roles:
    named = {role: (one,) if isinstance(one, str) else one for role, one in given.items() if one}
    if "item" not in named and (given["item"] is None or not has_header):
        raise UserError("The config names no column for the item; name one, or give its number.")
    named |= {FEATURE + name: (name,) for name in features}
    return Roles(named, open=tuple(role for role, one in given.items() if one == ()))


def _with_lists(cells: Cells, names: list[str], source: Source) -> Cells:
    """Without a list column, each table is a list."""
    frame, header = cells.frame, cells.found.header
    if len(names) > 1 or source.columns.list is None:
        if len(set(names)) < len(names):
            raise UserError(f"Two files beside {cells.name} differ only in their ending; keep one.")
        lists = pd.array(names, dtype="str").take((frame.index // TABLE_STEP).to_numpy())
        return replace(cells, frame=frame.assign(list=lists))
    if "user" in frame:
        raise Question(
            f"{cells.name} has users and items but no column 'list'; set `format: user-item` for "
            "one list per user, or name the column with `columns: {list: ...}`.",
            {"format": "user-item"},
        )
    raise Question(
        f"{missing(cells.name, header, 'list')}; name it with `columns: {{list: ...}}`, or set "
        "`columns: {list: null}` if the file is one list.",
        {"columns": {"list": None}},
    )


def read(paths: Tables, source: Source) -> Raw:
    per_user = FORMATS[source.format].task == "top-n"
    if per_user and source.columns.list:
        raise UserError(
            f"`format: {source.format}` has no list column; remove `list` from `columns`, or set "
            "`format: table`."
        )
    given = {role: getattr(source.columns, role) for role in _ROLES}
    given |= {"list": None, "list_title": None} if per_user else {}
    given |= {"rating": None} if source.min_rating == "any" else {}
    wanted = roles_for(given, source.features, source.header)
    wanted = replace(wanted, reads_ratings=source.min_rating is not None)
    cells, names = read_named(paths, wanted, source)
    # An export may have a column that it never fills.
    optional = [
        role for role in wanted.open if role in cells.frame and role not in ("item", "list")
    ]
    empty = [role for role in optional if len(cells.frame) and (cells.frame[role] == "").all()]
    cells = replace(cells, frame=cells.frame.drop(columns=empty))
    if per_user and "user" not in cells.frame:
        lacks = missing(cells.name, cells.found.header, "user")
        raise UserError(f"{lacks}; name it with `columns: {{user: ...}}`.")
    if not per_user and "list" not in cells.frame:
        cells = _with_lists(cells, names, source)
    check_found(cells, wanted.open)
    cells, dropped = well_rated(cells, source)
    found = cells.found
    filled = [key for key in found.places if key in cells.frame]
    used = {place for key in filled for place in found.places[key]}
    about: dict[str, Any] = {
        "columns": {key: found.names(key) for key in filled if not key.startswith(FEATURE)},
        "unread_columns": [
            name.strip() for at, name in enumerate(found.header) if at not in used and name.strip()
        ],
    }
    if "list" in cells.frame:
        about["columns"].setdefault("list", [])
    raw = assemble(cells, source.time_format, dropped)
    raw.about |= about
    return raw
