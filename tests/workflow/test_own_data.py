"""A user's own files: no leak, clear refusals, interruptions and failures."""

import os
import signal
import socket
import time

import numpy as np
import pandas as pd
import pytest
import yaml
from running import SMALL, listlab_command, pending, run, start

import listlab
from listlab import storage
from listlab.config.data import Source, Synthetic
from listlab.data.formats import synthetic

pytestmark = pytest.mark.slow


def test_replacing_the_test_items_changes_no_graph_and_no_weight(tmp_path):
    rows = synthetic.read(
        [], Source(format="synthetic", synthetic=Synthetic(users=20, lists=150, items=120))
    ).rows.drop_duplicates()
    last = ~rows.duplicated("list", keep="last")
    # Each list's last item is an item that others train on, so the catalogue stays the same.
    trained = sorted(set(rows[rows.groupby("list").cumcount(ascending=False) > 1]["item"]))
    rng = np.random.default_rng(0)
    outside = [
        rng.choice(np.setdiff1d(trained, group["item"]), 2, replace=False)
        for _, group in rows.groupby("list", sort=False)
    ]
    for name, items in zip("ab", np.transpose(outside), strict=True):
        rows.loc[last, "item"] = items
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    models = ["hypertenet", "blend"]
    config = {
        "datasets": ["a", "b"],
        "data": {name: {"path": f"{name}.csv"} for name in "ab"},
        "models": models,
        "seeds": [0],
        "params": {"hypertenet": {"max_epochs": 3}, "blend": {"members": ["spectral", "bpr"]}},
    }
    run(
        tmp_path,
        config,
        "--",
        *(f"results/runs/{name}/{model}/seed0/run.json" for name in "ab" for model in models),
    )
    first, second = (
        pd.read_parquet(tmp_path / f"results/data/{name}/test.parquet")["item"] for name in "ab"
    )
    assert (first != second).all()
    files = [
        path
        for kind in ("graphs", "runs")
        for path in (tmp_path / "results" / kind / "a").rglob("*.safetensors")
    ]
    assert len(files) > 10
    for path in files:
        kind, _, *rest = path.relative_to(tmp_path / "results").parts
        assert path.read_bytes() == tmp_path.joinpath("results", kind, "b", *rest).read_bytes(), (
            path
        )


@pytest.mark.parametrize(
    ("table", "changes", "message"),
    [
        ("user,list,song\nu,l,a\n", {}, "has no column 'item'"),
        (
            "user,list,item\nu,l,a\nu,l,b\nu,l,c\n",
            {"subset": {"min_item_lists": 9}},
            "The filters leave none of the 3 rows",
        ),
        ("user,list,item\nu,l,a\n", {"pth": "x"}, "has no key 'pth'; did you mean 'path'?"),
    ],
)
def test_bad_input_stops_the_run_before_any_training(tmp_path, table, changes, message):
    (tmp_path / "lists.csv").write_text(table)
    config = {
        "datasets": ["demo", "mine"],
        "models": ["popularity"],
        "data": {**SMALL, "mine": {"path": "lists.csv", **changes}},
    }
    assert message in run(tmp_path, config, succeeds=False)
    assert not (tmp_path / "results/runs").exists()
    assert (tmp_path / "lists.csv").read_text() == table


def test_without_a_network_the_error_names_the_file_its_address_and_its_place(tmp_path):
    # Every download goes to a port of this machine that is held, and that nothing listens on.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        env = {key: value for key, value in os.environ.items() if "proxy" not in key.lower()}
        env["https_proxy"] = f"http://127.0.0.1:{closed.getsockname()[1]}"
        output = run(
            tmp_path, {"datasets": ["aotm"], "models": ["popularity"]}, succeeds=False, env=env
        )
    assert "AotM.txt.zip could not be downloaded" in output
    assert (
        "ListContinuation_WSDM2020/bc61c20b4a8b3bd4db67974b4ed1578409e79822/data/AotM.txt.zip"
        in output
    )
    assert str(tmp_path / "resources/raw/aotm/AotM.txt.zip") in output


