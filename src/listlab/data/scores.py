"""Read another library's scores or rankings, and give them the codes of a split."""

from pathlib import Path

import numpy as np
import pandas as pd

from listlab.config.data import Layout
from listlab.data.formats.cells import Cells
from listlab.data.formats.columns import read_columns
from listlab.data.formats.header import Wanted
from listlab.data.formats.times import to_numbers
from listlab.data.lists import Holdout
from listlab.data.split import Split
from listlab.errors import UserError

_KEYS = ("user", "list", "score", "rank")


def _refuse(cells: Cells, bad: np.ndarray, key: str, problem: str) -> None:
    cells.refuse(bad, key, f"has the {key} {{}}{problem}")


def _codes(cells: Cells, split: Split) -> tuple[np.ndarray, np.ndarray]:
    frame, owners = cells.frame, split.table("lists")["user"].to_numpy()
    known = pd.DataFrame({"user": split.ids("users")[owners], "list": split.ids("lists")})
    keys = [key for key in known if key in frame]
    if not keys or known.duplicated(keys).any():
        raise UserError(
            f"{cells.name} does not tell the lists apart; give it the columns 'user' and 'list' as "
            "the split's queries have them."
        )
    lists = pd.MultiIndex.from_frame(known[keys]).get_indexer(pd.MultiIndex.from_frame(frame[keys]))
    items = split.ids("items").get_indexer(pd.Index(frame["item"]))
    for key, codes in ((keys[-1], lists), ("item", items)):
        _refuse(cells, codes < 0, key, ", which the split lacks; use this split's rows and ids.")
    return lists, items


def _check_open_ranking(cells: Cells, pairs: np.ndarray, test: Holdout, n_trained: int) -> None:
    """Scores for the sampled candidates alone would pass for a very good full ranking."""
    if test.negatives is None:
        return
    candidates = np.column_stack([test.target_items, test.negatives])
    offered = (test.queries[:, None] * test.history.n_items + candidates)[candidates >= 0]
    has_others = n_trained > 2 * (candidates.shape[1] + test.history.lengths[test.queries].mean())
    if has_others and np.isin(pairs, offered).all():
        raise UserError(
            f"{cells.name} scores only the sampled candidates, which would inflate its full "
            "ranking; add each query's best items from the whole catalogue."
        )


def code_scores(table: Path | pd.DataFrame, split: Split) -> np.ndarray:
    """[3, rows]: list, item and score.

    A score is replaced by its place among the list's distinct scores, from 1 for the lowest. That
    keeps every order and tie, which rounding to float32 would not.
    """
    cells = read_columns(table, Wanted({"item": ("item",)}, _KEYS), Layout())
    key = next((key for key in ("score", "rank") if key in cells.frame), None)
    if key is None or cells.frame.empty:
        raise UserError(f"{cells.name} has no rows with a column 'score' or 'rank'; add them.")
    values = to_numbers(cells.frame[key]) * (1 if key == "score" else -1)
    _refuse(cells, np.isnan(values), key, "; give it a finite number, or leave the row out.")
    lists, items = _codes(cells, split)
    rows = pd.DataFrame({"list": lists, "item": items, "score": values}).drop_duplicates()
    twice = np.isin(np.arange(len(lists)), rows.index[rows.duplicated(["list", "item"])])
    _refuse(cells, twice, "item", f" with a second {key} for one list; keep one of them.")
    test, trained = split.holdout("test"), split.rows(*split.fitted_parts).item_counts
    rows = rows[rows["list"].isin(test.queries)]
    if rows.empty:
        raise UserError(f"{cells.name} has none of the test's lists; score the split's queries.")
    pairs = (rows["list"] * len(trained) + rows["item"]).to_numpy()
    _check_open_ranking(cells, pairs, test, int((trained > 0).sum()))
    rows["score"] = rows.groupby("list")["score"].rank(method="dense")
    return rows.to_numpy(np.int32).T
