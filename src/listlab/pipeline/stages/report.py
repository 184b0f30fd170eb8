"""Each run's metrics, what a study is, and its tables, figures and page."""

from pathlib import Path
from typing import Any

from listlab import storage
from listlab.pipeline import resources
from listlab.pipeline.stage import Workspace, stage


@stage("{dataset}/{entry}/seed{seed}", resources.light)
def metrics(job: Workspace, rankings: Path, data: Path, cutoffs: list[int]) -> None:
    from listlab.evaluation.evaluate import per_query_metrics
    from listlab.evaluation.ranks import from_table
    from listlab.store.splits import load_split

    split, table = load_split(data), storage.read_arrow(rankings / "rankings.parquet")
    counts = split.rows(*split.fitted_parts).item_counts
    protocols = from_table(table, split.holdout("test"), counts)
    scores = per_query_metrics(protocols, cutoffs, split.task)
    storage.write_frame(job.out / "per_query.parquet", scores)


@stage("{study}", resources.light)
def manifest(job: Workspace, content: dict[str, Any]) -> None:
    storage.write_json(job.out / "study.json", content)


@stage("{study}", resources.light)
def report(
    job: Workspace,
    study: Path,
    data: dict[str, Path],
    runs: dict[str, dict[str, list[tuple[Path, Path, Path]]]],
) -> None:
    """`runs` holds, by dataset and entry, each seed's fit, rankings and metrics."""
    from listlab.report.build import build_report
    from listlab.report.reading import read_results

    content = storage.read_json(study / "study.json")
    datasets = [
        read_results(one, data[one["name"]], runs[one["name"]]) for one in content["datasets"]
    ]
    build_report(job.out, content, datasets)
