"""Validation accuracy against training time, scored in one way for listlab and for its peers."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from common import Figures, timed

_QUERIES = 5000


def matrices(dataset: str) -> tuple[sp.csr_matrix, sp.csr_matrix]:
    """The training and the validation rows, as lists x items."""
    folder = Path("results/data", dataset)
    shape = [len(pd.read_parquet(folder / f"{kind}.parquet")) for kind in ("lists", "items")]
    parts = (pd.read_parquet(folder / f"{part}.parquet") for part in ("train", "valid"))
    train, valid = (
        sp.csr_matrix((np.ones(len(rows), np.float32), (rows["list"], rows["item"])), shape)
        for rows in parts
    )
    return train, valid


def factor_curve(
    dataset: str, train: Callable[[], None], factors: Callable[[], list[np.ndarray]], seconds: float
) -> Figures:
    """Recall@20 of 5,000 lists after each call of `train`, until it has taken `seconds`."""
    known, held = matrices(dataset)
    asked = np.random.default_rng(0).permutation(np.flatnonzero(held.getnnz(1)))[:_QUERIES]
    closed = known[asked].toarray().astype(bool) | (known.getnnz(0) == 0)
    targets = held[asked].toarray().astype(bool)

    def recall() -> float:
        lists, items = factors()
        top = np.argpartition(np.where(closed, np.inf, -lists[asked] @ items.T), 20)[:, :20]
        return float((np.take_along_axis(targets, top, 1).sum(1) / targets.sum(1)).mean())

    return {"curve": list(points(train, recall, seconds))}


def points(
    train: Callable[[], None], score: Callable[[], float], seconds: float
) -> Iterator[tuple[float, float]]:
    """Scoring is not counted."""
    spent = 0.0
    while spent < seconds:
        spent += timed(train)
        yield spent, score()


def time_to(level: float, curve: list[tuple[float, float]]) -> float | None:
    return next((seconds for seconds, value in curve if value >= level), None)
