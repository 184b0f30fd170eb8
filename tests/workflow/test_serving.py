"""Which model is served: a study's own, and only after the checks on its data and export."""

import shutil
import stat
from pathlib import Path

import pandas as pd
import pytest
import yaml
from running import ROOT, listlab_command, run

import listlab
from listlab.errors import UserError
from listlab.pipeline.graph import Graph
from listlab.pipeline.ownership import claim_served_views, identify_study
from listlab.pipeline.plan import Plan
from listlab.pipeline.publishing import publish_view
from listlab.recommend import Recommender
from listlab.store.views import show

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("serving")]
CONFIG = {
    "datasets": ["mine"],
    "data": {"mine": {"path": "lists.csv"}},
    "models": ["item-knn"],
    "seeds": [0],
    "recommend": {"model": "item-knn", "k": 3, "only_file": "only.txt"},
}
OTHER_SETTINGS = {"params": {"item-knn": {"top_k": 2}}}
SERVED_VIEW = "final/mine/item-knn/seed0"
SERVED, REPORT = Path("results", SERVED_VIEW), Path("results/reports/mine")
EXPORT = REPORT / "recommendations/mine.parquet"


@pytest.fixture(scope="module")
def finished_study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("finished")
    rows = listlab.Dataset.builtin("demo", synthetic={"users": 12, "lists": 80, "items": 90}).rows
    private = {"user": "owner-" + rows["user"], "list": "private-" + rows["list"]}
    rows.assign(**private, list_title="diary").to_csv(directory / "lists.csv", index=False)
    (directory / "only.txt").write_text("\n".join(rows["item"].unique()))
    run(directory, CONFIG)
    return directory


@pytest.fixture(autouse=True)
def enter_copy(finished_study, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished_study, tmp_path / "study"))


def call_listlab(*arguments, config_file="study.yaml", succeeds=True):
    done = listlab_command(Path(), *arguments, "--configfile", config_file, "--cores", "2")
    assert (done.returncode == 0) == succeeds, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout + done.stderr


def read_published():
    return {path: path.read_bytes() for path in (EXPORT, *SERVED.rglob("*.*"))}


def append_row():
    with Path("lists.csv").open("a") as file:
        file.write("new,new,i1,new\n")


def plan_views(config, config_files="study.yaml"):
    graph = Graph(Plan(config))
    identity = identify_study(graph.study, config_files.split())
    return graph, claim_served_views(graph, Path("results"), identity)


def test_the_report_names_no_owner_and_no_list():
    files = [path for path in REPORT.rglob("*.*") if path.suffix not in (".parquet", ".pdf")]
    assert REPORT / "tables/mine-example-1.csv" in files
    for path in files:
        text = path.read_text()
        assert not any(name in text for name in ("owner-u", "private-l", "diary")), path
    run(Path(), CONFIG | {"examples": False})
    assert not list(REPORT.rglob("*example*"))
    assert "The list ends with" not in (REPORT / "index.html").read_text()


def test_a_second_study_leaves_the_served_model_until_it_is_promoted():
    Path("trial.yaml").write_text(yaml.safe_dump(CONFIG | OTHER_SETTINGS))
    before = read_published()
    for _ in ("with jobs to run", "with none"):
        output = call_listlab("run", config_file="trial.yaml")
        assert "of study.yaml, and keeps its model" in output and "listlab promote" in output
        assert read_published() == before
    assert Recommender.load("results/runs/mine/item-knn/seed0").model.settings.top_k == 2
    call_listlab("promote", config_file="trial.yaml")
    assert Recommender.load(SERVED).model.settings.top_k == 2
    assert EXPORT.read_bytes() != before[EXPORT]
    assert "of trial.yaml" in plan_views(CONFIG)[1][0]


@pytest.mark.parametrize(
    ("changes", "config_files", "is_owner"),
    [
        ({}, "study.yaml", True),
        ({}, "trial.yaml", False),
        ({}, "study.yaml overlay.yaml", False),
        ({"study": "trial"}, "study.yaml", False),
        ({"study": "mine"}, "trial.yaml", True),
        ({"datasets": ["mine", "demo"]}, "study.yaml", True),
        ({"refresh": True}, "nightly.yaml", True),
    ],
)
def test_a_study_is_known_by_its_name_or_else_its_config_files(changes, config_files, is_owner):
    graph, messages = plan_views(CONFIG | changes, config_files)
    assert (SERVED_VIEW in graph.views, not messages) == (is_owner, is_owner)


@pytest.mark.parametrize("recommend", [None, {"model": "popularity"}])
def test_a_study_that_shares_the_report_leaves_its_export(recommend):
    expected = plan_views(CONFIG)[0].views["reports/mine"]
    graph, messages = plan_views(CONFIG | {"recommend": recommend}, "trial.yaml")
    actual = graph.views["reports/mine"]
    assert (actual.parts[2:], actual.owner) == (expected.parts[2:], expected.owner)
    assert ["keeps its export" in message for message in messages] == [True] * bool(recommend)


