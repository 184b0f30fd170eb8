"""The config file."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from listlab.config.base import Name, Strict
from listlab.config.data import Criterion
from listlab.config.limits import MAX_ENTRIES, MAX_THREADS

Seed = Annotated[int, Field(ge=0, lt=2**32)]
Cutoff = Annotated[int, Field(ge=1, le=1000)]


class Tuning(Strict):
    trials: int = Field(
        0, ge=0, description="Per model and dataset, the defaults being the first; 0 is no search."
    )
    seed: Seed = 0


class Analysis(Strict):
    model: Name
    title: str | None = None
    datasets: list[Name] | None = Field(None, description="By default, all that the model runs on.")
    metric: str | None = Field(
        None, description="For the figure; by default the one that models are chosen by."
    )


class Ablation(Analysis):
    variants: dict[str, dict[str, Any]] = Field(
        min_length=1,
        max_length=MAX_ENTRIES,
        description="Label: settings; the key 'model' swaps the model.",
    )


class Sweep(Analysis):
    setting: str
    values: list[Any] = Field(min_length=1, max_length=MAX_ENTRIES)


class Export(Strict):
    model: Name
    k: int = Field(20, ge=1, le=1000)
    exclude: list[str] | None = Field(None, description="Items that no list gets.")
    only: list[str] | None = Field(None, description="The only items that a list may get.")
    exclude_file: str | None = Field(None, description="More to exclude, an id on each line.")
    only_file: str | None = Field(None, description="More for `only`, an id on each line.")
    exclude_owned: bool = Field(False, description="Nothing that is in any list of the owner.")
    explain: bool = Field(False, description="Name the list's items that did most for each.")


class Compute(Strict):
    threads: int = Field(
        1,
        ge=1,
        le=MAX_THREADS,
        description=(
            "Per training or evaluation job. Results can differ with it in the last digits."
        ),
    )
    gpu: Literal["auto", "off", "gpus", "gres"] = Field(
        "auto",
        description=(
            "auto uses a GPU that is there; gpus and gres also ask SLURM for one, by that option."
        ),
    )
    gpu_model: str | None = Field(None, pattern=r"^[A-Za-z0-9_.]+$")
    checkpoint_seconds: float = Field(30, ge=0)

    @field_validator("gpu", mode="before")
    @classmethod
    def _off(cls, value: Any) -> Any:
        """YAML reads a bare `off` as false."""
        return "off" if value is False else value


class Study(Strict):
    study: Name | None = Field(
        None, description="Names the report folder; by default the datasets' names."
    )
    datasets: list[Name] = Field(["demo"], min_length=1, max_length=MAX_ENTRIES)
    models: list[Name] = Field(
        ["popularity", "item-knn", "sasrec", "hypertenet", "blend"],
        min_length=1,
        max_length=MAX_ENTRIES,
    )
    seeds: list[Seed] = Field([0, 1, 2], min_length=1, max_length=MAX_ENTRIES)
    focal: Name | None = Field(
        None, description="The model that all others are tested against; by default the last."
    )
    cutoffs: list[Cutoff] | None = Field(
        None,
        min_length=1,
        max_length=MAX_ENTRIES,
        description="By default 5 and 20 for lists, 20 for top-N data.",
    )
    metrics: list[Annotated[str, StringConstraints(to_lower=True)]] | None = Field(
        None,
        min_length=1,
        max_length=MAX_ENTRIES,
        description="The tables' columns, such as hr, ndcg, mrr and clicks.",
    )
    select_by: Criterion | None = Field(
        None, description="What early stopping and tuning maximise; by default full/ndcg@20."
    )
    extra_tables: list[Literal["carousel", "properties"]] = Field(
        [], description="Tables that the report has only on request."
    )
    examples: bool = Field(
        True, description="Whether the report shows the items of three lists, without their ids."
    )
    raw_dir: str = "resources/raw"
    data: dict[Name, dict[str, Any]] = Field(
        {}, description="Own datasets, and changes to built-in ones."
    )
    params: dict[Name, dict[str, Any]] = Field({}, description="Settings by model.")
    variants: dict[Name, dict[str, Any]] = Field(
        {},
        max_length=MAX_ENTRIES,
        description="Further entries: 'model', an optional 'label', and the settings that differ.",
    )
    model_files: dict[Name, str] = Field({}, description="Own models: name and Python file.")
    tuning: Tuning = Tuning()
    ablations: dict[Name, Ablation] = Field(
        {}, description="Labelled variants of a model, compared in a table and a figure."
    )
    sweeps: dict[Name, Sweep] = Field({}, description="One setting of a model over several values.")
    recommend: Export | None = Field(
        None, description="Refit this model on all rows, and write its top k for every list."
    )
    refresh: bool = Field(
        False,
        description="Only refit the served model on the present rows, and export.",
    )
    promote: bool = Field(
        False, description="Serve this study's model, although another study's is served."
    )
    accept: bool = Field(
        False, description="Publish a model or an export that differs greatly from the served one."
    )
    compute: Compute = Compute()

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_sections(cls, values: Any) -> Any:
        """YAML reads a key whose entries are all commented out as null."""
        sections = (
            "data",
            "params",
            "variants",
            "model_files",
            "tuning",
            "ablations",
            "sweeps",
            "compute",
        )
        return {
            key: value for key, value in values.items() if value is not None or key not in sections
        }

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key in ("datasets", "models", "seeds", "metrics"):
            values = getattr(self, key) or []
            if repeated := [value for value in values if values.count(value) > 1]:
                raise ValueError(f"lists '{repeated[0]}' twice under '{key}'; remove one.")
        point_count = sum(len(sweep.values) for sweep in self.sweeps.values())
        point_count += sum(len(ablation.variants) for ablation in self.ablations.values())
        if point_count > MAX_ENTRIES:
            raise ValueError(
                f"has {point_count:,} points in its sweeps and ablations, above the limit of "
                f"{MAX_ENTRIES:,}; divide them among several studies."
            )
        if self.focal and self.focal not in self.models:
            raise ValueError(
                f"has the focal model '{self.focal}' missing from 'models'; add it there."
            )
        for action in ("refresh", "promote"):
            if getattr(self, action) and not self.recommend:
                raise ValueError(f"has no model to {action}; name one under 'recommend'.")
        if self.refresh and self.promote:
            raise ValueError("sets both 'refresh' and 'promote'; promote first, and then refresh.")
        return self

    @property
    def name(self) -> str:
        return self.study or "_".join(self.datasets)[:200]
