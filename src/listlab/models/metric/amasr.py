"""AMASR (Tran, Sweeney and Lee): f = (1 - beta) f_AMDR + beta f_AMASS, on frozen parents."""

import torch
from torch import Tensor

from listlab.models.base import Model, Queries, Session
from listlab.models.metric.settings import AmasrSettings
from listlab.training.validation import validate

BETAS = (0.5, 0.3, 0.7, 0.1, 0.9)


class AMASR(Model[AmasrSettings]):
    def fit(self, session: Session) -> None:
        if self.settings.beta is not None:
            self.notes["beta"] = self.settings.beta
        elif session.previous:
            self.notes["beta"] = session.previous.notes["beta"]
        else:
            assert session.validation
            values = {}
            for beta in BETAS:
                self.notes["beta"] = beta
                values[beta] = validate(self, session.validation)
            self.notes["beta"] = max(values, key=values.__getitem__)

    def _mix(self, scores: list[Tensor]) -> Tensor:
        return torch.lerp(scores[0], scores[1], self.notes["beta"])

    def score(self, queries: Queries) -> Tensor:
        return self._mix(
            [self.data.parents[name].score(queries) for name in self.settings.parents()]
        )

    def score_items(self, queries: Queries, items: Tensor) -> Tensor:
        return self._mix(
            [
                self.data.parents[name].score_items(queries, items)
                for name in self.settings.parents()
            ]
        )