@pytest.mark.parametrize("refresh", [False, True])
def test_a_renamed_config_file_becomes_the_owner(refresh):
    Path("study.yaml").rename("renamed.yaml")
    graph = plan_views(CONFIG | {"refresh": refresh}, "renamed.yaml")[0]
    assert graph.views[SERVED_VIEW].owner["config_files"] == ["renamed.yaml"]


@pytest.mark.parametrize("changes", [{"study": "trial"}, {"data": {"mine": {"path": "only.txt"}}}])
def test_a_refresh_of_another_studys_model_is_refused(changes):
    with pytest.raises(UserError, match="belongs to the study 'mine'"):
        plan_views(CONFIG | changes | {"refresh": True}, "trial.yaml")


def test_a_slow_run_does_not_replace_a_model_that_was_published_meanwhile():
    view = plan_views(CONFIG)[0].views[SERVED_VIEW]
    show(Path("results"), SERVED_VIEW, view.parts[:1], view.owner)
    with pytest.raises(UserError, match="got a newer result during this run"):
        publish_view(Path("results"), SERVED_VIEW, view, accept=True)


@pytest.mark.parametrize("command", ["run", "refresh"])
def test_a_truncated_file_is_published_only_when_accepted(command):
    rows, before = pd.read_csv("lists.csv"), read_published()
    rows[:100].to_csv("lists.csv", index=False)
    output = call_listlab(command, succeeds=False)
    assert f"rows fell from {len(rows):,} to 100" in output and "--accept" in output
    assert read_published() == before
    call_listlab(command, "--accept")
    assert len(Recommender.load(SERVED).known.items) == 100
    assert len(pd.read_parquet(EXPORT)) == 3 * rows["list"][:100].nunique()


def test_a_new_model_is_checked_against_the_one_that_it_takes_over_from():
    before = read_published()
    pd.read_csv("lists.csv").rename(columns={"list": "user", "user": "list"}).to_csv(
        "lists.csv", index=False
    )
    config = CONFIG | {"recommend": {"model": "popularity", "k": 3}}
    assert "users and lists are swapped" in run(Path(), config, succeeds=False)
    assert read_published() == before and not Path("results/final/mine/popularity").exists()


def test_an_empty_only_file_publishes_neither_the_export_nor_the_model():
    before, only = read_published(), Path("only.txt").read_text()
    append_row()
    Path("only.txt").write_text("")
    assert "the export's rows fell from 240 to 0" in call_listlab("refresh", succeeds=False)
    assert read_published() == before
    Path("only.txt").write_text(only)
    call_listlab("refresh", "--config=recommend={k: 1}")
    assert len(pd.read_parquet(EXPORT)) == 81


def test_a_refresh_keeps_edits_modes_and_links(tmp_path):
    SERVED.rename(target := tmp_path / "live")
    SERVED.symlink_to(target)
    for directory in (target, REPORT):
        directory.chmod(0o700)
    (REPORT / "report.tex").write_text("edited")
    (REPORT / ".git/refs").mkdir(parents=True)
    append_row()
    call_listlab("refresh")
    assert SERVED.is_symlink() and len(Recommender.load(target).for_list("new")) == 10
    assert [stat.S_IMODE(path.stat().st_mode) for path in (target, REPORT)] == [0o700] * 2
    assert (REPORT / "report.tex").read_text() == "edited" and (REPORT / ".git/refs").is_dir()


def test_an_edited_split_changes_no_model_and_the_next_run_restores_it():
    path, before = Path("results/data/mine/items.parquet"), read_published()
    original = path.read_bytes()
    path.write_bytes(edited := original[::-1])
    assert read_published() == before
    assert "results/earlier/data/mine" in call_listlab("run")
    assert path.read_bytes() == original
    assert Path("results/earlier/data/mine/items.parquet").read_bytes() == edited


def test_a_model_that_0_3_0_served_keeps_its_study_and_can_be_refreshed(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/stored/0.3.0", tmp_path / "old"))
    config, served = (
        yaml.safe_load(Path("study.yaml").read_text()),
        "results/final/mine/blend/seed3",
    )
    assert "belongs to the study 'stored'" in plan_views(config | {"study": "trial"})[1][0]
    expected, page = Recommender.load(served), Path("results/reports/stored/index.html").read_text()
    call_listlab("refresh")
    actual = Recommender.load(served)
    assert actual.model.fit_seed == expected.model.fit_seed == 3
    assert actual.for_list("l1", 3)["item"].equals(expected.for_list("l1", 3)["item"])
    assert Path("results/reports/stored/index.html").read_text() == page
    assert not Path("results/earlier").exists()
