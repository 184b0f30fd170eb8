"""Baselines that read a list in order."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from listlab.config.limits import MAX_DEPTH, MAX_LENGTH, MAX_WIDTH
from listlab.config.settings import (
    AttentionSettings,
    ByShape,
    Card,
    ContextSettings,
    Range,
    SequenceSettings,
    SoftmaxSettings,
    Space,
    TransformerSettings,
    on_crawls,
)

_SEARCH: Space = {
    "width": (32, 48, 64, 96),
    "dropout": (0.1, 0.2, 0.3, 0.5, 0.65),
    "learning_rate": Range(1e-3, 1e-2, log=True),
    "weight_decay": (0.0, 1e-6, 1e-5),
}
# Long lists have many positions each, and items with many rows need less dropout.
_BY_SHAPE: ByShape = {
    "long": {"batch_size": 64, "dropout": 0.3, "softmax_items": 1023},
    "dense": {"dropout": 0.2},
}
# The papers' losses. With these settings the models sit at the level of popularity for their first
# ten epochs or so.
_ON_CRAWLS = {
    "loss": "original",
    "whole_lists": False,
    "width": 32,
    "batch_size": 512,
    "softmax_items": 511,
    "validate_every": 10,
    "patience": 2,
    "max_epochs": 120,
}


def _reads_order(label: str, citation: str, name: str, search: Space, **more: Any) -> Card:
    return Card(
        label,
        citation,
        f"{name}:{label}",
        name=name,
        gpu=True,
        serves_new_lists=True,
        reads_history=True,
        sequential=True,
        search={**_SEARCH, **search},
        **more,
    )


class NextItemSettings(SoftmaxSettings):
    softmax_items: int = Field(4095, ge=2)
    averaging: float = Field(0.7, ge=0, lt=1)
    validate_every: int = Field(3, ge=1)
    patience: int = Field(3, ge=1)


class SasrecSettings(NextItemSettings, TransformerSettings):
    card: ClassVar[Card] = _reads_order(
        "SASRec",
        'Kang and McAuley, "Self-Attentive Sequential Recommendation"',
        "sasrec",
        {"blocks": (1, 2)},
        attention=True,
        presets=on_crawls(
            {
                **_ON_CRAWLS,
                "dropout": 0.65,
                "weight_decay": 5e-6,
                "learning_rate": 0.008,
                "averaging": 0.9,
            }
        ),
        by_shape={
            **_BY_SHAPE,
            "dense": {
                "dropout": 0.2,
                "blocks": 2,
                "learning_rate": 0.004,
                "validate_every": 2,
                "patience": 2,
            },
        },
    )
    loss: Literal["original", "softmax"] = "softmax"
    negatives: int = Field(10, ge=1, le=MAX_LENGTH)
    weight_decay: float = Field(0.0, ge=0, description="The L2 term on the embedding tables.")


class CarSettings(NextItemSettings, SequenceSettings):
    card: ClassVar[Card] = _reads_order(
        "CAR",
        (
            'He, Zhang, Liu and Caverlee, "Consistency-Aware Recommendation for User-Generated '
            'Item List Continuation"'
        ),
        "car",
        {},
        personalised=True,
        attention=True,
        presets=on_crawls(
            {
                **_ON_CRAWLS,
                "max_length": 200,
                "dropout": 0.6,
                "weight_decay": 1e-5,
                "learning_rate": 0.005,
                "averaging": 0.85,
            }
        ),
        by_shape={**_BY_SHAPE, "ownerless": {"reads_owner": False}},
    )
    loss: Literal["original", "softmax"] = "softmax"
    negatives: int = Field(5, ge=1, le=MAX_LENGTH)
    weight_decay: float = Field(0.0, ge=0, description="The L2 term on the embedding tables.")
    reads_owner: bool = Field(
        True, description="Where an owner has a single list, their vector only memorises it."
    )
    latest_item_branch: bool = Field(
        True, description="The authors' code gates three branches; off gives the paper's two."
    )
    query_penalty: float = Field(0.05, ge=0)


class Gru4recSettings(NextItemSettings):
    card: ClassVar[Card] = _reads_order(
        "GRU4Rec",
        (
            'Hidasi and Karatzoglou, "Recurrent Neural Networks with Top-k Gains for Session-based '
            'Recommendations"'
        ),
        "gru4rec",
        {"state_dropout": (0.0, 0.2, 0.4)},
        by_shape=_BY_SHAPE,
    )
    learning_rate: float = Field(0.005, gt=0)
    dropout: float = Field(0.4, ge=0, lt=1, description="Of the inputs.")
    state_dropout: float = Field(0.3, ge=0, lt=1)


class Bert4recSettings(NextItemSettings, AttentionSettings):
    card: ClassVar[Card] = _reads_order(
        "BERT4Rec",
        (
            'Sun et al., "BERT4Rec: Sequential Recommendation with Bidirectional Encoder '
            'Representations from Transformer"'
        ),
        "bert4rec",
        {"mask_share": (0.2, 0.4, 0.6), "blocks": (1, 2)},
        attention=True,
        by_shape={
            "long": {"batch_size": 64, "dropout": 0.2, "validate_every": 3},
            "dense": {"dropout": 0.1},
        },
    )
    learning_rate: float = Field(0.002, gt=0)
    batch_size: int = Field(128, ge=1)
    softmax_items: int = Field(1023, ge=2)
    dropout: float = Field(0.3, ge=0, lt=1)
    averaging: float = Field(0.8, ge=0, lt=1)
    validate_every: int = Field(6, ge=1)
    patience: int = Field(2, ge=1)
    blocks: int = Field(2, ge=1, le=MAX_DEPTH)
    heads: int = Field(2, ge=1)
    mask_share: float = Field(0.4, gt=0, le=1, description="Rho: of a training list's items.")
    last_share: float = Field(
        0.2, ge=0, le=1, description="Of the training lists, those whose last item alone is masked."
    )


class BsarecSettings(NextItemSettings, AttentionSettings):
    card: ClassVar[Card] = _reads_order(
        "BSARec",
        (
            'Shin, Choi, Wi and Park, "An Attentive Inductive Bias for Sequential Recommendation '
            'beyond the Self-Attention"'
        ),
        "bsarec",
        {"alpha": Range(0.1, 0.9), "frequencies": (1, 2, 3, 5)},
        attention=True,
        presets={name: {"softmax_items": 99_999} for name in ("beauty", "toys", "sports")},
        by_shape={"long": {"dropout": 0.3}, "dense": {"dropout": 0.2}},
    )
    blocks: int = Field(2, ge=1, le=MAX_DEPTH)
    batch_size: int = Field(512, ge=1, description="Prefixes per step.")
    whole_lists: bool = Field(
        False, description="Every prefix of a long list; off takes those of its latest items."
    )
    learning_rate: float = Field(0.0008, gt=0)
    decoupled_decay: float = Field(0.2, ge=0)
    averaging: float = Field(0.8, ge=0, lt=1)
    patience: int = Field(2, ge=1)
    validate_every: int = Field(2, ge=1)
    alpha: float = Field(0.7, ge=0, le=1, description="The filter's share, beside attention's.")
    frequencies: int = Field(
        3, ge=1, description="How many count as low; c // 2 + 1 in the authors' code."
    )


class CaserSettings(ContextSettings):
    card: ClassVar[Card] = Card(
        "Caser",
        (
            'Tang and Wang, "Personalized Top-N Sequential Recommendation via Convolutional '
            'Sequence Embedding"'
        ),
        "caser:Caser",
        name="caser",
        gpu=True,
        serves_new_lists=True,
        reads_history=True,
        sequential=True,
        personalised=True,
        search={
            **_SEARCH,
            "window": (3, 5, 9),
            "targets": (1, 2, 3),
            "context": ("list", "user", "both"),
        },
        presets=on_crawls(
            {
                "targets": 3,
                "negatives": 3,
                "learning_rate": 0.003,
                "weight_decay": 1e-6,
                "decoupled_decay": 0.0,
                "averaging": 0.0,
            }
        ),
    )
    width: int = Field(50, ge=1, le=MAX_WIDTH, description="Embedding size.")
    window: int = Field(
        5, ge=1, le=MAX_DEPTH, description="L: how many of the latest items are read."
    )
    targets: int = Field(
        2, ge=1, le=MAX_DEPTH, description="T: how many of the next items a window predicts."
    )
    vertical_filters: int = Field(4, ge=1, le=MAX_WIDTH)
    horizontal_filters: int = Field(16, ge=1, le=MAX_WIDTH, description="Per height.")
    dropout: float = Field(0.5, ge=0, lt=1)
    negatives: int = Field(
        12, ge=1, le=MAX_LENGTH, description="Per window, as in the authors' code."
    )
    learning_rate: float = Field(0.006, gt=0)
    decoupled_decay: float = Field(0.3, ge=0)
    averaging: float = Field(0.7, ge=0, lt=1)
    validate_every: int = Field(3, ge=1)
    patience: int = Field(3, ge=1)
