"""The two shipped studies at toy size, a user's own model, and the report as readers see it."""

import os
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import yaml
from running import ROOT, SMALL, pending, run

import listlab
from listlab import storage
from listlab.cli import main
from listlab.models.registry import MODELS, model_class

pytestmark = pytest.mark.slow
HOSTILE = '=<script>document.title="hacked"</script> & 50%_$x^$ \\input{/etc/passwd} | 音楽'

PAPERS_MODELS = ["bpr", "amdr", "amass", "amasr", "hypertenet-paper", "hypertenet"]


def shipped(name):
    return yaml.safe_load((ROOT / "config" / name).read_text())


def toy(name, dataset, data, models, sweep):
    """The shipped config on tiny data, with one epoch per stage, and one sweep of two points.

    Of the models that only stand in a row, which the contract suite covers, it keeps a few.
    """
    config = shipped(name)
    assert set(models) < set(config["models"])
    config |= {"models": models, "sweeps": {sweep: config["sweeps"][sweep]}}
    params = {
        model: {
            key: 1
            for key in ("max_epochs", "adversarial_epochs")
            if key in MODELS[model].model_fields
        }
        for model in config["models"]
    }
    for sweep in config["sweeps"].values():
        sweep.pop("datasets", None)
        default = MODELS[sweep["model"]].model_fields[sweep["setting"]].default
        sweep["values"] = [sweep["values"][0], default]
    return {
        **config,
        "datasets": [dataset],
        "seeds": [0],
        "params": params,
        "data": {dataset: data},
    }


@pytest.mark.parametrize(
    ("name", "evaluations"),
    [("hypertenet-paper.yaml", 4 * 10 * 5), ("thesis.yaml", 4 * 14), ("benchmarks.yaml", 5 * 15)],
)
def test_the_full_configs_pass_a_dry_run(tmp_path, name, evaluations):
    config = shipped(name)
    jobs = pending(tmp_path, config)
    assert {
        f"evaluate/{dataset}/{model}/seed0"
        for dataset in config["datasets"]
        for model in config["models"]
    } <= jobs
    assert sum(job.startswith("evaluate/") for job in jobs) > evaluations


def test_a_knowledge_graph_is_fetched_only_for_a_model_that_reads_it(tmp_path):
    def fetched(model):
        return {
            job
            for job in pending(tmp_path, {"datasets": ["amazon-book"], "models": [model]})
            if job.startswith("fetch/")
        }

    assert fetched("simple-hgn") - fetched("rp3beta") == {"fetch/amazon-book/kg_final.txt.zip"}


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    data = {**SMALL["demo"], "label": HOSTILE}
    run(folder, toy("hypertenet-paper.yaml", "demo", data, PAPERS_MODELS, "neighbours"))
    return folder / "results/reports/hypertenet-paper"


@pytest.mark.xdist_group("paper")
def test_the_paper_study_runs_end_to_end(paper):
    assert list(pd.read_csv(paper / "results.csv")["model"].unique()) == PAPERS_MODELS
    figures = [
        "comparison",
        "learning-curves",
        "loss-curves",
        "accuracy-time",
        "ablations-networks",
        "ablations-embeddings",
        "sweeps-neighbours",
    ]
    assert {path.name for path in (paper / "figures").glob("*.pdf")} == {
        f"demo-{name}.pdf" for name in figures
    }
    assert pd.read_csv(paper / "tables/demo-ablations-networks-full.csv")["Variant"].tolist() == [
        "SSN only",
        "MGNN + SSN",
        "MGNN + UHGNN + SSN",
    ]
    assert pd.read_csv(paper / "comparison.csv")["Table"].str.startswith("'=<script>").all()
    # AMASR reads the very runs that the table reports.
    runs = paper.parents[1] / "runs/demo"
    assert (runs / "amasr/seed0/model/members/amdr/weights.safetensors").read_bytes() == (
        runs / "amdr/seed0/model/weights.safetensors"
    ).read_bytes()


def program(name):
    found = shutil.which(name)
    if not found and not os.environ.get("CI"):
        pytest.skip(f"needs {name}")
    return found


PROBE = """<script>addEventListener("load", () => document.body.dataset.probe = [
  [...document.images].filter(image => image.naturalWidth > 100).length, document.scripts.length,
  document.documentElement.scrollWidth <= innerWidth,
  document.querySelectorAll("#demo-full tbody tr").length])</script>"""


@pytest.mark.xdist_group("paper")
def test_the_page_stands_alone_in_a_browser(paper, tmp_path):
    page = (paper / "index.html").read_text()
    assert set(re.findall(r'(?:src|href)="(#|data:|.)', page)) == {"#", "data:"}
    (tmp_path / "page.html").write_text(page.replace("</body>", f"{PROBE}</body>"))
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --dump-dom"
    )
    as_root = ["--no-sandbox"] * (os.geteuid() == 0)
    browser = [
        program("chromium"),
        *flags.split(),
        *as_root,
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "page.html").as_uri(),
    ]
    shown = subprocess.run(browser, capture_output=True, text=True, check=True, timeout=120).stdout
    # Seven drawn figures, no script but the probe, no sideways scrolling, six models and two rows.
    assert 'data-probe="7,1,true,8"' in shown
    assert (
        "<title>hypertenet-paper: listlab report</title>" in shown
        and "&lt;script&gt;document.title" in shown
    )
    assert "Still improving at the last epoch" in shown and 'id="properties"' in shown


