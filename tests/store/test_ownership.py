"""listlab deletes or replaces only the files that it wrote, and keeps modes and symbolic links."""

import shutil
import stat
from functools import cache

import pandas as pd
import pytest
from running import ROOT
from support import demo_split

import listlab
from listlab import storage
from listlab.cli import main
from listlab.errors import UserError
from listlab.store.results import publish
from listlab.store.splits import save_split
from listlab.store.views import Part, show

REPORT, SERVED = "reports/study", "final/data/model/seed0"


@cache
def fit_popularity():
    return listlab.fit("popularity", demo_split())


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def write_files(directory, files):
    for name, text in files.items():
        storage.write_text(directory / name, text)


def show_files(results, view, key, files):
    with storage.draft_folder(results / "store/stage" / key) as draft:
        write_files(draft, files)
        publish(draft, results / "store/stage" / key, {}, {}, False)
    show(results, view, [Part(f"stage/{key}")])


@pytest.fixture(params=["current", "0.3.0"])
def saved_run(request, tmp_path):
    if request.param == "0.3.0":
        return shutil.copytree(ROOT / "tests/stored/0.3.0/saved", tmp_path / "run")
    listlab.fit("blend", demo_split(), members=["rp3beta"], epochs=0).save(tmp_path / "run")
    return tmp_path / "run"


def test_save_replaces_a_runs_own_files_and_keeps_all_others(saved_run, tmp_path):
    user_files = {name: "mine" for name in ("data/raw.csv", "model/notes.md", "run.json", "a/b")}
    write_files(saved_run, user_files)
    (saved_run / "model/empty").mkdir()
    fit_popularity().save(saved_run)
    fit_popularity().save(tmp_path / "clean")
    write_files(tmp_path / "clean", user_files)
    assert read_files(saved_run) == read_files(tmp_path / "clean")
    assert (saved_run / "model/empty").is_dir() and not (saved_run / "model/members").exists()


def test_save_refuses_to_overwrite_an_edited_file(saved_run):
    pd.DataFrame({"mine": [1]}).to_parquet(saved_run / "data/train.parquet")
    before = read_files(saved_run.parent)
    with pytest.raises(UserError, match=r"train\.parquet was edited"):
        fit_popularity().save(saved_run)
    assert read_files(saved_run.parent) == before


@pytest.mark.parametrize("description", ['{"format": "layers-model"}', "[]", "not JSON"])
def test_save_refuses_a_directory_with_another_librarys_model(tmp_path, description):
    write_files(tmp_path, {"model/model.json": description, "data/raw.csv": "mine"})
    before = read_files(tmp_path)
    with pytest.raises(UserError, match="not a run"):
        fit_popularity().save(tmp_path)
    assert read_files(tmp_path) == before


def test_save_keeps_modes_and_follows_a_symbolic_link(saved_run, tmp_path):
    modes = {".": 0o700, "data": 0o750, "data/users.parquet": 0o600}
    for name, mode in modes.items():
        (saved_run / name).chmod(mode)
    (tmp_path / "link").symlink_to(saved_run)
    fit_popularity().save(tmp_path / "link")
    assert {name: get_mode(saved_run / name) for name in modes} == modes
    assert listlab.Recommender.load(saved_run).model.registered_as == "popularity"
    assert (tmp_path / "link").is_symlink()


def test_save_into_the_working_directory_leaves_it_usable(saved_run, monkeypatch):
    monkeypatch.chdir(saved_run)
    fit_popularity().save(".")
    assert listlab.Recommender.load(".").model.registered_as == "popularity"


def test_a_draft_is_no_more_readable_than_its_destination(tmp_path):
    (tmp_path / "private").mkdir(0o700)
    with storage.draft_folder(tmp_path / "private") as draft:
        assert get_mode(draft) == 0o700


