"""The two-stage recommender."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, PositiveInt

from listlab.config.base import Name
from listlab.config.limits import MAX_DEPTH
from listlab.config.settings import Card, LayerWidth, Range, Settings, on_crawls

Group = Literal["owner", "together", "order", "neighbours", "content", "titles"]
_RANKS = (24,)
_DECAYS = (0.0, 0.5, 0.8, 0.97)
# For a split that holds out items from anywhere in a list, where "the latest" means nothing.
_WITHOUT_ORDER: dict[str, Any] = {
    "signals": ("owner", "together", "neighbours", "content", "titles"),
    "decays": (1.0,),
    "lateness": False,
}


class BlendSettings(Settings):
    card: ClassVar[Card] = Card(
        "Blend",
        "This project",
        "blend:Blend",
        name="blend",
        learns_from_validation=True,
        serves_new_lists=True,
        reads_history=True,
        sequential=True,
        personalised=True,
        graph=True,
        search={
            "epochs": Range(2, 16, log=True),
            "layers": ((16,), (32,), (64, 32)),
            "trees": (0, 200),
        },
        presets={
            **on_crawls({"members": ("hypertenet-plus", "bpr", "ials")}),
            "top-n": {"members": ("chebycf", "rp3beta"), "ranks": (), "layers": (32,)},
            # Its catalogue is small enough for EASE.
            "movie-lens": {"members": ("chebycf", "rp3beta", "ease", "ials")},
            "random": _WITHOUT_ORDER,
            "published": _WITHOUT_ORDER,
            # Only features can tell one new item from another.
            "new-items": {
                **_WITHOUT_ORDER,
                "members": (),
                "signals": ("owner", "content", "titles"),
            },
        },
        by_shape={
            "ownerless": {
                "members": ("sasrec",),
                "ranks": (),
                "candidates": 150,
                "layers": (64, 32),
            },
            "orderless": {
                "members": ("bpr", "ials"),
                "ranks": _RANKS,
                "order_ranks": (),
                "decays": (0.0, 0.7, 1.0),
            },
            "thin": {"members": (), "decays": _DECAYS},
        },
    )
    members: tuple[Name, ...] = Field(
        ("sasrec", "bpr", "ials"), description="Entries whose runs give signals."
    )
    signals: tuple[Group, ...] = Field(
        ("owner", "together", "order", "neighbours", "content", "titles"),
        description="The groups of signals beside the members', where the data has them.",
    )
    decays: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field(
        _DECAYS,
        min_length=1,
        description="The views of a list: its j-th latest item weighs decay ** j.",
    )
    recent: tuple[PositiveInt, ...] = Field(
        (), description="Closed-form members also score each of these many latest items alone."
    )
    ranks: tuple[PositiveInt, ...] = Field(
        _RANKS,
        description="Members with item vectors give cosines in this many principal components too.",
    )
    list_ranks: tuple[PositiveInt, ...] = Field(
        (32, 128), description="Of the spaces in which items that share lists lie close."
    )
    order_ranks: tuple[PositiveInt, ...] = Field(
        (32, 128), description="Of the spaces in which an item lies close to those that it follows."
    )
    space_items: int = Field(
        60_000, ge=2, description="At most this many items, the most frequent, are in the spaces."
    )
    table_size: int = Field(100, ge=1, description="Entries kept per item in each table.")
    neighbours: int = Field(100, ge=1, le=2000, description="How many similar lists vote.")
    all_roots: bool = Field(
        False,
        description="Retrieval also weighs the roots of cosines, at the cost of a product each.",
    )
    candidates: int = Field(
        300, ge=1, description="How many items get features; the rest follow in retrieval order."
    )
    negatives: int = Field(
        80, ge=1, description="About how many of a query's candidates are learned from."
    )
    max_queries: int = Field(40_000, ge=10, description="Validation queries learned from.")
    layers: tuple[LayerWidth, ...] = Field(
        (32,), max_length=MAX_DEPTH, description="The network's hidden widths."
    )
    epochs: int = Field(8, ge=0, description="Of the network; 0 leaves it out.")
    trees: int = Field(0, ge=0, description="At most; a tenth of the queries decides when to stop.")
    leaves: int = Field(15, ge=2, le=32)
    min_leaf: int = Field(200, ge=1)
    learning_rate: float = Field(0.05, gt=0, description="Of the trees.")
    random_splits: bool = Field(
        True, description="Draw the trees' thresholds at random, which helps when targets are few."
    )
    novelty: float = Field(
        0.3, ge=0, description="Taken off the logit of a candidate that the owner already has."
    )
    count_floor: int | None = Field(
        None,
        ge=0,
        description=(
            "Items with fewer training rows are not learned from, and their counts read as this. "
            "null takes the count at which the data was core-filtered."
        ),
    )
    lateness: bool = Field(True, description="Read how late in its lists an item tends to stand.")

    def parents(self) -> tuple[str, ...]:
        return self.members

    def reads_features(self) -> bool:
        return "content" in self.signals

    def reads_titles(self) -> bool:
        return "titles" in self.signals
