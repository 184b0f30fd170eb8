"""The metric-learning baselines of Tran, Sweeney and Lee."""

from typing import ClassVar

from pydantic import Field

from listlab.config.base import Name
from listlab.config.limits import MAX_LENGTH
from listlab.config.settings import (
    Card,
    GradientSettings,
    Range,
    Settings,
    Space,
)

_CITATION = (
    'Tran, Sweeney and Lee, "Adversarial Mahalanobis Distance-based Attentive Song Recommender for '
    'Automatic Playlist Continuation"'
)
_SEARCH: Space = {
    "width": (32, 64, 128),
    "learning_rate": Range(1e-3, 1e-2, log=True),
    "weight_decay": (0.0, 1e-4, 1e-2, 1e-1),
    "dropout": (0.0, 0.2),
    "hardest_negative": (True, False),
    "epsilon": (0.5, 1.0),
    "adversarial_weight": (0.1, 1.0),
}


class AdversarialSettings(GradientSettings):
    weight_decay: float = Field(
        0.0,
        ge=0,
        description="The L2 term that Adam adds to the gradient of a loss summed over 256 rows.",
    )
    dropout: float = Field(0.2, ge=0, lt=1)
    negatives: int = Field(4, ge=1, le=MAX_LENGTH, description="Per positive.")
    hardest_negative: bool = Field(
        True, description="Only the highest-scoring negative counts; off takes their mean."
    )
    adversarial_epochs: int = Field(50, ge=0, description="At most; 0 gives plain MDR or MASS.")
    epsilon: float = Field(
        1.0, ge=0, description="Length of a row's noise, in standard deviations of its table."
    )
    adversarial_weight: float = Field(1.0, ge=0)
    patience: int = Field(3, ge=1)


class AmdrSettings(AdversarialSettings):
    card: ClassVar[Card] = Card(
        "AMDR", _CITATION, "amdr:AMDR", name="amdr", gpu=True, personalised=True, search=_SEARCH
    )


class AmassSettings(AdversarialSettings):
    card: ClassVar[Card] = Card(
        "AMASS",
        _CITATION,
        "amass:AMASS",
        name="amass",
        gpu=True,
        serves_new_lists=True,
        reads_history=True,
        personalised=True,
        attention=True,
        search=_SEARCH,
    )
    batch_size: int = Field(
        256, ge=1, description="Lists per step, at most: a pass takes at least 8 steps."
    )
    max_members: int = Field(300, ge=2, description="How many of a list's latest items are read.")
    validate_every: int = Field(2, ge=1)
    patience: int = Field(2, ge=1)


class AmasrSettings(Settings):
    card: ClassVar[Card] = Card(
        "AMASR",
        _CITATION,
        "amasr:AMASR",
        name="amasr",
        gpu=True,
        reads_history=True,
        personalised=True,
        attention=True,
    )
    amdr: Name = Field("amdr", description="The entry whose runs are the first parent.")
    amass: Name = Field("amass", description="The entry whose runs are the second parent.")
    beta: float | None = Field(
        None,
        ge=0,
        le=1,
        description="AMASS's share. The paper has 0.5; null takes the best of five on validation.",
    )

    def parents(self) -> tuple[str, ...]:
        return (self.amdr, self.amass)
