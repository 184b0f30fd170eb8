"""Figures, as SVG for the page and PDF for a paper."""

import io
import math
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from listlab.report.comparison import metric_title, protocol_title
from listlab.report.results import DatasetResults, Runs
from listlab.text import shortened

# Labels are users' text, so a dollar sign is no formula. Fixed ids and dates make files repeat.
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.hashsalt": "listlab",
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
}
_COLOUR, _FOCAL = "#2f6690", "#c8701a"
# Inches of a column and of a page in a two-column paper, where figures then need no scaling.
_NARROW, _WIDE = 3.3, 6.8


@dataclass(frozen=True)
class Plot:
    key: str
    title: str
    svg: bytes
    pdf: bytes
    wide: bool


def _panels(count: int, height: float, columns: int = 2) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(
        figsize=(_WIDE if columns > 1 else _NARROW, height * rows), layout="constrained"
    )
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def _finish(figure: Figure, key: str, title: str) -> Plot:
    svg, pdf = io.BytesIO(), io.BytesIO()
    with matplotlib.rc_context(STYLE):
        figure.savefig(svg, format="svg", metadata={"Date": None})
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Plot(key, title, svg.getvalue(), pdf.getvalue(), figure.get_figwidth() > _NARROW)


def _short(label: object) -> str:
    return shortened(label, 30)


@matplotlib.rc_context(STYLE)
def metric_plot(
    results: DatasetResults,
    key: str,
    title: str,
    points: list[tuple[Any, Runs]],
    metric: str,
    focal: Runs | None,
    setting: str | None = None,
) -> Plot:
    """Bars or, along a `setting`, a line; with one standard deviation over seeds either way."""
    protocols = [
        protocol for protocol in results.protocols if metric in points[0][1].by_seed[protocol]
    ]
    figure, panels = _panels(len(protocols), 2.2 if setting else 0.8 + 0.18 * len(points))
    places, labels = np.arange(len(points)), [_short(label) for label, _ in points]
    for axes, protocol in zip(panels, protocols, strict=True):
        means, spreads = (
            [measure(runs, protocol, metric) for _, runs in points]
            for measure in (Runs.mean, Runs.std)
        )
        errors = None if np.isnan(spreads).all() else np.nan_to_num(spreads)
        if setting:
            axes.errorbar(places, means, errors, color=_COLOUR, marker="o", capsize=3)
            axes.set_xticks(places, labels)
            axes.set(xlabel=setting, ylabel=metric_title(metric))
        else:
            colours = [_FOCAL if runs is focal else _COLOUR for _, runs in points]
            axes.barh(places, means, xerr=errors, color=colours, capsize=2)
            axes.xaxis.set_major_locator(MaxNLocator(5))
            axes.set_yticks(places, labels if axes is panels[0] else [""] * len(labels))
            axes.invert_yaxis()
            axes.set_xlabel(metric_title(metric))
        axes.set_title(protocol_title(results, protocol))
    return _finish(figure, f"{results.name}-{key}", f"{results.label}, {title}")


@matplotlib.rc_context(STYLE)
def curve_plot(results: DatasetResults, column: str) -> list[Plot]:
    """Of the curves' `validation` or `loss`, with a panel per model and a line per seed."""
    trained = [runs for runs in results.compared if len(runs.curves[0])]
    if not trained:
        return []
    figure, panels = _panels(len(trained), 1.8, columns=3)
    for axes, runs in zip(panels, trained, strict=True):
        colour = _FOCAL if runs is results.focal else _COLOUR
        for curve in runs.curves:
            values = curve[column].dropna()
            marker = "." if len(values) < 3 else ""
            axes.plot(values.index + 1, values, color=colour, alpha=0.7, marker=marker)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.set(title=_short(runs.label), xlabel="epoch")
    protocol, metric = results.description["select_by"].split("/")
    key, what = {
        "validation": ("learning-curves", f"validation {metric_title(metric)} ({protocol})"),
        "loss": ("loss-curves", "training loss"),
    }[column]
    figure.supylabel(what, fontsize=8)
    return [_finish(figure, f"{results.name}-{key}", f"{results.label}, {what}, one line per seed")]


@matplotlib.rc_context(STYLE)
def time_plot(results: DatasetResults) -> list[Plot]:
    fitted, metric = (
        [one for one in results.compared if not one.card["imported"]],
        results.main_metric,
    )
    if len(fitted) < 2:
        return []
    fitted.sort(key=lambda runs: -runs.mean("full", metric))
    figure, (axes,) = _panels(1, max(2.2, 0.6 + 0.16 * len(fitted)))
    # The names stand in a column at the right, in the points' order, so that none can overlap.
    for runs, height in zip(fitted, np.linspace(0.97, 0.03, len(fitted)), strict=True):
        seconds = np.mean([record["seconds"] + record["member_seconds"] for record in runs.records])
        point = max(float(seconds), 0.01), runs.mean("full", metric)
        colour = _FOCAL if runs is results.focal else _COLOUR
        axes.plot(*point, "o", color=colour, markersize=4, zorder=4)
        line = {"arrowstyle": "-", "color": "#c3cad1", "linewidth": 0.5, "relpos": (0, 0.5)}
        label = shortened(runs.label, 18)
        axes.annotate(
            label, point, (1.05, height), "data", "axes fraction", line, color=colour, va="center"
        )
    axes.set(xscale="log", xlabel="seconds to fit", ylabel=f"full {metric_title(metric)}")
    axes.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
    title = f"{results.label}, accuracy against fit time, with members but without graphs"
    return [_finish(figure, f"{results.name}-accuracy-time", title)]
