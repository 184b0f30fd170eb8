"""Run a job's work with its output in its log, and end a failure with one sentence."""

import logging
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any

from listlab.errors import UserError
from listlab.logs import redirect_logs
from listlab.process import tune_process

ERROR_MARK = "Error: "
_ECHO_SECONDS = 5.0


class _EveryFewSeconds(logging.Filter):
    shown = -_ECHO_SECONDS

    def filter(self, record: logging.LogRecord) -> bool:
        if is_time := time.monotonic() - self.shown >= _ECHO_SECONDS:
            self.shown = time.monotonic()
        return is_time or record.levelno >= logging.WARNING


def _attempt(work: Callable[[], None], label: str, path: Path) -> None:
    # Jobs run side by side, so the terminal gets a line now and then, and no bar.
    echo = logging.StreamHandler(sys.stderr)
    echo.setFormatter(logging.Formatter("[%(job)s] %(message)s", defaults={"job": label}))
    echo.addFilter(_EveryFewSeconds())
    with path.open("w", buffering=1, encoding="utf-8", errors="backslashreplace") as log:
        try:
            with (
                redirect_logs(logging.StreamHandler(log), echo),
                redirect_stdout(log),
                redirect_stderr(log),
            ):
                work()
        except UserError:
            raise
        except Exception as error:
            from listlab.models.registry import last_own_line

            place = last_own_line(error)
            if isinstance(error, OSError) and not place:
                raise
            traceback.print_exc(file=log)
            cause = f"{error!r} in {place}" if place else repr(error)
            raise UserError(f"'{label}' failed with {cause}; the traceback is in {path}.") from None


def label_of(snakemake: Any) -> str:
    return " ".join([snakemake.rule, *snakemake.wildcards])


def logged(snakemake: Any, work: Callable[[], None]) -> None:
    run_logged(work, label_of(snakemake), Path(snakemake.log[0]))


def run_logged(work: Callable[[], None], label: str, log: Path) -> None:
    tune_process()
    try:
        return _attempt(work, label, log)
    except KeyboardInterrupt:
        sys.exit(130)
    except UserError as error:
        message = str(error)
    except OSError as error:
        message = (
            f"{error}; check the disk's space and permissions and run again, "
            "which keeps all finished work."
        )
    print(ERROR_MARK + message, file=sys.stderr)
    # On a full disk the log cannot take the message.
    with suppress(OSError), log.open("a", encoding="utf-8", errors="backslashreplace") as file:
        print(ERROR_MARK + " ".join(message.splitlines()), file=file)
    sys.exit(1)
