"""The package's logger. Its records go to the host's handlers or, without any, to stderr."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger("listlab")
# Enables progress lines, and differs from every standard level that a host may set.
_DEFAULT_LEVEL = logging.INFO - 1


def _has_other_handlers() -> bool:
    return len(logger.handlers) > 1 or (logger.propagate and logging.root.hasHandlers())


def is_enabled(level: int) -> bool:
    """Whether `level` is logged. The root's level applies once the host has given it handlers."""
    follows_root = logger.level == _DEFAULT_LEVEL and logger.propagate and logging.root.handlers
    return bool((logging.root if follows_root else logger).isEnabledFor(level))


class _FallbackHandler(logging.Handler):
    """Looks up `sys.stderr` for each record, since notebooks replace it."""

    def emit(self, record: logging.LogRecord) -> None:
        if not _has_other_handlers():
            print(self.format(record), file=sys.stderr, flush=True)


@contextmanager
def redirect_logs(*handlers: logging.Handler) -> Iterator[None]:
    """Send records to `handlers` alone, or to stderr if there are none, and not to the root."""
    propagates, logger.propagate = logger.propagate, False
    for handler in handlers:
        logger.addHandler(handler)
    try:
        yield
    finally:
        logger.propagate = propagates
        for handler in handlers:
            logger.removeHandler(handler)


logger.addHandler(_FallbackHandler())
logger.addFilter(lambda record: is_enabled(record.levelno))
if logger.level == logging.NOTSET:
    logger.setLevel(_DEFAULT_LEVEL)
