"""The table and the figure of each ablation and sweep."""

from typing import Any

from listlab.report.comparison import legend, metric_title, protocol_title, ranked_rows
from listlab.report.figures import Plot, metric_plot
from listlab.report.results import DatasetResults
from listlab.report.table import Table


def analysis_parts(results: DatasetResults, analysis: dict[str, Any]) -> list[Table | Plot]:
    points = [
        (str(label), results.runs[name])
        for label, name in results.description["analyses"].get(analysis["key"], [])
    ]
    if not points:
        return []
    setting, key = analysis.get("setting"), analysis["key"].replace(".", "-")
    title = (
        analysis["title"] or f"{analysis['model']}: {setting or analysis['key'].split('.', 1)[1]}"
    )
    # Each point is tested against the unchanged model or, if that is not among them, the last.
    label, reference = next(
        (point for point in points if point[1].name == analysis["model"]), points[-1]
    )
    tests = results.tests(
        reference, list({runs.name: runs for _, runs in points if runs is not reference}.values())
    )
    criterion = results.description["select_by"].partition("/")[2]
    usual = criterion if criterion in reference.by_seed["full"] else results.main_metric
    tables = [
        Table(
            f"{results.name}-{key}-{protocol}",
            f"{results.label}, {title}, {protocol_title(results, protocol)}",
            [setting or "Variant", *map(metric_title, results.columns(protocol))],
            ranked_rows(results, points, protocol, tests),
            legend(results, f"{setting} {label}" if setting else f"'{label}'"),
            focal=points.index((label, reference)),
        )
        for protocol in filter(results.columns, results.protocols)
    ]
    return [
        metric_plot(results, key, title, points, analysis["metric"] or usual, reference, setting),
        *tables,
    ]
