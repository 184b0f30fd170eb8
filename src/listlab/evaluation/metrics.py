"""Every metric: a function that gives one value per query, whose mean is the reported figure.

The function's name is the metric's, and it is computed at each cutoff if it takes `k`. Coverage,
diversity and Gini belong to all lists together. Each query is given its share of them, so that
these too can be recomputed from the per-query file, though not for a part of the queries.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from inspect import signature
from typing import TYPE_CHECKING

import numpy as np

from listlab.errors import UserError, suggest

if TYPE_CHECKING:
    from listlab.evaluation.ranks import Ranks

HEAD_SHARE = 0.8


@dataclass(frozen=True)
class Metric:
    function: Callable[..., np.ndarray]
    title: str
    # Beyond accuracy: only under full ranking, and neither tested nor sliced.
    beyond: bool
    # -1 where less is better.
    sign: int

    @property
    def has_cutoff(self) -> bool:
        return "k" in signature(self.function).parameters


METRICS: dict[str, Metric] = {}


def metric[F: Callable[..., np.ndarray]](
    title: str, beyond: bool = False, sign: int = 1
) -> Callable[[F], F]:
    def register(function: F) -> F:
        METRICS[function.__name__.replace("_", "-")] = Metric(function, title, beyond, sign)
        return function

    return register


def metric_of(column: str) -> Metric:
    """A column is a metric's name with its cutoff, such as `ndcg@20`."""
    return METRICS[column.partition("@")[0]]


def compute(column: str, found: Ranks) -> np.ndarray:
    return metric_of(column).function(found, *(int(k) for k in column.split("@")[1:]))


def columns_of(names: Iterable[str], cutoffs: Iterable[int], where: str = "metrics") -> list[str]:
    names = list(names)
    for name in names:
        if name not in METRICS:
            fix = "set its cutoff under 'cutoffs'." if "@" in name else suggest(name, METRICS)
            raise UserError(f"Metric '{name}' under '{where}' is not known; {fix}")
    cut = [f"{name}@{k}" for k in cutoffs for name in names if METRICS[name].has_cutoff]
    return cut + [name for name in names if not METRICS[name].has_cutoff]


def check_criterion(select_by: str) -> None:
    column = select_by.partition("/")[2]
    name, _, k = column.partition("@")
    (expected,) = columns_of([name], [int(k or 20)], "select_by")
    if METRICS[name].beyond or METRICS[name].sign < 0:
        raise UserError(f"select_by cannot be '{name}'; choose an accuracy that is to be high.")
    if column != expected:
        raise UserError(f"select_by has the metric '{column}'; write it like '{expected}'.")


@metric("HR")
def hr(found: Ranks, k: int) -> np.ndarray:
    return (found.best <= k).astype(float)


@metric("Recall")
def recall(found: Ranks, k: int) -> np.ndarray:
    return found.total(found.ranks <= k) / found.n_targets


@metric("NDCG")
def ndcg(found: Ranks, k: int) -> np.ndarray:
    """The ideal ranking has min(k, targets) hits."""
    ideal = np.cumsum(1 / np.log2(np.arange(k) + 2))[np.minimum(found.n_targets, k) - 1]
    return found.total((found.ranks <= k) / np.log2(found.ranks + 1)) / ideal


@metric("MAP")
def map(found: Ranks, k: int) -> np.ndarray:
    queries = found.holdout.target_queries
    ranks = found.ranks[np.lexsort([found.ranks, queries])]
    hits_so_far = np.arange(len(ranks)) + 1 - np.searchsorted(queries, queries)
    return found.total((ranks <= k) * hits_so_far / ranks) / np.minimum(found.n_targets, k)


@metric("MRR")
def mrr(found: Ranks, k: int) -> np.ndarray:
    return (found.best <= k) / found.best


