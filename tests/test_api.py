"""The library in memory."""

import io
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from running import ROOT
from scipy import stats
from support import demo_split

import listlab
from listlab.config.settings import Card, Settings
from listlab.errors import UserError
from listlab.evaluation.metrics import compute
from listlab.evaluation.ranking import rank
from listlab.models.base import Model


class PowerSettings(Settings):
    card = Card("Power", deterministic=True, serves_new_lists=True)
    power: float = 1.0


class Power(Model[PowerSettings]):
    def fit(self, session):
        self.arrays["scores"] = self.data.lists.item_counts**self.settings.power

    def score(self, queries):
        return torch.tensor(self.arrays["scores"]).float().repeat(len(queries), 1)


def frame():
    return listlab.Dataset.builtin("demo", synthetic={"lists": 120, "items": 90}).rows


def scores(name, **settings):
    return listlab.evaluate(listlab.fit(name, demo_split(), **settings), demo_split())


def test_importing_the_package_imports_nothing_heavy():
    program = "import sys, listlab; print({'torch', 'pandas', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


@pytest.mark.slow
def test_the_readmes_example_runs(tmp_path, monkeypatch, capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    assert len(code.strip().splitlines()) <= 5
    monkeypatch.chdir(tmp_path)
    frame().replace({"list": {"l3": "Road trip"}}).to_csv("lists.csv", index=False)
    exec(code, {})
    header, *lines = capsys.readouterr().out.splitlines()
    assert header.split() == ["rank", "item", "score"] and len(lines) == 10


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows,
        lambda rows: rows.astype("category"),
        lambda rows: rows.set_index("user"),
        lambda rows: rows.set_index(["user", "list", "item"]),
        lambda rows: rows.set_index("user", drop=False),
        lambda rows: rows.astype({"item": float}),
        lambda rows: rows.assign(item=[i if i % 2 else str(i) for i in rows["item"]]),
        lambda rows: rows.set_axis([7] * len(rows)).rename(columns=str.upper),
        lambda rows: rows.assign(time=pd.date_range("2020", periods=len(rows), tz="Asia/Tokyo")),
    ],
)
def test_a_frame_reads_as_its_csv_does(tmp_path, change):
    rows = frame().assign(item=lambda rows: rows["item"].str[1:].astype(int))
    rows.to_csv(tmp_path / "lists.csv", index=False)
    given = change(rows.copy())
    before = given.copy()
    read = listlab.Dataset.from_frame(given).rows[["user", "list", "item"]]
    pd.testing.assert_frame_equal(read, listlab.Dataset.read(tmp_path / "lists.csv").rows)
    pd.testing.assert_frame_equal(given, before)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: listlab.Dataset.from_frame(frame()[["list"]]), "DataFrame has no column 'item'"),
        (lambda: listlab.Dataset.from_frame(frame()[["user", "item"]]), "format: user-item"),
        (lambda: listlab.Dataset.from_frame(frame()[:0]), "has no rows"),
        (
            lambda: listlab.Dataset.from_frame(
                frame().assign(item=lambda f: f["item"].str.split())
            ),
            "one row for each",
        ),
        (lambda: listlab.Dataset.from_frame(frame(), colums={}), "did you mean 'columns'"),
        (lambda: listlab.Dataset.from_frame("lists.csv"), "Dataset.read"),
        (lambda: listlab.Dataset.builtin("atom"), "did you mean 'aotm'"),
        (lambda: listlab.Dataset.builtin("demo").split(method="random"), "does not fit list data"),
        (lambda: listlab.fit("bpr", frame()), "Dataset.from_frame"),
        (lambda: listlab.fit("sasrek", demo_split()), "did you mean 'sasrec'"),
        (lambda: listlab.fit("bpr", demo_split(), wdth=8), "did you mean 'width'"),
        (lambda: listlab.fit("simple-hgn", demo_split()), "needs top-n data"),
        (lambda: listlab.fit(int, demo_split()), "a subclass of Model"),
        (lambda: listlab.compare({}), "needs labels"),
        (lambda: listlab.compare({"a": scores("popularity")}, metrics=["mmr"]), "mean 'mrr'"),
        (lambda: listlab.fit("bpr", demo_split(), select_by="ndcg"), "like full/ndcg@20"),
        (lambda: listlab.fit("bpr", demo_split(), select_by="full/hr"), "like 'hr@20'"),
        (lambda: listlab.fit("bpr", demo_split(), select_by="full/clicks"), "is to be high"),
        (lambda: listlab.fit("bpr", demo_split("top-n"), select_by="sampled/hr@5"), "no sampled"),
        (lambda: listlab.fit("blend", demo_split(), members=["imported"]), "test queries alone"),
    ],
)
def test_a_mistake_gets_a_sentence(call, message):
    with pytest.raises(UserError, match=message):
        call()


