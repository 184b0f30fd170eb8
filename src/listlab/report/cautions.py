"""What a reader should know before trusting a dataset's tables. Each check yields its notes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from listlab.evaluation.metrics import compute, metric_of
from listlab.evaluation.ranks import UNRANKED
from listlab.report.comparison import metric_title, number
from listlab.report.findings import listed, place
from listlab.report.results import DatasetResults, Runs

# Ties are mentioned where winning them would raise a figure by more than this share.
_TIE_SHARE = 0.02
_UNDER = {"full": "under full ranking", "sampled": "when sampled"}


def _queries(results: DatasetResults) -> Iterator[str]:
    stats = results.stats
    if cold := stats["cold_targets"]:
        total = stats["test_targets"]
        yield (
            f"New targets: {cold:,} of {total:,} ({cold / total:.1%}) have no training row, and "
            "are misses for every model."
        )
    if new := stats["new_items"]:
        yield (
            f"New items: only the {new:,} items that were hidden from training are ranked. A model "
            "that reads no features can only guess."
        )
    if blank := stats["queries_without_history"]:
        yield f"No history: {blank:,} of {stats['test_queries']:,} queries show no item."
    if (owners := len(np.unique(results.owners))) == 1:
        yield "One owner has all the lists, so the tests hold for that owner alone."
    elif owners < 20:
        yield f"Only {owners} owners are tested, so the tests are weak and their p-values rough."


def _ties(results: DatasetResults) -> Iterator[str]:
    for protocol in results.protocols:
        metric, gains = results.main_metric, []
        for runs in results.compared:
            found = runs.ranks[protocol]
            # Only each query's first hit is moved, since two targets cannot share a rank.
            first = found.ranks == found.best[found.holdout.target_queries]
            won = replace(found, ranks=found.ranks - found.ties * first)
            now, at_best = (compute(metric, one).mean() for one in (found, won))
            if abs(at_best - now) > _TIE_SHARE * now:
                gains.append(
                    f"{runs.label} from {number(now, metric)} to {number(at_best, metric)}"
                )
        if gains:
            yield (
                f"Tied scores count against the target. {_UNDER[protocol].capitalize()}, winning "
                f"them would take the {metric_title(metric)} of {listed(gains)}."
            )


def _unscored(results: DatasetResults) -> Iterator[str]:
    for runs in results.compared:
        found = runs.ranks["full"]
        unranked = (found.ranks == UNRANKED) & (found.item_counts[found.holdout.target_items] > 0)
        if (count := unranked.sum()) > results.stats["test_pairs_in_training"]:
            also = ", among sampled negatives too" * ("sampled" in results.protocols)
            yield f"{runs.label} gives no score to {count:,} targets. They are misses{also}."


def _still_improving(runs: Runs) -> int:
    """In how many runs a stage's best epoch was its last."""
    return sum(
        any(
            record["notes"].get(f"best epoch ({stage})") == last
            for stage, last in curve.groupby("stage")["epoch"].max().items()
        )
        for record, curve in zip(runs.records, runs.curves, strict=True)
    )


def _unfinished(results: DatasetResults) -> Iterator[str]:
    models = [
        f"{runs.label} ({count} of {len(runs.records)} runs)"
        for runs in results.compared
        if (count := _still_improving(runs))
    ]
    if models:
        yield f"Still improving at the last epoch: {listed(models)}. Raise max_epochs."


def _disagreements(results: DatasetResults) -> Iterator[str]:
    if len(results.protocols) < 2:
        return
    metrics, moves = [], []
    for metric in results.columns("sampled"):
        # [models] each, by protocol; then [models, models]: 1 where the row's model is ahead.
        means = [[runs.mean(one, metric) for runs in results.compared] for one in _UNDER]
        full, sampled = (
            metric_of(metric).sign * np.sign(np.subtract.outer(one, one).round(12)) for one in means
        )
        if (swaps := (full * sampled < 0).sum(1)).any():
            metrics.append(metric_title(metric))
            places = [place((one[swaps.argmax()] < 0).sum() + 1) for one in (sampled, full)]
            moves.append(
                (swaps.max(), metrics[-1], results.compared[swaps.argmax()].label, *places)
            )
    if metrics:
        _, title, label, when_sampled, when_full = max(moves, key=lambda move: move[0])
        yield (
            f"Sampled and full ranking disagree on the order of the models by {listed(metrics)}. "
            f"By {title}, {label} is {when_sampled} when sampled and {when_full} under full "
            "ranking."
        )


def _validation_rows(results: DatasetResults) -> Iterator[str]:
    fitted = [runs for runs in results.compared if not runs.card["imported"]]
    if learners := [runs.label for runs in fitted if runs.card["learns_from_validation"]]:
        yield f"Learned from the validation targets, beyond choosing settings: {listed(learners)}."
    if results.stats["refit"]:
        if results.task == "lists":
            yield "Every model was fitted again with the validation rows before the test."
    elif blind := [runs.label for runs in fitted if not runs.card["reads_history"]]:
        yield (
            "A test query shows its list's validation items. Models that read ids alone never see "
            f"them: {listed(blind)}. With refit: true in the split, all models learn from them."
        )
    if imported := [runs.label for runs in results.compared if runs.card["imported"]]:
        yield f"Fitted elsewhere, on rows that listlab cannot check: {listed(imported)}."


def cautions(results: DatasetResults) -> list[str]:
    checks = (_queries, _disagreements, _ties, _unscored, _unfinished, _validation_rows)
    return [note for check in checks for note in check(results)]
