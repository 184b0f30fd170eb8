"""Tune a process that listlab owns: the command, or a job. The library never calls this."""

import atexit
import ctypes
import gc
import platform
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def _skip_final_collection() -> None:
    # Triton, which the CUDA build of torch imports, reports uncollected objects as leaks.
    if "triton" not in sys.modules:
        gc.freeze()


def tune_process() -> None:
    """Change the garbage collector's and glibc's thresholds for the rest of the process."""
    # Scanning torch's many objects, on import and on exit, would take seconds.
    gc.set_threshold(100_000)
    atexit.register(_skip_final_collection)
    if platform.libc_ver()[0] == "glibc":
        # By default glibc returns every large tensor to the kernel, and each training step or
        # chunk of queries then pays for the page faults again.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 128 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 << 20)
        # A per-thread arena would be too small for such tensors.
        libc.mallopt(_M_ARENA_MAX, 1)
