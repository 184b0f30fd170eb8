"""Idle cores are used, and change no figure."""

import threading

import numpy as np
import pandas as pd
import pytest
import torch
from support import at_most, demo_split, recipe

import listlab
from listlab.models.base import TrainingData
from listlab.models.factor.popularity import Popularity
from listlab.ops import compiled
from listlab.ops.threads import free_cores, on_threads
from listlab.training.devices import fast_math


def test_pieces_run_at_once_on_one_thread_each_and_come_back_in_order():
    together = threading.Barrier(3, timeout=30)

    def work(piece):
        together.wait()
        inner = set(on_threads(lambda _: threading.get_ident(), range(4)))
        return piece, torch.get_num_threads(), inner == {threading.get_ident()}

    with fast_math(2, lambda: 3):
        assert list(on_threads(work, range(6))) == [(piece, 1, True) for piece in range(6)]
        assert torch.get_num_threads() == 2
    assert free_cores.get()() == 1


@pytest.mark.parametrize("name", ["sasrec", "hypertenet-plus", "ials", "item-knn", "blend"])
def test_the_figures_are_the_same_on_any_number_of_cores(name, monkeypatch):
    # Even this small data is then cut into many pieces.
    monkeypatch.setattr("listlab.ops.chunks._CELLS", {"cpu": 1 << 12})
    monkeypatch.setattr("listlab.ops.products._ROWS_PER_BLOCK", 16)
    monkeypatch.setattr("listlab.training.softmax._LEAST_ROWS", 32)
    found = []
    for cores in (1, 3):
        monkeypatch.setattr("listlab.api.cpu_count", lambda cores=cores: cores)
        split = listlab.Dataset._read([], demo_split().definition).split()
        model = listlab.fit(name, split, params=at_most(2), gpu="off")
        found.append((model.model.snapshot(), listlab.evaluate(model, split)))
    np.testing.assert_equal(found[0][0], found[1][0])
    pd.testing.assert_frame_equal(found[0][1], found[1][1], check_exact=True)


def test_a_users_model_is_not_scored_by_two_threads_at_once():
    class Own(Popularity):
        pass

    settings, lists = recipe("popularity").settings, demo_split().rows("train")
    ours, own = (cls(settings, TrainingData(lists)) for cls in (Popularity, Own))
    above = Popularity(settings, TrainingData(lists, parents={"own": own}))
    assert [one.scores_side_by_side() for one in (ours, own, above)] == [True, False, False]


def test_each_kind_of_cpu_has_its_own_cache_of_kernels(monkeypatch):
    get_directory = compiled._get_cache_directory.__wrapped__
    directory = get_directory(compiled.__file__)
    assert get_directory(compiled.__file__) == directory
    monkeypatch.setattr("llvmlite.binding.get_host_cpu_name", lambda: "other-cpu")
    assert get_directory(compiled.__file__) != directory
