"""The queries that a blend learns from, each with signals that never saw its targets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from listlab.data.lists import PAD, Holdout
from listlab.evaluation.ranking import asked
from listlab.models.base import Queries
from listlab.models.blend.blocks import Block
from listlab.models.blend.signals import Signals
from listlab.models.blend.source import Material

# This share is shown as new lists, half of them without an owner, so that these are served well.
_AS_NEW = 0.06
_FEW_QUERIES = 6000
_MAX_CUTS = 24
_MAX_HIDDEN_SHARE = 4


def among(items: np.ndarray, others: np.ndarray, n_items: int) -> np.ndarray:
    """Marks those of `items` [B, C] that are in their row of the padded `others` [B, T]."""
    shift = np.arange(len(items))[:, None] * (n_items + 1)
    return np.isin(items + shift, others + shift, kind="table")


@dataclass(frozen=True)
class Batch:
    signals: Signals
    # As asked, whatever the signals were shown of them.
    queries: Queries
    blocks: list[Block]
    targets: np.ndarray  # [B, T], padded


@dataclass(frozen=True)
class Lessons:
    parts: list[tuple[Signals, Holdout]]

    def __len__(self) -> int:
        return sum(len(holdout.queries) for _, holdout in self.parts)

    def batches(self, most: int, started: bool = True) -> Iterator[Batch]:
        """About `most` queries. Unless `started`, the signals see only their owners and titles."""
        for signals, whole in self.parts:
            holdout = whole.sample(-(-most * len(whole.queries) // len(self)))
            offered = holdout.ranked(signals.lists, signals.lists.n_items)
            ordered = holdout.queries[signals.order(holdout.history, holdout.queries)]
            for start in range(0, len(ordered), signals.chunk):
                lists = ordered[start : start + signals.chunk]
                queries, chance = asked(holdout, lists, offered), torch.rand(len(lists))
                queries = replace(
                    queries,
                    users=queries.users.masked_fill(chance < _AS_NEW / 2, PAD),
                    lists=queries.lists.masked_fill(chance < _AS_NEW, PAD),
                )
                nothing = torch.full((len(lists), 1), PAD)
                blocks = signals.read(queries if started else replace(queries, history=nothing))
                yield Batch(signals, queries, blocks, holdout.targets.padded(lists))


def _earlier_cuts(material: Material, count: int) -> Iterator[tuple[Signals, Holdout]]:
    """Hide up to `count` of each list's last training rows, and ask for each of them in turn."""
    lists = material.lists
    hidden = np.minimum(lists.lengths // _MAX_HIDDEN_SHARE, count)
    from_end = lists.lengths[lists.row_lists] - lists.steps
    if not hidden.any():
        return
    shown = lists.select(from_end > hidden[lists.row_lists])
    signals = Signals(replace(material, lists=shown, stored={}))
    for cut in range(1, hidden.max() + 1):
        targets = lists.select((from_end == cut) & (cut <= hidden[lists.row_lists]))
        history = lists.select(from_end > cut)
        yield signals, Holdout(history, targets, np.flatnonzero(targets.lengths), None)


def lessons_from(validation: Holdout, signals: Signals, material: Material) -> Lessons:
    """The validation queries and, where those are few, earlier cuts of the training lists.

    Members have seen all training rows, so a blend that has any gets no earlier cuts.
    """
    parts, n_queries = [(signals, validation)], len(validation.queries)
    if validation.negatives is not None and not material.data.parents:
        cuts = _earlier_cuts(material, min(_FEW_QUERIES // n_queries, _MAX_CUTS))
        parts += [part for part in cuts if part[0].names == signals.names]
    floor = max(material.count_floor, 1)
    parts = [(one, holdout.among_common(one.lists, floor)) for one, holdout in parts]
    return Lessons([part for part in parts if len(part[1].queries)])
