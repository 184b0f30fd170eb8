"""One small study, run for real: its tables, its page, and what a change reruns."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from running import SMALL, pending, run, started
from scipy import stats

import listlab
from listlab import storage
from listlab.cli import main
from listlab.recommend import Recommender

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("main-job")]
CONFIG = {
    "study": "main",
    "models": ["popularity", "bpr", "hypertenet"],
    "seeds": [0, 1],
    "data": SMALL,
    "params": {"hypertenet": {"max_epochs": 3, "neighbours": 5}},
    "recommend": {"model": "bpr", "k": 3},
}
REPORT = {"manifest/main", "report/main", "bundle/reports/main"}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("main")
    return folder, run(folder, CONFIG)


def per_query(folder, model, protocol, metric):
    """[seeds, queries]"""
    frames = [
        pd.read_parquet(path)
        for path in sorted(folder.glob(f"results/runs/demo/{model}/seed*/per_query.parquet"))
    ]
    return np.array(
        [frame[frame["protocol"] == protocol].sort_values("list")[metric] for frame in frames]
    )


def runs(model, *seeds):
    return {
        f"{rule}/demo/{model}/seed{seed}"
        for rule in ("train", "evaluate", "metrics", "bundle/runs")
        for seed in seeds
    }


def test_it_ends_by_printing_the_table_and_the_reports_place(study):
    assert "demo (synthetic), full ranking" in study[1] and "| HyperTeNet " in study[1]
    assert re.search(r"On demo .synthetic., (BPR|HyperTeNet) leads with NDCG@20", study[1])
    assert "Still improving at the last epoch: " in study[1]
    assert "results/reports/main/index.html" in study[1]


def test_every_slice_can_be_recomputed_from_the_groups(study):
    report = study[0] / "results/reports/main"
    slices, groups = pd.read_csv(report / "slices.csv"), pd.read_parquet(report / "groups")
    assert list(slices) == [
        "dataset",
        "model",
        "protocol",
        "metric",
        "slice",
        "group",
        "mean",
        "queries",
    ]
    for row in slices.query("metric == 'ndcg@5'").itertuples():
        values = per_query(study[0], row.model, row.protocol, row.metric)
        chosen = values[:, groups[row.slice] == row.group]
        assert (row.mean, row.queries) == pytest.approx((chosen.mean(), chosen.shape[1]))


def test_only_the_tables_that_are_asked_for_appear(study):
    tables = {path.stem for path in (study[0] / "results/reports/main/tables").iterdir()}
    assert {"demo-example-3", "demo-slice-list-length"} <= tables
    assert not {"demo-carousel", "properties"} & tables


def test_every_figure_can_be_recomputed_from_the_per_query_files(study):
    results = pd.read_csv(study[0] / "results/reports/main/results.csv")
    assert list(results) == ["dataset", "model", "protocol", "metric", "mean", "std", "runs"]
    assert results.groupby("model")["runs"].max().to_dict() == {
        "bpr": 2,
        "hypertenet": 2,
        "popularity": 1,
    }
    assert set(results[results["protocol"] == "sampled"]["metric"]) == {
        f"{name}@{k}" for name in ("hr", "ndcg", "map") for k in (5, 20)
    }
    for row in results.itertuples():
        seeds = pd.Series(per_query(study[0], row.model, row.protocol, row.metric).mean(1))
        assert (row.mean, row.std) == pytest.approx((seeds.mean(), seeds.std()), nan_ok=True)


def test_p_values_are_scipys(study):
    tests = pd.read_csv(study[0] / "results/reports/main/significance.csv")
    owners = per_query(study[0], "bpr", "full", "user")[0]
    assert len(tests) == 2 * 6 * 2 and set(tests["model"]) == {"hypertenet"}
    for row in tests.itertuples():
        ours, theirs = (
            per_query(study[0], model, row.protocol, row.metric)
            for model in (row.model, row.baseline)
        )
        expected = stats.ttest_rel(ours.mean(0), theirs.mean(0))
        assert (row.difference, row.p, row.ci_low, row.ci_high) == pytest.approx(
            (ours.mean() - theirs.mean(), expected.pvalue, *expected.confidence_interval())
        )
        clustered = sm.OLS(ours.mean(0) - theirs.mean(0), np.ones(row.queries)).fit(
            cov_type="cluster", cov_kwds={"groups": owners}, use_t=True
        )
        assert row.p_owners == pytest.approx(clustered.pvalues[0])
        if (gaps := ours.mean(1) - theirs.mean(1)).std() > 1e-9:
            assert row.p_seeds == pytest.approx(stats.ttest_1samp(gaps, 0).pvalue)
    for _, column in tests.groupby(["protocol", "metric"]):
        low, high = sorted(column["p"])
        assert sorted(column["p_holm"]) == pytest.approx(
            [min(2 * low, 1), min(max(2 * low, high), 1)]
        )


def test_the_table_marks_the_best_the_runner_up_and_the_improvement(study):
    means = {
        label: per_query(study[0], label.lower(), "sampled", "ndcg@5").mean()
        for label in ("Popularity", "BPR", "HyperTeNet")
    }
    _, second, best = sorted(means, key=means.get)
    lines = (study[0] / "results/reports/main/tables/demo-sampled.md").read_text().splitlines()
    cells = {
        line.split("|")[1].strip(): line.split("|")[3].strip()
        for line in lines
        if line.startswith("|")
    }
    assert cells[best].startswith(f"**{means[best]:.4f}**") and cells[second].startswith(
        f"<u>{means[second]:.4f}</u>"
    )
    assert (
        cells["Improvement"]
        == f"{means['HyperTeNet'] / max(means['BPR'], means['Popularity']) - 1:+.2%}"
    )
    assert (
        rf"\textbf{{{means[best]:.4f}}}"
        in (study[0] / "results/reports/main/comparison.tex").read_text()
    )


def test_a_second_run_does_nothing(study):
    assert pending(study[0], CONFIG) == set()


def test_a_new_seed_runs_only_its_own_jobs(study):
    assert (
        pending(study[0], {**CONFIG, "seeds": [0, 1, 2]})
        == runs("bpr", 2) | runs("hypertenet", 2) | REPORT
    )


def test_a_new_k_redoes_neither_the_skip_gram_nor_another_model(study):
    config = {**CONFIG, "params": {"hypertenet": {"max_epochs": 3, "neighbours": 6}}}
    graphs = {"knn/demo/skipgram/k6", "bundle/graphs/demo/skipgram"}
    assert pending(study[0], config) == runs("hypertenet", 0, 1) | graphs | REPORT


def test_a_new_cutoff_or_metric_loads_no_model(study):
    assert {job.split("/")[0] for job in pending(study[0], {**CONFIG, "cutoffs": [10]})} == {
        "bundle",
        "metrics",
        "manifest",
        "report",
    }
    assert pending(study[0], {**CONFIG, "metrics": ["mrr", "clicks"]}) == REPORT


def test_a_second_study_shares_what_agrees_and_loses_nothing(study):
    folder, first = study[0], per_query(study[0], "bpr", "full", "hr@20")
    other = {
        "study": "other",
        "models": ["popularity", "bpr"],
        "seeds": [0],
        "data": SMALL,
        "params": {"bpr": {"max_epochs": 1}},
    }
    report = (folder / "results/reports/main/results.csv").read_text()
    assert {job for job in started(folder, other) if "other" not in job} == runs("bpr", 0)
    assert per_query(folder, "bpr", "full", "hr@20")[0].mean() < first.mean() / 2
    assert (folder / "results/reports/main/results.csv").read_text() == report
    assert started(folder, CONFIG) == {"bundle/runs/demo/bpr/seed0"}
    assert np.array_equal(per_query(folder, "bpr", "full", "hr@20"), first)


@pytest.mark.parametrize("dataset", ["demo", "demo-topn"])
def test_the_library_gives_the_pipelines_figures(tmp_path, dataset):
    data, params = SMALL["demo"], {"hypertenet": {"max_epochs": 3}, "blend": {"min_leaf": 5}}
    # Two members are enough, one of them seeded, and each more costs several jobs.
    params["blend"]["members"] = ["item-knn", "bpr"]
    data = {"synthetic": data["synthetic"] | {"users": 100}}
    config = {"datasets": [dataset], "data": {dataset: data}, "seeds": [1], "params": params}
    config |= {"models": ["item-knn", "blend"], "recommend": {"model": "blend"}}
    config["models"] += ["hypertenet"] * (dataset == "demo")
    run(tmp_path, config)
    whole = listlab.Dataset.builtin(dataset, **data)
    split = whole.split()
    for model in config["models"]:
        (file,) = tmp_path.glob(f"results/runs/{dataset}/{model}/*/per_query.parquet")
        scores = listlab.evaluate(listlab.fit(model, split, seed=1, params=params), split)
        pd.testing.assert_frame_equal(scores, pd.read_parquet(file), check_exact=True)
    exported = pd.read_parquet(tmp_path / f"results/reports/{dataset}/recommendations")
    served = listlab.fit("blend", whole, seed=1, params=params)
    pd.testing.assert_frame_equal(served.for_all_lists(20), exported, check_dtype=False)


def whole_lists(folder):
    data = folder / "results/data/demo"
    rows = pd.concat(
        [pd.read_parquet(data / f"{part}.parquet") for part in ("train", "valid", "test")]
    )
    lists, items = (
        pd.read_parquet(data / f"{kind}.parquet")["id"].to_numpy() for kind in ("lists", "items")
    )
    return pd.DataFrame({"list": lists[rows["list"]], "item": items[rows["item"]]})


def test_the_export_is_refitted_on_all_rows_and_repeats_no_item(study):
    top, known = (
        storage.read_frame(study[0] / "results/reports/main/recommendations/demo.parquet"),
        whole_lists(study[0]),
    )
    assert list(top) == ["user", "list", "rank", "item", "score", "title"]
    assert top.groupby("list")["rank"].apply(list).tolist() == [[1, 2, 3]] * known["list"].nunique()
    assert top.merge(known).empty
    final = Recommender.load(study[0] / "results/final/demo/bpr/seed0")
    assert len(final.model.data.lists.items) == len(known)
    assert final.for_list("l5", 3)["item"].tolist() == top[top["list"] == "l5"]["item"].tolist()


def test_a_run_folder_works_wherever_it_is_copied(study, tmp_path, capsys):
    shutil.copytree(study[0] / "results/runs/demo/hypertenet/seed1", tmp_path / "copy")
    main(["recommend", str(tmp_path / "copy"), "--list", "l5", "-k", "1000"])
    header, *lines = capsys.readouterr().out.splitlines()
    known = whole_lists(study[0])
    data = study[0] / "results/data/demo"
    ids = pd.read_parquet(data / "items.parquet")["id"]
    trained = set(ids[pd.read_parquet(data / "train.parquet")["item"]])
    assert header == "rank,item,score,title"
    assert {line.split(",")[1] for line in lines} == trained - set(
        known[known["list"] == "l5"]["item"]
    )
