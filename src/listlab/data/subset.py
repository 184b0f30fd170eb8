"""Settle repeats, draw owners and core-filter, counting what each step drops."""

from dataclasses import replace

import numpy as np
import pandas as pd

from listlab.config.data import Subset
from listlab.data.raw import Raw
from listlab.errors import UserError


def list_codes(rows: pd.DataFrame) -> np.ndarray:
    """A code per row for its (user, list) pair, in order of first appearance."""
    return rows.groupby(["user", "list"], sort=False).ngroup().to_numpy(np.int64)


def make_subset(
    rows: pd.DataFrame, settings: Subset, name: str
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The rows that remain, in their order, and the number of rows that each step dropped."""
    # A published split keeps a pair that stands in both of its parts.
    repeated = rows.duplicated([key for key in ("user", "list", "item", "part") if key in rows])
    rows = rows[~repeated]
    codes = np.stack(
        [pd.factorize(rows["user"])[0], list_codes(rows), pd.factorize(rows["item"])[0]]
    )
    drawn = np.flatnonzero(_draw_owners(codes, settings))
    kept, filtered = _core_filter(codes, drawn, settings)
    if len(kept) == 0:
        raise UserError(
            f"The filters leave none of the {len(rows):,} rows of dataset '{name}'; lower "
            f"min_item_lists, min_list_items or min_owner_lists under data.{name}.subset."
        )
    dropped = {
        "repeat within a list": int(repeated.sum()),
        "owner not drawn": len(rows) - len(drawn),
        **filtered,
    }
    return rows.iloc[kept].reset_index(drop=True), dropped


def cut_down(raw: Raw, settings: Subset, name: str) -> Raw:
    """The subset, with what is known of its items and the counts of all that was dropped."""
    rows, dropped = make_subset(raw.rows, settings, name)
    # A table of items may hold those that no list has. Others go with their rows.
    items = raw.items[
        raw.items["item"].isin(rows["item"].unique()) | raw.items.get("declared", False)
    ]
    # A declared catalogue is that of the whole data; a subset has the items that it holds.
    whole = len(rows) + dropped["repeat within a list"] == len(raw.rows)
    catalogue = raw.catalogue if whole else None
    return replace(raw, rows=rows, items=items, dropped=raw.dropped | dropped, catalogue=catalogue)


def _lists_per_owner(users: np.ndarray, lists: np.ndarray) -> np.ndarray:
    return np.bincount(users[np.unique(lists, return_index=True)[1]])


def _draw_owners(codes: np.ndarray, settings: Subset) -> np.ndarray:
    """Which rows belong to a drawn owner. `codes` is [3, rows]: user, list, item."""
    users, lists, _ = codes
    if not (settings.owners or settings.rows):
        return np.ones(len(users), bool)
    eligible = np.flatnonzero(_lists_per_owner(users, lists) >= settings.min_owner_lists)
    rng = np.random.default_rng(settings.seed)
    if settings.owners:
        return np.isin(
            users, rng.choice(eligible, min(settings.owners, len(eligible)), replace=False)
        )
    # More owners never leave fewer rows, so bisect on a prefix of one shuffled order.
    order = rng.permutation(eligible)
    low, high = 1, len(order)
    while low < high:
        middle = (low + high) // 2
        kept, _ = _core_filter(codes, np.flatnonzero(np.isin(users, order[:middle])), settings)
        low, high = (low, middle) if len(kept) >= (settings.rows or 0) else (middle + 1, high)
    return np.isin(users, order[:low])


def _core_filter(
    codes: np.ndarray, kept: np.ndarray, settings: Subset
) -> tuple[np.ndarray, dict[str, int]]:
    users, lists, items = codes
    checks = {
        "item in too few lists": lambda k: (
            np.bincount(items[k])[items[k]] >= settings.min_item_lists
        ),
        "list with too few items": lambda k: (
            np.bincount(lists[k])[lists[k]] >= settings.min_list_items
        ),
        "owner with too few lists": lambda k: (
            _lists_per_owner(users[k], lists[k])[users[k]] >= settings.min_owner_lists
        ),
    }
    dropped = dict.fromkeys(checks, 0)
    before = -1
    while before != len(kept):
        before = len(kept)
        for reason, check in checks.items():
            passes = check(kept)
            dropped[reason] += int((~passes).sum())
            kept = kept[passes]
    return kept, dropped
