"""What a served blend costs. It uses only what version 0.2.0 has too, and runs under both."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import THREADS, Figures, serve, timed

from listlab.recommend import Recommender


def latency(run: str) -> Figures:
    """Milliseconds for one recommendation. The first call loads the compiled loops."""
    recommender = Recommender.load(run)
    lists = pd.read_parquet(Path(run, "data/lists.parquet"))
    ids = lists["id"].sample(501, replace=True, random_state=0)
    times = [1000 * timed(partial(recommender.for_list, one)) for one in ids][1:]
    return {"median": np.median(times), "p99": np.quantile(times, 0.99)}


def all_lists(run: str) -> Figures:
    recommender = Recommender.load(run)
    recommender.for_list(pd.read_parquet(Path(run, "data/lists.parquet"))["id"][0])
    return {"seconds": timed(partial(recommender.for_all_lists, 20))}


def batch(run: str) -> Figures:
    """The run's own lists, given as new ones."""
    recommender = Recommender.load(run)
    known, ids = recommender.known, recommender.split.ids
    users = ids("users")[known.owners[known.row_lists]]
    rows = pd.DataFrame({"user": users, "list": known.row_lists, "item": ids("items")[known.items]})
    recommender.for_lists(rows[:1])
    return {"seconds": timed(partial(recommender.for_lists, rows, 20))}


if __name__ == "__main__":
    torch.set_num_threads(THREADS)
    serve(latency, all_lists, batch)
