import json
import os
import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import lists_of

from listlab.data.lists import Holdout
from listlab.evaluation.metrics import compute
from listlab.evaluation.ranks import UNRANKED, Ranks
from listlab.evaluation.significance import clustered_p, holm, paired_t_test


def ranked(rankings, targets, counts=None, history=None):
    """Each query has a ranking of one length, best first, and its targets."""
    n_items = len(counts) if counts else 1 + max(map(max, [*rankings, *targets]))
    shown = lists_of(*(history or [[]] * len(targets)), n_items=n_items)
    holdout = Holdout(shown, lists_of(*targets, n_items=n_items), np.arange(len(targets)), None)
    ranks = np.array(
        [
            list(ranking).index(item) + 1 if item in ranking else UNRANKED
            for ranking, own in zip(rankings, targets, strict=True)
            for item in own
        ]
    )
    return Ranks(holdout, np.array(counts or [1] * n_items), ranks, 0 * ranks, np.array(rankings))


def assert_means(found, expected):
    means = {column: compute(column, found).mean() for column in expected}
    assert means == pytest.approx(expected, abs=5e-5)


def test_accuracy_with_several_targets():
    expected = {"hr@3": 1, "recall@3": 0.25, "ndcg@3": 0.2961, "map@3": 0.5 / 3, "mrr@3": 0.5}
    assert_means(ranked([[1, 2, 3]], [[2, 5, 8, 9]]), expected | {"mrr@1": 0})


def test_r_precision_reads_as_deep_as_there_are_targets():
    # Of three targets, those at ranks 1 and 3 count, and the one at 4 does not.
    assert_means(ranked([[7, 1, 8, 9]], [[9, 8, 7]]), {"r-precision": 2 / 3})


@pytest.mark.parametrize(("rank", "clicks"), [(1, 0), (10, 0), (11, 1), (500, 49), (501, 51)])
def test_clicks_are_the_pages_of_ten_before_the_first_hit(rank, clicks):
    assert_means(ranked([range(600)], [[599, rank - 1]]), {"clicks": clicks})


RANX = """
import json, sys, ranx
rankings, targets, names = json.load(sys.stdin)
qrels = ranx.Qrels({f"q{n}": {str(item): 1 for item in own} for n, own in enumerate(targets)})
scores = [{str(item): 99.0 - rank for rank, item in enumerate(one)} for one in rankings]
run = ranx.Run({f"q{n}": one for n, one in enumerate(scores)})
print(json.dumps({name: float(ranx.evaluate(qrels, run, name)) for name in names}))
"""


@pytest.mark.slow
def test_the_accuracies_are_ranxs(tmp_path):
    rng = np.random.default_rng(0)
    rankings = [rng.permutation(40).tolist() for _ in range(60)]
    targets = [rng.permutation(40)[: rng.integers(1, 9)].tolist() for _ in rankings]
    # ranx divides MAP by all targets and we by at most K, so it is compared where they agree.
    names = ["hit_rate@5", "recall@5", "ndcg@5", "mrr@5", "mrr@20", "map@10", "r-precision"]
    printed = subprocess.check_output(
        [sys.executable, "-c", RANX],
        input=json.dumps([rankings, targets, names]),
        text=True,
        env=os.environ | {"NUMBA_DISABLE_JIT": "1", "IR_DATASETS_HOME": str(tmp_path)},
    )
    assert_means(ranked(rankings, targets), json.loads(printed.replace("hit_rate", "hr")))


@given(st.integers(0, 9), st.integers(1, 8))
def test_accuracy_with_one_target(rank, k):
    hit = float(rank < k)
    expected = {"hr": hit, "recall": hit, "ndcg": hit / np.log2(rank + 2), "map": hit / (rank + 1)}
    assert_means(ranked([range(10)], [[rank]]), {f"{n}@{k}": v for n, v in expected.items()})


def test_beyond_accuracy():
    expected = {
        "coverage@2": 0.6,
        "diversity@2": 0.3333,
        "gini@2": 0.5333,
        "gini-diversity@2": 0.5556,
        "popularity@2": 0.7333,
        "long-tail@2": 0.1667,
    }
    assert_means(ranked([[0, 1], [0, 2], [0, 1]], [[0]] * 3, [10, 6, 2, 1, 1]), expected)


@given(st.lists(st.permutations(range(7)), min_size=2, max_size=8), st.integers(1, 5))
def test_the_queries_shares_add_up_to_the_definitions(rankings, k):
    items = np.array(rankings)[:, :k]
    counts = np.sort(np.bincount(items.ravel(), minlength=7))
    expected = {
        "coverage": (counts > 0).mean(),
        "diversity": np.mean([1 - len(set(a) & set(b)) / k for a, b in combinations(items, 2)]),
        "gini": (2 * np.arange(1, 8) - 8) @ counts / (7 * counts.sum()),
    }
    found = ranked(rankings, [[0]] * len(rankings))
    assert_means(found, {f"{name}@{k}": value for name, value in expected.items()})


def test_the_carousels_popular_row_skips_the_history_and_a_repeat_counts_once():
    # The rows are 1, 2, 3 and 3, 4, 5.
    found = ranked([[3, 4, 5]], [[3, 4, 9]], [9, 8, 7, 6, 1, 1, 1, 1, 1, 1], history=[[0]])
    assert_means(found, {"slndcg@3": 0.4162})


@pytest.mark.parametrize("owners", [2, 7, 200])
def test_the_clustered_test_is_statsmodels(owners):
    rng = np.random.default_rng(owners)
    clusters = 3 * rng.integers(owners, size=300)
    differences = rng.normal(size=3 * owners)[clusters] + rng.normal(0.2, size=300)
    fitted = sm.OLS(differences, np.ones(300)).fit(
        cov_type="cluster", cov_kwds={"groups": clusters}, use_t=True
    )
    assert clustered_p(differences, clusters) == pytest.approx(fitted.pvalues[0])
    assert clustered_p(differences, np.arange(300)) == pytest.approx(paired_t_test(differences).p)
    assert np.isnan(clustered_p(differences, clusters * 0))
    assert clustered_p(differences * 0, clusters) == 1


def test_the_t_test_is_scipys():
    a, b = np.random.default_rng(0).random((2, 50))
    ours, theirs = paired_t_test(a - b), stats.ttest_rel(a, b)
    assert (ours.p, ours.low, ours.high) == pytest.approx(
        (theirs.pvalue, *theirs.confidence_interval())
    )


def test_equal_models_do_not_differ_and_one_pair_allows_no_test():
    assert paired_t_test(np.zeros(9)).p == 1
    assert np.isnan(paired_t_test(np.ones(1)).p)


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert holm(np.array([np.nan, 0.02])) == pytest.approx([np.nan, 0.02], nan_ok=True)