def test_a_user_item_table_with_triples_runs_simple_hgn(tmp_path):
    source = Source(format="synthetic-top-n", synthetic=Synthetic(users=60, items=90))
    rows = synthetic.read([], source).rows
    rows[["user", "item"]].to_csv(tmp_path / "pairs.csv", index=False)
    synthetic.generate_triples(source).to_csv(tmp_path / "facts.csv", index=False, sep=";")
    config = {
        "datasets": ["mine"],
        "models": ["simple-hgn"],
        "seeds": [0],
        "params": {"simple-hgn": {"pretrained": None, "max_epochs": 2}},
        "data": {"mine": {"format": "user-item", "path": "pairs.csv", "triples": "facts.csv"}},
    }
    target = "results/runs/mine/simple-hgn/seed0/per_query.parquet"
    run(tmp_path, config, "--", target)
    assert list(pd.read_parquet(tmp_path / target))[:4] == [
        "list",
        "protocol",
        "recall@20",
        "ndcg@20",
    ]
    assert (
        len(storage.read_arrays(tmp_path / "results/data/mine/triples.safetensors")["triples"])
        == 2 * 90
    )


NAN_MODEL = """
import torch
from listlab.config.settings import Card, Settings
from listlab.models.base import Model

class NanSettings(Settings):
    card = Card("Not a number", deterministic=True)

class Nan(Model):
    def fit(self, session):
        pass

    def score(self, queries):
        return torch.full((len(queries), self.n_items), torch.nan)
"""


def test_failing_models_do_not_cost_the_others_their_results(tmp_path):
    (tmp_path / "nan.py").write_text(NAN_MODEL)
    config = {
        "models": ["bpr", "nan", "popularity"],
        "seeds": [0],
        "data": SMALL,
        "params": {"bpr": {"learning_rate": 1e6}},
        "model_files": {"nan": "nan.py"},
    }
    output = run(tmp_path, config, succeeds=False)
    assert (
        "BPR diverged" in output
        and "Not a number gave a NaN score" in output
        and "run again" in output
    )
    assert [
        path.parts[-3] for path in tmp_path.glob("results/runs/demo/*/seed0/per_query.parquet")
    ] == ["popularity"]
    assert not (tmp_path / "results/runs/demo/bpr/seed0/run.json").exists()


def test_training_killed_at_several_points_ends_with_the_unbroken_runs_metrics(tmp_path):
    settings = {"model": "sasrec", "max_epochs": 40, "patience": 40}
    config = {
        "models": ["killed"],
        "variants": {"killed": settings},
        "seeds": [0],
        "data": SMALL,
        "compute": {"checkpoint_seconds": 0},
    }
    killed = "results/runs/demo/killed/seed0/per_query.parquet"
    log = tmp_path / "results/logs/train/demo/killed/seed0.log"
    for epoch, how in ((2, signal.SIGKILL), (14, signal.SIGINT)):
        with start(tmp_path, config, "--", killed) as process:
            while not (log.exists() and f"epoch {epoch}:" in log.read_text()):
                assert process.poll() is None
                time.sleep(0.005)
            os.killpg(process.pid, how)
        assert not (tmp_path / killed).with_name("run.json").exists()
        log.unlink()
        if how == signal.SIGKILL:
            run(tmp_path, config, "--unlock")
    run(tmp_path, config, "--", killed)
    assert "Resuming 'train' after epoch" in log.read_text()
    split = listlab.Dataset.builtin("demo", **SMALL["demo"]).split()
    unbroken = listlab.evaluate(listlab.fit(settings.pop("model"), split, **settings), split)
    pd.testing.assert_frame_equal(storage.read_frame(tmp_path / killed), unbroken)
    assert not list(tmp_path.glob("results/store/scratch/*"))


def test_a_newcomer_gets_from_a_folder_of_exports_to_a_report(tmp_path):
    rows = listlab.Dataset.builtin("demo", synthetic={"lists": 40, "items": 60}).rows
    (tmp_path / "exports").mkdir()
    for name, part in rows.groupby("list"):
        table = pd.DataFrame({"Track URI": part["item"], "Artist": "A" + part["item"].str[-1]})
        table.assign(Energy=1).to_csv(tmp_path / f"exports/{name}.csv", index=False)
    assert "40 owners, 40 lists" in listlab_command(tmp_path, "init", "exports").stdout
    config = yaml.safe_load((tmp_path / "study.yaml").read_text())
    config["data"]["exports"]["features"] = ["Artist"]
    config |= {"models": ["popularity"], "recommend": {"model": "popularity"}}
    output = run(tmp_path, config, "--config", "study=2024_01")
    assert "item: 'Track URI'; list: each file's name; features: 'Artist' (category); not" in output
    assert "Energy" in (tmp_path / "results/reports/2024_01/index.html").read_text()
    served = listlab.Recommender.load(tmp_path / "results/final/exports/popularity/seed0")
    assert list(served.for_list("l3")) == ["rank", "item", "score", "Artist"]
    # A file's name is now a part of the data.
    (tmp_path / "exports/l3.csv").rename(tmp_path / "exports/l3b.csv")
    assert "ingest/exports" in pending(tmp_path, config)
