"""The two-stage training that AMDR and AMASS share (Tran, Sweeney and Lee).

A plain stage comes first. From its best epoch, with a fresh Adam, each step then descends

    L(theta) + weight L(theta + delta),   delta[row] = epsilon std(table) grad[row] / |grad[row]|
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from listlab.models.base import Session, TrainingData
from listlab.models.metric.settings import AdversarialSettings
from listlab.nn.layers import Dropout
from listlab.training.trainer import GradientModel, train

Weights = Mapping[str, Tensor]
# The published loss is a sum over a batch of this many rows, which sets what weight decay means.
PUBLISHED_BATCH = 256


def noise(weight: Tensor, gradient: Tensor, epsilon: float) -> Tensor:
    """Each entry of a vector counts as a row of its own."""
    lengths = gradient.norm(dim=1, keepdim=True) if gradient.dim() == 2 else gradient.abs()
    spread = (weight.square().mean() - weight.mean().square()).clamp(min=0).sqrt()
    return gradient * (epsilon * spread / lengths.clamp(min=1e-12))


class AdversarialModel[S: AdversarialSettings](GradientModel[S]):
    def __init__(self, settings: S, data: TrainingData) -> None:
        super().__init__(settings, data)
        self.perturbed = nn.ParameterDict()
        self.dropout = Dropout(settings.dropout)
        self.adversarial = False

    def candidate_scores(self, weights: Weights, batch: Any, items: Tensor) -> Tensor:
        """Scores of `items` [..., candidates] for the positives of `batch`."""
        raise NotImplementedError

    def mean(self, batch: Any, losses: Tensor) -> Tensor:
        return losses.mean()

    def ranking_loss(self, weights: Weights, batch: Any, items: Tensor) -> Tensor:
        if self.settings.hardest_negative:
            # Only one negative gets a gradient, so the others need no backward pass.
            training = self.dropout.training
            self.dropout.eval()
            with torch.no_grad():
                hardest = self.candidate_scores(weights, batch, items[..., 1:]).argmax(
                    -1, keepdim=True
                )
            self.dropout.train(training)
            items = torch.cat([items[..., :1], items.gather(-1, hardest + 1)], -1)
        scores = self.candidate_scores(weights, batch, items)
        return PUBLISHED_BATCH * self.mean(
            batch, softplus(scores[..., 1:] - scores[..., :1]).mean(-1)
        )

    def objective(self, batch: Any, items: Tensor) -> Tensor:
        weights = dict(self.perturbed)
        loss = self.ranking_loss(weights, batch, items)
        if not self.adversarial:
            return loss
        # This gradient both sets the noise and, left in .grad, is the clean half of the step.
        loss.backward()
        shifted = {
            name: weight + noise(weight.detach(), weight.grad, self.settings.epsilon)
            for name, weight in weights.items()
        }
        return loss.detach() + self.settings.adversarial_weight * self.ranking_loss(
            shifted, batch, items
        )

    def fit(self, session: Session) -> None:
        self.adversarial = False
        train(self, session, "plain")
        self.adversarial = True
        train(self, session, "adversarial", self.settings.adversarial_epochs)
