"""Settings of the graph networks."""

from dataclasses import replace
from typing import ClassVar, Literal

from pydantic import Field

from listlab.config.base import Name
from listlab.config.limits import MAX_DEPTH, MAX_LENGTH, MAX_WIDTH
from listlab.config.settings import (
    MAX_STEPS_HELP,
    Card,
    GradientSettings,
    GraphSource,
    LayerWidth,
    Range,
    Settings,
    TransformerSettings,
    closed_form,
    on_crawls,
)


class HyperTeNetSettings(TransformerSettings):
    card: ClassVar[Card] = Card(
        "HyperTeNet",
        (
            'Vijaikumar M, Hada and Shevade, "HyperTeNet: Hypergraph and Transformer-based Neural '
            'Network for Personalized List Continuation"'
        ),
        "hypertenet:HyperTeNet",
        name="hypertenet",
        gpu=True,
        serves_new_lists=True,
        reads_history=True,
        sequential=True,
        personalised=True,
        attention=True,
        graph=True,
        ternary=True,
        search={
            "learning_rate": Range(1e-3, 1e-2, log=True),
            "decoupled_decay": Range(0.01, 3.0, log=True),
            "dropout": (0.1, 0.3, 0.5),
            "neighbour_weight": Range(1.0, 10.0, log=True),
            "negatives": (4, 7, 16),
            "blocks": (1, 2),
        },
        presets=on_crawls(
            {
                "max_length": 300,
                "whole_lists": False,
                "lone_owners": True,
                "negatives": 4,
                "averaging": 0.0,
                "validate_every": 1,
                "learning_rate": 0.002,
                "neighbour_weight": 7.0,
            }
        ),
        by_shape={
            "ownerless": {"list_mask": 1.0, "learning_rate": 0.008, "negatives": 48, "patience": 2},
            "dense": {"dropout": 0.2, "neighbour_weight": 0.5},
        },
    )
    learning_rate: float = Field(0.004, gt=0)
    loss: Literal["original", "softmax"] = "original"
    negatives: int = Field(
        16, ge=1, le=MAX_LENGTH, description="Per position, in the sequence phase."
    )
    averaging: float = Field(0.7, ge=0, lt=1)
    validate_every: int = Field(2, ge=1)
    patience: int = Field(3, ge=1)
    max_steps: int = Field(
        100,
        ge=8,
        description="Batches grow on large data, so that a phase takes no more steps than this.",
    )
    decoupled_decay: float = Field(
        0.05, ge=0, description="AdamW's decay, used when weight_decay is 0."
    )
    init_sd: float = Field(0.01, gt=0)
    user_dropout: float = Field(0.3, ge=0, lt=1)
    list_dropout: float = Field(0.3, ge=0, lt=1)
    list_mask: float = Field(
        0.8,
        ge=0,
        le=1,
        description=(
            "Chance that the sequence phase hides a list's whole vector; at 1 it is never read."
        ),
    )
    target_dropout: float = Field(0.0, ge=0, lt=1)
    final_score: Literal["output", "output+context"] = Field(
        "output+context",
        description="Equation 14, or the authors' code, which adds the user and the list.",
    )

    mgnn: bool = Field(
        True, description="Off: no graphs and no graph phase, which leaves SSN only."
    )
    uhgnn: bool = Field(True, description="Off: the graph phase trains on equation 3 alone.")
    graph_inputs: bool = Field(True, description="Off: UHGNN and SSN read the plain embeddings.")
    graph_source: GraphSource = "skipgram"
    neighbours: int = Field(50, ge=1, le=1000, description="K of the K-NN graphs.")
    layers: int = Field(
        1, ge=1, le=MAX_DEPTH, description="Graph convolutions, with ReLU between them."
    )
    neighbour_weight: float = Field(
        2.0, ge=0, description="What a node's neighbours weigh together, when it weighs 1 itself."
    )
    sharpness: float = Field(
        0.0, ge=0, description="Neighbours share their weight by softmax(sharpness x cosine)."
    )
    graph_weights: bool = Field(
        True, description="Off: propagation is linear, with no matrices and no ReLU."
    )
    graph_batch_size: int = Field(16_384, ge=1)
    graph_negatives: int = Field(2, ge=1, le=MAX_LENGTH)
    graph_learning_rate: float | None = Field(
        0.001, gt=0, description="For the graph phase; null is learning_rate."
    )
    corrupt_users: bool = Field(
        False,
        description=(
            "A graph negative has another user as well as another item, as in the authors' code."
        ),
    )
    pairwise_score: Literal["dot", "weighted"] = Field(
        "dot",
        description="Equation 3, or the authors' code: learned weights on user*item and list*item.",
    )
    hyper_width: int = Field(32, ge=1, le=MAX_WIDTH, description="Per head.")
    hyper_heads: int = Field(1, ge=1, le=MAX_DEPTH)
    start_at_base_rate: bool = Field(
        False, description="The hyperedge's score starts at the share of positives, not at a half."
    )

    graph_phase: bool = Field(
        True, description="Off: the graphs are trained through the sequence phase alone."
    )
    owner_signal: bool = Field(
        False, description="A learned bonus for items in the owner's other lists."
    )
    lone_owners: bool = Field(
        False, description="An owner of a single list has a vector too, which memorises that list."
    )
    scaled_inputs: bool = Field(
        False, description="SSN's inputs are scaled by sqrt(width), and its outputs normalised."
    )
    cosine_scale: float | None = Field(
        None, gt=0, description="Items have length 1, and a score is this times a cosine."
    )
    positions: Literal["absolute", "relative"] = Field(
        "absolute", description="A vector for each place, or attention's bias for each distance."
    )
    transitions: int = Field(
        0, ge=0, le=8, description="A learned bonus for the neighbours of this many latest items."
    )
    shuffle_share: float = Field(
        0.0, ge=0, lt=1, description="Of the training lists, those shown shuffled, with a mark."
    )

    def knn_graph(self) -> tuple[GraphSource, int] | None:
        return (self.graph_source, self.neighbours) if self.mgnn else None


