"""Compiled loops, and the random draws within them.

The loops run on one thread: lock-free parallel SGD would not repeat itself.
"""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import binding, ir
from numba.extending import intrinsic
from platformdirs import user_cache_path

# Lets sums vectorise, but keeps NaN and infinity, by which divergence is noticed.
FAST = {"reassoc", "contract", "arcp", "nsz"}


def _describe_target_cpu() -> str:
    """The CPU that Numba compiles for: the host's, unless its configuration names another."""
    config = vars(numba.config)
    host = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    return repr((host, config["CPU_NAME"], config["CPU_FEATURES"]))


@cache
def _get_cache_directory(source: str) -> str:
    """Keyed by the CPU, the kernel's `source` file, and the files of `ops`, which it may inline.

    Numba watches only `source`, so it would run old code after an edit here. It also numbers a
    kernel's cache files without a lock, so nodes that share a home could load each other's code.
    """
    files = [Path(source), *sorted(Path(__file__).parent.glob("*.py"))]
    content = b"".join(file.read_bytes() for file in files) + _describe_target_cpu().encode()
    base = vars(numba.config)["CACHE_DIR"] or user_cache_path("listlab") / "numba"
    return str(Path(base, hashlib.sha256(content).hexdigest()[:16]))


def kernel[F: Callable[..., Any]](**options: Any) -> Callable[[F], F]:
    """`numba.njit`, cached on disk. A kernel may call those of its own file and of `ops`."""

    def compile_later(function: F) -> F:
        config = vars(numba.config)
        before, config["CACHE_DIR"] = (
            config["CACHE_DIR"],
            _get_cache_directory(function.__code__.co_filename),
        )
        try:
            # A wrapper for callers in C would only add to the time that compiling takes.
            common = {"cache": True, "nogil": True, "no_cfunc_wrapper": True}
            compiled: F = numba.njit(**common, **options)(function)  # type: ignore[call-overload]
        finally:
            config["CACHE_DIR"] = before
        return compiled

    return compile_later


@intrinsic
def _prefetch(context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, number = builder.inttoptr(arguments[0], ir.IntType(8).as_pointer()), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind)
        # For writing, into the nearest cache, and as data.
        builder.call(function, [pointer, number(1), number(3), number(1)])

    return numba.void(address), generate


@kernel(inline="always")
def prefetch(table: np.ndarray, row: int) -> None:
    """Start loading a row that is needed soon. Waiting for memory is most of an SGD step."""
    start = np.int64(table.ctypes.data) + row * table.strides[0]
    for offset in range(0, table.strides[0], 64):
        _prefetch(start + offset)  # type: ignore[call-arg]


def draw_seed() -> np.ndarray:
    """The state for `uniform`, from torch's generator, which the trainer seeds."""
    return torch.randint(2**62, (1,)).numpy().astype(np.uint64)


@kernel(inline="always")
def uniform(state: np.ndarray, n: int) -> int:
    """A whole number in [0, n), by the SplitMix64 generator."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    z = state[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(((z >> np.uint64(32)) * np.uint64(n)) >> np.uint64(32))  # type: ignore[return-value]


@kernel(inline="always")
def outside(state: np.ndarray, indices: np.ndarray, start: int, stop: int, n_items: int) -> int:
    """A uniform item that is not in the sorted `indices[start:stop]`; -1 if there is none."""
    free = n_items - (stop - start)
    if free == 0:
        return -1
    # The r-th free item is r plus the number of taken items with at most r free ones below.
    rank, below = uniform(state, free), 0
    for position in range(stop - start):
        below += indices[start + position] - position <= rank
    return rank + below
