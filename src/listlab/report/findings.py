"""The result on one dataset in a few sentences: who leads, by how much, how surely, where not."""

import math

import pandas as pd

from listlab.evaluation.metrics import metric_of
from listlab.evaluation.slices import SLICES
from listlab.report.comparison import metric_title, number, p_text
from listlab.report.results import LEVEL, DatasetResults, Runs

_MOST_GROUPS = 4


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def place(number: int) -> str:
    """1st, 2nd and so on."""
    endings = {} if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}
    return f"{number}{endings.get(number % 10, 'th')}"


def _lead(results: DatasetResults, leader: Runs, second: Runs) -> tuple[str, bool]:
    """The opening sentences, and whether the lead is significant."""
    metric = results.main_metric
    best, next_best = (runs.mean("full", metric) for runs in (leader, second))
    score = f"{metric_title(metric)} {number(best, metric)} under full ranking"
    if math.isclose(best, next_best):
        return f"On {results.label}, {leader.label} and {second.label} tie at {score}.", False
    tests = results.tests(leader, results.others(leader)).set_index("baseline")
    p = tests[(tests["protocol"] == "full") & (tests["metric"] == metric)][results.p_column]
    margin = f"{abs(best / next_best - 1):.1%} " if next_best else ""
    text = (
        f"On {results.label}, {leader.label} leads with {score}, {margin}ahead of {second.label} "
        f"({number(next_best, metric)}). "
    )
    level = [runs.label for runs in results.others(leader) if not p[runs.name] < LEVEL]
    if math.isnan(p.max()):
        return text + "There are too few queries for a test.", False
    stated = f"p {p_text(p.max()).replace('<', '< ')}" if p.max() < 0.001 else ""
    if not level:
        stated = stated or f"p at most {p_text(p.max())}"
        return text + f"Its lead over every other model is significant ({stated}).", True
    least = min(p[runs.name] for runs in results.others(leader) if runs.label in level)
    stated = f"p {'=' if len(level) == 1 else 'at least'} {p_text(least)}"
    return text + f"Its lead over {listed(level)} is not significant ({stated}).", False


def _groups(rows: pd.DataFrame) -> str:
    named = [
        SLICES[str(row.slice)].phrase.format(row.group) + f" ({row.queries:,} queries)"
        for row in rows.drop_duplicates(["slice", "group"]).itertuples()
    ]
    rest = len(named) - _MOST_GROUPS
    return listed(named if rest < 2 else [*named[:_MOST_GROUPS], f"{rest} more groups"])


def _exceptions(results: DatasetResults, leader: Runs, is_significant: bool) -> list[str]:
    metric = results.main_metric
    tests = results.slice_tests(leader, ["full"], [metric])
    # Every model misses a target that has no training row, so such a group tells nothing.
    cold = (tests["slice"] == "target-popularity") & tests["group"].str.startswith("0 ")
    tests = tests[~cold & (tests["queries"] < len(results.owners))]
    tests = tests.sort_values("queries", ascending=False, kind="stable")
    sure, behind = tests[results.p_column] < LEVEL, metric_of(metric).sign * tests["difference"] < 0
    # In each group where the leader is beaten, the model that does best.
    beaten = tests[sure & behind].sort_values("difference", key=lambda gap: -gap.abs())
    beaten = beaten.drop_duplicates(["slice", "group"]).sort_values("queries", ascending=False)
    sentences = [
        f"{results.runs[str(name)].label} is significantly better on {_groups(rows)}."
        for name, rows in beaten.groupby("baseline", sort=False)
    ]
    if not is_significant or tests.empty:
        return sentences
    lost = tests.set_index(["slice", "group"]).index.isin(
        beaten.set_index(["slice", "group"]).index
    )
    if len(unsure := tests[~sure & ~lost]):
        return [*sentences, f"{leader.label} has no significant lead on {_groups(unsure)}."]
    return sentences or ["The lead holds in every slice that can be tested."]


def findings(results: DatasetResults) -> str:
    metric = results.main_metric
    leader, *rest = order = results.ordered("full", metric)
    if not rest:
        score = f"{metric_title(metric)} {number(leader.mean('full', metric), metric)}"
        return f"On {results.label}, {leader.label} has {score} under full ranking."
    lead, is_significant = _lead(results, leader, rest[0])
    sentences = [lead, *_exceptions(results, leader, is_significant)]
    if (focal := results.focal) in rest[1:] and focal:
        own = focal.mean("full", metric)
        at = next(
            at for at, runs in enumerate(order) if math.isclose(runs.mean("full", metric), own)
        )
        sentences.append(
            f"The focal model, {focal.label}, is {'joint ' * (order[at] is not focal)}"
            f"{place(at + 1)} of {len(order)} ({number(own, metric)})."
        )
    return " ".join(sentences)
