"""`listlab clean` on what 0.3.0 stored. tests/workflow/test_store.py has live runs."""

import shutil

import pytest
from running import ROOT

import listlab
from listlab import storage
from listlab.cli import main
from listlab.store.locks import lock_for_run
from listlab.store.views import Part, show


@pytest.fixture
def results(tmp_path):
    """Without its report, so that only what the served models read is in use."""
    results = shutil.copytree(ROOT / "tests/stored/0.3.0/results", tmp_path / "results")
    shutil.rmtree(results / "reports")
    return results


def test_clean_keeps_all_that_it_cannot_prove_it_wrote(results):
    (report,) = results.glob("store/report/*")
    markov = results / "runs/mine/markov/seed0"
    show(results, "data/extra", [Part(f"report/{report.name}")])
    copies = results / "store/report/backup", results / "store/mine" / report.name
    for copy in copies:
        shutil.copytree(report, copy)
    shutil.copytree(results / "data/extra", results / "data/extra-copy")
    listlab.Recommender.load(results / "runs/mine/sasrec/seed3").save(results / "runs/a/b/seed0")
    user_files = [
        *(results / "store" / name for name in ("notes/2026/a.txt", "train/notes/a.txt")),
        *(results / f"store/{stage}/{'0' * 20}/a.txt" for stage in ("train", "mine")),
        results / "store/scratch/notes/a.txt",
        report / "notes.txt",
        report / "report.tex",
        markov / "run.json",
    ]
    for path in user_files:
        storage.write_text(path, "mine")
    (markov / "empty").mkdir()

    main(["clean", str(results), "--yes"])
    assert [path.read_text() for path in user_files] == ["mine"] * len(user_files)
    assert {path.name for path in report.iterdir()} == {"notes.txt", "report.tex"}
    assert {path.name for path in markov.iterdir()} == {"run.json", "empty"}
    assert all((copy / "index.html").exists() for copy in (*copies, results / "data/extra-copy"))
    assert not (results / "data/extra").exists() and not (results / "store/evaluate").exists()
    for run in ("runs/a/b/seed0", "final/mine/blend/seed3"):
        assert len(listlab.Recommender.load(results / run).for_list("l1")) == 10


def test_clean_removes_abandoned_checkpoints_and_drafts(results):
    abandoned = [f"scratch/{'a' * 20}", f"train/.{'b' * 20}.{'c' * 12}.partial"]
    for name in abandoned:
        storage.write_text(results / "store" / name / "file", "")
    main(["clean", str(results), "--yes"])
    assert not any((results / "store" / name).exists() for name in abandoned)


def test_clean_refuses_a_store_that_a_job_is_using(results):
    with lock_for_run(results / "store"), pytest.raises(SystemExit, match="A run is using"):
        main(["clean", str(results), "--yes"])
    assert (results / "store/evaluate").exists()
