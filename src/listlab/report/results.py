"""Every figure of a report, computed from the runs' per-query tables."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from listlab.config.data import DEFAULT_SELECT_BY
from listlab.data.split import Split
from listlab.evaluation.metrics import METRICS, columns_of, metric_of
from listlab.evaluation.names import default_metrics
from listlab.evaluation.ranks import Ranks
from listlab.evaluation.significance import clustered_p, holm, paired_t_test
from listlab.evaluation.slices import query_groups

ByProtocol = dict[str, pd.DataFrame]
LEVEL = 0.05
RESULT_COLUMNS = ["dataset", "model", "protocol", "metric", "mean", "std", "runs"]
SLICE_COLUMNS = ["dataset", "model", "protocol", "metric", "slice", "group", "mean", "queries"]
_PAIR = ["dataset", "protocol", "metric", "model", "baseline"]
TEST_COLUMNS = [
    *_PAIR,
    *("difference", "p", "p_holm", "ci_low", "ci_high", "queries", "p_seeds"),
    *("p_owners", "p_owners_holm"),
]
SLICE_TEST_COLUMNS = [
    *_PAIR,
    *("slice", "group", "difference", "queries", "p", "p_holm", "p_owners", "p_owners_holm"),
]


@dataclass(frozen=True, eq=False)
class Runs:
    """One entry's runs on one dataset."""

    name: str
    label: str
    # Each query's mean over the seeds, by rising list, and each seed's mean over the queries.
    by_query: ByProtocol
    by_seed: ByProtocol
    card: dict[str, Any] = field(default_factory=dict)
    records: list[dict[str, Any]] = field(default_factory=list)
    curves: list[pd.DataFrame] = field(default_factory=list)
    # Of the first seed, by protocol.
    ranks: dict[str, Ranks] = field(default_factory=dict)

    def mean(self, protocol: str, metric: str) -> float:
        return float(self.by_seed[protocol][metric].mean())

    def std(self, protocol: str, metric: str) -> float:
        """Over seeds; NaN for a single run."""
        return float(self.by_seed[protocol][metric].std())


def summarise(frames: list[pd.DataFrame]) -> tuple[ByProtocol, ByProtocol]:
    """`Runs.by_query` and `Runs.by_seed`, from each seed's per-query table."""
    by_query, by_seed = {}, {}
    metrics = [name for name in frames[0] if name.partition("@")[0] in METRICS]
    for protocol in frames[0]["protocol"].unique():
        parts = [
            frame[frame["protocol"] == protocol]
            .set_index("list")
            .sort_index()
            .filter(metrics)
            .dropna(axis=1, how="all")
            for frame in frames
        ]
        by_query[protocol] = sum(parts[1:], parts[0]) / len(parts)
        by_seed[protocol] = pd.DataFrame([part.mean() for part in parts])
    return by_query, by_seed


def _with_holm(rows: list[dict[str, Any]], family: list[str], columns: list[str]) -> pd.DataFrame:
    """Each p-value corrected among the rows that agree in `family`."""
    table = pd.DataFrame(rows, columns=columns)
    for name in ("p", "p_owners"):
        corrected = table.groupby(family)[name].transform(lambda p: holm(p.to_numpy()))
        table[f"{name}_holm"] = corrected
    return table


