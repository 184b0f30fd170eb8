"""Read one dataset's stored runs for a report."""

from pathlib import Path
from typing import Any

from listlab import storage
from listlab.evaluation.ranks import from_table
from listlab.report.results import DatasetResults, Runs, summarise
from listlab.store.splits import load_split


def read_results(
    description: dict[str, Any], data: Path, folders: dict[str, list[tuple[Path, Path, Path]]]
) -> DatasetResults:
    """`folders` holds, for each entry and seed, where its fit, rankings and metrics are."""
    split, runs = load_split(data), {}
    test, counts = split.holdout("test"), split.rows(*split.fitted_parts).item_counts
    for name, entry in description["entries"].items():
        fits, rankings, metrics = zip(*folders[name], strict=True)
        ranks = {}
        if name in description["compared"]:
            ranks = from_table(storage.read_arrow(rankings[0] / "rankings.parquet"), test, counts)
        runs[name] = Runs(
            name,
            entry["label"],
            *summarise([storage.read_frame(folder / "per_query.parquet") for folder in metrics]),
            entry["card"] | {"learns_from_validation": entry["learns_from_validation"]},
            [storage.read_json(fit / "run.json") for fit in fits],
            [storage.read_frame(fit / "curve.parquet") for fit in fits],
            ranks,
        )
    return DatasetResults(description, split.stats, runs, test.history.owners[test.queries], split)
