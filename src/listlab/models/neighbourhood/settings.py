"""Settings of the models that weigh items, or lists, against each other."""

from typing import ClassVar, Literal

from pydantic import Field

from listlab.config.settings import (
    Card,
    IterativeSettings,
    Range,
    Settings,
    Size,
    Space,
    closed_form,
)

_TOP_K = Range(5, 1000, log=True)
_KNN_SEARCH: Space = {
    "top_k": _TOP_K,
    "shrink": Range(0, 1000),
    "similarity": ("cosine", "asymmetric", "jaccard", "dice", "tversky"),
    "alpha": Range(0.0, 2.0),
    "beta": Range(0.0, 2.0),
    "weighting": ("none", "tf-idf", "bm25"),
}


class KnnSettings(Settings):
    top_k: int = Field(200, ge=1, description="Neighbours kept.")
    shrink: float = Field(10, ge=0)
    similarity: Literal["cosine", "asymmetric", "jaccard", "dice", "tversky", "overlap"] = "cosine"
    alpha: float = Field(
        0.5, ge=0, description="Of asymmetric cosine and Tversky: the target's part."
    )
    beta: float = Field(1.0, ge=0, description="Of Tversky: the neighbour's part.")
    weighting: Literal["none", "tf-idf", "bm25"] = Field(
        "none", description="Applies to the cosines and the overlap."
    )


class ItemKnnSettings(KnnSettings):
    card: ClassVar[Card] = closed_form(
        "ItemKNN",
        'Deshpande and Karypis, "Item-Based Top-N Recommendation Algorithms"',
        "item_knn:ItemKNN",
        name="item-knn",
        search=_KNN_SEARCH,
    )


class UserKnnSettings(KnnSettings):
    card: ClassVar[Card] = closed_form(
        "UserKNN",
        (
            'Sarwar, Karypis, Konstan and Riedl, "Analysis of Recommendation Algorithms for '
            'E-Commerce"'
        ),
        "user_knn:UserKNN",
        name="user-knn",
        search={**_KNN_SEARCH, "direction": ("own", "reverse")},
        presets={"top-n": {"top_k": 1000, "shrink": 0, "direction": "reverse"}},
    )
    direction: Literal["own", "reverse"] = Field(
        "own",
        description=(
            "Hear from one's own neighbours, or from those whose neighbour one is, as the thesis's "
            "code does."
        ),
    )


class SessionKnnSettings(Settings):
    card: ClassVar[Card] = closed_form(
        "SessionKNN",
        (
            'Garg, Gupta, Malhotra, Vig and Shroff, "Sequence and Time Aware Neighborhood for '
            'Session-based Recommendations: STAN"'
        ),
        "session_knn:SessionKNN",
        name="session-knn",
        sequential=True,
        search={
            "top_k": Range(20, 2000, log=True),
            "decay": Range(0.3, 1.0),
            "reach": Range(0.3, 1.0),
        },
        presets={"top-n": {"decay": 1.0, "reach": 1.0}},
    )
    top_k: int = Field(500, ge=1, description="Neighbours kept.")
    decay: float = Field(
        0.8, gt=0, le=1, description="The j-th latest item of a list weighs decay ** j."
    )
    reach: float = Field(
        0.8,
        gt=0,
        le=1,
        description="A neighbour's item weighs reach ** its distance from the latest shared item.",
    )


class TransitionsSettings(Settings):
    card: ClassVar[Card] = closed_form(
        "Transitions",
        "This project",
        "transitions:Transitions",
        name="transitions",
        sequential=True,
        search={
            "top_k": _TOP_K,
            "decay": Range(0.2, 1.0),
            "backward": Range(0.0, 1.0),
            "popularity": Range(0.0, 0.8),
        },
        presets={method: {"decay": 1.0, "backward": 1.0} for method in ("random", "published")},
    )
    top_k: int = Field(200, ge=1, description="Entries kept per item and direction.")
    decay: float = Field(
        0.7, gt=0, le=1, description="The j-th latest item of a list weighs decay ** j."
    )
    backward: float = Field(
        0.5, ge=0, description="The weight of what precedes an item, beside what follows it."
    )
    popularity: float = Field(
        0.4, ge=0, description="A candidate's score is multiplied by its count to this power."
    )


