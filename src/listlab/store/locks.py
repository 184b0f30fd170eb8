"""Advisory locks on a store. Each ends with its process at the latest."""

import errno
import fcntl
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from listlab.errors import UserError

_UNSUPPORTED = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


@contextmanager
def _lock_file(path: Path, operation: int) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        try:
            fcntl.flock(file, operation)
        except OSError as error:
            # Some cluster file systems have no locks. `clean` then relies on Snakemake's own.
            if error.errno not in _UNSUPPORTED:
                raise
        yield


def lock_for_run(store: Path) -> AbstractContextManager[None]:
    """Shared by every run and job that uses `store`. It waits for a `clean` to end."""
    return _lock_file(store / ".use.lock", fcntl.LOCK_SH)


def lock_for_publishing(store: Path) -> AbstractContextManager[None]:
    """Held from the checks on a served model until it is replaced."""
    return _lock_file(store / ".publish.lock", fcntl.LOCK_EX)


@contextmanager
def lock_for_cleaning(store: Path) -> Iterator[None]:
    """Exclusive use of `store`. Raises UserError if a run is using it."""
    message = (
        f"A run is using this folder, {store.parent}; wait for it to end or, if it was killed, use "
        "`listlab run --unlock` where it was started."
    )
    working_directories = store.absolute().parents[1], store.resolve().parents[1]
    if any(any((directory / ".snakemake/locks").glob("*")) for directory in working_directories):
        raise UserError(message)
    try:
        with _lock_file(store / ".use.lock", fcntl.LOCK_EX | fcntl.LOCK_NB):
            yield
    except BlockingIOError:
        raise UserError(message) from None
