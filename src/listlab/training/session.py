"""How a fit shows its progress: a bar on a terminal or in a notebook, and plain lines in a log."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from listlab.logs import is_enabled, logger
from listlab.models.base import Session

__all__ = ["Session", "epoch_progress"]


def _figures(row: dict[str, Any]) -> str:
    validation = "" if row["validation"] is None else f", validation {row['validation']:.4f}"
    return f"loss {row['loss']:.4f}{validation}"


@contextmanager
def epoch_progress(label: str, done: int, total: int) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Yields the function to call with each new row of the learning curve."""
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    if not (watched and is_enabled(logging.INFO)):
        yield lambda row: logger.info(
            "%s epoch %d: %s, %.1f s", row["stage"], row["epoch"], _figures(row), row["seconds"]
        )
        return
    with tqdm(desc=label, initial=done, total=total, unit="epoch") as bar:

        def show(row: dict[str, Any]) -> None:
            bar.set_postfix_str(_figures(row), refresh=False)
            bar.update()

        yield show
        bar.total = bar.n  # stopping early is finishing