class HyperTeNetPaperSettings(HyperTeNetSettings):
    """Every value that the paper states. Where it gives a range, the value lies within it."""

    card: ClassVar[Card] = replace(
        HyperTeNetSettings.card,
        name="hypertenet-paper",
        label="HyperTeNet (as written)",
        presets={
            "goodreads": {"learning_rate": 0.008, "blocks": 3, "neighbours": 25},
            "spotify": {"learning_rate": 0.008, "blocks": 3},
            "zhihu": {"learning_rate": 0.002},
        },
        by_shape={},
    )
    layers: int = Field(2, ge=1, le=MAX_DEPTH)
    blocks: int = Field(2, ge=1, le=MAX_DEPTH)
    final_score: Literal["output", "output+context"] = "output"
    hyper_width: int = Field(64, ge=1, le=MAX_WIDTH)
    hyper_heads: int = Field(8, ge=1, le=MAX_DEPTH)
    learning_rate: float = Field(0.001, gt=0)
    graph_learning_rate: float | None = Field(None, gt=0)
    graph_batch_size: int = Field(512, ge=1, description="With their negatives, 2,048 triples.")
    graph_negatives: int = Field(3, ge=1, le=MAX_LENGTH)
    max_steps: int = Field(10**9, ge=8, description="So many that batches never grow.")
    patience: int = Field(20, ge=1)
    max_length: int = Field(300, ge=1, le=MAX_LENGTH)
    whole_lists: bool = False
    lone_owners: bool = True
    negatives: int = Field(4, ge=1, le=MAX_LENGTH)
    averaging: float = Field(0.0, ge=0, lt=1)
    validate_every: int = Field(1, ge=1)
    # The paper leaves these two open. With `hypertenet`'s on AotM, two convolutions hardly learn.
    neighbour_weight: float = Field(2.5, ge=0)
    dropout: float = Field(0.3, ge=0, lt=1)
    # From a half, so wide a scorer can saturate at "yes", and the embeddings then grow without end.
    start_at_base_rate: bool = True


class HyperTeNetPlusSettings(HyperTeNetSettings):
    card: ClassVar[Card] = replace(
        HyperTeNetSettings.card,
        name="hypertenet-plus",
        label="HyperTeNet+",
        citation="This project",
        search={
            "learning_rate": Range(2e-3, 1.5e-2, log=True),
            "dropout": (0.1, 0.3, 0.5),
            "neighbour_weight": Range(0.3, 10.0, log=True),
            "cosine_scale": Range(6.0, 16.0),
            "shuffle_share": (0.0, 0.2, 0.5, 0.8),
            "blocks": (1, 2),
        },
        presets={
            "top-n": {"shuffle_share": 0.8},
            **on_crawls(
                {"shuffle_share": 0.8, "cosine_scale": 7, "neighbours": 100, "neighbour_weight": 5}
            ),
        },
        by_shape={
            "ownerless": {"owner_signal": False},
            "long": {"batch_size": 128, "dropout": 0.3, "softmax_items": 1023},
            "dense": {
                "dropout": 0.2,
                "neighbour_weight": 0.3,
                "shuffle_share": 0.0,
                "cosine_scale": 14.0,
                "blocks": 2,
                "learning_rate": 0.005,
                "batch_size": 64,
            },
        },
    )
    graph_source: GraphSource = "spectral"
    neighbour_weight: float = Field(3.0, ge=0)
    graph_weights: bool = False
    graph_phase: bool = False
    list_mask: float = Field(1.0, ge=0, le=1)
    loss: Literal["original", "softmax"] = "softmax"
    softmax_items: int = Field(2047, ge=2)
    owner_signal: bool = True
    scaled_inputs: bool = True
    cosine_scale: float | None = Field(9.0, gt=0)
    positions: Literal["absolute", "relative"] = "relative"
    transitions: int = Field(3, ge=0, le=8)
    shuffle_share: float = Field(0.5, ge=0, lt=1)
    heads: int = Field(2, ge=1)
    batch_size: int = Field(512, ge=1)
    learning_rate: float = Field(0.007, gt=0)
    decoupled_decay: float = Field(0.1, ge=0)
    init_sd: float = Field(0.02, gt=0)
    validate_every: int = Field(1, ge=1)
    patience: int = Field(4, ge=1)


