"""The tables that describe the data, the models and the runs."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from listlab.data.dataset import how_read
from listlab.evaluation.names import ALL_SIGNALS, WITHOUT
from listlab.report.results import DatasetResults
from listlab.report.table import Table, plain

_PROPERTIES = {
    "sequential": "Sequence-aware",
    "personalised": "Reads the owner",
    "attention": "Attention",
    "graph": "Higher-order graph structure",
    "ternary": "Ternary relationships",
    "serves_new_lists": "Serves new lists",
}
_COUNTS = {
    "train_rows": "Training rows",
    "valid_rows": "Validation rows",
    "test_rows": "Test rows",
    "test_queries": "Test queries",
    "lists_not_tested": "Lists without a test query",
    "cold_targets": "Test targets without a training row",
    "queries_without_history": "Test queries without history",
    "test_pairs_in_training": "Test pairs also in training",
    "new_items": "New items that are ranked",
    "unlisted_items": "Described items that no list has",
}


def dataset_table(datasets: list[DatasetResults]) -> Table:
    stats = [results.stats for results in datasets]
    rows = [
        plain(label, *(f"{one[key]:,}" for one in stats))
        for key, label in (
            ("users", "Users"),
            ("lists", "Lists"),
            ("items", "Items"),
            ("rows", "List-item rows"),
        )
    ]
    rows += [
        plain("Lists per user", *(f"{one['lists'] / one['users']:.2f}" for one in stats)),
        plain("Items per list", *(f"{one['rows'] / one['lists']:.2f}" for one in stats)),
        plain("Density", *(f"{one['rows'] / one['lists'] / one['items']:.3%}" for one in stats)),
        *(plain(label, *(f"{one[key]:,}" for one in stats)) for key, label in _COUNTS.items()),
    ]
    reasons = dict.fromkeys(
        reason for one in stats for reason, count in one["dropped"].items() if count
    )
    rows += [
        plain(f"Rows dropped: {reason}", *(f"{one['dropped'].get(reason, 0):,}" for one in stats))
        for reason in reasons
    ]
    note = "A list without a test query, such as one too short to split, is still trained on."
    return Table(
        "datasets",
        "Dataset statistics",
        ["Statistic", *(results.label for results in datasets)],
        rows,
        note,
        len(reasons),
    )


def columns_table(results: DatasetResults) -> list[Table]:
    rows = [plain(*line) for line in how_read(results.stats)]
    title = f"{results.label}, the columns that were read"
    return [Table(f"{results.name}-columns", title, ["Role", "Column"], rows, prose=True)] * bool(
        rows
    )


def properties_table(datasets: list[DatasetResults]) -> Table:
    cards = {runs.label: runs.card for results in datasets for runs in results.compared}
    rows = [
        plain(label, *("✓" if card[key] else "" for key in _PROPERTIES))
        for label, card in cards.items()
    ]
    return Table(
        "properties",
        "Model properties",
        ["Model", *_PROPERTIES.values()],
        rows,
        "As each model declares them.",
    )


def cost_table(results: DatasetResults) -> Table:
    rows = []
    for runs in (runs for runs in results.compared if not runs.card["imported"]):
        seconds = np.concatenate([curve["seconds"] for curve in runs.curves])
        records = runs.records
        rows.append(
            plain(
                runs.label,
                len(records),
                f"{np.mean([record['seconds'] for record in records]):.1f}",
                f"{len(seconds) / len(records):.0f}" if len(seconds) else "",
                f"{seconds.mean():.2f}" if len(seconds) else "",
                f"{max(record['peak_memory_mb'] for record in records):,.0f}",
                f"{records[0]['device']}, threads: {records[0]['threads']}",
            )
        )
    header = ["Model", "Runs", "Fit (s)", "Epochs", "Epoch (s)", "Peak memory (MB)", "Device"]
    note = (
        "Means over seeds, and the largest peak. A fit includes validation and any refit, but not "
        "the runs or graphs that it reads."
    )
    return Table(f"{results.name}-cost", f"{results.label}, time and memory", header, rows, note)


def signal_tables(results: DatasetResults) -> Iterator[Table]:
    for runs in results.compared:
        notes = pd.DataFrame([record["notes"] for record in runs.records]).mean()
        if ALL_SIGNALS not in notes:
            continue
        whole = notes[ALL_SIGNALS]
        rows = [
            plain(name.removeprefix(WITHOUT).capitalize(), f"{value:.4f}", f"{whole - value:+.4f}")
            for name, value in notes.sort_values().items()
            if isinstance(name, str) and name.startswith(WITHOUT)
        ]
        yield Table(
            f"{results.name}-signals-{runs.name}",
            f"{results.label}, what each group of signals adds to {runs.label}",
            ["Signals", "NDCG@20 without them", "They add"],
            rows,
            f"On validation, where all signals together reach {whole:.4f}. A small ranker is "
            "fitted without each group in turn, and ranks the same candidates. A group that others "
            "can stand in for adds little, and about 1% of the figure is noise.",
        )


def tuning_table(results: DatasetResults) -> list[Table]:
    rows = [
        plain(
            runs.label,
            record["trials"],
            ", ".join(
                f"{key} {value:.3g}" if isinstance(value, float) else f"{key} {value}"
                for key, value in record["tuned"].items()
            )
            or "the defaults",
        )
        for runs in results.compared
        if (record := runs.records[0])["trials"]
    ]
    return (
        [
            Table(
                f"{results.name}-tuning",
                f"{results.label}, settings chosen on validation",
                ["Model", "Trials", "Chosen"],
                rows,
            )
        ]
        if rows
        else []
    )
