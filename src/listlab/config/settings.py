"""What a model declares about itself: settings, search space, properties and needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from listlab.config.base import Strict, parse
from listlab.config.builtin import CRAWLS
from listlab.config.data import Task
from listlab.config.limits import MAX_DEPTH, MAX_LENGTH, MAX_WIDTH

GraphSource = Literal["skipgram", "spectral"]
Trait = Literal["narrow", "ownerless", "long", "dense", "orderless", "thin"]
LayerWidth = Annotated[int, Field(ge=1, le=MAX_WIDTH)]
ByShape = Mapping[Trait, Mapping[str, Any]]


@dataclass(frozen=True)
class Range:
    """An interval to search; of whole numbers if both ends are."""

    low: float
    high: float
    log: bool = False


Space = Mapping[str, Range | tuple[Any, ...]]


@dataclass(frozen=True)
class Size:
    users: int
    lists: int
    items: int
    rows: int

    @classmethod
    def of(cls, stats: Mapping[str, Any]) -> "Size":
        return cls(*(stats.get(key, 0) for key in ("users", "lists", "items", "rows")))


@dataclass(frozen=True)
class Card:
    """A model's properties. The report's Table I is made from these."""

    label: str
    citation: str = ""
    # "module:Class", within the folder of the settings. A user's own file leaves it out.
    implementation: str = ""
    tasks: tuple[Task, ...] = ("lists", "top-n")
    deterministic: bool = False
    gpu: bool = False
    # Its parameters are fitted to validation targets, so a search must score it on other ones.
    learns_from_validation: bool = False
    serves_new_lists: bool = False
    reads_history: bool = False
    sequential: bool = False
    personalised: bool = False
    attention: bool = False
    graph: bool = False
    ternary: bool = False
    search: Space = field(default_factory=dict)
    # Settings that replace the defaults, by task, then by split method, then by built-in dataset.
    presets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    # What a config calls a built-in model.
    name: str = ""
    # Not fitted here: it stands for another library's scores on the test queries.
    imported: bool = False
    # Settings that replace the defaults on data with these traits, unless a preset or the user
    # sets them.
    by_shape: ByShape = field(default_factory=dict)
    # It can do nothing on data without item features.
    needs_features: bool = False


class Settings(Strict):
    """Base of every model's settings. The defaults are those for list data."""

    card: ClassVar[Card]

    def changed(self, changes: Mapping[str, Any], where: str) -> Self:
        return parse(type(self), {**self.model_dump(), **changes}, where)

    def parents(self) -> tuple[str, ...]:
        """The model entries whose fitted runs this model reads."""
        return ()

    def knn_graph(self) -> tuple[GraphSource, int] | None:
        """The source and the K of the K-NN graphs that this model reads."""
        return None

    def reads_triples(self) -> bool:
        return False

    def reads_features(self) -> bool:
        """Whether the model is given the items' features, as `data.features`."""
        return False

    def reads_titles(self) -> bool:
        """Whether the model is given the words of the lists' titles and of the items."""
        return False

    def depends_on_seed(self) -> bool:
        return not self.card.deterministic

    def files(self) -> tuple[str, ...]:
        """Paths of data files that the model reads. A change to one of them retrains it."""
        return ()

    def dense_bytes(self, size: Size) -> int:
        """Memory for anything that grows faster than the rows do, such as items x items."""
        return 0


class IterativeSettings(Settings):
    max_epochs: int = Field(300, ge=1)
    patience: int = Field(5, ge=1, description="Validations without a gain before stopping.")
    validate_every: int = Field(1, ge=1, description="Epochs between validations.")
    averaging: float = Field(
        0.0, ge=0, lt=1, description="Decay per epoch of a moving average of the weights; 0 is off."
    )


MAX_STEPS_HELP = "Batches grow on large data, so that a pass takes no more steps than this."
BFLOAT16_HELP = "In training, the largest products have 16 bits, where the CPU is faster so."


class GradientSettings(IterativeSettings):
    width: int = Field(64, ge=1, le=MAX_WIDTH, description="Embedding size.")
    learning_rate: float = Field(0.003, gt=0)
    adam_epsilon: float = Field(
        1e-8,
        gt=0,
        description=(
            "A large one makes steps on rarely seen rows proportional to their gradient, as in SGD."
        ),
    )
    weight_decay: float = Field(
        0.0, ge=0, description="The L2 term that Adam adds to the gradient."
    )
    decoupled_decay: float = Field(
        0.0, ge=0, description="AdamW's decay, used when weight_decay is 0."
    )
    batch_size: int = Field(
        4096, ge=1, description="An upper bound: a pass takes at least 8 steps."
    )
    max_steps: int = Field(400, ge=8, description=MAX_STEPS_HELP)


ContextKind = Literal["list", "user", "both"]


CONTEXT_HELP = "Whose vector fills the model's one identity slot; both is their sum."


class ContextSettings(GradientSettings):
    context: ContextKind = Field("user", description=CONTEXT_HELP)


class SoftmaxSettings(GradientSettings):
    """Of a model that reads a list in order and can be trained under a softmax."""

    batch_size: int = Field(
        256, ge=1, description="Lists per step, at most: a pass takes at least 8 steps."
    )
    max_length: int = Field(
        50, ge=1, le=MAX_LENGTH, description="How many of a list's latest items are read."
    )
    dropout: float = Field(0.5, ge=0, lt=1)
    softmax_items: int = Field(
        1023, ge=2, description="Negatives that a batch shares; with enough, the softmax is full."
    )
    bfloat16: bool = Field(True, description=BFLOAT16_HELP)
    whole_lists: bool = Field(
        True, description="Train on all of a long list, in windows; off takes its latest items."
    )


class SequenceSettings(SoftmaxSettings):
    negatives: int = Field(1, ge=1, le=MAX_LENGTH, description="Per position.")
    loss: Literal["original", "softmax"] = Field(
        "original", description="The model's published loss, or a sampled softmax."
    )


class AttentionSettings(SoftmaxSettings):
    blocks: int = Field(1, ge=1, le=MAX_DEPTH)
    heads: int = Field(1, ge=1)

    @model_validator(mode="after")
    def _heads_divide(self) -> Self:
        if self.width % self.heads:
            raise ValueError("has a width that is no multiple of heads; change one of them.")
        return self


class TransformerSettings(SequenceSettings, AttentionSettings):
    """Of a transformer that has a choice of loss."""


def on_crawls(settings: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    """A preset for the datasets of the HyperTeNet paper."""
    return dict.fromkeys(CRAWLS, settings)


def closed_form(label: str, citation: str, implementation: str, **more: Any) -> Card:
    """The card of a model that has no randomness and reads any set of items as a list."""
    return Card(
        label,
        citation,
        implementation,
        deterministic=True,
        serves_new_lists=True,
        reads_history=True,
        **more,
    )
