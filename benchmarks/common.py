"""Timing, and measuring a part in a process of its own. The peers' environment imports it too."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

HERE = Path(__file__).parent
THREADS = 2
# HR@5 is taken on every fourth query, since RecTools hands out scores only as whole rankings.
STRIDE = 4
Figures = dict[str, Any]


def timed(work: Callable[[], Any]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def race(*works: Callable[[], Any], rounds: int = 5) -> list[float]:
    """The least time of each. They take turns, so that a slow spell of the machine hits all."""
    times = [[timed(work) for work in works] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def serve(*parts: Callable[..., Figures]) -> None:
    """Run the part that `measure` asks for, and print its figures as the last line."""
    part = next(part for part in parts if part.__name__ == sys.argv[1])
    figures = part(*json.loads(sys.argv[2]))
    print("\n" + json.dumps(figures))


def measure(
    script: str,
    part: str,
    *arguments: Any,
    python: str | Path = sys.executable,
    env: dict[str, str] | None = None,
    threads: int = THREADS,
) -> Figures:
    """A fresh process per measurement keeps peak memory and thread pools apart."""
    pools = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
    command = [python, HERE / f"{script}.py", part, json.dumps(arguments)]
    variables, peak = os.environ | dict.fromkeys(pools, str(threads)) | (env or {}), 0
    with tempfile.TemporaryFile("w+") as output:
        process = psutil.Popen(command, env=variables, stdout=output)
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        figures: Figures = json.loads(output.readlines()[-1]) | {"peak_mb": peak / 2**20}
    print(script, part, *arguments, figures, file=sys.stderr, flush=True)
    return figures


def pipeline(*arguments: str | Path) -> list[str | Path]:
    """The command for `listlab run`."""
    return [Path(sys.executable).with_name("listlab"), "run", *arguments, "--cores", str(THREADS)]


def threads_given() -> int:
    """To this process, by `measure`."""
    return int(os.environ["OMP_NUM_THREADS"])


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def beside(work: str, ours: float, peer: str, theirs: float, unit: str = "s") -> None:
    row(work, f"{ours:.3g} {unit}", f"{peer}: {theirs:.3g} {unit}", f"{theirs / ours:.3g}x")
