"""The table that the second stage learns from: a sample of each query's candidates."""

from dataclasses import dataclass

import numpy as np
import torch

from listlab.data.lists import PAD
from listlab.models.blend.lessons import Lessons, among
from listlab.models.blend.retrieval import CLOSED, retrieve
from listlab.models.blend.settings import BlendSettings

_RANK_OFFSET = 0.05


@dataclass(frozen=True)
class Candidates:
    """A row is a query and an item. The rows of a query lie together."""

    columns: np.ndarray  # [features, rows]
    hits: np.ndarray
    queries: np.ndarray
    # The chance that an item of this rank had to be drawn. A target is always kept.
    chances: np.ndarray
    # How many the query has, retrieved or not.
    targets: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        """A query with many targets counts for more than one with few, but not in proportion."""
        weights = self.targets**-0.5
        return weights / weights.mean()

    def select(self, rows: np.ndarray) -> "Candidates":
        return Candidates(*(column[..., rows] for column in vars(self).values()))


def draw_candidates(lessons: Lessons, weights: np.ndarray, settings: BlendSettings) -> Candidates:
    parts, first = [], 0
    for batch in lessons.batches(settings.max_queries):
        signals, queries, targets = batch.signals, batch.queries, batch.targets
        _, logits, items = retrieve(signals, queries, batch.blocks, weights, settings.candidates)
        # Well-ranked candidates are drawn more often, since they decide the top of the list.
        chance = 1 / (np.arange(items.shape[1]) + _RANK_OFFSET * items.shape[1])
        chance = (chance * settings.negatives / chance.sum()).clip(max=1)
        hits = among(items, targets, signals.lists.n_items)
        rows, ranks = np.nonzero(
            (hits | (torch.rand(hits.shape).numpy() < chance)) & (logits > CLOSED)
        )
        columns = signals.features(queries, batch.blocks, items, logits)[:, rows, ranks]
        counts = (targets != PAD).sum(1)
        parts.append((columns, hits[rows, ranks], first + rows, chance[ranks], counts[rows]))
        first += len(queries)
    return Candidates(*(np.concatenate(column, -1) for column in zip(*parts, strict=True)))
