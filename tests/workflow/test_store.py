"""Nothing stale is shown and nothing finished is lost, whatever happens between two runs."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pandas as pd
import pytest
from running import listlab_command, pending, run, start, started

import listlab
from listlab import storage
from listlab.errors import UserError
from listlab.pipeline.graph import Graph
from listlab.pipeline.plan import Plan
from listlab.recommend import Recommender

pytestmark = pytest.mark.slow
CONFIG = {
    "datasets": ["mine"],
    "data": {"mine": {"path": "lists.csv"}},
    "models": ["item-knn"],
    "seeds": [0],
    "recommend": {"model": "item-knn", "k": 3},
}
RUN, FINAL = "results/runs/mine/item-knn/seed0", "results/final/mine/item-knn/seed0"
REPORT = "results/reports/mine"
# It can be held in the middle of its fit, and it reads a module and a file of the user's.
OWN = """
import os, pathlib, time
import numpy as np, torch
import helper
from listlab.config.settings import Card, Settings
from listlab.models.base import Model

class OwnSettings(Settings):
    card = Card("Own", deterministic=True)
    sign: int = 1

class Own(Model):
    def fit(self, session):
        hold = pathlib.Path(f"hold-{self.settings.sign}-{'refit' if session.previous else 'fit'}")
        if hold.exists():
            hold.write_text(str(os.getpid()))
        while hold.exists():
            time.sleep(0.02)
        with open("own.log", "a") as log:
            print("fitted", file=log)
        weight = 1 / self.settings.sign * helper.SIGN * float(np.loadtxt("scores.txt"))
        self.arrays["scores"] = weight * self.data.lists.item_counts

    def score(self, queries):
        return torch.tensor(self.arrays["scores"]).float().repeat(len(queries), 1)
