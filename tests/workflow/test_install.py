"""The package, installed outside the checkout, runs the demo from any folder."""

import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from running import ROOT, SMALL, run

pytestmark = pytest.mark.slow
PACKED = [
    "pyproject.toml",
    "README.md",
    "Snakefile",
    "src",
    "rules",
    "scripts",
    "config",
    "workflow",
    "profiles",
]


def call(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_the_demo(tmp_path, source):
    clone, site = tmp_path / "clone", tmp_path / "site"
    clone.mkdir()
    for name in PACKED:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, clone)
    pip = [sys.executable, "-m", "pip"]
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    if source == "wheel":
        call(*pip, "wheel", *offline, "--wheel-dir", tmp_path, clone)
        (package,) = tmp_path.glob("*.whl")
    else:
        for arguments in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "All"],
        ):
            call("git", *arguments, cwd=clone)
        package = f"git+{clone.as_uri()}"
    call(*pip, "install", *offline, "--target", site, package)
    shutil.rmtree(clone)
    env = {**os.environ, "PYTHONPATH": str(site)}
    assert call(
        sys.executable,
        "-c",
        "from listlab.cli import workflow_folder; print(workflow_folder())",
        env=env,
    ).startswith(str(site))
    assert call(sys.executable, site / "bin/listlab", "--version", env=env).strip()
    run(tmp_path / "work", {"models": ["popularity"], "data": SMALL}, env=env)
    assert set(pd.read_csv(tmp_path / "work/results/reports/demo/results.csv")["model"]) == {
        "popularity"
    }
