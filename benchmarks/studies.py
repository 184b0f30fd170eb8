"""Prepare the splits and graphs that the benchmarks read."""

import subprocess
from pathlib import Path

from common import HERE, pipeline

AOTM_GRAPH = "results/graphs/aotm/skipgram/k50.safetensors"


def study(raw_dir: Path, *targets: str, datasets: str = "aotm") -> None:
    options = ["--configfile", HERE / "study.yaml", "--quiet", "all", "--config"]
    options += [f"raw_dir={raw_dir}", f"datasets=[{datasets}]"]
    # A graph can be a target only in a study whose models read it.
    options += ["models=[hypertenet, hypertenet-plus]"] if targets else []
    subprocess.run(pipeline(*targets, *options), check=True, stdout=subprocess.DEVNULL)


def prepare(raw_dir: Path, dataset: str, target: str = "") -> None:
    """By default, its split."""
    if not Path(target := target or f"results/data/{dataset}/stats.json").exists():
        study(raw_dir, target, datasets=dataset)
