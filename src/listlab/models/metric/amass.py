"""Adversarial Mahalanobis distance-based attentive item similarity (Tran, Sweeney and Lee).

Two unshared parameter sets, one for attention (primed) and one for the output:

    z_i = ReLU(W [p_u; q_i] + w),   D_a(x, y) = |a * (x - y)|^2
    alpha_ik = softmax over members k of -D_a'(z'_i, q'_k)
    f(i) = -(sum over k of alpha_ik D_a(z_i, q_k) + c_i)

Distances are expanded into matrix products, so no candidates x members x width tensor exists.
A candidate's dropout mask is therefore shared by all members.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from listlab.data.lists import PAD
from listlab.models.base import Queries, TrainingData
from listlab.models.metric.adversarial import AdversarialModel, Weights
from listlab.models.metric.settings import AmassSettings
from listlab.nn.layers import dot, table, take, take_or_zero
from listlab.ops.tensors import aligned
from listlab.training.sampling import SequenceBatch, SequenceSampler

SETS = ("attention", "output")
_FAR = 1e9


class AMASS(AdversarialModel[AmassSettings]):
    def __init__(self, settings: AmassSettings, data: TrainingData) -> None:
        super().__init__(settings, data)
        width = settings.width
        self.offsets = nn.ParameterDict()
        for name in SETS:
            self.perturbed.update(
                {
                    f"P_{name}": table(data.lists.n_users, width, 1 / width),
                    f"Q_{name}": table(self.n_items, width, 1 / width),
                    f"W_{name}": nn.Parameter(torch.cat([-torch.eye(width), torch.eye(width)], 1)),
                    f"a_{name}": nn.Parameter(torch.ones(width)),
                }
            )
            self.offsets[name] = nn.Parameter((2 * torch.rand(width) - 1) * (2 * width) ** -0.5)
        self.perturbed["c"] = nn.Parameter(torch.zeros(self.n_items))
        self.sampler = SequenceSampler(data.lists, settings.max_members - 1)

    def _owner_part(self, weights: Weights, name: str, users: Tensor) -> Tensor:
        return linear(
            take_or_zero(weights[f"P_{name}"], users),
            weights[f"W_{name}"].chunk(2, 1)[0],
            self.offsets[name],
        )

    def _item_part(self, weights: Weights, name: str, items: Tensor) -> Tensor:
        if not self.training:
            return take(self._item_parts[name], items)
        return linear(take(weights[f"Q_{name}"], items), weights[f"W_{name}"].chunk(2, 1)[1])

    def _scores(
        self, weights: Weights, users: Tensor, members: Tensor, items: Tensor, hidden: Tensor
    ) -> Tensor:
        """Scores of `items` [B, C].

        `hidden` [B, M, C] marks members that a candidate does not see.
        """
        distances = []
        for name in SETS:
            z = (
                self._item_part(weights, name, items)
                .add_(self._owner_part(weights, name, users)[:, None])
                .relu_()
            )  # [B, C, d]
            y = take(weights[f"Q_{name}"], members.clamp(min=0))  # [B, M, d]
            scaled = y * weights[f"a_{name}"].square()
            if self.dropout.active:
                mask = self.dropout.mask(z).square_()
                masked, member_part = z * mask, (scaled * y) @ mask.mT
            else:
                masked, member_part = z, dot(scaled, y)[..., None]
            # |z|^2 is the same for all members, so only the output needs it, and only once.
            distances.append(torch.baddbmm(member_part, scaled, masked.mT, alpha=-2))  # [B, M, C]
        own = (masked * z) @ weights["a_output"].square()
        shares = (-distances[0]).masked_fill(hidden, -_FAR).softmax(1) * ~hidden
        return -((shares * distances[1]).sum(1) + own + take(weights["c"], items))

    def batches(self) -> Iterator[SequenceBatch]:
        return self.sampler(self.settings.batch_size, self.settings.max_steps)

    def loss(self, batch: SequenceBatch) -> Tensor:
        """Every item of a list is a positive once."""
        drawn = self.sampler.negatives(batch.lists, batch.items.shape[1], self.settings.negatives)
        return self.objective(batch, torch.cat([batch.items.clamp(min=0)[..., None], drawn], -1))

    def candidate_scores(self, weights: Weights, batch: SequenceBatch, items: Tensor) -> Tensor:
        """`items` is [B, T, C].

        Position t's positive and negatives all see the list without item t.
        """
        steps = torch.arange(items.shape[1], device=items.device)
        hidden = (batch.items == PAD)[..., None] | (
            steps[:, None] == steps.repeat_interleave(items.shape[2])
        )
        return self._scores(weights, batch.users, batch.items, items.flatten(1), hidden).view_as(
            items
        )

    def mean(self, batch: SequenceBatch, losses: Tensor) -> Tensor:
        return (losses * (batch.items != PAD)).sum() / (batch.scale + len(losses))

    def prepare(self) -> None:
        w = self.perturbed
        self._item_parts = {
            name: linear(w[f"Q_{name}"], w[f"W_{name}"].chunk(2, 1)[1]) for name in SETS
        }

    def score_items(self, queries: Queries, items: Tensor) -> Tensor:
        members = queries.history[:, -self.settings.max_members :]
        return self._scores(
            dict(self.perturbed), queries.users, members, items, (members == PAD)[..., None]
        )

    def score(self, queries: Queries) -> Tensor:
        """z depends on the owner alone, so it is computed once for all of an owner's lists."""
        w = dict(self.perturbed)
        parts = {name: aligned(part) for name, part in self._item_parts.items()}
        scores = torch.empty(len(queries), len(parts["output"]), device=self.device)
        for user in queries.users.unique()[:, None]:
            z = {name: (parts[name] + self._owner_part(w, name, user)).relu_() for name in SETS}
            own = z["output"].square() @ w["a_output"].square() + aligned(w["c"][:, None])[:, 0]
            for row in (queries.users == user).nonzero().flatten().tolist():
                members = queries.history[row, -self.settings.max_members :]
                nearness = []  # each [M, items]
                for name in SETS:
                    y = w[f"Q_{name}"][members[members != PAD]]
                    scaled = y * w[f"a_{name}"].square()
                    nearness.append(
                        torch.addmm(-dot(scaled, y)[:, None], scaled, z[name].T, alpha=2)
                    )
                scores[row] = nearness[0].softmax(0).mul_(nearness[1]).sum(0) - own
        return scores[:, : self.n_items]
