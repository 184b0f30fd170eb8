"""Runs the GPU tests, times the neural models on the GPU and on the CPU, and writes the figures.

It needs neither Snakemake nor, if --raw-dir holds the AotM files, a network.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import torch
from common import HERE, Figures, beside

import listlab
from listlab.data.split import Split

MODELS = ("hypertenet", "hypertenet-plus", "sasrec")
EPOCHS = 4
# Of the ten minutes that the whole may take.
TEST_SECONDS = 360


def run_tests() -> str:
    tests = HERE.parent / "tests/training/test_devices.py"
    command = [sys.executable, "-m", "pytest", "-q", "-o", "addopts=", "-m", "gpu", tests]
    try:
        done = subprocess.run(command, timeout=TEST_SECONDS)
    except subprocess.TimeoutExpired:
        return "ran out of time"
    return "failed" if done.returncode else "passed"


def timed_fit(name: str, split: Split, gpu: str) -> Figures:
    """The first epoch also loads the device's kernels, so the median is taken."""
    fitted = listlab.fit(name, split, gpu=gpu, max_epochs=EPOCHS, validate_every=EPOCHS)
    started, curve = time.perf_counter(), fitted.curve
    listlab.evaluate(fitted, split)
    return {
        "device": str(fitted.model.device),
        "epoch_seconds": curve["seconds"].median(),
        "ranking_seconds": time.perf_counter() - started,
        "validation": curve["validation"].iloc[-1],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--raw-dir", default="resources/raw", help="where downloads go")
    parser.add_argument("--dataset", default="aotm", help="a built-in one; demo needs no files")
    parser.add_argument("--output", type=Path, default="results/gpu.json")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("Error: torch finds no GPU.")
    figures = {"gpu": torch.cuda.get_device_name(), "torch": torch.__version__}
    figures |= {"dataset": options.dataset, "tests": run_tests()}
    split = listlab.Dataset.builtin(options.dataset, options.raw_dir).split()
    options.output.parent.mkdir(parents=True, exist_ok=True)
    for name in MODELS:
        gpu, cpu = (timed_fit(name, split, choice) for choice in ("auto", "off"))
        figures[name] = [gpu, cpu]
        options.output.write_text(json.dumps(figures, indent=1))
        beside(
            f"{name} epoch on {gpu['device']}", gpu["epoch_seconds"], "CPU", cpu["epoch_seconds"]
        )
    print(f"The tests {figures['tests']}. The figures are in {options.output}.")
    sys.exit(figures["tests"] != "passed")


if __name__ == "__main__":
    main()
