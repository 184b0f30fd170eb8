"""What jobs ask of a scheduler, and when they start."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from listlab import cli
from listlab.config.settings import Size
from listlab.data.formats.registry import FORMATS
from listlab.pipeline.console import check_submittable
from listlab.pipeline.resources import Load, tables
from listlab.pipeline.schedule import Schedule

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
ITEMS = 20_000

# Stands in for every stage: it notes the job, and publishes a result that holds next to nothing.
STAND_IN = f"""
import json
from pathlib import Path

from listlab import storage
from listlab.store.results import publish, stamps

name, job = " ".join([snakemake.rule, *snakemake.wildcards]), snakemake.params.job
with open("jobs.jsonl", "a") as record:
    print(json.dumps([name, snakemake.resources.mem_mb, snakemake.resources.runtime]), file=record)
if Path(f"fail {{name}}").exists():
    Path(f"fail {{name}}").unlink()
    raise SystemExit(1)
folder = job["store"] / job["result"]
with storage.draft_folder(folder) as draft:
    storage.write_json(draft / "stats.json", {{"lists": 9, "items": {ITEMS}, "rows": 9}})
    if snakemake.rule == "report":
        for file in "index.html results.csv significance.csv comparison.md summary.md".split():
            storage.write_text(draft / file, "")
        storage.write_text(draft / "figures/a", "")
    publish(draft, folder, stamps(job["store"], job["inputs"]), {{}}, folder.exists())
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A working folder, in which Slurm's clients reach no cluster."""
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("scontrol", "sacct", "sacctmgr", "sinfo", "squeue", "sbatch", "scancel"):
        (tools / name).write_text("#!/bin/sh\nexit 1\n")
        (tools / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tools}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "settings"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run(folder):
    """Runs the real rules with stand-in scripts, and returns the jobs that started."""
    tree = folder / "tree"
    for name in ("rules", "profiles", "workflow", "config", "scripts"):
        shutil.copytree(ROOT / name, tree / name)
    shutil.copy(ROOT / "Snakefile", tree)
    (tree / "scripts/job.py").write_text(STAND_IN)

    def run(config, *arguments, fails=False):
        Path("study.yaml").write_text(json.dumps(config))
        Path("jobs.jsonl").write_text("")
        command = ["snakemake", "-s", "tree/Snakefile", "--configfile", "study.yaml", "-c2"]
        done = subprocess.run(
            [sys.executable, "-m", *command, *arguments], capture_output=True, text=True
        )
        assert bool(done.returncode) == fails, done.stderr
        jobs = [json.loads(line) for line in Path("jobs.jsonl").read_text().splitlines()]
        trained = [job for job in jobs if job[0].startswith("train")]
        return SimpleNamespace(trained=trained, output=done.stderr)

    return run


def test_training_waits_for_all_data_and_reruns_only_for_its_own_settings(run):
    first = {"study": "a", "models": ["popularity", "pure-svd"], "seeds": [0]}
    both = first | {"datasets": ["demo", "demo-topn"]}
    assert len(run(first).trained) == 2

    changed = both | {"params": {"pure-svd": {"rank": 7}}}
    Path("fail split demo-topn").touch()
    assert run(changed, fails=True).trained == []
    assert not Path("fail split demo-topn").exists()
    assert sorted(job[0] for job in run(changed).trained) == [
        "train demo pure-svd 0",
        "train demo-topn popularity 0",
        "train demo-topn pure-svd 0",
    ]

    assert run({"study": "b", "models": ["popularity"]}).trained == []
    assert "Nothing to be done" in run(changed).output


def test_memory_follows_the_split_and_doubles_on_a_retry_up_to_the_limit(run):
    Path("fail train demo ease 0").touch()
    first, second = run({"models": ["ease"]}, "--retries=1", "--resources", "mem_mb=9000").trained
    assert 3 * 4 * ITEMS**2 / 1e6 < first[1] < 9000
    assert second[1] == 9000
    assert second[2] // 2 == first[2]


