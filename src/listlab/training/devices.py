"""Configure torch for the duration of a fit, and record where that work was done."""

import os
import platform
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy
import psutil
import scipy
import torch
from threadpoolctl import ThreadpoolController

from listlab import __version__
from listlab.ops.thread_limits import limit_blas_threads, limit_torch_threads
from listlab.ops.threads import free_cores

_generator_lock = threading.RLock()


def _reset_generator_lock() -> None:
    """A forked child lacks the thread that may hold the lock."""
    global _generator_lock
    _generator_lock = threading.RLock()


os.register_at_fork(after_in_child=_reset_generator_lock)


@contextmanager
def isolate_random_state() -> Iterator[None]:
    """Hold torch's global generators, of which a process has one set, and then restore them."""
    with _generator_lock:
        gpu_count = torch.cuda.device_count() if torch.cuda.is_initialized() else 0
        with torch.random.fork_rng(devices=range(gpu_count)):
            yield


def _flushes_denormals() -> bool:
    return bool(torch.tensor(1e-39) * 1 == 0)


def _restore_precision(backend: Any, precision: str) -> None:
    """Torch reports an inherited precision as a set one, so inheritance is tried first."""
    backend.fp32_precision = "none"
    if backend.fp32_precision != precision:
        backend.fp32_precision = precision


@contextmanager
def configure_precision(allow_tf32: bool) -> Iterator[None]:
    """Compute float32 products in full precision or, on a GPU with `allow_tf32`, in TF32.

    TF32 is worth its speed in training, but would tie scores in ranking.
    """
    backends: Any = torch.backends
    # A parent precedes its children, so that those which inherit from it stay unset.
    on_gpu = backends.cudnn, backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn
    on_cpu = backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn
    with ExitStack() as stack:
        for backend in (*on_gpu, *on_cpu):
            precision = "tf32" if allow_tf32 and backend in on_gpu else "ieee"
            if backend.fp32_precision != precision:
                stack.callback(_restore_precision, backend, backend.fp32_precision)
                backend.fp32_precision = precision
        yield


@contextmanager
def fast_math(threads: int, cores: Callable[[], int] = lambda: 1) -> Iterator[None]:
    """Tensor work on this many threads. A caller's own settings and random state come back.

    Work whose result does not depend on it may spread over `cores()` instead. Blocks in several
    threads run one after another.
    """
    with (
        isolate_random_state(),
        limit_torch_threads(threads),
        limit_blas_threads(threads),
        ThreadpoolController().select(user_api="openmp").limit(limits=threads),
        configure_precision(allow_tf32=False),
        ExitStack() as stack,
    ):
        stack.callback(free_cores.reset, free_cores.set(cores))
        stack.callback(torch.set_flush_denormal, _flushes_denormals())
        torch.set_flush_denormal(True)
        yield


@contextmanager
def peak_memory() -> Iterator[Callable[[], float]]:
    """Yields a function for the most megabytes that the process has held. It looks 20 times a
    second, since not every system keeps that figure.
    """
    process, ended, peak = psutil.Process(), threading.Event(), 0

    def look() -> float:
        nonlocal peak
        peak = max(peak, process.memory_info().rss)
        return peak / 2**20

    def watch() -> None:
        while not ended.wait(0.05):
            look()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield look
    finally:
        ended.set()


def environment(device: torch.device) -> dict[str, Any]:
    """What a run records about where it was made."""
    on_gpu = device.type == "cuda"
    return {
        "device": torch.cuda.get_device_name(device) if on_gpu else f"CPU ({platform.machine()})",
        "threads": torch.get_num_threads(),
        "versions": {
            "listlab": __version__,
            "python": platform.python_version(),
            **{one.__name__: str(one.__version__) for one in (torch, numpy, scipy)},
        },
    }
