"""How a dataset is read, cut down, split and turned into graphs."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from listlab.config.base import Name, Strict
from listlab.config.limits import MAX_ENTRIES, MAX_LENGTH, MAX_SYNTHETIC_SIZE, MAX_WIDTH

Task = Literal["lists", "top-n"]
DEFAULT_SELECT_BY = "full/ndcg@20"


def _criterion(value: str) -> str:
    if not re.fullmatch(r"(full|sampled)/[a-z-]+(@[1-9][0-9]{0,2}|@1000)?", value.lower()):
        raise ValueError(f"is '{value}'; write it like {DEFAULT_SELECT_BY} or sampled/hr@5.")
    return value.lower()


# A protocol and a metric.
Criterion = Annotated[str, AfterValidator(_criterion)]


# A header, a number from 1 where there is no header, or several of them. Empty means "find it".
Column = str | tuple[str, ...] | None
FeatureKind = Literal["category", "categories", "text", "number", "vector"]
# Columns, or each column with its kind.
Features = tuple[str, ...] | dict[str, FeatureKind]


class Columns(Strict):
    """The column for each role, where its name does not show it. null says that there is none."""

    user: Column = ()
    list: Column = ()
    item: Column = ()
    position: Column = ()
    time: Column = ()
    rating: Column = ()
    title: Column = ()
    list_title: Column = ()


class Layout(Strict):
    """How a table is saved."""

    header: bool = Field(True, description="Without one, columns are given by number, from 1.")
    separator: str | None = Field(None, min_length=1, description="Found by default.")
    quotes: bool = Field(True, description="Off: a double quote is an ordinary character.")
    encoding: str = Field("utf-8", description="Of text that has no byte-order mark.")
    sheet: str | None = Field(None, description="Of a workbook; by default all visible ones.")


class Items(Layout):
    """A table with a row for each item. It may hold items that no list has."""

    path: str
    id: Column = ()
    title: Column = ()
    features: Features = ()


class Synthetic(Strict):
    users: int = Field(150, ge=1, le=MAX_SYNTHETIC_SIZE)
    lists: int = Field(1200, ge=1, le=MAX_SYNTHETIC_SIZE)
    items: int = Field(600, ge=60, le=MAX_SYNTHETIC_SIZE)
    seed: int = Field(0, ge=0)


class Source(Layout):
    """Everything that decides what a reader returns."""

    format: str = "table"
    path: str | None = Field(None, description="A file, folder, zip or pattern.")
    columns: Columns = Columns()
    time_format: str | None = Field(
        None, description="A strptime pattern, for dates that are ambiguous."
    )
    min_rating: float | Literal["any"] | None = Field(
        None, description="Rows with a lower rating are left out. A rating column needs it."
    )
    features: Features = Field((), description="Columns of the rows that describe the item.")
    items: Items | None = None
    synthetic: Synthetic = Synthetic()

    @property
    def is_synthetic(self) -> bool:
        return self.format.startswith("synthetic")


class Subset(Strict):
    owners: int | None = Field(None, ge=1, description="How many owners to draw; all by default.")
    rows: int | None = Field(
        None, ge=1, description="Instead of owners: draw as many as leave about this many rows."
    )
    min_item_lists: int = Field(1, ge=1)
    min_list_items: int = Field(1, ge=1)
    min_owner_lists: int = Field(1, ge=1)
    seed: int = Field(7, ge=0)

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if self.owners and self.rows:
            raise ValueError("sets both 'owners' and 'rows'; set one of them to null.")
        return self


class SplitSettings(Strict):
    method: Literal[
        "leave-one-out", "tail", "time", "random", "published", "published-ordered", "new-items"
    ] = "leave-one-out"
    valid_share: float = Field(
        0.1,
        gt=0,
        lt=0.5,
        description=(
            "Of each list (tail), of all rows (time), of the items (new-items), or of the rows "
            "left after the test's."
        ),
    )
    test_share: float = Field(0.1, gt=0, lt=0.5)
    negatives: int = Field(100, ge=1, le=1000)
    seed: int = Field(0, ge=0)
    refit: bool = Field(
        False, description="Fit again with the validation rows before the test; on for top-N data."
    )

    def has_many_targets(self, task: Task) -> bool:
        """Otherwise a query asks for one item, which is also ranked among sampled negatives."""
        return task == "top-n" or self.method in ("tail", "new-items")


class SkipGram(Strict):
    walks: int = Field(10, ge=1, le=MAX_ENTRIES, description="Walks that start at each node.")
    length: int = Field(40, ge=2, le=10_000)
    window: int = Field(5, ge=1, le=MAX_LENGTH)
    width: int = Field(64, ge=2, le=MAX_WIDTH)
    negatives: int = Field(5, ge=1, le=MAX_LENGTH)
    epochs: int = Field(1, ge=1)
    learning_rate: float = Field(0.025, gt=0, description="At the start; it falls to zero.")
    seed: int = Field(0, ge=0)


class Spectral(Strict):
    rank: int = Field(256, ge=1)
    power: float = Field(
        1.0, ge=0, description="The weight of a singular value is this power of it."
    )


class Graphs(Strict):
    skipgram: SkipGram = SkipGram()
    spectral: Spectral = Spectral()
    exact_up_to: int = Field(
        50_000, ge=1, description="Above this many nodes, neighbours are approximate."
    )


class DatasetSettings(Source):
    """One entry of the config's `data` mapping."""

    label: str | None = Field(
        None, max_length=200, description="The name shown in the report; any text."
    )
    triples: str | None = Field(
        None, description="A table of head, relation, tail; items are named by their ids."
    )
    subset: Subset = Subset()
    split: SplitSettings = SplitSettings()
    graphs: Graphs = Graphs()
    select_by: Criterion | None = Field(None, description="In place of the study's.")
    params: dict[Name, dict[str, Any]] = Field(
        {}, description="Model settings for this dataset alone."
    )

    @property
    def source(self) -> Source:
        return Source(**{key: getattr(self, key) for key in Source.model_fields})
