"""What each group of signals adds: the NDCG that the second stage loses when fitted without it."""

from dataclasses import replace

import numpy as np

from listlab.evaluation.names import ALL_SIGNALS, WITHOUT
from listlab.models.blend.candidates import Candidates
from listlab.models.blend.network import apply_network, fit_network
from listlab.models.blend.signals import OF_FIRST_STAGE

_DEPTH = 20
_MAX_ROWS = 300_000
_LAYERS = (32,)
_EPOCHS = 3
_LEAST_HITS = 100


def estimated_ndcg(table: Candidates, scores: np.ndarray) -> float:
    """Summed over the queries. A drawn row stands for all those that its chance passed over."""
    order = np.lexsort((-scores, table.queries))
    sizes = np.where(table.hits, 1, 1 / table.chances)[order]
    before = sizes.cumsum() - sizes
    ranks = before - before[table.queries.searchsorted(table.queries)]
    gains = table.hits[order] * (ranks < _DEPTH) / np.log2(ranks + 2)
    best = (1 / np.log2(np.arange(_DEPTH) + 2)).cumsum()[table.targets.clip(max=_DEPTH) - 1]
    return float(np.sum(gains / best))


def contributions(table: Candidates, groups: list[str]) -> dict[str, float]:
    """Validation NDCG@20, with all signals and without each of their `groups`.

    A small network is fitted on each half of the queries and scored on the other. It is kept from
    the first stage's logits, which hold every group, but ranks that stage's candidates.
    """
    if table.hits.sum() < _LEAST_HITS:
        return {}
    stride = 2 * -(-len(table.hits) // _MAX_ROWS)
    halves = [table.select(table.queries % stride == half) for half in (0, 1)]
    n_queries = sum(len(np.unique(half.queries)) for half in halves)
    of_column = np.array(["", *groups, *[""] * (len(table.columns) - len(groups) - 1)])
    figures = {}
    for group in (None, *dict.fromkeys(groups)):
        kept = of_column != group
        kept[OF_FIRST_STAGE] = False
        first, second = (replace(half, columns=half.columns[kept]) for half in halves)
        total = 0.0
        for learned, scored in ((first, second), (second, first)):
            start = np.log(learned.hits.mean() / learned.chances + 1e-9) - 1
            network = fit_network(learned, start, _LAYERS, _EPOCHS)
            total += estimated_ndcg(scored, apply_network(scored.columns, network))
        figures[WITHOUT + group if group else ALL_SIGNALS] = round(total / n_queries, 5)
    return figures
