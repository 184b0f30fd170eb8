"""Publishing, and switching a documented folder."""

import threading

import pandas as pd
import pytest

import listlab
from listlab import storage
from listlab.recommend import Recommender
from listlab.store.results import publish
from listlab.store.runs import write_run
from listlab.store.views import Part, show


def make(results, name, text, replace=False):
    with storage.draft_folder(results / "store" / name) as draft:
        (draft / "a.txt").write_text(text)
        publish(draft, results / "store" / name, {}, {}, replace)


def test_of_two_jobs_with_one_key_the_first_counts_unless_it_was_forced(tmp_path):
    make(tmp_path, "s/k", "first")
    make(tmp_path, "s/k", "second")
    assert (tmp_path / "store/s/k/a.txt").read_text() == "first"
    make(tmp_path, "s/k", "forced", replace=True)
    assert [file.read_text() for file in tmp_path.glob("store/s/*/a.txt")] == ["forced"]


def test_each_foreign_folder_is_set_aside(tmp_path):
    make(tmp_path, "s/k", "ours")
    for text in ("one", "two"):
        (tmp_path / "view/contents.json").unlink(missing_ok=True)
        storage.write_text(tmp_path / "view/a.txt", text)
        show(tmp_path, "view", [Part("s/k")])
    assert {file.read_text() for file in tmp_path.glob("earlier/*/a.txt")} == {"one", "two"}


@pytest.mark.slow
def test_a_reader_gets_the_old_run_or_the_new_and_never_a_mixture(tmp_path):
    answers = []
    for name in "ab":
        items = [f"{name}{item}" for item in "1234" * 2 + "5" * (name == "b")]
        rows = pd.DataFrame({"list": list("xxxyyyzzz")[: len(items)], "item": items})
        model = listlab.fit("popularity", listlab.Dataset.from_frame(rows))
        answers.append(model.for_list("x")["item"].tolist())
        write_run(tmp_path / "draft", model.model, model.split)
        (tmp_path / "store/s").mkdir(parents=True, exist_ok=True)
        publish(tmp_path / "draft", tmp_path / "store/s" / name, {}, {}, False)
    show(tmp_path, "run", [Part("s/a")])
    done, seen = threading.Event(), []

    def switch():
        for name in "ba" * 40:
            show(tmp_path, "run", [Part(f"s/{name}")])
            done.wait(0.01)
        done.set()

    threading.Thread(target=switch).start()
    while not done.is_set():
        seen.append(Recommender.load(tmp_path / "run").for_list("x")["item"].tolist())
    assert set(map(tuple, seen)) == set(map(tuple, answers))
