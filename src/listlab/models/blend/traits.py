"""What the training rows say of each item alone."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import cg

from listlab.data.lists import Lists
from listlab.features.transitions import transitions

_PRIOR_USES = 3  # draws the mean of a rare item towards that of all


def _item_means(lists: Lists, per_row: np.ndarray) -> np.ndarray:
    centred = per_row - per_row.sum() / max(len(per_row), 1)
    return np.bincount(lists.items, centred, lists.n_items) / (lists.item_counts + _PRIOR_USES)


def prior_traits(lists: Lists, with_order: bool) -> np.ndarray:
    """[2, items]: how late in its lists an item stands, and the share of its uses that are an
    owner's first, less 1.
    """
    steps, lengths = lists.steps, lists.lengths[lists.row_lists]
    spread = lists.owner_matrix.sign().sum(0) / np.maximum(lists.item_counts, 1)
    return np.stack([_item_means(lists, (steps + 0.5) / lengths) * with_order, spread - 1])


def timeline(lists: Lists) -> np.ndarray:
    """[items]: a place on one line for each, on which an item is one step past those it follows.

    This is De Bacco, Larremore and Moore's SpringRank. Where lists grow in time, it finds an era.
    """
    follows = transitions(lists).astype(np.float64)
    springs = follows + follows.T
    system = sp.diags_array(springs.sum(1) + 1) - springs
    scaling = sp.diags_array(1 / system.diagonal())
    return np.asarray(cg(system, follows.sum(0) - follows.sum(1), maxiter=200, M=scaling)[0])


def further_traits(lists: Lists, with_order: bool) -> np.ndarray:
    """[4, items]: its place on the timeline, how often it ends and opens a list, and how long its
    lists are.
    """
    steps, lengths = lists.steps, lists.lengths[lists.row_lists]
    sizes = _item_means(lists, np.log(lengths))
    if not with_order:
        return np.stack([*np.zeros((3, lists.n_items)), sizes])
    ends = [_item_means(lists, 1.0 * (steps == step)) for step in (lengths - 1, 0)]
    return np.stack([timeline(lists), *ends, sizes])