class DatasetResults:
    def __init__(
        self,
        description: dict[str, Any],
        stats: dict[str, Any],
        runs: dict[str, Runs],
        owners: np.ndarray,
        split: Split | None,
    ) -> None:
        """`owners` holds each query's owner. Without the `split` there are no slices."""
        self.description, self.stats, self.runs = description, stats, runs
        self.owners, self.split = owners, split
        self.name, self.task, self.cutoffs = (
            description[key] for key in ("name", "task", "cutoffs")
        )
        self.label = description["label"] + (" (synthetic)" if description["synthetic"] else "")
        self.protocols = [
            one
            for one in ("full", "sampled")
            if all(one in entry.by_seed for entry in runs.values())
        ]
        self.compared = [self.runs[name] for name in description["compared"]]
        self.focal = self.runs.get(description["focal"])
        usual = default_metrics(self.task, stats["many_targets"])
        chosen = description["metrics"] or usual
        # The tables' columns, and the accuracies in the CSV files, which keep the usual ones too.
        self.shown = columns_of(chosen, self.cutoffs)
        both = columns_of(dict.fromkeys([*usual, *chosen]), self.cutoffs)
        self.accuracy = [column for column in both if not metric_of(column).beyond]
        # The lists of a single owner can only be taken as independent.
        self.p_column = "p_owners_holm" if len(np.unique(owners)) > 1 else "p_holm"

    def columns(self, protocol: str) -> list[str]:
        return [one for one in self.shown if protocol == "full" or not metric_of(one).beyond]

    @property
    def main_metric(self) -> str:
        """What the findings rest on: an accuracy from the tables, under full ranking."""
        protocol, criterion = self.description.get("select_by", DEFAULT_SELECT_BY).split("/")
        shown = [one for one in self.shown if one in self.accuracy] or self.accuracy
        preferred = [criterion] * (protocol == "full") + [f"ndcg@{self.cutoffs[-1]}"]
        return next((one for one in preferred if one in shown), shown[-1])

    def ordered(self, protocol: str, metric: str) -> list[Runs]:
        """The compared entries, best first."""
        sign = metric_of(metric).sign
        return sorted(self.compared, key=lambda runs: -sign * runs.mean(protocol, metric))

    def summary(self, entries: list[Runs]) -> pd.DataFrame:
        rows = [
            (
                *(self.name, runs.name, protocol, metric),
                *(runs.mean(protocol, metric), runs.std(protocol, metric)),
                len(runs.by_seed[protocol]),
            )
            for runs in entries
            for protocol in self.protocols
            for metric in runs.by_seed[protocol]
            if metric in self.accuracy or metric_of(metric).beyond
        ]
        return pd.DataFrame(rows, columns=RESULT_COLUMNS)

    def _test(self, one: Runs, other: Runs, protocol: str, metric: str, keep: Any) -> dict:
        """On the queries that `keep` selects."""
        ours, theirs = (runs.by_query[protocol][metric].to_numpy()[keep] for runs in (one, other))
        test = paired_t_test(ours - theirs)
        return {
            **dict(zip(_PAIR, (self.name, protocol, metric, one.name, other.name), strict=True)),
            "difference": test.difference,
            "p": test.p,
            "ci_low": test.low,
            "ci_high": test.high,
            "queries": len(ours),
            "p_owners": clustered_p(ours - theirs, self.owners[keep]),
        }

    def tests(self, focal: Runs, others: list[Runs]) -> pd.DataFrame:
        """`focal` against each of `others`, corrected within each protocol and metric."""
        rows = []
        for protocol, metric, other in product(self.protocols, self.accuracy, others):
            # Paired by seed. A model that was fitted once has that one value for every seed.
            ours, theirs = (runs.by_seed[protocol][metric].to_numpy() for runs in (focal, other))
            row = self._test(focal, other, protocol, metric, slice(None))
            rows.append(row | {"p_seeds": paired_t_test(ours - theirs).p})
        return _with_holm(rows, ["protocol", "metric"], TEST_COLUMNS)

    def others(self, focal: Runs | None) -> list[Runs]:
        return [runs for runs in self.compared if runs is not focal]

    @cached_property
    def significance(self) -> pd.DataFrame:
        if self.focal is None:
            return pd.DataFrame(columns=TEST_COLUMNS)
        return self.tests(self.focal, self.others(self.focal))

    @cached_property
    def groups(self) -> pd.DataFrame:
        """Each query's group in each slice."""
        if self.split is None or not self.compared:
            return pd.DataFrame()
        groups = query_groups(self.split.holdout("test"), self.split.rows(*self.split.fitted_parts))
        return groups.loc[self.compared[0].by_query[self.protocols[0]].index]

    @cached_property
    def members(self) -> dict[tuple[str, str], np.ndarray]:
        """By slice and group, which queries are in it."""
        return {
            (name, group): (column == group).to_numpy()
            for name, column in self.groups.items()
            for group in column.cat.remove_unused_categories().cat.categories
        }

    @cached_property
    def slices(self) -> pd.DataFrame:
        rows = [
            (self.name, runs.name, protocol, metric, *group, values[keep].mean(), keep.sum())
            for runs, protocol, metric in product(self.compared, self.protocols, self.accuracy)
            for values in [runs.by_query[protocol][metric].to_numpy()]
            for group, keep in self.members.items()
        ]
        return pd.DataFrame(rows, columns=SLICE_COLUMNS)

    def slice_tests(self, focal: Runs, protocols: list[str], metrics: list[str]) -> pd.DataFrame:
        """Corrected within each protocol, metric and slice, over its groups and the models."""
        rows = [
            self._test(focal, other, protocol, metric, keep) | {"slice": name, "group": group}
            for protocol, metric, other in product(protocols, metrics, self.others(focal))
            for (name, group), keep in self.members.items()
        ]
        return _with_holm(rows, ["protocol", "metric", "slice"], SLICE_TEST_COLUMNS)

    @cached_property
    def slice_significance(self) -> pd.DataFrame:
        if self.focal is None:
            return pd.DataFrame(columns=SLICE_TEST_COLUMNS)
        return self.slice_tests(self.focal, self.protocols, self.accuracy)
