"""What a run shows on the terminal."""

import logging
import re
import sys
import time
from pathlib import Path

from listlab.pipeline.job_log import ERROR_MARK

_ROUTINE_EVENTS = ("job_info", "group_info", "job_started", "job_finished")
# The last is about the report, which `bundle` has put in place by the time that it is asked for.
_ROUTINE_LINES = (
    "Select jobs to",
    "Touching output",
    "Warning: the following output files of rule",
)


def _worth_showing(record: logging.LogRecord) -> bool:
    text = str(record.msg).strip()
    # A job that ends with status 1 has said why. One that was killed has not.
    explained = "CalledProcessError" in text and text.endswith("exit status 1.")
    routine = getattr(record, "event", None) in _ROUTINE_EVENTS or text.startswith(_ROUTINE_LINES)
    return not (explained or routine)


def hide_routine_lines(logger: logging.Logger) -> None:
    """`--quiet` cannot hide these lines without also hiding the progress count or sbatch's errors.

    Snakemake's log file keeps them, and `--verbose` shows them.
    """
    for handler in logger.handlers:
        if not (isinstance(handler, logging.FileHandler) or logger.isEnabledFor(logging.DEBUG)):
            handler.addFilter(_worth_showing)


def check_submittable(*paths: str | Path) -> None:
    """Cluster executors quote these paths by `repr`, which a shell does not always read back."""
    for path in (str(Path(path).absolute()) for path in paths):
        if "\\" in repr(path) or ("'" in path and ("$" in path or "`" in path)):
            sys.exit(
                f"{ERROR_MARK}Snakemake cannot pass the path {path} safely to a cluster job; "
                "rename it without quotes and backslashes."
            )


class Ending:
    """The last lines of a run: the new table, or why there is none."""

    def __init__(self, report: Path, logs: Path) -> None:
        self.report, self.logs, self.started = report, logs, time.time()

    def _is_new(self, path: Path) -> bool:
        return path.exists() and path.stat().st_mtime >= self.started

    def announce(self) -> None:
        page = self.report / "index.html"
        if self._is_new(page):
            files = (self.report / f"{name}.md" for name in ("comparison", "analyses", "summary"))
            text = "\n".join(file.read_text(encoding="utf-8") for file in files if file.exists())
            # Plain text underlines with underscores. The spaces keep the columns in line.
            text = re.sub(r"<u>(.*?)</u>([^|]*)", r"_\1_\2     ", text)
            print(f"\n{text}\nThe report is {page}", flush=True)

    def explain(self) -> None:
        last_lines = [
            line
            for log in sorted(filter(self._is_new, self.logs.rglob("*.log")))
            for line in log.read_text(encoding="utf-8", errors="replace").splitlines()[-1:]
        ]
        errors = [line for line in last_lines if line.startswith(ERROR_MARK)] or [
            f"{ERROR_MARK}A job was stopped or could not start, as shown above; "
            "run the same command again to continue, with more memory or time if it ran out."
        ]
        print(*dict.fromkeys(errors), sep="\n", file=sys.stderr)
