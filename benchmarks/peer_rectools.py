"""RecTools' SASRec on the same split. It runs in the peers' environment, which has no listlab."""

import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from common import STRIDE, Figures, serve, threads_given
from curves import points
from pytorch_lightning import Callback, Trainer, seed_everything
from rectools.dataset import Dataset
from rectools.models import SASRecModel

_EPOCHS_PER_POINT = 3


class Clock(Callback):
    def __init__(self) -> None:
        self.seconds: list[float] = []
        self.step_ends: list[float] = []

    def on_train_epoch_start(self, *_: Any) -> None:
        self.started = time.perf_counter()

    def on_train_batch_end(self, *_: Any) -> None:
        self.step_ends.append(time.perf_counter())

    def on_train_epoch_end(self, *_: Any) -> None:
        self.seconds.append(time.perf_counter() - self.started)


def _data(dataset: str) -> Dataset:
    rows = pd.read_parquet(Path("results/data", dataset, "train.parquet"))
    columns = {"user_id": rows["list"], "item_id": rows["item"], "weight": 1.0}
    times = pd.to_datetime(rows["position"], unit="s")
    return Dataset.construct(pd.DataFrame(columns | {"datetime": times}))


def _model(settings: dict[str, Any], loss: str, **limits: Any) -> SASRecModel:
    quiet = ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary")
    seed_everything(0)
    return SASRecModel(
        n_factors=settings["width"],
        n_blocks=settings["blocks"],
        n_heads=1,
        session_max_len=settings["max_length"],
        batch_size=settings["batch_size"],
        loss=loss,
        n_negatives=settings.get("negatives", 1),
        dropout_rate=settings["dropout"],
        lr=settings["learning_rate"],
        get_trainer_func=lambda: Trainer(
            accelerator="cpu", callbacks=[Clock()], **dict.fromkeys(quiet, False), **limits
        ),
    )


def _clock(model: SASRecModel) -> Clock:
    """RecTools fits with a copy of the trainer."""
    return next(one for one in model.fit_trainer.callbacks if isinstance(one, Clock))


def softmax_epoch(dataset: str, settings: dict[str, Any], steps: int, precision: str) -> Figures:
    """From some steps: it pads every batch to one size, so they all cost the same."""
    data = _data(dataset)
    model = _model(settings, "softmax", max_steps=steps + 1, precision=precision).fit(data)
    per_step = np.median(np.diff(_clock(model).step_ends))
    return {"seconds": per_step * data.user_id_map.size / settings["batch_size"]}


def curve(dataset: str, settings: dict[str, Any], loss: str, seconds: float) -> Figures:
    """Validation NDCG@10 after each epoch."""
    data, model = _data(dataset), _model(settings, loss)
    targets = pd.read_parquet(Path("results/data", dataset, "valid.parquet"))

    def ndcg() -> float:
        top = model.recommend(targets["list"], data, 10, filter_viewed=True)
        hits = top.merge(targets, left_on=["user_id", "item_id"], right_on=["list", "item"])
        return float((1 / np.log2(1 + hits["rank"])).sum() / len(targets))

    def train() -> None:
        model.fit_partial(data, _EPOCHS_PER_POINT, _EPOCHS_PER_POINT)

    return {"curve": list(points(train, ndcg, seconds))}


def epochs(dataset: str, settings: dict[str, Any], count: int) -> Figures:
    folder, data = Path("results/data", dataset), _data(dataset)
    model = _model(settings, "BCE", max_epochs=count).fit(data)
    n_items = len(pd.read_parquet(folder / "items.parquet"))
    queries = pd.read_parquet(folder / "valid_queries.parquet")
    targets = pd.read_parquet(folder / "valid.parquet").set_index("list")["item"]
    queries = queries[::STRIDE]
    candidates = np.column_stack([targets[queries["list"]], np.stack(queries["negatives"])])
    hits = []
    for start in range(0, len(queries), 500):
        lists, items = queries["list"][start : start + 500], candidates[start : start + 500]
        ranked = model.recommend(lists, data, data.item_id_map.size, filter_viewed=False)
        # An item that RecTools has not seen in training ranks last.
        scores = np.full((len(lists), n_items), -np.inf)
        scores[pd.Index(lists).get_indexer(ranked["user_id"]), ranked["item_id"]] = ranked["score"]
        drawn = np.take_along_axis(scores, items, 1)
        hits += list((drawn[:, 1:] >= drawn[:, :1]).sum(1) < 5)
    return {"seconds": statistics.median(_clock(model).seconds), "hr": float(np.mean(hits))}


if __name__ == "__main__":
    torch.set_num_threads(threads_given())
    serve(epochs, softmax_epoch, curve)
