"""The whole network and its alternating optimisation."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from listlab.data.lists import PAD
from listlab.models.base import Queries, TrainingData, section
from listlab.models.graph.hypertenet.mgnn import View
from listlab.models.graph.hypertenet.owner_signal import OwnerSignal
from listlab.models.graph.hypertenet.ssn import SequenceNetwork
from listlab.models.graph.hypertenet.transition_signal import TransitionSignal
from listlab.models.graph.hypertenet.uhgnn import Hyperedges
from listlab.models.graph.settings import HyperTeNetSettings
from listlab.nn.layers import Dropout, dot, pointwise_loss, table, take, take_or_zero
from listlab.nn.pairs import candidate_products
from listlab.nn.unit import unit
from listlab.ops.tensors import inner_products
from listlab.training.sampling import RowSampler, SequenceBatch, SequenceSampler
from listlab.training.softmax import Barred, bonus_of, softmax_loss
from listlab.training.trainer import GradientModel, run_steps

# Rows of a graph-phase batch that are scored together; on a CPU they should fit in the cache.
_PIECE = {"cpu": 2048}


class HyperTeNet(GradientModel[HyperTeNetSettings]):
    has_vector: Tensor

    def __init__(self, settings: HyperTeNetSettings, data: TrainingData) -> None:
        super().__init__(settings, data)
        lists = data.lists
        self.users = View(lists.n_users, section(data.arrays, "users"), settings)
        self.items = View(lists.n_items, section(data.arrays, "items"), settings)
        self.lists = View(lists.n_lists, section(data.arrays, "lists"), settings)
        self.pair_weights = nn.Parameter(torch.ones(2, settings.width))
        self.hyperedges = Hyperedges(settings.width, settings.hyper_width, settings.hyper_heads)
        if settings.start_at_base_rate:
            nn.init.constant_(self.hyperedges.output.bias, -math.log(settings.graph_negatives))
        self.sequence = SequenceNetwork(settings)
        self.owner_signal = OwnerSignal(lists, settings) if settings.owner_signal else None
        self.transitions = TransitionSignal(lists, settings) if settings.transitions else None
        # Tells the network that a list is shuffled, so that it need not unlearn order.
        self.shuffle_mark = table(1, settings.width, 0.0) if settings.shuffle_share else None
        owned = np.bincount(lists.owners, minlength=lists.n_users)[:, None]
        has_vector = torch.from_numpy((owned > 1) | settings.lone_owners)
        self.register_buffer("has_vector", has_vector, persistent=False)
        self.user_dropout, self.list_dropout = (
            Dropout(settings.user_dropout),
            Dropout(settings.list_dropout),
        )
        self.target_dropout, self.pair_dropout = Dropout(settings.target_dropout), Dropout(0.5)
        self.rows = RowSampler(lists)
        self.sequences = SequenceSampler(lists, settings.max_length, settings.whole_lists)

    def _input(self, view: View, rows: Tensor | None = None) -> Tensor:
        return view(rows) if self.settings.graph_inputs else view.plain(rows)

    def graph_loss(self, users: Tensor, items: Tensor, lists: Tensor) -> Tensor:
        """Equations 3, 8 and 9, as a mean. Each is [B, C] or [B, 1]; column 0 is the positive."""
        triples = list(
            zip((self.users, self.items, self.lists), (users, items, lists), strict=True)
        )
        convolved = [view(rows) for view, rows in triples]
        inputs = (
            convolved
            if self.settings.graph_inputs
            else [view.plain(rows) for view, rows in triples]
        )
        sign = torch.where(torch.arange(items.shape[1], device=items.device) == 0, 1.0, -1.0)
        size = _PIECE.get(items.device.type, len(items))
        pieces = [
            list(zip(*(nodes.split(size) for nodes in group), strict=True))
            for group in (convolved, inputs)
        ]
        losses = []
        for (p, q, t), nodes in zip(*pieces, strict=True):
            if self.settings.pairwise_score == "dot":
                logit = dot(p + t, q) + dot(t, p)
            else:
                logit = (
                    self.pair_dropout(p * q) @ self.pair_weights[0]
                    + self.pair_dropout(t * q) @ self.pair_weights[1]
                )
            # 1 - sigmoid(x) = sigmoid(-x), so this is the probability of the true label.
            likelihood = (sign * logit).sigmoid()
            if self.settings.uhgnn:
                likelihood = (
                    likelihood
                    + (sign * torch.stack(self.hyperedges(list(nodes)))).sigmoid().mean(0)
                ) / 2
            losses.append(-(likelihood + 1e-12).log().sum())
        return torch.stack(losses).sum() / items.numel()

    def graph_losses(self) -> Iterator[Tensor]:
        settings = self.settings
        for batch in self.rows(
            settings.graph_batch_size, settings.max_steps, settings.graph_negatives
        ):
            users = batch.users[:, None]
            if settings.corrupt_users:
                users = torch.cat(
                    [users, torch.randint_like(batch.items[:, 1:], len(self.users.table))], 1
                )
            yield self.graph_loss(users, batch.items, batch.lists[:, None])

    def _item_vectors(self) -> Tensor:
        vectors = self._input(self.items)
        return unit(vectors) if self.settings.cosine_scale else vectors

    def encode(
        self,
        user: Tensor,
        lst: Tensor,
        history: Tensor,
        item_vectors: Tensor,
        mark: Tensor | int = 0,
    ) -> Tensor:
        """What multiplies the items in equation 14: [B, T, width].

        `user` and `lst` are [B, width], and `mark` [B, 1, width] is added to the inputs.
        """
        settings = self.settings
        scale = settings.width**0.5 if settings.scaled_inputs else 1.0
        context = (self.user_dropout(user) + self.list_dropout(lst))[:, None] * scale
        items = take(item_vectors, history.clamp(min=0))
        states = self.sequence(
            torch.add(context + mark * scale, items, alpha=scale), history != PAD
        )
        states = states + context if settings.final_score == "output+context" else states
        return unit(states) * settings.cosine_scale if settings.cosine_scale else states

    def _training_states(
        self, batch: SequenceBatch, item_vectors: Tensor, shuffled: Tensor | None
    ) -> tuple[Tensor, tuple[Tensor, Tensor] | None]:
        """The states, and the items that the transitions favour with their bonuses."""
        user = self._input(self.users, batch.users) * self.has_vector[batch.users]
        hide, ordered = self.settings.list_mask, batch.inputs
        lst = self._input(self.lists, batch.lists) if hide < 1 else torch.zeros_like(user)
        if 0 < hide < 1:
            lst = lst * (torch.rand(len(lst), 1, device=lst.device) >= hide) / (1 - hide)
        mark: Tensor | int = 0
        if shuffled is not None and self.shuffle_mark is not None:
            mark = shuffled[:, None, None] * self.shuffle_mark
            ordered = ordered.masked_fill(shuffled[:, None], PAD)
        states = self.encode(user, lst, batch.inputs, item_vectors, mark)
        signal = self.transitions
        return states, signal(ordered, states, batch.targets) if signal else None

    def sequence_loss(
        self, batch: SequenceBatch, candidates: Tensor, shuffled: Tensor | None = None
    ) -> Tensor:
        """Equation 15, as a mean over positions. `candidates` is [B, T, 1 + negatives]."""
        item_vectors = self._item_vectors()
        states, favoured = self._training_states(batch, item_vectors, shuffled)
        if self.target_dropout.active:
            scores = dot(states[:, :, None], self.target_dropout(take(item_vectors, candidates)))
        else:
            scores = candidate_products(states, item_vectors, candidates)
        if self.owner_signal:
            counts = self.owner_signal.used(batch.users, candidates.flatten(1)).view_as(scores)
            counts[..., 0] -= 1  # the target's own list is not another list
            scores = scores + dot(
                self.owner_signal.gates(batch.users, states)[:, :, None],
                self.owner_signal.features(counts.clamp(min=0)),
            )
        if favoured:
            scores = scores + bonus_of(candidates, *favoured)
        return batch.mean(pointwise_loss(scores))

    def _softmax_loss(self, batch: SequenceBatch, shuffled: Tensor | None) -> Tensor:
        item_vectors = self._item_vectors()
        states, favoured = self._training_states(batch, item_vectors, shuffled)
        return softmax_loss(
            self.target_dropout(states),
            item_vectors,
            batch.targets,
            batch.weights,
            # Later items would look as if the owner had them in another list.
            Barred(batch.items) if self.owner_signal else Barred(batch.inputs, once_read=True),
            self.settings,
            self.owner_signal.bonus(batch, states) if self.owner_signal else None,
            favoured,
        )

    def batches(self) -> Iterator[SequenceBatch]:
        return self.sequences(self.settings.batch_size, self.settings.max_steps)

    def loss(self, batch: SequenceBatch) -> Tensor:
        settings, shuffled = self.settings, None
        if settings.shuffle_share:
            shuffled = torch.rand(len(batch.items), device=self.device) < settings.shuffle_share
            batch = batch.shuffled(shuffled)
        if settings.loss == "softmax":
            return self._softmax_loss(batch, shuffled)
        candidates = self.sequences.candidates(batch, settings.negatives)
        return self.sequence_loss(batch, candidates, shuffled)

    def optimisers(self) -> list[Optimizer]:
        """Each phase has its own Adam state over the shared embeddings."""
        rates = self.settings.learning_rate, self.settings.graph_learning_rate
        return [self.adam(self.parameters(), rate) for rate in rates]

    def train_epoch(self, optimisers: list[Optimizer]) -> float:
        graph_phase = self.settings.mgnn and self.settings.graph_phase
        graph_loss = run_steps(optimisers[1], self.graph_losses()) if graph_phase else 0.0
        return graph_loss + super().train_epoch(optimisers)

    def prepare(self) -> None:
        self._users = self._input(self.users).detach() * self.has_vector
        self._items, self._lists = self._item_vectors().detach(), self._input(self.lists).detach()

    def _states(self, queries: Queries) -> Tensor:
        """[B, 1, width]. An unknown owner or list counts as a zero vector."""
        lst = take_or_zero(self._lists, queries.lists) * (self.settings.list_mask < 1)
        history = queries.history[:, -self.settings.max_length :]
        return self.encode(take_or_zero(self._users, queries.users), lst, history, self._items)[
            :, -1:
        ]

    def score(self, queries: Queries) -> Tensor:
        states = self._states(queries)
        scores = inner_products(states[:, 0], self._items)
        if signal := self.owner_signal:
            owned = self.data.lists.owner_matrix[queries.users.clamp(min=0).cpu().numpy()].tocoo()
            rows, items, counts = (
                torch.tensor(part, device=self.device)
                for part in (owned.row, owned.col, owned.data)
            )
            bonus = dot(signal.gates(queries.users, states)[rows, 0], signal.features(counts))
            scores[rows, items] += bonus * (queries.users[rows] != PAD)
        if self.transitions:
            favoured, bonuses = self.transitions(queries.history, states)
            scores.scatter_add_(1, favoured[:, 0], bonuses[:, 0])
        return scores

    def score_items(self, queries: Queries, items: Tensor) -> Tensor:
        states = self._states(queries)
        scores = candidate_products(states[:, 0], self._items, items)
        if signal := self.owner_signal:
            scores += dot(
                signal.gates(queries.users, states),
                signal.features(signal.used(queries.users, items)),
            )
        if self.transitions:
            scores += bonus_of(items[:, None], *self.transitions(queries.history, states))[:, 0]
        return scores
