"""listlab's side of each benchmark."""

import statistics
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import STRIDE, Figures, race, serve, threads_given, timed
from curves import factor_curve

from listlab import storage
from listlab.config.data import Graphs
from listlab.config.study import Study
from listlab.data.definition import define
from listlab.entries import Entries
from listlab.evaluation.names import depth_for
from listlab.evaluation.ranking import rank_full, rank_sampled
from listlab.features.knn import knn_graphs, nearest_neighbours
from listlab.features.skipgram import skipgram_embeddings
from listlab.models.base import Choices, Model, Session, TrainingData
from listlab.models.registry import model_class
from listlab.process import tune_process
from listlab.store.splits import load_split
from listlab.training.devices import fast_math
from listlab.training.fitting import Recipe
from listlab.training.protocol import TRAINING_ROWS, Fitter, curve_table

Changes = dict[str, Any]


def prepared(dataset: str, name: str, changes: Changes) -> tuple[Fitter, Recipe]:
    """On the stored split and graphs, which the peers read too."""
    entry = Entries(Study(), define(dataset, {}), {}).with_settings(name, changes)
    arrays = {}
    if graph := entry.settings.knn_graph():
        source, k = graph
        arrays = storage.read_arrays(Path("results/graphs", dataset, source, f"k{k}.safetensors"))
    split = load_split(Path("results/data", dataset))
    fitter = Fitter(split, arrays, lambda name, parts: None, torch.device("cpu"))
    recipe = Recipe(name, model_class(name, {}), entry.settings)
    return fitter, fitter.shaped(recipe, entry.by_shape)


def _built(dataset: str, name: str, changes: Changes) -> Model:
    fitter, recipe = prepared(dataset, name, changes)
    torch.manual_seed(0)
    return recipe.build(TrainingData(fitter.split.rows("train")), fitter.device)


def epochs(dataset: str, name: str, changes: Changes, count: int) -> Figures:
    """The median of `count` epochs, and the sampled HR@5 on validation after them."""
    (fitter, recipe), curve = prepared(dataset, name, changes), []
    choices, session = Choices({"best epoch (train)": count}), Session(observer=curve.append)
    model = fitter.refit(recipe, choices, session, TRAINING_ROWS)
    ranks = rank_sampled(model, fitter.split.holdout("valid")).ranks
    return {
        "seconds": statistics.median(row["seconds"] for row in curve),
        "hr": float(np.mean(ranks[::STRIDE] <= 5)),
    }


def curve(dataset: str, name: str) -> Figures:
    """A default fit's validation NDCG@10, against the time that it has trained."""
    (fitter, recipe), session = prepared(dataset, name, {}), Session()
    replace(fitter, select_by="full/ndcg@10").for_test(recipe, session, lambda first: None)
    table = curve_table(session)
    table["seconds"] = table["seconds"].cumsum()
    return {"curve": table[["seconds", "validation"]].dropna().to_numpy().tolist()}


def bpr_curve(dataset: str, epochs: int, seconds: float) -> Figures:
    _built(dataset, "bpr", {}).train_epoch([])  # loads the compiled loops
    model = _built(dataset, "bpr", {})
    tables = [one.detach().numpy() for one in (model.context.lists, model.items)]

    def train() -> None:
        for _ in range(epochs):
            model.train_epoch([])

    found = factor_curve(dataset, train, lambda: tables, seconds)
    return found | {"settings": model.settings.model_dump(mode="json")}


def item_knn(dataset: str, k: int) -> Figures:
    plain = {"top_k": k, "similarity": "cosine", "shrink": 0, "weighting": "none"}
    [seconds] = race(partial(_built(dataset, "item-knn", plain).fit, Session()), rounds=3)
    return {"seconds": seconds}


def to_early_stop(dataset: str, name: str) -> Figures:
    (fitter, recipe), session = prepared(dataset, name, {}), Session()
    seconds = timed(lambda: fitter.for_test(recipe, session, lambda first: None))
    return {"seconds": seconds, "epochs": len(session.curve)}


def ranking(dataset: str) -> Figures:
    """Full ranking with 64 factors, beside the same product with nothing done to it."""
    fitter, recipe = prepared(dataset, "bpr", {"width": 64})
    model = recipe.build(TrainingData(fitter.split.rows("train")), fitter.device).ready()
    holdout = fitter.split.holdout("test")
    lists = model.context.lists.detach().numpy()[holdout.queries]
    items = model.items.detach().numpy()

    def product(rows: int) -> None:
        out = np.empty((rows, len(items)), np.float32)
        for start in range(0, len(lists), rows):
            chunk = lists[start : start + rows]
            np.matmul(chunk, items.T, out=out[: len(chunk)])

    products = (partial(product, rows) for rows in (128, 256, 1024))
    ours, *bare = race(partial(rank_full, model, holdout, depth_for([20])), *products, rounds=3)
    return {"seconds": ours, "product_seconds": min(bare)}


def graphs(dataset: str) -> Figures:
    lists, settings, found = load_split(Path("results/data", dataset)).rows("train"), Graphs(), {}
    return {
        "skipgram": timed(lambda: found.update(skipgram_embeddings(lists, settings.skipgram))),
        "knn": timed(lambda: knn_graphs(found, 50, settings.exact_up_to)),
    }


def neighbours(embeddings: str, kind: str, k: int) -> Figures:
    """The k nearest, exactly and by the index, and the share of them that it finds."""
    vectors, found, seconds = storage.read_arrays(Path(embeddings))[kind], [], []
    for exact_up_to in (len(vectors), 1):
        search = partial(nearest_neighbours, vectors, k, exact_up_to)
        seconds.append(timed(lambda search=search: found.append(search()[0])))
    exact, approximate = (table[vectors.any(1)] for table in found)
    recall = np.mean([np.isin(*pair).mean() for pair in zip(exact, approximate, strict=True)])
    return {"nodes": len(exact), "exact": seconds[0], "index": seconds[1], "recall": recall}


if __name__ == "__main__":
    tune_process()  # as a pipeline job does
    with fast_math(threads_given()):
        serve(epochs, curve, bpr_curve, item_knn, to_early_stop, ranking, graphs, neighbours)
