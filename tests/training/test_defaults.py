"""Which setting wins: the default, the data's shape, a preset, a search or the user."""

import numpy as np
import pandas as pd
import pytest
from support import TINY, lists_of, recipe

import listlab
from listlab.config.study import Study
from listlab.data.definition import define
from listlab.data.shape import traits
from listlab.entries import Entries


def test_traits():
    assert traits(TINY) == ["narrow", "orderless", "thin"]
    assert traits(lists_of(range(1000), range(1000))) == ["ownerless", "long", "thin"]
    assert traits(lists_of(*[range(9)] * 50, owners=np.arange(50) // 2)) == ["narrow", "dense"]


@pytest.fixture(scope="module")
def dense():
    rng = np.random.default_rng(0)
    items = np.concatenate([rng.choice(12, 8, replace=False) for _ in range(150)])
    return listlab.Dataset.from_frame(pd.DataFrame({"list": np.arange(1200) // 8, "item": items}))


def test_defaults_follow_the_shape_unless_the_user_sets_them(dense, tmp_path):
    followed = listlab.fit("sasrec", dense, max_epochs=1)
    assert (followed.model.settings.dropout, followed.model.settings.blocks) == (0.2, 2)
    followed.save(tmp_path / "run")
    assert listlab.Recommender.load(tmp_path / "run").model.settings == followed.model.settings
    # These are the plain default's values, and still count as a choice.
    chosen = listlab.fit("sasrec", dense, max_epochs=1, dropout=0.5).model.settings
    assert (chosen.dropout, chosen.blocks) == (0.5, 2)


def test_a_preset_is_for_the_built_in_dataset_alone_and_comes_before_the_shape():
    builtin, own = (
        Entries(Study(), define("aotm", {}, in_memory=mine), {}).named("sasrec")
        for mine in (False, True)
    )
    assert (builtin.settings.loss, own.settings.loss) == ("original", "softmax")
    assert "dropout" in own.by_shape["dense"] and "dropout" not in builtin.by_shape["dense"]


def test_a_preset_for_top_n_data_comes_before_the_shape():
    entry = Entries(Study(), define("demo-topn", {}), {}).named("bpr")
    assert (entry.settings.penalty, entry.by_shape) == (0.001, {})


def test_a_sweep_point_at_the_plain_default_is_not_taken_for_the_shaped_model():
    entries = Entries(Study(), define("demo", {}), {})
    assert entries.changed("sasrec", {"dropout": 0.5}, "") is not entries.named("sasrec")
    assert entries.changed("sasrec", {"width": 64}, "") is entries.named("sasrec")


def test_a_variant_leaves_out_only_the_tuned_settings_that_it_cannot_take():
    variant = recipe("sasrec", heads=4)
    settings = variant.following({"width": 50, "dropout": 0.1}).settings
    assert (settings.width, settings.heads, settings.dropout) == (64, 4, 0.1)
    assert variant.following({"width": 48}).settings.width == 48