class ContentKnnSettings(Settings):
    card: ClassVar[Card] = closed_form(
        "ContentKNN",
        'Pazzani and Billsus, "Content-Based Recommendation Systems"',
        "content_knn:ContentKNN",
        name="content-knn",
        needs_features=True,
        search={"decay": Range(0.5, 1.0), "power": Range(0.2, 1.0)},
    )
    power: float = Field(
        0.7, gt=0, description="Of the list's sum for each value; below 1, repeats count for less."
    )
    decay: float = Field(
        1.0, gt=0, le=1, description="The j-th latest item of a list weighs decay ** j."
    )

    def reads_features(self) -> bool:
        return True


class P3alphaSettings(Settings):
    card: ClassVar[Card] = closed_form(
        "P3alpha",
        (
            'Cooper, Lee, Radzik and Siantos, "Random Walks in Recommender Systems: Exact '
            'Computation and Simulations"'
        ),
        "p3alpha:P3alpha",
        name="p3alpha",
        graph=True,
        search={"alpha": Range(0.0, 2.0), "top_k": _TOP_K, "normalise": (True, False)},
        presets={"movie-lens": {"alpha": 1.6, "top_k": 800, "normalise": True}},
    )
    alpha: float = Field(0.6, ge=0)
    top_k: int | None = Field(
        None, ge=1, description="Weights kept per row and then per column; null keeps all."
    )
    normalise: bool = Field(False, description="Scale each row of weights to sum 1.")


class Rp3betaSettings(P3alphaSettings):
    card: ClassVar[Card] = closed_form(
        "RP3beta",
        (
            'Paudel, Christoffel, Newell and Bernstein, "Updatable, Accurate, Diverse, and '
            'Scalable Recommendations for Interactive Applications"'
        ),
        "rp3beta:RP3beta",
        name="rp3beta",
        graph=True,
        search={**P3alphaSettings.card.search, "beta": Range(0.0, 2.0)},
        presets={"movie-lens": {"alpha": 1.0}},
    )
    beta: float = Field(0.3, ge=0)


class EaseSettings(Settings):
    card: ClassVar[Card] = closed_form(
        "EASE",
        'Steck, "Embarrassingly Shallow Autoencoders for Sparse Data"',
        "ease:EASE",
        name="ease",
        search={"penalty": Range(1.0, 1e7, log=True)},
    )
    penalty: float = Field(300, gt=0, description="Lambda.")

    def dense_bytes(self, size: Size) -> int:
        # A top-N run holds two fits, and a file is copied once as it is written or read.
        return 3 * 4 * size.items**2


class SlimBprSettings(IterativeSettings):
    card: ClassVar[Card] = Card(
        "SLIM BPR",
        'Ning and Karypis, "SLIM: Sparse Linear Methods for Top-N Recommender Systems"',
        "slim_bpr:SlimBPR",
        name="slim-bpr",
        serves_new_lists=True,
        reads_history=True,
        search={
            "top_k": _TOP_K,
            "learning_rate": Range(1e-3, 0.5, log=True),
            "positive_penalty": Range(1e-5, 0.1, log=True),
            "negative_penalty": Range(1e-5, 0.1, log=True),
            "symmetric": (True, False),
            "adagrad": (True, False),
        },
    )
    top_k: int = Field(200, ge=1, description="Weights kept per row and then per column.")
    learning_rate: float = Field(0.05, gt=0)
    positive_penalty: float = Field(0.001, ge=0)
    negative_penalty: float = Field(0.001, ge=0)
    symmetric: bool = False
    adagrad: bool = Field(
        True, description="Scale steps by one running sum per item; off is plain SGD."
    )
    max_epochs: int = Field(1500, ge=1, description="An epoch is one sample per list.")
    validate_every: int = Field(25, ge=1)
    patience: int = Field(3, ge=1)

    def dense_bytes(self, size: Size) -> int:
        # The weights, the best so far, and the copies that a checkpoint makes.
        return 5 * 4 * size.items**2