def test_a_model_that_has_seen_the_test_rows_is_not_evaluated():
    data = listlab.Dataset.from_frame(frame())
    served = listlab.fit("popularity", data)
    assert len(served.model.data.lists.items) == len(data.rows)
    with pytest.raises(UserError, match="may have seen the test rows"):
        listlab.evaluate(served, data.split())


def test_a_users_class_is_fitted_saved_and_blended(tmp_path):
    pd.testing.assert_frame_equal(scores(Power, power=2), scores(Power, power=1))
    assert not scores(Power, power=-1).equals(scores(Power))
    blend = listlab.fit("blend", demo_split(), members=[Power, "rp3beta"])
    blend.save(tmp_path / "run")
    loaded = listlab.Recommender.load(tmp_path / "run", {"power": Power})
    pd.testing.assert_frame_equal(loaded.for_all_lists(), blend.for_all_lists())


@pytest.mark.parametrize("select_by", [None, "sampled/hr@5", "full/r-precision", "full/mrr@3"])
def test_epochs_are_chosen_by_the_criterion(select_by):
    fitted = listlab.fit("gmf", demo_split(), max_epochs=9, learning_rate=0.1, select_by=select_by)
    protocol, column = (select_by or "full/ndcg@20").split("/")
    found = rank(fitted.model, demo_split().holdout("valid"), 20)[protocol]
    assert compute(column, found).mean() == pytest.approx(fitted.curve["validation"].max())


def test_a_refit_learns_from_the_validation_rows_for_as_many_epochs_as_were_chosen():
    data = listlab.Dataset.from_frame(frame())
    plain, refitted = (
        listlab.fit("gmf", data.split(refit=refit), max_epochs=9) for refit in (False, True)
    )
    assert len(refitted.model.data.lists.items) == len(plain.model.data.lists.items) + 120
    assert refitted.model.notes == plain.model.notes
    with pytest.raises(UserError, match="not fitted on this split"):
        listlab.evaluate(refitted, data.split())


def test_members_are_fitted_once_per_split_and_settings():
    def member(**params):
        blend = listlab.fit("blend", demo_split(), members=["rp3beta"], params=params, trees=1)
        return blend.model.data.parents["rp3beta"]

    assert member() is member()
    assert member(rp3beta={"beta": 0.77}).settings.beta == 0.77


def test_a_search_leaves_given_settings_alone():
    settings = listlab.fit(
        "rp3beta", demo_split(), beta=1.9, alpha=9, tuning={"trials": 3}
    ).model.settings
    tuned = listlab.fit("rp3beta", demo_split(), beta=1.9, tuning={"trials": 6}).model.settings
    assert settings.alpha == 9 and tuned.beta == 1.9
    assert tuned != listlab.fit("rp3beta", demo_split(), beta=1.9).model.settings


def test_a_fit_leaves_the_callers_torch_as_it_was():
    torch.manual_seed(5)
    expected = torch.rand(3)
    torch.manual_seed(5)
    listlab.fit("gmf", demo_split(), max_epochs=1, threads=2)
    assert torch.equal(torch.rand(3), expected) and torch.get_num_threads() == 1
    assert torch.tensor(1e-39) * 1 > 0


def test_a_comparison_tests_the_last_model_and_keeps_labels_as_text():
    seeds = [scores("bpr", seed=seed, max_epochs=20) for seed in (0, 1)]
    base = scores("popularity")
    comparison = listlab.compare({"<b>50%": base, "bpr": seeds})
    row = comparison.significance.query("protocol == 'full' and metric == 'ndcg@20'").iloc[0]
    first, second, theirs = (one[one["protocol"] == "full"]["ndcg@20"] for one in (*seeds, base))
    assert (row["model"], row["baseline"]) == ("bpr", "<b>50%")
    assert row["p"] == pytest.approx(stats.ttest_rel((first + second) / 2, theirs).pvalue)
    means = comparison.results.set_index(["model", "protocol", "metric"])["mean"]
    assert means["bpr", "full", "ndcg@20"] == pytest.approx(np.mean([first, second]))
    assert "&lt;b&gt;50%" in comparison._repr_html_()
    assert r"\textless{}b\textgreater{}50\%" in comparison.to_latex()
    assert f"{theirs.mean():.4f}" in repr(comparison)


def test_scores_of_different_splits_are_not_compared():
    data = listlab.Dataset.from_frame(frame())
    splits = {str(seed): data.split(seed=seed, negatives=9) for seed in (0, 1)}
    found = {n: listlab.evaluate(listlab.fit("popularity", s), s) for n, s in splits.items()}
    with pytest.raises(UserError, match="different test queries"):
        listlab.compare(found)


@pytest.mark.parametrize("terminal", [True, False])
def test_training_shows_a_bar_on_a_terminal_and_lines_in_a_log(monkeypatch, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr("logging.root.handlers", [])
    listlab.fit("gmf", demo_split(), max_epochs=2)
    shown = stream.getvalue()
    assert ("\r" in shown, "GMF: 100%" in shown) == (terminal, terminal)
    assert ("train epoch 2: loss" in shown) != terminal
