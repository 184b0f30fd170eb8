"""A two-stage recommender over tables of the training rows, item features and other models' runs.

Stage one is linear in the signals, so it scores the catalogue with a few sparse sums and products.
Only its best candidates get features, from which a small network, and any trees, correct their
logits. Both stages learn from validation targets, with signals from training rows alone. One
function ranks under every protocol: an item that is not retrieved ranks below all that are.

A core filter makes an item with few training rows a likely target, since it must recur among the
held-out rows. Neither stage sees such an item while it learns, so neither can learn that.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from listlab.data.lists import PAD, Lists
from listlab.errors import UserError
from listlab.models.base import Choices, FeatureModel, Queries, Session, section
from listlab.models.blend.candidates import draw_candidates
from listlab.models.blend.contributions import contributions
from listlab.models.blend.forest import apply_forest, fit_forest
from listlab.models.blend.lessons import Lessons, lessons_from
from listlab.models.blend.network import apply_network, fit_network
from listlab.models.blend.retrieval import CLOSED, fit_first_stage, retrieve
from listlab.models.blend.settings import BlendSettings
from listlab.models.blend.signals import Signals
from listlab.models.blend.source import CHOSEN, OWNED, TABLES, Material, checksum
from listlab.ops.thread_limits import limit_blas_threads
from listlab.ops.threads import on_threads

# How far the best item that is not retrieved stays below the worst that is.
_GAP = 0.01


def _restore_ties(scores: np.ndarray, features: np.ndarray, is_open: np.ndarray) -> None:
    """In place, give equal `scores` [B, C] to open candidates with equal `features` [F, B, C].

    BLAS rounds a column of a matrix product by its position, so the network can separate equal
    candidates by one ulp. A tie that counts against a target could then become a hit.
    """
    # The candidates are sorted by feature 0, the first stage's logit.
    equals_next = (features[0, :, :-1] == features[0, :, 1:]) & is_open[:, 1:]
    if not equals_next.any():
        return
    is_tied = np.pad(equals_next, ((0, 0), (0, 1))) | np.pad(equals_next, ((0, 0), (1, 0)))
    rows = np.ascontiguousarray(features[:, is_tied].T)
    keys = rows.view(np.dtype((np.void, rows[0].nbytes)))[:, 0]
    _, first_index, group = np.unique(keys, return_index=True, return_inverse=True)
    scores[is_tied] = scores[is_tied][first_index[group]]


class Blend(FeatureModel[BlendSettings]):
    def _material(self) -> Material:
        given, lists = self.settings.count_floor, replace(self.data.lists, n_items=self.n_items)
        floor = int(self.notes["count floor"]) if given is None else given
        return Material(self.settings, self.data, lists, floor, self.arrays)

    def prepare(self) -> None:
        self.signals = signals = Signals(self._material())
        needed = 2 * len(signals.names) + signals.priors.shape[1]
        if len(self.arrays.get("weights", range(needed))) != needed:
            raise UserError(
                "The blend was chosen with signals that these rows do not give, such as titles or "
                "features; fit it anew, with `listlab run` or listlab.fit."
            )

    def scoring_order(self, shown: Lists, lists: np.ndarray) -> np.ndarray:
        return self.signals.order(shown, lists)

    def serves_new_lists(self) -> bool:
        reads_items = set(self.signals.groups) - {"owner", "members", "sequence models"}
        return bool(reads_items or self.settings.ranks) or super().serves_new_lists()

    def informed(self, queries: Queries) -> Tensor:
        informed = super().informed(queries)
        if not informed.all():
            informed[~informed] = torch.from_numpy(self.signals.knows_title(queries[~informed]))
        return informed

    def leading_signals(self, queries: Queries, items: np.ndarray) -> np.ndarray:
        """The group that adds most to the first stage's logit."""
        started = (queries.history[:, -1] != PAD).numpy()[:, None]
        blocks = self.signals.read(queries)
        leading = [
            self.signals.leading(blocks, items, self.arrays[name])
            for name in ("weights", "unstarted")
        ]
        return np.where(started, *leading)

    def _levelled(self, logits: np.ndarray, total: np.ndarray) -> np.ndarray:
        """A softmax's logits have no level of their own, so their `total` is taken off."""
        offset, share = self.arrays["level"]
        return logits + (offset - share * total)

    def _second_stage(self, columns: np.ndarray) -> np.ndarray:
        """The logit of each row of `columns` [features, rows]."""
        logits = self._levelled(columns[0], columns[-1])
        if network := section(self.arrays, "network"):
            logits += apply_network(columns, network)
        if forest := section(self.arrays, "forest"):
            logits += apply_forest(columns, **forest)
        return logits

    def _keep(self, prefix: str, arrays: dict[str, np.ndarray]) -> None:
        self.arrays |= {f"{prefix}.{name}": value for name, value in arrays.items()}

    def _fit_second_stage(self, lessons: Lessons, seed: int) -> None:
        settings = self.settings
        table = draw_candidates(lessons, self.arrays["weights"], settings)
        if not table.hits.any():
            return
        self.arrays["level"][0] = np.log(table.hits.sum() / (table.queries[-1] + 1))

        def start() -> np.ndarray:
            """Less the log of the chance to be drawn, which leaves what is learned unbiased."""
            return self._second_stage(table.columns) - np.log(table.chances)

        if settings.epochs:
            self._keep("network", fit_network(table, start(), settings.layers, settings.epochs))
        if settings.trees and (forest := fit_forest(table, start(), settings, seed)):
            self._keep("forest", forest)
            self.notes["trees"] = len(forest["values"])
        self.notes |= contributions(table, self.signals.groups)

    @torch.no_grad()
    @limit_blas_threads()
    def fit(self, session: Session) -> None:
        if session.previous:
            self.notes, self.arrays = dict(session.previous.notes), dict(session.previous.arrays)
            return
        assert session.validation
        if self.settings.count_floor is None:
            self.notes["count floor"] = session.validation.core
        self.prepare()
        lessons = lessons_from(session.validation, self.signals, self._material())
        self.arrays[CHOSEN] = np.array([checksum(name) for name in self.signals.names], np.int64)
        self.arrays["level"] = np.array([0, 1], np.float32)
        for name, started in (("weights", True), ("unstarted", False)):
            self.arrays[name] = fit_first_stage(self.signals, lessons, started)
        if len(lessons):
            self._fit_second_stage(lessons, session.seed)

    def choices(self) -> Choices:
        learned = {key: one for key, one in self.arrays.items() if not key.startswith(TABLES)}
        return Choices(dict(self.notes), learned)

    def _score(self, queries: Queries, started: bool) -> Tensor:
        """A list that has no items yet is ranked by a first stage of its own, and by that alone."""
        signals, blocks = self.signals, self.signals.read(queries)
        weights = self.arrays["weights" if started else "unstarted"]
        scores, logits, items = retrieve(
            signals, queries, blocks, weights, self.settings.candidates
        )
        # Where fewer items are open than are retrieved, the rest are given harmless features.
        is_open = logits > CLOSED
        least = logits.min(1, keepdims=True, where=is_open, initial=0)
        features = signals.features(queries, blocks, items, np.where(is_open, logits, least - 30))
        best = self._levelled(features[0], features[-1])
        shift = best[:, :1] - features[0, :, :1]
        if started:
            best = self._second_stage(features.reshape(len(features), -1)).reshape(items.shape)
            _restore_ties(best, features, is_open)
            if OWNED in signals.names:
                best -= self.settings.novelty * (features[1 + signals.names.index(OWNED)] > 0)
        worst = best.min(1, keepdims=True, where=is_open, initial=np.inf)
        scores += torch.from_numpy(np.minimum(shift, worst - _GAP - logits[:, -1:]))
        best = np.where(is_open, best, CLOSED)
        return scores.scatter_(1, torch.from_numpy(items), torch.from_numpy(best))

    def score(self, queries: Queries) -> Tensor:
        if queries.offered is None:
            queries = replace(queries, offered=torch.from_numpy(self._scorable))
        scores, started = torch.empty(len(queries), self.n_items), queries.history[:, -1] != PAD
        threads = torch.get_num_threads()
        pieces: list[Tensor] = []
        for kind in (True, False):
            rows = (started == kind).nonzero()[:, 0]
            rounds = -(-len(rows) // (self.signals.chunk * threads))
            pieces += rows.chunk(rounds * threads) if len(rows) else []

        def work(rows: Tensor) -> None:
            scores[rows] = self._score(queries[rows], bool(started[rows[0]]))

        with limit_blas_threads():
            list(on_threads(work, pieces, self.scores_side_by_side()))
        return scores
