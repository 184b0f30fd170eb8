"""The workflow as Snakemake's users expect it: lint, layout, modules and awkward paths."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from running import SMALL

from listlab.models.registry import MODELS
from listlab.pipeline.job_log import logged

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
AWKWARD = 'it\'s "a" {dataset} $(touch expanded) `x`'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    # Snakemake's SLURM plugin calls scontrol at every start.
    (tmp_path / "scontrol").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "scontrol").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    (tmp_path / AWKWARD).mkdir()
    monkeypatch.chdir(tmp_path / AWKWARD)


def snakemake(*arguments, snakefile=ROOT / "Snakefile", config=None, fails=False):
    Path("study.yaml").write_text(json.dumps(config or {}))
    options = ["--snakefile", snakefile, "--cores", "1", "--configfile", "study.yaml"]
    done = subprocess.run(
        [sys.executable, "-m", "snakemake", *arguments, *options],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert bool(done.returncode) == fails, done.stdout
    return done.stdout


def test_the_rules_are_formatted():
    files = ["Snakefile", "workflow/Snakefile", "rules"]
    subprocess.run([sys.executable, "-m", "snakefmt", "--check", *files], cwd=ROOT, check=True)


def test_lint_finds_nothing():
    assert "good condition" in snakemake("--lint", "text")


def test_a_module_prefixes_only_its_results_and_needs_no_heavy_import():
    Path("lists.csv").write_text("user,list,item\n")
    config = {
        "datasets": ["mine", "ml-100k"],
        "models": list(MODELS),
        "seeds": [0],
        "data": {"mine": {"path": "lists.csv", "features": ["artist"]}},
    }
    Path("Snakefile").write_text(
        # Snakemake's plugins have imported some by now. This makes any further import fail.
        "import sys\nsys.modules.update(torch=None, pandas=None, numpy=None)\n"
        f"module lists:\n    snakefile: {str(ROOT / 'Snakefile')!r}\n"
        f"    config: {config}\n    prefix: 'inner'\n"
        "use rule * from lists as lists_*\n"
        "rule all:\n    default_target: True\n    input: rules.lists_all.input\n"
    )
    output = snakemake("--dry-run", snakefile="Snakefile")
    assert "output: inner/results/reports/mine_ml-100k/index.html" in output
    assert "log: inner/results/logs/train/mine/popularity/seed0.log" in output
    assert "raw_file=ml-100k/ml-100k.inter" in output


def test_a_rule_of_the_users_follows_a_modules_results():
    def rows(model, *arguments):
        config = {"models": [model], "seeds": [0], "data": SMALL}
        Path("Snakefile").write_text(
            f"module lists:\n    snakefile: {str(ROOT / 'Snakefile')!r}\n"
            f"    config: {config}\n    prefix: 'inner'\n"
            "use rule * from lists as lists_*\n"
            "rule copy:\n    default_target: True\n"
            "    input: 'inner/results/reports/demo/results.csv'\n    output: 'copy.csv'\n"
            "    shell: 'cp {input} {output}'\n"
        )
        output = snakemake(*arguments, snakefile="Snakefile")
        return Path("copy.csv").read_text().count(f",{model},"), "rule lists_train" in output

    count, trained = rows("popularity")
    assert count > 0 and trained
    assert rows("rp3beta") == (count, True)
    # After an upgrade the scripts are newer than the markers, which Snakemake takes as a change.
    for marker in Path("inner/.snakemake").rglob("*"):
        os.utime(marker, (1, 1))
    assert rows("popularity") == (count, False)
    assert rows("popularity", "-R", "lists_train") == (count, True)
    assert not Path("results").exists()


def test_awkward_paths_stay_text_and_a_failure_is_one_sentence():
    table = Path(f"{AWKWARD}.csv")
    table.write_text("user,list\nann,road trip\n")
    config = {"datasets": ["mine"], "data": {"mine": {"path": str(table)}}}
    output = snakemake(config=config, fails=True)
    errors = [line for line in output.splitlines() if line.startswith("Error: ")]
    assert f"{table} has no column 'item'" in errors[-1]
    assert "Traceback" not in output
    assert "CalledProcessError" not in output
    assert not Path("expanded").exists()


def test_the_catalogs_entry_plans_a_study_and_fetches_only_missing_files():
    raw = Path(AWKWARD, "aotm/AotM.txt.zip")
    raw.parent.mkdir(parents=True)
    raw.touch()
    config = {"datasets": ["aotm"], "models": ["popularity"], "raw_dir": AWKWARD}
    output = snakemake("-n", "--forceall", snakefile=ROOT / "workflow/Snakefile", config=config)
    assert "results/reports/aotm/index.html" in output
    assert "raw_file=aotm/AotM_creator_list.dict" in output
    assert "raw_file=aotm/AotM.txt.zip" not in output


@pytest.mark.parametrize(
    ("error", "log", "status", "message"),
    [
        (KeyError("x"), "job.log", 1, "the traceback is in job.log"),
        (KeyError("x"), "no/such/job.log", 1, "check the disk's space and permissions"),
        (KeyboardInterrupt(), "job.log", 130, None),
    ],
)
def test_a_job_ends_without_a_traceback(capsys, error, log, status, message):
    def work():
        raise error

    context = SimpleNamespace(wildcards=[], rule="train", log=[log])
    with pytest.raises(SystemExit) as ended:
        logged(context, work)
    shown = capsys.readouterr().err
    assert ended.value.code == status
    assert (message in shown and shown.count("\n") == 1) if message else not shown
