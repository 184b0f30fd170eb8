"""A comparison of per-query tables in memory, which shows itself in a notebook."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from listlab.data.split import Split
from listlab.errors import UserError, suggest
from listlab.report.comparison import comparison_tables, slice_tables
from listlab.report.results import DatasetResults, Runs, summarise
from listlab.report.table import to_html, to_latex, to_markdown

# One model's per-query table, or one for each seed.
type Scores = pd.DataFrame | Sequence[pd.DataFrame]


def _check(seeds: dict[str, list[pd.DataFrame]]) -> None:
    frames = [(label, frame) for label, one in seeds.items() for frame in one]
    if not (seeds and all(seeds.values())) or not all(
        isinstance(frame, pd.DataFrame) and {"list", "protocol"} <= set(frame)
        for _, frame in frames
    ):
        raise UserError("compare needs labels, each with the scores that evaluate returned.")
    first_label, first = frames[0]
    tests = [frame.attrs["test"] for _, frame in frames if "test" in frame.attrs]
    asked = set(zip(first["list"], first["protocol"], strict=True))
    for label, frame in frames:
        same_queries = set(zip(frame["list"], frame["protocol"], strict=True)) == asked
        if not same_queries or ("test" in frame.attrs and frame.attrs["test"] != tests[0]):
            raise UserError(
                f"The scores of '{label}' and '{first_label}' are of different test queries; "
                "evaluate all models on one split."
            )
    if len({len(one) for one in seeds.values()} - {1}) > 1:
        raise UserError("The models have different numbers of seeds; give each the same seeds.")


def _describe(frames: list[pd.DataFrame]) -> tuple[list[int], dict[str, Any]]:
    """The cutoffs that all frames have, and what is known of their split."""
    shared = set.intersection(*(set(frame) for frame in frames))
    cutoffs = sorted(int(name[5:]) for name in shared if name.startswith("ndcg@"))
    if not cutoffs:
        raise UserError("The scores share no cutoff; evaluate all with the same cutoffs.")
    first, stats = frames[0], frames[0].attrs.get("stats", {})
    # The split's counts hold only if no query has been filtered out since.
    if stats.get("test_queries") == first["list"].nunique():
        return cutoffs, stats
    many = stats.get("many_targets", "sampled" not in set(first["protocol"]))
    return cutoffs, {"task": stats.get("task", "top-n" if many else "lists"), "many_targets": many}


class Comparison:
    """`results`, `significance`, `slices` and `slice_significance` are as in the report's files."""

    def __init__(
        self,
        scores: Mapping[str, Scores],
        focal: str | None = None,
        metrics: list[str] | None = None,
        split: Split | None = None,
    ) -> None:
        seeds = {
            str(label): list(one) if isinstance(one, Sequence) else [one]
            for label, one in scores.items()
        }
        _check(seeds)
        if focal is not None and focal not in seeds:
            raise UserError(f"The focal model '{focal}' has no scores; {suggest(focal, seeds)}")
        frames = [frame for one in seeds.values() for frame in one]
        cutoffs, stats = _describe(frames)
        queries = frames[0].drop_duplicates("list").sort_values("list")
        if split is not None:
            test = split.holdout("test")
            known = np.isin(queries["list"], test.queries).all()
            if not known or frames[0].attrs.get("test", test.digest()) != test.digest():
                raise UserError(
                    "The scores are not of this split; give the one that was evaluated."
                )
            queries = queries.assign(user=test.history.owners[queries["list"]])
        owners = queries.get("user", queries["list"]).to_numpy()
        runs = {label: Runs(label, label, *summarise(one)) for label, one in seeds.items()}
        description = {
            "name": "dataset",
            "label": "Test",
            "synthetic": False,
            "task": stats["task"],
            "cutoffs": cutoffs,
            "metrics": metrics,
            "compared": list(runs),
            "focal": focal or list(runs)[-1],
        }
        dataset = DatasetResults(description, stats, runs, owners, split)
        for column in dataset.shown + dataset.accuracy:
            if not all(column in frame for frame in frames):
                raise UserError(f"The scores lack '{column}'; evaluate the models again.")
        self.results = dataset.summary(dataset.compared)
        self.significance = dataset.significance
        self.slices, self.slice_significance = dataset.slices, dataset.slice_significance
        self._tables = comparison_tables(dataset)
        self._tables += slice_tables(dataset) if "full" in dataset.protocols else []

    def to_markdown(self) -> str:
        return "\n".join(map(to_markdown, self._tables))

    def to_latex(self) -> str:
        """Needs the packages booktabs and graphicx."""
        return "\n".join(map(to_latex, self._tables))

    def _repr_html_(self) -> str:
        return "\n".join(map(to_html, self._tables))

    __repr__ = to_markdown
