"""What the report says, on results that are made up to have one finding each."""

import re

import numpy as np
import pandas as pd
import pytest
from support import demo_split

from listlab.evaluation.evaluate import per_query_metrics
from listlab.evaluation.ranks import Ranks
from listlab.report.cautions import cautions
from listlab.report.comparison import comparison_tables
from listlab.report.findings import findings
from listlab.report.published import published_tables
from listlab.report.results import DatasetResults, Runs, summarise
from listlab.report.table import to_html, to_latex

SPLIT = demo_split()
TEST, COUNTS = SPLIT.holdout("test"), SPLIT.rows("train").item_counts
OWNERS = TEST.history.owners[TEST.queries]
NOISE = np.random.default_rng(0).integers(3, size=(2, len(OWNERS)))


def runs(label, full, sampled=None, ties=0, best_epoch=1, **card):
    ones, top = np.ones(len(OWNERS), int), np.zeros((len(OWNERS), 1), int)
    given = {"sampled": full if sampled is None else sampled, "full": full}
    ranks = {name: Ranks(TEST, COUNTS, r * ones, ties * ones, top) for name, r in given.items()}
    return Runs(
        label,
        label,
        *summarise([per_query_metrics(ranks, [5, 10, 20])]),
        {"imported": False, "learns_from_validation": False, "reads_history": True} | card,
        [{"notes": {"best epoch (train)": best_epoch}}],
        [pd.DataFrame({"stage": "train", "epoch": [1, 2]})],
        ranks,
    )


def results(*entries, metrics=None, owners=OWNERS, **stats):
    description = {"name": "d", "label": "D", "synthetic": False, "task": "lists"}
    description |= {"cutoffs": [5, 20], "metrics": metrics, "focal": entries[-1].name}
    by_name = {one.name: one for one in entries}
    description["compared"] = list(by_name)
    return DatasetResults(description, SPLIT.stats | stats, by_name, owners, SPLIT)


def test_a_benchmark_stands_beside_its_published_figures():
    found = results(runs("sasrec", 1), runs("blend", 3))
    found.name, found.description["builtin"] = "beauty", True
    (table,) = published_tables(found)
    assert [[cell.value for cell in row] for row in table.rows] == [
        ["sasrec", "1.0000", "0.0921", "1.0000", "0.0531"],
        ["blend", "1.0000", "0.0998", "0.5000", "0.0635"],
    ]
    found.description["builtin"] = False
    assert published_tables(found) == []


def test_the_opening_names_the_leader_its_margin_and_the_focal_models_place():
    assert findings(results(runs("A", 1), runs("B", 3), runs("C", 7))) == (
        "On D, A leads with NDCG@20 1.0000 under full ranking, 100.0% ahead of B (0.5000). Its "
        "lead over every other model is significant (p < 0.001). The lead holds in every slice "
        "that can be tested. The focal model, C, is 3rd of 3 (0.3333)."
    )


def test_equal_models_are_said_to_tie():
    said = findings(results(runs("A", 1), runs("B", 1), runs("C", 1)))
    assert "A and B tie" in said and "C, is joint 1st" in said


def test_a_lead_by_luck_is_called_so():
    assert "is not significant" in findings(
        results(runs("A", 1 + NOISE[0]), runs("B", 1 + NOISE[1]))
    )


def test_the_opening_says_where_the_leader_loses():
    rare = results(runs("A", 1)).groups["target-popularity"].cat.codes.to_numpy() == 1
    said = findings(results(runs("A", 3), runs("B", np.where(rare, 9, 1))))
    assert "B leads" in said
    assert re.search(rf"A is significantly better on targets with .* \({rare.sum()} queries", said)


def test_marks_come_from_the_test_that_is_clustered_by_owner():
    # Three owners prefer B and one A: sure over the queries, but not over the owners.
    owners = np.arange(len(OWNERS)) % 4
    entries = runs("A", np.where(owners > 0, 2, 1)), runs("B", np.where(owners > 0, 1, 2))
    clustered, one_owner = (results(*entries, owners=one) for one in (owners, owners * 0))
    row = clustered.significance.query("metric == 'ndcg@5'").iloc[0]
    assert row["p_holm"] < 0.001 and row["p_owners_holm"] > 0.3
    assert [comparison_tables(one)[0].rows[0][2].marks for one in (clustered, one_owner)] == [
        "",
        "†",
    ]


def test_fewer_clicks_are_better_and_the_runner_up_is_underlined():
    found = results(runs("A", 31), runs("B", 11), runs("C", 1), metrics=["clicks"])
    table = comparison_tables(found)[0]
    assert table.header == ["Model", "Clicks"] and table.rows[3][1].value == "+100.00%"
    assert "<u>1.00</u><sup>†" in to_html(table) and '"focal"><th scope="row">C' in to_html(table)
    assert all(part in to_latex(table) for part in (r"\underline{1.00}", r"\label{tab:d-full}"))
    assert findings(found).startswith("On D, C leads with Clicks 0.00")


@pytest.mark.parametrize(
    ("entry", "stats", "note"),
    [
        (runs("B", 1), {}, None),
        (runs("B", 1), {"cold_targets": 30}, "New targets: 30 of 300 (10.0%)"),
        (runs("B", 7, ties=6), {}, "the NDCG@20 of B from 0.3333 to 1.0000"),
        (runs("B", 1, best_epoch=2), {}, "Still improving at the last epoch: B"),
        # Only HR@20 is reversed: B is ahead by the other five metrics under both protocols.
        (
            runs("B", np.where(NOISE[0], 1, 99), 1),
            {},
            "order of the models by HR@20. By HR@20, A is",
        ),
        (runs("B", 1, learns_from_validation=True), {}, "beyond choosing settings: B."),
        (runs("B", 1, reads_history=False), {}, "never see them: B."),
        (runs("B", 1, reads_history=False), {"refit": True}, "Every model was fitted again"),
    ],
)
def test_what_should_worry_the_reader_is_said(entry, stats, note):
    rival = runs("A", np.where(np.arange(len(OWNERS)) == 0, 99, 19))
    said = " ".join(cautions(results(rival, entry, **{"cold_targets": 0} | stats)))
    assert note in said if note else not said
