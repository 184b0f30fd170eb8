"""Small data and fitted models for the tests."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import torch

import listlab
from listlab.data.formats.synthetic import THEME_SIZE
from listlab.data.lists import PAD, Lists
from listlab.features.knn import knn_graphs
from listlab.features.spectral import spectral_embeddings
from listlab.models.base import Queries, Session, TrainingData
from listlab.models.registry import MODELS, model_class
from listlab.training.fitting import Recipe, fit

CPU = torch.device("cpu")


def lists_of(*lists, owners=None, n_items=None):
    owners = np.array(range(len(lists)) if owners is None else owners)
    items = np.array([item for one in lists for item in one], np.int64)
    rows = np.repeat(np.arange(len(lists)), [len(one) for one in lists])
    return Lists.from_rows(rows, items, owners, owners.max() + 1, n_items or items.max() + 1)


# Six lists of three owners, over eight items.
TINY = lists_of(
    [0, 1, 2, 3],
    [1, 2, 4],
    [4, 5, 0],
    [2, 5, 6, 1, 3],
    [6, 7],
    [3, 0, 7],
    owners=[0, 0, 1, 1, 2, 2],
)


def queries_of(lists):
    return Queries.of(lists, np.arange(lists.n_lists))


def items_of(lists, number):
    return lists.items[lists.offsets[number] : lists.offsets[number + 1]].tolist()


def real(history):
    return [item for item in history.tolist() if item != PAD]


@cache
def demo_split(task="lists"):
    """A small planted dataset."""
    if task == "lists":
        size = {"users": 40, "lists": 300, "items": 180}
        return listlab.Dataset.builtin("demo", synthetic=size).split()
    data = listlab.Dataset.builtin("demo-topn", synthetic={"users": 300, "items": 180})
    return data.split(valid_share=0.1, test_share=0.1)


@cache
def described_split(task):
    """The same split, with each item's theme, and its part of that, as a feature."""
    plain = demo_split(task)
    data = listlab.Dataset._read([], plain.definition)
    items = data.raw.items
    numbers = items["item"].str[1:].astype(int)
    items["feature:tags"] = [f"theme {n // THEME_SIZE}|part {n // 5}" for n in numbers]
    data.raw.about["features"] = {"tags": "categories"}
    return replace(data, definition=replace(data.definition, item_file=Path("themes"))).split()


def split_for(name, task):
    return (described_split if MODELS[name].card.needs_features else demo_split)(task)


@cache
def demo(task="lists"):
    """Its training lists, and the validation and test holdouts."""
    split = demo_split(task)
    return split.rows("train"), split.holdout("valid"), split.holdout("test")


def recipe(name, **changes):
    return Recipe(name, model_class(name, {}), MODELS[name](**changes))


def data_for(settings, lists, triples=None, parents=None):
    """For lists written by hand, which are too small to split."""
    arrays = {"triples": triples} if settings.reads_triples() else {}
    if settings.reads_features():
        # One feature: whether the item's code is odd.
        parts = {"values": np.ones(n := lists.n_items, np.float32), "columns": np.arange(n) % 2}
        parts |= {"offsets": np.arange(n + 1), "blocks": np.zeros(2, int), "numeric": [False]}
        arrays |= {f"features.{key}": np.asarray(value) for key, value in parts.items()}
    if graph := settings.knn_graph():
        arrays |= knn_graphs(spectral_embeddings(lists, 12), graph[1], 10**6)
    return TrainingData(lists, arrays, parents or {})


def build(name, lists=TINY, triples=None, parents=None, **changes):
    """An unfitted model with random weights of ordinary size."""
    chosen = recipe(name, **changes)
    torch.manual_seed(0)
    model = chosen.build(data_for(chosen.settings, lists, triples, parents), CPU)
    for parameter in model.parameters():
        parameter.data = torch.randn_like(parameter) * 0.5
    return model.ready()


def fit_tiny(name, lists=TINY, **changes):
    chosen = recipe(name, **changes)
    return fit(chosen, data_for(chosen.settings, lists), Session(), CPU)


def task_of(name):
    return MODELS[name].card.tasks[0]


def at_most(epochs):
    """`params` that give every model that many epochs per stage."""
    keys = ("max_epochs", "adversarial_epochs")
    return {
        name: {key: epochs for key in keys if key in cls.model_fields}
        for name, cls in MODELS.items()
    }


def fit_demo(name, seed=0, epochs=None, task=None, gpu="off", **changes):
    """Fitted with the model's own defaults but for `changes`, and at most `epochs` per stage."""
    split, params = split_for(name, task or task_of(name)), at_most(epochs) if epochs else None
    return listlab.fit(name, split, seed=seed, gpu=gpu, params=params, **changes).model


@cache
def _fitted(name, task):
    # The paper's patience of 20 would make this one fit take a minute.
    return fit_demo(name, task=task, epochs=12 if name == "hypertenet-paper" else None)


def fitted(name, task=None):
    return _fitted(name, task or task_of(name))
