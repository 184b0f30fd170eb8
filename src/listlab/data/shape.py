"""The traits of training rows that a model's defaults may follow."""

import numpy as np

from listlab.config.settings import Trait
from listlab.data.lists import Lists

_DENSE_ROWS_PER_ITEM = 50
_LONG_LIST = 30
_NARROW_ITEMS = 1000
_LONE_SHARE = 0.9
_THIN_ROWS_PER_ITEM = 3
_RECURRING_STEPS = 0.04
_ORDER_GAIN = 1.25


def _step_counts(lists: Lists, items: np.ndarray) -> np.ndarray:
    """How often each distinct step from one item to the next is taken."""
    steps = (items[:-1] * lists.n_items + items[1:])[lists.row_lists[:-1] == lists.row_lists[1:]]
    return np.unique(steps, return_counts=True)[1]


def has_order(lists: Lists) -> bool:
    """Whether enough steps recur for a model to learn them, and more than by a shuffle's chance."""
    order = np.argsort(lists.row_lists + np.random.default_rng(0).random(len(lists.items)))
    real, shuffled = (_step_counts(lists, one) for one in (lists.items, lists.items[order]))
    pairs, by_chance = (counts @ (counts - 1) / 2 for counts in (real, shuffled))
    recur = (real - 1).sum() >= _RECURRING_STEPS * real.sum()
    return bool(recur and pairs > _ORDER_GAIN * (by_chance + 2 * by_chance**0.5))


def traits(lists: Lists) -> list[Trait]:
    """Those that hold. Where the settings of two disagree, the later one wins."""
    rows = len(lists.items)
    n_lists, n_items = (int(np.count_nonzero(one)) for one in (lists.lengths, lists.item_counts))
    held: dict[Trait, bool] = {
        "narrow": n_items < _NARROW_ITEMS,
        "ownerless": float(np.mean(np.bincount(lists.owners)[lists.owners] == 1)) >= _LONE_SHARE,
        "long": rows >= _LONG_LIST * n_lists,
        "dense": rows >= _DENSE_ROWS_PER_ITEM * n_items,
        "orderless": not has_order(lists),
        "thin": rows < _THIN_ROWS_PER_ITEM * n_items,
    }
    return [trait for trait, holds in held.items() if holds]
