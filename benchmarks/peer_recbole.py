"""RecBole's SASRec on the same split. It runs in the peers' environment, which has no listlab.

RecBole makes every prefix of a list an example, so its epoch is long, and is extrapolated.
"""

import statistics
import sys
import tempfile
from contextlib import chdir
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from common import THREADS, Figures, serve, timed
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.model.sequential_recommender import SASRec

SETTINGS = {
    "load_col": {"inter": ["user_id", "item_id", "timestamp"]},
    "hidden_size": 64,
    "inner_size": 64,
    "n_layers": 2,
    "n_heads": 1,
    "MAX_ITEM_LIST_LENGTH": 50,
    "train_batch_size": 256,
    "loss_type": "BPR",
    "train_neg_sample_args": {"distribution": "uniform", "sample_num": 1},
    "use_gpu": False,
}


def epoch(dataset: str, steps: int) -> Figures:
    # RecBole holds out the last two items of each list itself.
    parts = (
        Path("results/data", dataset, f"{part}.parquet") for part in ("train", "valid", "test")
    )
    rows = pd.concat(map(pd.read_parquet, parts))[["list", "item", "position"]]
    del sys.argv[1:]  # which RecBole would read as settings
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("lists").mkdir()
        header = ["user_id:token", "item_id:token", "timestamp:float"]
        rows.to_csv("lists/lists.inter", sep="\t", index=False, header=header)
        config = Config("SASRec", "lists", config_dict={**SETTINGS, "data_path": folder})
        batches = data_preparation(config, create_dataset(config))[0]
    model = SASRec(config, batches.dataset).train()
    optimiser = torch.optim.Adam(model.parameters())

    def step(batch: Any) -> None:
        optimiser.zero_grad()
        model.calculate_loss(batch).backward()
        optimiser.step()

    times = [timed(partial(step, batch)) for batch in islice(batches, steps)]
    return {"seconds": len(batches) * statistics.median(times), "steps": len(batches)}


if __name__ == "__main__":
    torch.set_num_threads(THREADS)
    serve(epoch)