@pytest.mark.parametrize(
    ("compute", "expected"),
    [
        ({}, {}),
        ({"gpu": "gpus"}, {"gpu": 1}),
        ({"gpu": "gpus", "gpu_model": "a100"}, {"gpu": 1, "gpu_model": "a100"}),
        ({"gpu": "gres"}, {"gres": "gpu:1"}),
        ({"gpu": "gres", "gpu_model": "a100"}, {"gres": "gpu:a100:1"}),
    ],
)
def test_only_models_that_use_a_gpu_ask_for_one(folder, compute, expected):
    settings = SimpleNamespace(dryrun=True, config_args=[])
    workflow = SimpleNamespace(output_settings=settings, config_settings=settings, configfiles=[])
    jobs = Schedule({"models": ["ease", "hypertenet"], "compute": compute}, workflow)

    def request(stage, entry):
        wildcards = {"dataset": "demo", "entry": entry, "seed": 0, "source": "skipgram", "k": 50}
        return {
            name: value
            for name, function in jobs.resources(stage).items()
            if name not in ("mem_mb", "runtime") and (value := function(wildcards)) is not None
        }

    assert request("train", "hypertenet") == request("evaluate", "hypertenet") == expected
    assert request("train", "ease") == request("split", None) == request("knn", None) == {}


def test_the_slurm_profile_plans_one_job_per_model_and_seed(folder):
    config = ["models=[popularity,sasrec]", "seeds=[0,1]", "compute={gpu: gres}"]
    launcher = [sys.executable, "-c", "from listlab.cli import main; main()"]
    done = subprocess.run(
        [*launcher, "run", "--profile", "slurm", "--dry-run", "--config", *config],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    planned = re.findall(
        r"^rule train:.*?entry=(\S+), seed=(\d).*?resources: (.*?)$", done.stdout, re.S | re.M
    )
    assert sorted((entry, seed, "gres=gpu:1" in asked) for entry, seed, asked in planned) == [
        ("popularity", "0", False),
        ("sasrec", "0", True),
        ("sasrec", "1", True),
    ]


def test_the_reason_for_a_refused_submission_is_shown(run):
    Path("bin/sinfo").write_text("#!/bin/sh\n")
    Path("bin/sbatch").write_text("#!/bin/sh\necho no such partition >&2\nexit 1\n")
    options = ["--workflow-profile=slurm", "--retries=0", "--seconds-between-status-checks=1"]
    options.append("--slurm-init-seconds-before-status-checks=1")
    assert "no such partition" in run({"models": ["popularity"]}, *options, fails=True).output


def test_a_users_own_slurm_profile_wins(folder):
    arguments = ["-n", "--profile=slurm"]
    assert cli._with_bundled_slurm(arguments) == ["-n", "--workflow-profile=slurm"]
    (folder / "slurm").mkdir()
    (folder / "slurm/config.yaml").write_text("jobs: 3")
    assert cli._with_bundled_slurm(arguments) == arguments


def test_squeue_is_trusted_only_where_it_remembers_a_job_until_the_next_poll():
    """The plugin polls at most 180 s apart, and uses squeue if MinJobAge >= 3 * the first delay."""
    profile = yaml.safe_load((ROOT / "profiles/slurm/config.yaml").read_text())
    assert 3 * profile["slurm-init-seconds-before-status-checks"] > 180


def test_both_profiles_rerun_the_same_jobs():
    default, slurm = (
        yaml.safe_load((ROOT / "profiles" / name / "config.yaml").read_text())
        for name in ("default", "slurm")
    )
    for key in ("rerun-triggers", "rerun-incomplete", "keep-going"):
        assert slurm[key] == default[key]


def test_a_folder_that_a_shell_would_expand_is_not_submitted():
    check_submittable("/data/my $(lists) {x}", "/data/Ann's lists", '/data/"lists"')
    for path in ("/data/Ann's $(lists)", "/data/'a' \"b\"", "/data/a\\b"):
        with pytest.raises(SystemExit, match="cannot pass the path"):
            check_submittable(path)


def test_the_whole_million_playlist_dataset_asks_for_tens_of_gigabytes(folder):
    with (folder / "mpd.slice.0-999.json").open("w") as file:
        file.truncate(33 * 10**9)  # a sparse file, which takes no room
    load = Load([Path(file.name)], Size.of({}), [], 1, FORMATS["mpd"].memory_per_byte)
    megabytes, minutes = tables(load)
    assert 36_000 < megabytes < 64_000 and minutes < 240
