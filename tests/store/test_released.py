"""What earlier releases stored still opens. They wrote these folders: never regenerate them."""

import shutil

import pandas as pd
import pytest
import yaml
from running import ROOT, run

import listlab
from listlab import storage
from listlab.recommend import Recommender
from listlab.store import migrations
from listlab.store.splits import load_split

STORED = ROOT / "tests/stored"
ANSWERS_0_3_0 = pd.read_csv(STORED / "0.3.0/recommendations.csv").groupby(["run", "request"])
REQUESTS = {
    "list": lambda recommender: recommender.for_list("l1", 5),
    "items": lambda recommender: recommender.for_items(["i3", "i6"], 5, "u2"),
    "user": lambda recommender: recommender.for_user("u5", 5),
    "similar": lambda recommender: recommender.similar_items("i7", 5),
    "title": lambda recommender: recommender.for_items(title="Folk mix", k=5),
}


def assert_recommends(folder, list_id, expected):
    table = Recommender.load(folder).for_list(list_id, 5)
    assert table["item"].tolist() == expected["item"].tolist()
    assert table["score"].tolist() == pytest.approx(expected["score"].tolist(), rel=1e-3)


def assert_recommends_as_0_2_0(results):
    expected = pd.read_csv(STORED / "0.2.0/recommendations.csv")
    for (folder, list_id), rows in expected.groupby(["run", "list"]):
        assert_recommends(results / folder, list_id, rows)


def test_runs_recommend_as_they_did():
    assert_recommends_as_0_2_0(STORED / "0.2.0/results")
    for model, expected in pd.read_csv(STORED / "format-1.csv").groupby("model"):
        assert_recommends(STORED / "format-1/runs/demo" / model / "seed0", "l1", expected)


@pytest.mark.parametrize(("run_path", "request_name"), list(ANSWERS_0_3_0.groups))
def test_runs_of_0_3_0_give_their_stored_answers(run_path, request_name):
    root = STORED / "0.3.0"
    recommender = Recommender.load(root / run_path, {"markov": root / "markov.py"})
    expected = ANSWERS_0_3_0.get_group((run_path, request_name)).dropna(axis="columns")
    actual = REQUESTS[request_name](recommender)
    for column in expected.columns.intersection(["item", "title", "artist"]):
        assert actual[column].tolist() == expected[column].tolist()
    assert actual["score"].tolist() == pytest.approx(expected["score"].tolist(), rel=1e-3)


def test_sequence_models_keep_the_form_in_which_they_were_fitted():
    expected = pd.read_csv(STORED / "0.2.0-sequence/recommendations.csv")
    for (model, list_id), rows in expected.groupby(["model", "list"]):
        assert_recommends(STORED / "0.2.0-sequence" / model, list_id, rows)


@pytest.mark.parametrize("release", ["format-1", "0.2.0/results", "0.3.0/results"])
def test_figures_can_be_recomputed(release):
    report, runs = STORED / release / "reports/stored", STORED / release / "runs"
    (description,) = storage.read_json(report / "study.json")["datasets"]
    scores = {
        name: storage.read_frame(*runs.glob(f"*/{name}/seed*/per_query.parquet"))
        for name in description["compared"]
    }
    found = listlab.compare(scores)
    ours, stored = (
        table.set_index(["model", "protocol", "metric"])["mean"].sort_index()
        for table in (found.results, pd.read_csv(report / "results.csv"))
    )
    pd.testing.assert_series_equal(ours, stored)


def test_an_old_split_gets_the_statistics_that_it_lacks():
    settings = yaml.safe_load((STORED / "0.2.0/study.yaml").read_text())["data"]["demo"]
    fresh = listlab.Dataset.builtin("demo", **settings).split()
    assert load_split(STORED / "0.2.0/results/data/demo").stats == fresh.stats


def test_an_old_run_can_be_saved_anew(tmp_path):
    old = Recommender.load(STORED / "format-1/runs/demo/blend/seed0")
    old.save(tmp_path / "run")
    assert_recommends(tmp_path / "run", "l1", old.for_list("l1", 5))


def test_a_stored_size_above_todays_limit_still_opens(tmp_path):
    run_path = shutil.copytree(STORED / "0.3.0/results/runs/mine/sasrec/seed3", tmp_path / "run")
    expected, file = Recommender.load(run_path).for_list("l1", 5), run_path / "model/model.json"
    file.write_text(file.read_text().replace('"negatives": 10,', '"negatives": 1000000,'))
    assert Recommender.load(run_path).model.settings.negatives == 10**6
    assert_recommends(run_path, "l1", expected)


def test_a_step_can_rename_a_setting(tmp_path, monkeypatch):
    def rename(description, weights):
        description["settings"]["top_k"] = description["settings"].pop("k")

    folder = shutil.copytree(STORED / "0.2.0/results/runs/demo/item-knn/seed0", tmp_path / "run")
    file = folder / "model/model.json"
    expected = Recommender.load(folder).model.settings
    file.write_text(file.read_text().replace('"top_k"', '"k"'))
    monkeypatch.setitem(migrations.MODEL_STEPS, 1, rename)
    assert Recommender.load(folder).model.settings == expected


@pytest.mark.slow
def test_a_new_run_in_an_old_folder_destroys_nothing(tmp_path):
    old = STORED / "0.2.0/results"
    shutil.copytree(old, tmp_path / "results")
    config = yaml.safe_load((STORED / "0.2.0/study.yaml").read_text())
    config["params"]["item-knn"] = {"top_k": 3}
    run(tmp_path, config)
    earlier = tmp_path / "results/earlier"
    for file in filter(lambda path: path.is_file(), old.rglob("*")):
        assert (earlier / file.relative_to(old)).read_bytes() == file.read_bytes()
    assert_recommends_as_0_2_0(earlier)
    served = Recommender.load(tmp_path / "results/final/demo/item-knn/seed0")
    assert served.model.settings.top_k == 3
