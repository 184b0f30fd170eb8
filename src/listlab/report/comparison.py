"""The tables of accuracy, with their significance marks."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from listlab.evaluation.metrics import metric_of
from listlab.evaluation.slices import SLICES
from listlab.report.results import LEVEL, DatasetResults, Runs
from listlab.report.table import Cell, Table, plain


def metric_title(metric: str) -> str:
    return metric_of(metric).title + "".join(metric.partition("@")[1:])


def number(value: float, metric: str) -> str:
    """An accuracy that is to be low is a count, not a share."""
    return f"{value:.4f}" if metric_of(metric).sign > 0 else f"{value:.2f}"


def figure(runs: Runs, protocol: str, metric: str) -> Cell:
    std = runs.std(protocol, metric)
    spread = "" if math.isnan(std) else f"± {number(std, metric)}"
    return Cell(number(runs.mean(protocol, metric), metric), spread=spread)


def protocol_title(results: DatasetResults, protocol: str) -> str:
    if protocol == "full":
        return "full ranking"
    split = results.description.get("settings", {}).get("split")
    return f"ranked among {split['negatives']} sampled negatives" if split else "sampled ranking"


def p_text(value: float) -> str:
    return "n/a" if math.isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


def _marked(
    results: DatasetResults,
    metric: str,
    entries: list[Runs],
    means: list[float],
    tests: pd.DataFrame,
) -> list[Cell]:
    """A column with the best in bold, the runner-up underlined, and daggers from `tests`."""
    sign, significant = metric_of(metric).sign, tests[tests[results.p_column] < LEVEL]
    daggers = {
        test.baseline: "†" if sign * test.difference > 0 else "‡"
        for test in significant.itertuples()
    }
    # Rounded, so that two equal figures stay equal whatever order they were summed in.
    merits = np.round(sign * np.array(means), 12)
    order = [] if metric_of(metric).beyond else sorted(set(merits), reverse=True)
    order = order if len(order) > 1 else []
    return [
        Cell(
            number(mean, metric),
            bold=merit in order[:1],
            underlined=merit in order[1:2] and len(entries) > 2,
            marks=daggers.get(runs.name, ""),
        )
        for runs, mean, merit in zip(entries, means, merits, strict=True)
    ]


def ranked_rows(
    results: DatasetResults, rows: list[tuple[str, Runs]], protocol: str, tests: pd.DataFrame
) -> list[list[Cell]]:
    entries, columns = [runs for _, runs in rows], []
    for metric in results.columns(protocol):
        means = [runs.mean(protocol, metric) for runs in entries]
        own = tests[(tests["protocol"] == protocol) & (tests["metric"] == metric)]
        cells = zip(_marked(results, metric, entries, means, own), entries, strict=True)
        columns.append(
            [replace(cell, spread=figure(runs, protocol, metric).spread) for cell, runs in cells]
        )
    return [[Cell(label), *cells] for (label, _), *cells in zip(rows, *columns, strict=True)]


def _test_note(results: DatasetResults, focal: str) -> str:
    queries, owners = len(results.owners), len(np.unique(results.owners))
    clustered = f", clustered by their {owners:,} owners" if 1 < owners < queries else ""
    return (
        f"Best in bold, runner-up underlined. † is worse and ‡ better than {focal} (paired t-test "
        f"over {queries:,} test queries{clustered}; Holm-corrected p < {LEVEL})."
    )


def legend(results: DatasetResults, focal: str) -> str:
    lower = [metric_title(one) for one in results.shown if metric_of(one).sign < 0]
    direction = f" For {', '.join(lower)}, lower is better." if lower else ""
    return f"Mean ± standard deviation over seeds. {_test_note(results, focal)}{direction}"


def _against_best_rival(results: DatasetResults, protocol: str, metric: str) -> tuple[str, str]:
    """The focal model's improvement, and its p-value."""
    focal, tests = results.focal, results.significance
    if focal is None or metric_of(metric).beyond:
        return "", ""
    rival = next(runs for runs in results.ordered(protocol, metric) if runs is not focal)
    ours, theirs = focal.mean(protocol, metric), rival.mean(protocol, metric)
    test = tests.set_index(["protocol", "metric", "baseline"]).loc[protocol, metric, rival.name]
    gain = f"{metric_of(metric).sign * (ours / theirs - 1):+.2%}" if theirs else "n/a"
    return gain, p_text(test[results.p_column])


