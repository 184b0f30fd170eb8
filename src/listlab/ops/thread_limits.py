"""Limit the process's thread pools, and restore them however the callers' threads overlap."""

import math
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import repeat
from typing import Any

import scipy.linalg  # noqa: F401 (a BLAS can be limited only once it is loaded)
import torch
from threadpoolctl import OpenBLASController, ThreadpoolController

_lock = threading.Lock()
# The limit of each open `limit_blas_threads` block, and each library's count before the first.
_blas_limits: list[int] = []
_host_blas_counts: list[int] = []
# By thread id: torch's thread count before that thread's outermost `limit_torch_threads` block.
_host_torch_counts: dict[int, int] = {}


@cache
def _find_blas_libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_blas_threads(counts: Iterable[int]) -> None:
    for library, count in zip(_find_blas_libraries(), counts, strict=False):
        library.set_num_threads(count)
    # Otherwise threadpoolctl ignores other threads, one of which may be the last to leave.
    OpenBLASController.clear_controlling_thread()


@contextmanager
def limit_blas_threads(count: int = 1) -> Iterator[None]:
    """NumPy, SciPy and torch each have threads that spin as they wait, and starve the rest.

    BLAS has one limit per process, so the least `count` of all open blocks applies.
    """
    with _lock:
        if not _blas_limits:
            _host_blas_counts[:] = (library.num_threads for library in _find_blas_libraries())
        if count < min(_blas_limits, default=math.inf):
            _set_blas_threads(repeat(count))
        _blas_limits.append(count)
    try:
        yield
    finally:
        with _lock:
            _blas_limits.remove(count)
            if not _blas_limits:
                # A count that the host has changed meanwhile stays as it is.
                current = (library.num_threads for library in _find_blas_libraries())
                pairs = zip(_host_blas_counts, current, strict=True)
                _set_blas_threads([before if now == count else now for before, now in pairs])
            elif count < min(_blas_limits):
                _set_blas_threads(repeat(min(_blas_limits)))


def set_torch_threads(count: int) -> None:
    """Set the calling thread's count, which torch also makes the default of new threads."""
    if torch.get_num_threads() != count:
        torch.set_num_threads(count)


@contextmanager
def limit_torch_threads(count: int) -> Iterator[None]:
    """Run the calling thread's torch operations on `count` threads."""
    thread_id = threading.get_ident()
    with _lock:
        previous = torch.get_num_threads()
        if is_outermost := thread_id not in _host_torch_counts:
            # A thread that starts during another's block inherits that limit, not the host's.
            previous = next(iter(_host_torch_counts.values()), previous)
            _host_torch_counts[thread_id] = previous
        # The outermost block also sets MKL's count, which torch does not report.
        (torch.set_num_threads if is_outermost else set_torch_threads)(count)
    try:
        yield
    finally:
        with _lock:
            set_torch_threads(previous)
            if is_outermost:
                del _host_torch_counts[thread_id]
