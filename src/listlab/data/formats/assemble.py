"""From the cells of a table to ordered lists."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd

from listlab.data.formats.cells import Cells
from listlab.data.formats.times import to_numbers, to_seconds
from listlab.data.raw import FEATURE, Raw
from listlab.errors import UserError


def _positions(cells: Cells) -> np.ndarray:
    texts, fix = (
        cells.frame["position"],
        "give it a plain number, or set `columns: {position: null}`.",
    )
    cells.refuse(texts == "", "position", f"has no position; {fix}")
    cells.refuse(
        np.isnan(positions := to_numbers(texts)), "position", "has the position {}; " + fix
    )
    dotted = texts.str.contains(".", regex=False)
    if not dotted.all() and texts[dotted].str.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{3}").all():
        problem = "whose point may mark thousands or decimals; write positions as whole numbers."
        cells.refuse(dotted, "position", "has the position {}, " + problem)
    return positions


def _numbered(values: pd.Series) -> tuple[np.ndarray, pd.Index]:
    codes, distinct = pd.factorize(values)
    return codes.astype(np.int32), distinct


def _order(lists: np.ndarray, within: list[np.ndarray]) -> np.ndarray:
    """Lists are numbered by first appearance and ties keep file order, so ids decide nothing.

    These two sorts are several times quicker than `lexsort` on millions of rows.
    """
    order = np.sort(lists * len(lists) + np.arange(len(lists))) % len(lists)
    # Complex numbers sort by their real part, and then by the imaginary one.
    return order[np.argsort((lists + 1j * within[0])[order], kind="stable")] if within else order


def first_values(frame: pd.DataFrame, keys: list[str], columns: list[str]) -> pd.DataFrame:
    """A row for each value of `keys`, with the first text that each of `columns` has for it."""
    table = frame[keys][:0]
    for column in columns:
        filled = frame[[*keys, column]][frame[column] != ""]
        table = table.merge(filled.drop_duplicates(keys), "outer", keys)
    return table


def assemble(
    cells: Cells, time_format: str | None = None, dropped: dict[str, int] | None = None
) -> Raw:
    """`cells` has `item`, and `user` or `list`: either one stands in for the other."""
    frame, ids = cells.frame, [key for key in ("user", "list", "item") if key in cells.frame]
    if not (complete := (frame[ids] != "").all(axis=1)).any():
        raise UserError(
            f"{cells.name} has no row with a value for each of {', '.join(ids)}; check the file "
            "and the dataset's `format`."
        )
    dropped = {"missing id": int((~complete).sum()), **(dropped or {})}
    frame = (frame if complete.all() else frame[complete]).assign(
        user=lambda rows: rows[ids[0]], list=lambda rows: rows[ids[-2]]
    )
    cells = replace(cells, frame=frame)
    within = [_positions(cells)] if "position" in frame else []
    # Arrow's work on text holds no lock, so the ids are numbered while the times are read.
    with ThreadPoolExecutor(1) as pool:
        numbering = pool.map(lambda key: _numbered(frame[key]), ids)
        seconds = [to_seconds(cells, time_format)] if "time" in frame else []
        coded = dict(zip(ids, numbering, strict=True))
    owners, names = (coded[key][0] for key in (ids[0], ids[-2]))
    order = _order(pd.factorize(owners * np.int64(len(frame)) + names)[0], within or seconds)
    ordered = {key: distinct.array.take(codes[order]) for key, (codes, distinct) in coded.items()}
    ordered = {"user": ordered[ids[0]], "list": ordered[ids[-2]]} | ordered
    rows = pd.DataFrame(ordered | ({"time": seconds[0][order]} if seconds else {}), copy=False)
    raw = Raw(rows, dropped={why: n for why, n in dropped.items() if n})
    if described := [key for key in frame if key == "title" or str(key).startswith(FEATURE)]:
        raw.items = pd.concat([raw.items, first_values(frame, ["item"], list(map(str, described)))])
    if "list_title" in frame:
        titles = first_values(frame, ["user", "list"], ["list_title"])
        raw.lists = titles.rename(columns={"list_title": "title"})
    return raw