def _comparison_table(results: DatasetResults, protocol: str) -> Table:
    focal, columns = results.focal, results.columns(protocol)
    assert focal
    entries = [(runs.label, runs) for runs in results.compared]
    rows, note = (
        ranked_rows(results, entries, protocol, results.significance),
        legend(results, focal.label),
    )
    if has_rivals := len(entries) > 1:
        pairs = [_against_best_rival(results, protocol, metric) for metric in columns]
        rows.append(plain("Improvement", *(gain for gain, _ in pairs)))
        rows.append(plain("p (Holm)", *(p for _, p in pairs)))
        note += f" The last two rows compare {focal.label} with the best other model."
    if protocol == "sampled" and (short := results.stats.get("queries_short_of_negatives")):
        note += f" {short:,} queries have too few eligible negatives, and use all that they have."
    if cold := results.stats.get("cold_targets"):
        note += f" Targets without a training row count as misses for every model: {cold:,}."
    if blank := results.stats.get("queries_without_history"):
        note += f" Queries with no history to read: {blank:,}."
    return Table(
        f"{results.name}-{protocol}",
        f"{results.label}, {protocol_title(results, protocol)}",
        ["Model", *map(metric_title, columns)],
        rows,
        note,
        footer=2 * has_rivals,
        focal=results.compared.index(focal),
    )


def comparison_tables(results: DatasetResults) -> list[Table]:
    return [_comparison_table(results, one) for one in results.protocols if results.columns(one)]


def _slice_table(results: DatasetResults, name: str) -> Table:
    """The main metric, with a column for each group of one slice."""
    focal, metric = results.focal, results.main_metric
    assert focal
    means, tests = (
        table[
            (table["protocol"] == "full") & (table["metric"] == metric) & (table["slice"] == name)
        ]
        for table in (results.slices, results.slice_significance)
    )
    groups = dict(list(means.groupby("group", sort=False)))
    columns = [
        _marked(
            results, metric, results.compared, list(part["mean"]), tests[tests["group"] == group]
        )
        for group, part in groups.items()
    ]
    rows = [
        [Cell(runs.label), *cells] for runs, *cells in zip(results.compared, *columns, strict=True)
    ]
    counts = plain("Queries", *(f"{part['queries'].iloc[0]:,}" for part in groups.values()))
    return Table(
        f"{results.name}-slice-{name}",
        f"{results.label}, {metric_title(metric)} under full ranking, by {SLICES[name].title}",
        ["Model", *map(str, groups)],
        [*rows, counts],
        f"† is worse and ‡ better than {focal.label}, by the same test within each group.",
        footer=1,
        focal=results.compared.index(focal),
    )


def slice_tables(results: DatasetResults) -> list[Table]:
    """A slice with all queries in one group would repeat the main table, and is left out."""
    divided = [name for name, groups in results.groups.items() if groups.nunique() > 1]
    return [_slice_table(results, str(name)) for name in divided]


def _full_table(
    results: DatasetResults, key: str, title: str, names: tuple[str, ...], note: str
) -> Table:
    metrics = [f"{name}@{results.cutoffs[-1]}" for name in names]
    rows = [
        [Cell(runs.label), *(figure(runs, "full", metric) for metric in metrics)]
        for runs in results.compared
    ]
    header = ["Model", *map(metric_title, metrics)]
    focal = results.compared.index(results.focal) if results.focal else None
    return Table(f"{results.name}-{key}", f"{results.label}, {title}", header, rows, note, 0, focal)


def beyond_accuracy_tables(results: DatasetResults, with_carousel: bool) -> list[Table]:
    first = "recall" if results.stats["many_targets"] else "hr"
    tables = [
        _full_table(
            results,
            "performance",
            "accuracy, coverage and diversity",
            (first, "ndcg", "coverage", "diversity"),
            "Full ranking. Coverage is the share of all items that some list is shown.",
        ),
        _full_table(
            results,
            "popularity-bias",
            "popularity bias",
            ("popularity", "gini", "gini-diversity", "long-tail"),
            "Popularity is relative to the most popular item. A high Gini means that few items "
            "fill the lists. The tail is all but the items that make 80% of the training rows.",
        ),
    ]
    carousel = _full_table(
        results,
        "carousel",
        "carousel under a row of popular items",
        ("ndcg", "slndcg"),
        "SLNDCG reads the popular row and the model's row as one list, in which a repeated item "
        "counts once.",
    )
    return tables + [carousel] * with_carousel