class LightGcnSettings(GradientSettings):
    card: ClassVar[Card] = Card(
        "LightGCN",
        (
            'He, Deng, Wang, Li, Zhang and Wang, "LightGCN: Simplifying and Powering Graph '
            'Convolution Network for Recommendation"'
        ),
        "lightgcn:LightGCN",
        name="lightgcn",
        gpu=True,
        graph=True,
        presets={"top-n": {"penalty": 1.5e-4}},
        by_shape={"dense": {"penalty": 1.5e-4}},
        search={
            "layers": (1, 2, 3, 4),
            "learning_rate": Range(3e-3, 5e-2, log=True),
            "penalty": Range(1e-5, 1e-2, log=True),
        },
    )
    layers: int = Field(3, ge=0, le=MAX_DEPTH, description="K, the steps of propagation.")
    penalty: float = Field(1e-3, ge=0, description="Lambda, on a triple's squared free rows.")
    init_sd: float = Field(0.1, gt=0)
    learning_rate: float = Field(0.02, gt=0)
    batch_size: int = Field(32_768, ge=1)
    max_steps: int = Field(20, ge=8, description=MAX_STEPS_HELP)
    max_epochs: int = Field(500, ge=1)
    validate_every: int = Field(20, ge=1)
    patience: int = Field(2, ge=1)
    averaging: float = Field(0.95, ge=0, lt=1)


class ChebyCfSettings(Settings):
    card: ClassVar[Card] = closed_form(
        "ChebyCF",
        (
            'Kim, Sung, Han and Lee, "Graph Spectral Filtering with Chebyshev Interpolation for '
            'Recommendation"'
        ),
        "chebycf:ChebyCF",
        name="chebycf",
        graph=True,
        search={
            "flatness": Range(1.0, 20.0, log=True),
            "rank": (64, 128, 256, 512),
            "alpha": Range(0.0, 0.5),
            "beta": Range(0.0, 0.5),
        },
        presets={"gowalla": {"flatness": 1.5, "rank": 512, "alpha": 0.2, "beta": 0.4}},
    )
    filter: Literal["chebyshev", "gf-cf"] = Field(
        "chebyshev", description="GF-CF was published with rank 256, alpha 0.3 and beta 0.5."
    )
    order: int = Field(8, ge=1, le=64, description="K, the polynomial's degree.")
    flatness: float = Field(1.5, gt=0, description="Phi: a larger one widens the plateau.")
    rank: int = Field(256, ge=1, description="Eta, the frequencies that the ideal filter passes.")
    alpha: float = Field(0.2, ge=0, description="The ideal filter's weight.")
    beta: float = Field(0.3, ge=0, description="The power of the items' counts.")


class SimpleHgnSettings(GradientSettings):
    card: ClassVar[Card] = Card(
        "Simple-HGN",
        (
            'Lv et al., "Are we really making much progress? Revisiting, benchmarking, and '
            'refining heterogeneous graph neural networks"'
        ),
        "simple_hgn:SimpleHGN",
        name="simple-hgn",
        tasks=("top-n",),
        gpu=True,
        personalised=True,
        attention=True,
        graph=True,
        search={
            "learning_rate": Range(1e-3, 3e-2, log=True),
            "pretrained_weight": Range(0.1, 2.0, log=True),
            "dropout": (0.0, 0.1, 0.3),
            "node_residual": (False, True),
        },
    )
    pretrained: Name | None = Field(
        "bpr", description="The entry whose frozen scores are added; null leaves the graph alone."
    )
    pretrained_weight: float = Field(
        0.7,
        ge=0,
        description="Their scale, which sets the blend: the graph's part lies in [-3, 3].",
    )
    layers: tuple[LayerWidth, ...] = Field(
        (32, 16),
        min_length=1,
        max_length=MAX_DEPTH,
        description="Widths after the free embeddings.",
    )
    edge_width: int = Field(64, ge=1, le=MAX_WIDTH)
    edge_types: bool = Field(True, description="Attention sees an edge's type.")
    edge_residual: float = Field(
        0.0,
        ge=0,
        le=1,
        description="Beta. The published recommendation runs have both residuals off.",
    )
    node_residual: bool = False
    normalise: bool = Field(True, description="Scale each layer's output to length 1.")
    dropout: float = Field(0.1, ge=0, lt=1)
    shuffle_triples: bool = Field(
        False, description="A control: every item gets another item's triples."
    )
    learning_rate: float = Field(0.002, gt=0)
    batch_size: int = Field(65_536, ge=1)
    max_steps: int = Field(50, ge=8, description=MAX_STEPS_HELP)
    validate_every: int = Field(12, ge=1)
    adam_epsilon: float = Field(1e-05, gt=0)
    patience: int = Field(2, ge=1)
    averaging: float = Field(0.7, ge=0, lt=1)
    max_epochs: int = Field(96, ge=1)

    def parents(self) -> tuple[str, ...]:
        return (self.pretrained,) if self.pretrained else ()

    def reads_triples(self) -> bool:
        return True
