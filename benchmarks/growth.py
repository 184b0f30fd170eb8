"""Time and peak memory of each of the pipeline's jobs, as the data grows. Linux only."""

import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from common import HERE, THREADS, pipeline, row

DATASETS = ("aotm", "aotm-full", "synthetic")
STAGES = ("ingest", "subset", "split", "skipgram", "knn", "train", "evaluate")
_LOG = re.compile(r"results/logs/(\w+)/")


def _watch(run: psutil.Popen) -> dict[str, str]:
    """Each stage's seconds and megabytes, from its process's start to its end."""
    seen, started, stages = {}, {}, {}
    while run.poll() is None:
        with suppress(psutil.Error, OSError):
            for job in run.children(recursive=True):
                seconds = time.monotonic() - started.setdefault(job.pid, time.monotonic())
                if log := _LOG.search(" ".join(file.path for file in job.open_files())):
                    stages[job.pid] = log[1]
                peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{job.pid}/status").read_text())
                if job.pid in stages and peak:
                    seen[stages[job.pid]] = f"{seconds:.1f} s, {int(peak[1]) / 2**20:.1f} GB"
        time.sleep(0.1)
    if run.returncode:
        raise subprocess.CalledProcessError(run.returncode, run.args)
    return seen


def growth(raw_dir: Path) -> None:
    options = ["--configfile", str(HERE / "growth.yaml"), "--quiet", "all", "--config"]
    options += [f"raw_dir={raw_dir}", f"compute={{threads: {THREADS}}}"]
    with tempfile.TemporaryDirectory() as folder:
        # One dataset at a time, so that no job is slowed by another.
        commands = (pipeline(*options, f"datasets=[{name}]") for name in DATASETS)
        seen = [_watch(psutil.Popen(one, cwd=folder, stdout=sys.stderr)) for one in commands]
        results = Path(folder, "results")
        stats = [json.loads((results / f"data/{name}/stats.json").read_text()) for name in DATASETS]
        row("Stage", *DATASETS)
        for size in ("rows", "lists", "items"):
            row(size, *(f"{one[size]:,}" for one in stats))
        for stage in STAGES:
            row(stage, *(one[stage] for one in seen))
