"""On lists with no signal, no model may gain from how the held-out rows were made."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import at_most

import listlab
from listlab.models.registry import MODELS

pytestmark = pytest.mark.slow


@cache
def noise(kind, triples=None, refit=False):
    rng = np.random.default_rng(0)
    # Every item is as likely as any other. With 4,000 to draw from, half occur only once.
    n_lists, n_items, core = {"long tail": (600, 4000, 1), "core": (1500, 1700, 7)}[kind]
    lists = np.repeat(np.arange(n_lists), 8)
    items = rng.integers(n_items, size=len(lists))
    rows = pd.DataFrame({"user": lists // 3, "list": lists, "item": items})
    rows["colour"] = [f"c{item % 9}" for item in items]
    keys = {"subset": {"min_item_lists": core}, "graphs": {"skipgram": {"walks": 1}}}
    keys["features"] = ["colour"]
    if triples:  # the model that reads a knowledge graph needs top-N data
        facts = {"head": items, "relation": "colour", "tail": [f"c{item % 9}" for item in items]}
        pd.DataFrame(facts).to_csv(triples, index=False)
        keys |= {"format": "user-item", "triples": triples, "split": {"method": "leave-one-out"}}
        rows["user"] = lists
    split = listlab.Dataset.from_frame(rows, **keys).split(refit=refit or bool(triples))
    assert split.stats["core_count"] == core
    return split


def above_chance(name, split, **changes):
    """Whether the hits under any protocol are too many for luck, at p < 0.001."""
    model = listlab.fit(name, split, params=at_most(2), **changes)
    hits = listlab.evaluate(model, split).groupby("protocol").sum()
    among_all = 20 / np.count_nonzero(model.model.data.lists.item_counts)
    chances = {("sampled", "hr@5"): 5 / 101, ("full", "hr@20"): among_all}
    if split.task == "top-n":
        chances = {("full", "recall@20"): among_all}
    return any(
        stats.binom.sf(hits.loc[cell] - 1, split.stats["test_queries"], chance) < 0.001
        for cell, chance in chances.items()
    )


@pytest.mark.parametrize("kind", ["long tail", "core"])
@pytest.mark.parametrize("name", MODELS)
def test_no_model_is_above_chance(name, kind, tmp_path):
    triples = None if "lists" in MODELS[name].card.tasks else tmp_path / "facts.csv"
    assert not above_chance(name, noise(kind, triples))


@pytest.mark.parametrize("kind", ["long tail", "core"])
def test_a_refit_leaves_the_blend_at_chance(kind):
    assert not above_chance("blend", noise(kind, refit=True))


def test_the_filters_trace_is_there_to_be_learned():
    assert above_chance("blend", noise("core"), count_floor=0)
