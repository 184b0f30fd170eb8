"""The library leaves the process that calls it as it was."""

import logging
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import optuna
import pytest
import torch
from running import ROOT
from support import demo_split, fit_demo
from threadpoolctl import OpenBLASController, ThreadpoolController

import listlab
from listlab.logs import logger
from listlab.ops.thread_limits import limit_blas_threads, limit_torch_threads

SAVED_RUN = ROOT / "tests/stored/0.3.0/saved"
# Prints how many megabytes stay resident of 400 that are allocated and freed.
ALLOCATOR_PROGRAM = f"""
import sys, numpy, psutil, listlab
from listlab.process import tune_process
served = listlab.Recommender.load({str(SAVED_RUN)!r})
listlab.fit("popularity", listlab.Dataset.builtin("demo"))

def measure_retained_megabytes():
    before = psutil.Process().memory_info().rss
    arrays = [numpy.ones(5_000_000) for _ in range(10)]
    del arrays
    return (psutil.Process().memory_info().rss - before) // 10**6

print(measure_retained_megabytes())
tune_process()
print(measure_retained_megabytes())
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs glibc")
def test_only_our_own_processes_keep_freed_memory():
    output = subprocess.check_output([sys.executable, "-c", ALLOCATOR_PROGRAM], text=True)
    in_host, in_own_process = map(int, output.split())
    assert in_host < 50 < 300 < in_own_process


@pytest.fixture
def blas():
    """The BLAS libraries, set to two threads."""
    libraries = ThreadpoolController().select(user_api="blas")
    with libraries.limit(limits=2):
        OpenBLASController.clear_controlling_thread()
        yield libraries


def test_overlapping_blocks_restore_the_thread_counts(blas):
    first_entered, second_entered, first_left = (threading.Event() for _ in range(3))

    def count_blas_threads():
        return {info["num_threads"] for info in blas.select(prefix="libscipy_openblas").info()}

    def run_first():
        with limit_blas_threads(), limit_torch_threads(1):
            first_entered.set()
            second_entered.wait(30)
        first_left.set()

    def run_second():
        first_entered.wait(30)
        with limit_blas_threads(), limit_torch_threads(1):
            second_entered.set()
            first_left.wait(30)
            inside = count_blas_threads()
        return inside, torch.get_num_threads()

    torch.set_num_threads(2)
    try:
        with ThreadPoolExecutor(2) as pool:
            pool.submit(run_first)
            assert pool.submit(run_second).result() == ({1}, 2)
            assert count_blas_threads() == {2}
            assert ThreadPoolExecutor(1).submit(torch.get_num_threads).result() == 2
    finally:
        torch.set_num_threads(1)


def test_overlapping_requests_leave_blas_as_it_was(blas):
    served = listlab.Recommender.load(ROOT / "tests/stored/0.3.0/results/final/mine/blend/seed3")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(served.for_list, [f"l{index}" for index in range(90)]))
        assert {library["num_threads"] for library in blas.info()} == {2}


def test_fits_and_loads_in_several_threads_keep_to_their_seeds():
    def fit_weights(seed):
        listlab.Recommender.load(SAVED_RUN)
        return fit_demo("gmf", seed=seed, epochs=3).snapshot()

    expected = [fit_weights(seed) for seed in range(4)]
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_equal(list(pool.map(fit_weights, range(4))), expected)


def test_loading_draws_no_random_number_of_the_hosts():
    before = torch.get_rng_state()
    listlab.Recommender.load(SAVED_RUN)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("backend", "precision"),
    [
        (torch.backends.cuda.matmul, "tf32"),
        (torch.backends.cuda.matmul, "ieee"),
        (torch.backends.mkldnn.matmul, "bf16"),
        (torch.backends, "tf32"),
    ],
)
def test_the_hosts_precision_changes_no_fit_and_is_restored(backend, precision):
    def get_precisions():
        backends = torch.backends
        leaves = backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul
        return [leaf.fp32_precision for leaf in (backends, backends.cudnn, *leaves)]

    defaults, expected = get_precisions(), fit_demo("sasrec", epochs=1).snapshot()
    backend.fp32_precision = precision
    try:
        before = get_precisions()
        np.testing.assert_equal(fit_demo("sasrec", epochs=1).snapshot(), expected)
        assert get_precisions() == before
    finally:
        backend.fp32_precision = "none"
    assert get_precisions() == defaults


def test_a_search_restores_optunas_verbosity():
    optuna.logging.set_verbosity(optuna.logging.INFO)
    listlab.fit("rp3beta", demo_split(), tuning={"trials": 2})
    assert optuna.logging.get_verbosity() == optuna.logging.INFO


def test_the_hosts_handlers_get_our_records_at_the_hosts_level(caplog, capsys):
    def log_both():
        caplog.clear()
        logger.info("progress")
        logger.warning("problem")
        return caplog.messages

    assert log_both() == ["problem"]
    with caplog.at_level(logging.INFO):
        assert log_both() == ["progress", "problem"]
    with caplog.at_level(logging.INFO, "listlab"):
        assert log_both() == ["progress", "problem"]
    assert capsys.readouterr().err == ""


def test_without_handlers_records_go_to_stderr(monkeypatch, capsys):
    monkeypatch.setattr(logging.root, "handlers", [])
    logger.info("progress")
    assert capsys.readouterr().err == "progress\n"