"""


def write_lists(path, seed, items=90):
    size = {"users": 12, "lists": 80, "items": items, "seed": seed}
    listlab.Dataset.builtin("demo", synthetic=size).rows.to_csv(path, index=False)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    write_lists(folder / "lists.csv", 0)
    run(folder, CONFIG)
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    """A finished study, moved elsewhere."""
    subprocess.run(["cp", "-a", finished, tmp_path / "study"], check=True)
    return tmp_path / "study"


@pytest.fixture
def own(folder):
    (folder / "own.py").write_text(OWN)
    (folder / "helper.py").write_text("SIGN = 1")
    (folder / "scores.txt").write_text("1")

    def config(sign=1, **more):
        chosen = {"models": ["own"], "model_files": {"own": "own.py"}, "recommend": None}
        return CONFIG | chosen | {"params": {"own": {"sign": sign}}} | more

    return config


def content(folder, *paths):
    files = (file for path in paths for file in (folder / path).rglob("*") if file.is_file())
    return {file: file.read_bytes() for file in files if not file.name.startswith(".")}


def figure(folder, model):
    results = pd.read_csv(folder / REPORT / "results.csv").set_index(
        ["model", "protocol", "metric"]
    )
    return results["mean"][model, "full", "ndcg@20"]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def start_and_hold(folder, config, hold):
    hold.touch()
    process = start(folder, config)
    wait_for(hold.read_text)
    return process


def test_a_file_replaced_by_an_older_one_is_read_and_served_with_its_own_ids(folder):
    before = figure(folder, "item-knn")
    write_lists(folder / "other.csv", 1, items=150)
    os.utime(folder / "other.csv", (1, 1))
    (folder / "other.csv").replace(folder / "lists.csv")
    blend = {"recommend": {"model": "blend"}, "params": {"blend": {"members": ["item-knn"]}}}
    run(folder, CONFIG | blend, "--accept")
    assert figure(folder, "item-knn") != before
    expected = listlab.fit("item-knn", listlab.Dataset.read(folder / "lists.csv"))
    served = Recommender.load(folder / FINAL)
    pd.testing.assert_frame_equal(served.for_all_lists(), expected.for_all_lists())


def test_a_touch_a_rename_and_a_lost_snakemake_folder_retrain_nothing(folder):
    (folder / "lists.csv").touch()
    shutil.rmtree(folder / ".snakemake")
    assert "Nothing to be done" in run(folder, CONFIG)
    (folder / "lists.csv").rename(folder / "new.csv")
    jobs = pending(folder, CONFIG | {"data": {"mine": {"path": "new.csv"}}})
    # The served directory records its study's data path.
    bundles = {"bundle/reports/mine", "bundle/final/mine/item-knn/seed0"}
    assert jobs == {"manifest/mine", "report/mine", *bundles}


def test_changes_count_without_the_snakemake_folder_and_switching_back_is_free(folder):
    before = content(folder, RUN, REPORT)
    shutil.rmtree(folder / ".snakemake")
    changes = {"models": ["popularity", "item-knn"], "params": {"item-knn": {"top_k": 2}}}
    run(folder, CONFIG | changes | {"recommend": None})
    assert storage.read_json(folder / RUN / "run.json")["settings"]["top_k"] == 2
    assert figure(folder, "popularity") > 0
    assert not (folder / REPORT / "recommendations").exists()
    assert {job.split("/")[0] for job in started(folder, CONFIG)} == {"bundle"}
    assert content(folder, RUN, REPORT) == before


def test_a_job_that_outlives_its_run_harms_nothing(folder, own):
    hold = folder / "hold-1-fit"
    with start_and_hold(folder, own(1), hold) as snakemake:
        snakemake.kill()
    run(folder, own(-1), "--unlock")
    run(folder, own(-1))
    shown, results = content(folder, "results/runs", REPORT), folder / "results/store/train"
    count = len(list(results.glob("[!.]*")))
    hold.unlink()
    wait_for(lambda: len(list(results.glob("[!.]*"))) > count)
    assert "Nothing to be done" in run(folder, own(-1))
    assert content(folder, "results/runs", REPORT) == shown
    assert "train/mine/own/seed0" not in pending(folder, own(1))


def test_a_users_module_and_score_file_count_and_edited_code_gets_no_old_weights(folder, own):
    run(folder, own())
    first = figure(folder, "own")
    assert pending(folder, own()) == set(), "the log that the model writes is no input"
    (folder / "scores.txt").write_text("-1")
    run(folder, own())
    assert figure(folder, "own") < first
    (folder / "helper.py").write_text("SIGN = -1")
    use = ["recommend", "results/runs/mine/own/seed0", "--list=l1", "--model-file=own=own.py"]
    assert "has changed since" in listlab_command(folder, *use).stderr
    run(folder, own())
    assert figure(folder, "own") == first
    assert listlab_command(folder, *use).returncode == 0


def test_a_failed_or_interrupted_run_leaves_the_finished_one_whole(folder, own):
    served = {"recommend": {"model": "own"}}
    run(folder, own(1, **served))
    before = content(folder, "results/runs", "results/final", REPORT)
    output = run(folder, own(0, **served), succeeds=False)
    line = 1 + next(n for n, text in enumerate(OWN.splitlines()) if "weight = " in text)
    assert "ZeroDivisionError" in output and f"own.py, line {line};" in output
    assert content(folder, "results/runs", "results/final", REPORT) == before
    before = content(folder, "results/final", REPORT)
    with start_and_hold(folder, own(-1, **served), folder / "hold--1-refit") as snakemake:
        os.killpg(snakemake.pid, signal.SIGINT)
    assert content(folder, "results/final", REPORT) == before
    assert {job.split("/")[0] for job in pending(folder, own(1, **served))} <= {"bundle"}


def test_a_result_is_not_kept_if_its_code_changed_meanwhile(folder, own):
    hold = folder / "hold-1-fit"
    with start_and_hold(folder, own(), hold) as snakemake:
        (folder / "helper.py").write_text("SIGN = -1")
        hold.unlink()
    assert snakemake.returncode == 1
    assert (
        "changed during the run" in (folder / "results/logs/train/mine/own/seed0.log").read_text()
    )


def test_damaged_weights_are_refused_and_made_again(folder):
    expected = Recommender.load(folder / RUN).for_all_lists()
    for directory in (folder / RUN, *folder.glob("results/store/train/*")):
        weights = directory / "model/weights.safetensors"
        with weights.open("r+b") as file:
            file.seek(weights.stat().st_size // 2)
            file.write(bytes(400))
    with pytest.raises(UserError, match=r"weights\.safetensors is damaged.*delete it"):
        Recommender.load(folder / RUN)
    assert "train/mine/item-knn/seed0" in started(folder, CONFIG)
    pd.testing.assert_frame_equal(Recommender.load(folder / RUN).for_all_lists(), expected)


def test_a_lost_step_is_made_again_and_retrains_nothing(folder):
    record = (folder / RUN / "run.json").read_bytes()
    shutil.rmtree(folder / "results/store/ingest")
    run(folder, CONFIG)
    assert (folder / RUN / "run.json").read_bytes() == record
    assert pending(folder, CONFIG) == set()


def test_forcing_a_rule_or_a_path_reruns_it_and_what_follows(folder):
    def rules(*arguments):
        return {job.split("/")[0] for job in started(folder, CONFIG, *arguments)} - {"bundle"}

    record = (folder / RUN / "run.json").read_bytes()
    assert rules("-R", "evaluate") == {"evaluate", "metrics", "report"}
    assert rules("-R", "report") == {"report"}
    assert rules("-f", f"{RUN}/run.json") == {"train", "evaluate", "metrics"}
    assert (folder / RUN / "run.json").read_bytes() != record
    assert rules() == {"refit", "export", "report"}
    assert "Nothing to be done" in run(folder, CONFIG, "--", f"{RUN}/model", f"{RUN}/run.json")
    run(folder, CONFIG, "--report", "report.html")
    assert "significance.csv" in (folder / "report.html").read_text()


def test_a_run_that_stops_at_a_rule_shows_what_it_made(tmp_path):
    write_lists(tmp_path / "lists.csv", 0)
    run(tmp_path, CONFIG, "--until", "split")
    assert storage.read_json(tmp_path / "results/data/mine/stats.json")["lists"] == 80


def test_clean_leaves_a_live_run_and_an_unfinished_study_alone(folder, own, tmp_path, monkeypatch):
    def clean_from_elsewhere():
        return listlab_command(tmp_path, "clean", str(folder / "results"), "--yes")

    monkeypatch.chdir(folder)
    config = own(study="unfinished", recommend={"model": "own"})
    with start_and_hold(folder, config, folder / "hold-1-refit") as snakemake:
        assert "A run is using this folder" in clean_from_elsewhere().stderr
        os.killpg(snakemake.pid, signal.SIGKILL)
    shutil.rmtree(folder / ".snakemake/locks")
    jobs = Graph(Plan(config)).jobs.values()
    (key,) = (job.scratch_key for job in jobs if job.stage.name == "refit")
    (scratch := folder / "results/store/scratch" / key).mkdir(parents=True, exist_ok=True)
    wait_for(lambda: "the unfinished study 'unfinished' stays" in clean_from_elsewhere().stdout)
    assert scratch.exists()
    assert "train/mine/own/seed0" not in pending(folder, config)
    (record,) = folder.glob("results/store/unfinished/*")
    record.unlink()
    assert "Removed" in clean_from_elsewhere().stdout and not scratch.exists()


def test_clean_removes_only_what_no_report_and_no_served_model_reads(folder):
    def size():
        files = {file.stat().st_ino: file for file in (folder / "results").rglob("*.*")}
        return sum(file.stat().st_size for file in files.values() if file.is_file())

    other = CONFIG | {"models": ["ease"], "recommend": None, "study": "other"}
    run(folder, other)
    assert "nothing to remove" in listlab_command(folder, "clean").stdout
    shutil.rmtree(folder / "results/reports/other")
    shutil.rmtree(folder / REPORT)
    (folder / "results/runs/mine/ease/seed0/notes.txt").write_text("mine")
    before = size()
    asked = listlab_command(folder, "clean").stdout
    assert "1 of train" in asked and "Nothing was removed" in asked and size() == before
    assert "Removed" in listlab_command(folder, "clean", "--yes").stdout
    assert f"will free {(before - size()) / 1e6:.1f} MB" in asked
    assert [path.name for path in (folder / "results/runs/mine/ease").rglob("*.*")] == ["notes.txt"]
    assert len(Recommender.load(folder / FINAL).for_list("l1")) == 10
    assert not {"train", "refit", "split"} & {job.split("/")[0] for job in pending(folder, CONFIG)}
    assert "train/mine/ease/seed0" in pending(folder, other)
    Path(folder / ".snakemake/locks/0.input.lock").touch()
    assert "A run is using this folder" in listlab_command(folder, "clean", "--yes").stderr
