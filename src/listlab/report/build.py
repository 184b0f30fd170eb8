"""Assemble a study's report folder."""

import base64
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from listlab import storage, text
from listlab.report import comparison, facts
from listlab.report.analyses import analysis_parts
from listlab.report.cautions import cautions
from listlab.report.examples import example_tables
from listlab.report.figures import Plot, curve_plot, metric_plot, time_plot
from listlab.report.findings import findings
from listlab.report.published import published_tables
from listlab.report.results import DatasetResults
from listlab.report.table import Table, to_frame, to_html, to_latex, to_markdown
from listlab.report.templates import templates

Part = Table | Plot
_ANALYSES = "Ablations and sweeps"


@dataclass(frozen=True)
class Section:
    title: str
    parts: list[Part]


@dataclass(frozen=True)
class Opening:
    findings: str
    cautions: list[str]


def _comparison(results: DatasetResults) -> list[Part]:
    points, metric = [(runs.label, runs) for runs in results.compared], results.main_metric
    return [
        *comparison.comparison_tables(results),
        metric_plot(results, "comparison", "all models", points, metric, results.focal),
    ]


def _training(results: DatasetResults) -> list[Part]:
    curves = [plot for column in ("validation", "loss") for plot in curve_plot(results, column)]
    return [facts.cost_table(results), *time_plot(results), *facts.tuning_table(results), *curves]


def _sections(datasets: list[DatasetResults], manifest: dict[str, Any]) -> list[Section]:
    def for_each(parts_of: Callable[[DatasetResults], Sequence[Part]]) -> list[Part]:
        return [part for results in datasets if results.compared for part in parts_of(results)]

    extra = manifest["extra_tables"]
    analyses = [
        part
        for analysis in manifest["analyses"]
        for results in datasets
        for part in analysis_parts(results, analysis)
    ]
    beyond = partial(comparison.beyond_accuracy_tables, with_carousel="carousel" in extra)
    sections = [
        Section("Comparison", for_each(_comparison)),
        Section("Slices", for_each(comparison.slice_tables)),
        Section("Examples", for_each(example_tables) if manifest["examples"] else []),
        Section("Published figures", for_each(published_tables)),
        Section(_ANALYSES, analyses),
        Section("Signals", for_each(lambda results: list(facts.signal_tables(results)))),
        Section("Beyond accuracy", for_each(beyond)),
        Section("Training", for_each(_training)),
        Section("Data", [facts.dataset_table(datasets), *for_each(facts.columns_table)]),
        Section("Models", [facts.properties_table(datasets)] if "properties" in extra else []),
    ]
    return [section for section in sections if section.parts]


def _write_tables(folder: Path, name: str, tables: list[Table]) -> None:
    storage.write_text(folder / f"{name}.csv", text.to_csv(pd.concat(map(to_frame, tables))))
    storage.write_text(folder / f"{name}.md", "\n".join(map(to_markdown, tables)))
    storage.write_text(folder / f"{name}.tex", "\n".join(map(to_latex, tables)))


def _latex_figure(plot: Plot) -> str:
    kind = "figure*" if plot.wide else "figure"
    return (
        rf"\begin{{{kind}}}[tbp]\centering\includegraphics{{figures/{plot.key}.pdf}}"
        rf"\caption{{{text.latex(plot.title)}}}\label{{fig:{plot.key}}}\end{{{kind}}}"
    )


def _latex_document(study: str, openings: list[Opening], sections: list[Section]) -> str:
    lines = [
        r"\documentclass[twocolumn]{article}",
        r"\usepackage[T1]{fontenc}",
        r"\usepackage[margin=2cm,columnsep=6mm]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        r"\begin{document}",
        rf"\section*{{Study {text.latex(study)}}}",
        *(f"{text.latex(note)}\n" for one in openings for note in (one.findings, *one.cautions)),
    ]
    for number, part in enumerate((part for one in sections for part in one.parts), 1):
        table = rf"\input{{tables/{part.key}.tex}}"
        lines.append(_latex_figure(part) if isinstance(part, Plot) else table)
        # LaTeX holds only so many floats back.
        if number % 16 == 0:
            lines.append(r"\clearpage")
    return "\n".join([*lines, r"\end{document}", ""])


def _page(**content: Any) -> str:
    environment = templates()
    environment.filters["html"] = to_html
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["pretty"] = lambda content: json.dumps(
        content, indent=2, ensure_ascii=False
    )
    environment.tests["table"] = lambda part: isinstance(part, Table)
    return environment.get_template("page.html.j2").render(content)


def _summary(openings: list[Opening]) -> str:
    blocks = []
    for one in openings:
        blocks.append(text.markdown(one.findings) + "\n")
        blocks.append("".join(f"- {text.markdown(note)}\n" for note in one.cautions))
    return "\n".join(filter(None, blocks))


def build_report(folder: Path, manifest: dict[str, Any], datasets: list[DatasetResults]) -> None:
    sections, used = _sections(datasets, manifest), [one for one in datasets if one.compared]
    openings = [Opening(findings(results), cautions(results)) for results in used]
    for part in (part for section in sections for part in section.parts):
        if isinstance(part, Table):
            _write_tables(folder / "tables", part.key, [part])
        else:
            with storage.atomic(folder / "figures" / f"{part.key}.pdf") as partial_file:
                partial_file.write_bytes(part.pdf)
    _write_tables(
        folder, "comparison", [part for part in sections[0].parts if isinstance(part, Table)]
    )
    varied = [part for one in sections if one.title == _ANALYSES for part in one.parts]
    if tables := [part for part in varied if isinstance(part, Table)]:
        _write_tables(folder, "analyses", tables)
    _write_tables(folder, "datasets", [facts.dataset_table(datasets)])
    files = {
        "results.csv": [results.summary(results.compared) for results in datasets],
        "significance.csv": [results.significance for results in used],
        "slices.csv": [results.slices for results in used],
        "slice-significance.csv": [results.slice_significance for results in used],
        "tables/all-entries.csv": [
            results.summary(list(results.runs.values())) for results in datasets
        ],
    }
    for name, frames in files.items():
        storage.write_text(folder / name, text.to_csv(pd.concat(frames)))
    for results in used:
        groups = results.groups.astype(str).reset_index()
        storage.write_frame(folder / "groups" / f"{results.name}.parquet", groups)
    storage.write_text(folder / "summary.md", _summary(openings))
    storage.write_text(
        folder / "report.tex", _latex_document(manifest["study"], openings, sections)
    )
    page = _page(manifest=manifest, datasets=datasets, openings=openings, sections=sections)
    storage.write_text(folder / "index.html", page)
