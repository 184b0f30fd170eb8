"""Share the cores among pieces of work that mix compiled loops, NumPy and torch.

Torch's own threads change the order of sums, and so the results. Here a piece runs on one thread
whatever the number of cores, so a job can use idle ones and still give the same figures.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar

import torch

from listlab.ops.thread_limits import limit_blas_threads, limit_torch_threads, set_torch_threads

# Each piece in flight holds memory, and with more the threads would queue for the interpreter.
_MOST = 16
_thread = threading.local()
# Says how many cores the work may use just now. Other jobs come and go, so it is asked often.
free_cores: ContextVar[Callable[[], int]] = ContextVar("free_cores", default=lambda: 1)


def cores() -> int:
    """For work whose result does not depend on it."""
    return max(torch.get_num_threads(), min(free_cores.get()(), _MOST))


def on_threads[T, R](
    work: Callable[[T], R], pieces: Sequence[T], side_by_side: bool = True
) -> Iterator[R]:
    """`map`, with each piece on one thread and several at once. No gradient is kept."""
    if not side_by_side or len(pieces) == 1 or getattr(_thread, "has_piece", False):
        with torch.no_grad():
            yield from map(work, pieces)
        return

    def alone(piece: T) -> R:
        set_torch_threads(1)
        _thread.has_piece = True
        try:
            with torch.no_grad():
                return work(piece)
        finally:
            _thread.has_piece = False

    threads, running = torch.get_num_threads(), deque[Future[R]]()
    with (
        limit_blas_threads(),
        limit_torch_threads(1),
        ThreadPoolExecutor(max(threads, _MOST)) as pool,
    ):
        for piece in pieces:
            room = max(threads, cores())
            while len(running) >= room:
                yield running.popleft().result()
            if room == 1:
                yield alone(piece)
            else:
                running.append(pool.submit(alone, piece))
        while running:
            yield running.popleft().result()
