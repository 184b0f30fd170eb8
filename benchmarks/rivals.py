"""The parts that set a model of ours beside other libraries' versions of it."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from common import HERE, Figures, beside, measure, row
from curves import time_to
from studies import prepare

PEERS = HERE / ".peers"
SASREC = {"width": 64, "blocks": 2, "max_length": 50, "batch_size": 256, "negatives": 1}
# Both sides get the dropout and rate that suited RecTools best, of three pairs tried.
SASREC |= {"dropout": 0.2, "learning_rate": 0.005, "weight_decay": 0, "averaging": 0}
SASREC |= {"loss": "original", "whole_lists": False}
SASREC_EPOCHS = 20
LONG = {"width": 64, "blocks": 2, "max_length": 200, "batch_size": 128, "dropout": 0.2}
LONG |= {"learning_rate": 0.001, "softmax_items": 99_999, "whole_lists": False}
# RecTools pads every list, so it is quickest with a short length, and Beauty's lists are short.
QUICK = {"width": 64, "blocks": 1, "batch_size": 256, "dropout": 0.5, "learning_rate": 0.003}
QUICK_TRIES = ({"max_length": 10, "negatives": 64}, {"max_length": 20, "negatives": 128})
RACE_SECONDS = 240


def _peer(script: str, part: str, *arguments: Any, **options: Any) -> Figures:
    version = "3.11" if script == "recbole" else "3.13"
    python, installed = PEERS / version / "bin/python", PEERS / version / "installed"
    if not installed.exists():
        requirements = HERE / f"peers-{version}.txt"
        subprocess.run([f"python{version}", "-m", "venv", PEERS / version], check=True)
        subprocess.run([python, "-m", "pip", "install", "-qr", requirements], check=True)
        installed.touch()
    return measure(f"peer_{script}", part, *arguments, python=python, **options)


def sasrec(raw_dir: Path) -> None:
    prepare(raw_dir, "aotm")
    ours = measure("ours", "epochs", "aotm", "sasrec", SASREC, SASREC_EPOCHS)
    rectools = _peer("rectools", "epochs", "aotm", SASREC, SASREC_EPOCHS)
    recbole = _peer("recbole", "epoch", "aotm", 12)
    beside("SASRec epoch", ours["seconds"], "RecTools", rectools["seconds"])
    beside("SASRec epoch", ours["seconds"], "RecBole", recbole["seconds"])
    row(f"Its HR@5 after {SASREC_EPOCHS}", f"{ours['hr']:.3f}", f"RecTools: {rectools['hr']:.3f}")


def softmax(raw_dir: Path) -> None:
    prepare(raw_dir, "ml-1m")
    for precision, bfloat16 in (("32-true", False), ("bf16-mixed", True)):
        ours = measure("ours", "epochs", "ml-1m", "sasrec", LONG | {"bfloat16": bfloat16}, 3)
        theirs = _peer("rectools", "softmax_epoch", "ml-1m", LONG, 5, precision)
        beside(f"SASRec epoch, ML-1M, {precision}", ours["seconds"], "RecTools", theirs["seconds"])


def convergence(raw_dir: Path) -> None:
    """Each fit has one core, and two run at a time."""
    prepare(raw_dir, "beauty")

    def rectools(settings: dict[str, int]) -> Figures:
        arguments = "beauty", QUICK | settings, "sampled_softmax", RACE_SECONDS
        return _peer("rectools", "curve", *arguments, threads=1)

    with ThreadPoolExecutor(2) as pool:
        theirs = [point for one in pool.map(rectools, QUICK_TRIES) for point in one["curve"]]
    ours = measure("ours", "curve", "beauty", "sasrec", threads=1)["curve"]
    (seconds, level), (own_seconds, own) = (max(one, key=lambda p: p[1]) for one in (theirs, ours))
    beside(f"SASRec to NDCG@10 {level:.4f}", time_to(level, ours) or 1e999, "RecTools", seconds)
    row(f"To its own best, {own:.4f}", f"{own_seconds:.0f} s")


def bpr(raw_dir: Path) -> None:
    prepare(raw_dir, "movie-lens")
    ours = measure("ours", "bpr_curve", "movie-lens", 30, 24)
    level = 0.99 * max(value for _, value in ours["curve"])
    seconds = time_to(level, ours["curve"])
    for library in ("cornac", "implicit"):
        arguments = "movie-lens", ours["settings"], 30, 3 * seconds
        theirs = _peer("classic", f"{library}_bpr", *arguments)["curve"]
        if reached := time_to(level, theirs):
            beside(f"BPR to Recall@20 {level:.4f}", seconds, library, reached)
        else:
            best = f"{max(value for _, value in theirs):.4f} in {theirs[-1][0]:.0f} s"
            row(f"BPR to Recall@20 {level:.4f}", f"{seconds:.3g} s", f"{library}: {best}")


def knn(raw_dir: Path) -> None:
    for dataset in ("movie-lens", "gowalla", "ml-1m"):
        prepare(raw_dir, dataset)
        ours = measure("ours", "item_knn", dataset, 100)["seconds"]
        theirs = _peer("classic", "item_knn", dataset, 100)
        fastest = min(("implicit", "similaripy"), key=theirs.__getitem__)
        beside(f"Item-kNN, K = 100, {dataset}", ours, fastest, theirs[fastest])