@pytest.mark.xdist_group("paper")
def test_the_latex_compiles_with_the_users_text_intact(paper, tmp_path):
    done = subprocess.run(
        [
            program("pdflatex"),
            "-interaction=nonstopmode",
            "-halt-on-error",
            f"-output-directory={tmp_path}",
            "report.tex",
        ],
        cwd=paper,
        capture_output=True,
    )
    assert done.returncode == 0, done.stdout[-2000:]
    assert b"(/etc/passwd" not in done.stdout
    assert (
        r"50\%\_\$x\textasciicircum{}\$ \textbackslash{}input\{/etc/passwd\}"
        in (paper / "comparison.tex").read_text()
    )


def test_the_thesis_study_runs_end_to_end(tmp_path):
    size, models = {"users": 150, "items": 180}, ["item-knn", "bpr", "simple-hgn", "amf"]
    config = toy("thesis.yaml", "demo-topn", {"synthetic": size}, models, "k1")
    run(tmp_path, config)
    report, data = (
        tmp_path / "results/reports/thesis",
        storage.read_json(tmp_path / "results/data/demo-topn/stats.json"),
    )
    results = pd.read_csv(report / "results.csv")
    assert list(results["model"].unique()) == config["models"] and set(results["protocol"]) == {
        "full"
    }
    assert {"recall@20", "ndcg@20", "coverage@20", "diversity@20", "gini@20", "slndcg@20"} <= set(
        results["metric"]
    )
    for table in (
        "performance",
        "carousel",
        "popularity-bias",
        "ablations-simple-hgn-full",
        "sweeps-k1-full",
    ):
        assert len(pd.read_csv(report / f"tables/demo-topn-{table}.csv")) > 1
    # Chosen on validation with parents that never saw it, then refitted with it.
    model = tmp_path / "results/runs/demo-topn/simple-hgn/seed0/model"
    rows = {
        part: len(storage.read_arrays(model / part / "data.safetensors")["rows.items"])
        for part in ("selection", "selection/members/bpr", ".", "members/bpr")
    }
    assert (
        list(rows.values())
        == [data["train_rows"]] * 2 + [data["train_rows"] + data["valid_rows"]] * 2
    )


def test_the_example_model_is_tuned_tested_and_served(tmp_path, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    config = {**yaml.safe_load((ROOT / "examples/markov.yaml").read_text()), "data": SMALL}
    run(tmp_path, config)
    best, folder = (
        storage.read_json(tmp_path / "results/tuning/demo/markov/best.json"),
        tmp_path / "results/runs/demo/markov/seed0",
    )
    assert len(best["trials"]) == 8
    assert storage.read_json(folder / "run.json")["settings"] == {"decay": 0.5, **best["changes"]}
    assert pd.read_csv(tmp_path / "results/reports/markov/tables/demo-tuning.csv")[
        "Trials"
    ].tolist() == [8]
    tests = pd.read_csv(tmp_path / "results/reports/markov/significance.csv")
    assert (tests["difference"] > 0).all() and (tests["p_holm"] < 0.01).all()
    with pytest.raises(SystemExit, match="--model-file markov=FILE"):
        main(["recommend", str(folder), "--list", "l1"])
    main(
        [
            "recommend",
            str(folder),
            "--list",
            "l1",
            "--model-file",
            f"markov={tmp_path / 'examples/markov.py'}",
        ]
    )
    assert len(capsys.readouterr().out.splitlines()) == 11
    with (tmp_path / "examples/markov.py").open("a") as source:
        source.write("\nCHANGED = 1\n")
    assert {job for job in pending(tmp_path, config) if "markov" not in job} == set()
    assert "tune/demo/markov" in pending(tmp_path, config)


def test_the_neural_example_is_the_one_in_the_docs_and_learns_order():
    source = (ROOT / "examples/gru.py").read_text()
    assert source.split("\n\n", 1)[1] in (ROOT / "docs/own-model.md").read_text()
    split = listlab.Dataset.builtin("demo").split()
    gru, knn = (
        listlab.evaluate(listlab.fit(model, split), split).query("protocol == 'full'")
        for model in (model_class("gru", {"gru": ROOT / "examples/gru.py"}), "rp3beta")
    )
    assert gru["ndcg@5"].mean() > knn["ndcg@5"].mean()


def test_another_librarys_scores_stand_in_a_study(tmp_path):
    config = {**yaml.safe_load((ROOT / "examples/implicit.yaml").read_text()), "data": SMALL}
    config["models"].remove("item-knn")
    assert "are not at als.parquet" in run(tmp_path, config, succeeds=False)
    run(tmp_path, {"models": ["popularity"], "data": SMALL}, "results/data/demo/stats.json")
    main(["export-split", str(tmp_path / "results/data/demo"), str(tmp_path / "exported")])
    example = [sys.executable, ROOT / "examples/implicit_als.py", "exported", "als.parquet"]
    subprocess.run(example, cwd=tmp_path, check=True)
    assert "ALS (implicit) leads" in run(tmp_path, config)
    split = listlab.Dataset.builtin("demo", **SMALL["demo"]).split()
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "results/runs/demo/als/seed0/per_query.parquet"),
        listlab.evaluate(table := pd.read_parquet(tmp_path / "als.parquet"), split),
    )
    table.assign(score=-table["score"]).to_parquet(tmp_path / "als.parquet")
    assert {"scores/demo/als/seed0", "metrics/demo/als/seed0"} <= pending(tmp_path, config)