@metric("R-precision")
def r_precision(found: Ranks) -> np.ndarray:
    """The share of a query's R targets that are in its top R."""
    depths = found.n_targets[found.holdout.target_queries]
    return found.total(found.ranks <= depths) / found.n_targets


@metric("Clicks", sign=-1)
def clicks(found: Ranks) -> np.ndarray:
    """Pages of ten that are turned before the first hit; 51 if the top 500 hold none."""
    return np.where(found.best <= 500, (found.best - 1) // 10, 51).astype(float)


def _times_shown(found: Ranks, k: int) -> np.ndarray:
    """[items]"""
    items = found.top[:, :k]
    return np.bincount(items[items >= 0], minlength=len(found.item_counts))


def _over_top(found: Ranks, k: int, per_item: np.ndarray) -> np.ndarray:
    """[queries]: the sum over each query's top k."""
    items = found.top[:, :k]
    return (per_item[items] * (items >= 0)).sum(1)


def _mean_over_top(found: Ranks, k: int, per_item: np.ndarray) -> np.ndarray:
    return _over_top(found, k, per_item) / np.maximum((found.top[:, :k] >= 0).sum(1), 1)


@metric("Coverage", beyond=True)
def coverage(found: Ranks, k: int) -> np.ndarray:
    shown = _times_shown(found, k)
    return _over_top(found, k, 1 / np.maximum(shown, 1)) * len(found.top) / len(shown)


@metric("Inter-list diversity", beyond=True)
def diversity(found: Ranks, k: int) -> np.ndarray:
    return 1 - _over_top(found, k, _times_shown(found, k) - 1) / (k * max(len(found.top) - 1, 1))


@metric("Mean popularity", beyond=True)
def popularity(found: Ranks, k: int) -> np.ndarray:
    return _mean_over_top(found, k, found.item_counts / found.item_counts.max())


@metric("Gini", beyond=True)
def gini(found: Ranks, k: int) -> np.ndarray:
    shown = _times_shown(found, k)
    rising = np.sort(shown)
    # For each item, how many are shown less often, less how many are shown more often.
    weights = rising.searchsorted(shown) + rising.searchsorted(shown, "right") - len(shown)
    return _over_top(found, k, weights) * len(found.top) / (len(shown) * max(shown.sum(), 1))


@metric("Gini diversity", beyond=True)
def gini_diversity(found: Ranks, k: int) -> np.ndarray:
    return 1 - gini(found, k) * len(found.item_counts) / (len(found.item_counts) + 1)


@metric("Long-tail share", beyond=True)
def long_tail(found: Ranks, k: int) -> np.ndarray:
    counts = found.item_counts
    order, in_tail = np.argsort(-counts, kind="stable"), np.ones(len(counts))
    in_tail[order[: np.searchsorted(counts[order].cumsum(), HEAD_SHARE * counts.sum()) + 1]] = 0
    return _mean_over_top(found, k, in_tail)


def _popular_ranks(found: Ranks) -> np.ndarray:
    """[targets]: ranks by popularity outside the history, ties by code; infinite if not offered."""
    holdout, counts = found.holdout, found.item_counts
    history, places = holdout.history, np.argsort(np.argsort(-counts, kind="stable"))
    seen = np.sort(history.row_lists * len(counts) + places[history.items])
    lists, own = holdout.queries[holdout.target_queries], places[holdout.target_items]
    before, through = (seen.searchsorted(lists * len(counts) + own + step) for step in (0, 1))
    offered = (before == through) & (counts[holdout.target_items] > 0)
    return np.where(offered, own - (before - history.offsets[lists]) + 1, np.inf)


@metric("SLNDCG", beyond=True)
def slndcg(found: Ranks, k: int) -> np.ndarray:
    """NDCG of k popular items and the model's k as one list. A repeat counts in the first row."""
    first = _popular_ranks(found)
    return ndcg(replace(found, ranks=np.where(first <= k, first, k + found.ranks)), 2 * k)