def test_export_split_replaces_only_its_own_unchanged_files(tmp_path):
    def export_split(name):
        main(["export-split", str(tmp_path / name), str(tmp_path / "out")])

    for task in ("lists", "top-n"):
        save_split(tmp_path / task, demo_split(task))
    write_files(tmp_path / "out", {"valid.parquet": "mine"})
    with pytest.raises(SystemExit, match=r"valid\.parquet.*would be overwritten"):
        export_split("lists")
    assert read_files(tmp_path / "out") == {"valid.parquet": b"mine"}

    (tmp_path / "out/valid.parquet").rename(tmp_path / "out/mine.parquet")
    export_split("lists")
    export_split("top-n")
    expected = demo_split("top-n").to_frames()
    assert {path.stem for path in tmp_path.glob("out/*.parquet")} == {*expected, "mine"}
    assert len(pd.read_parquet(tmp_path / "out/train.parquet")) == len(expected["train"])

    pd.read_parquet(tmp_path / "out/train.parquet")[:5].to_parquet(tmp_path / "out/train.parquet")
    with pytest.raises(SystemExit, match=r"train\.parquet was edited"):
        export_split("top-n")


def test_an_edit_to_a_report_stays_until_its_file_has_new_content(tmp_path, caplog):
    show_files(tmp_path, REPORT, "1", {"report.tex": "first", "tables/a.csv": "1"})
    write_files(tmp_path / REPORT, {"report.tex": "edited", ".git/HEAD": "main"})
    (tmp_path / REPORT / ".git/refs/tags").mkdir(parents=True)
    show_files(tmp_path, REPORT, "2", {"report.tex": "first", "export.csv": "2"})
    assert (tmp_path / REPORT / "report.tex").read_text() == "edited"
    assert (tmp_path / REPORT / ".git/refs/tags").is_dir()
    assert not (tmp_path / REPORT / "tables").exists() and not (tmp_path / "earlier").exists()

    show_files(tmp_path, REPORT, "3", {"report.tex": "second"})
    assert (tmp_path / REPORT / "report.tex").read_text() == "second"
    assert read_files(tmp_path / "earlier") == {f"{REPORT}/report.tex": b"edited"}
    assert str(tmp_path / "earlier" / REPORT) in caplog.text


def test_a_write_to_a_shown_file_reaches_neither_the_store_nor_another_view(tmp_path):
    for view in ("data/name", SERVED):
        show_files(tmp_path, view, "1", {"items.parquet": "ids"})
    (tmp_path / "data/name").chmod(0o700)
    (tmp_path / "data/name/items.parquet").write_text("edited")
    for directory in ("store/stage/1", SERVED):
        assert (tmp_path / directory / "items.parquet").read_text() == "ids"
    show(tmp_path, "data/name", [Part("stage/1")])
    assert (tmp_path / "data/name/items.parquet").read_text() == "ids"
    assert (tmp_path / "earlier/data/name/items.parquet").read_text() == "edited"
    assert get_mode(tmp_path / "earlier/data/name") == 0o700


def test_a_directory_that_a_user_prepared_keeps_its_files_and_mode(tmp_path):
    write_files(tmp_path / REPORT, {"notes.md": "mine"})
    (tmp_path / REPORT).chmod(0o700)
    show_files(tmp_path, REPORT, "1", {"report.tex": "first"})
    assert (tmp_path / REPORT / "notes.md").exists() and get_mode(tmp_path / REPORT) == 0o700


@pytest.mark.parametrize("linked", [REPORT, f"{REPORT}/recommendations"])
def test_a_symbolic_link_in_a_directorys_place_is_followed(tmp_path, linked):
    results, target = tmp_path / "results", tmp_path / "served"
    show_files(results, REPORT, "1", {"recommendations/a.csv": "old"})
    (results / linked).rename(target)
    (results / linked).symlink_to(target)
    write_files(target, {"notes.md": "mine"})
    show_files(results, REPORT, "2", {"recommendations/a.csv": "new"})
    assert (results / linked).is_symlink() and (target / "notes.md").exists()
    assert [path.read_text() for path in target.rglob("a.csv")] == ["new"]
    assert not (results / "earlier").exists() and not list(tmp_path.rglob("*.partial"))
