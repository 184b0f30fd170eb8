"""Make one result: run its stage in a draft folder, check that its key still holds, and publish."""

import shutil
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import validate_call
from threadpoolctl import threadpool_limits

from listlab import storage
from listlab.config.study import Compute
from listlab.errors import UserError
from listlab.logs import logger
from listlab.pipeline.job_log import run_logged
from listlab.pipeline.stage import Stage, Workspace
from listlab.store.code import CodeDigests, own_files
from listlab.store.digests import fingerprint, raw_digest, unchanged
from listlab.store.locks import lock_for_run
from listlab.store.reads import ReadWatcher
from listlab.store.results import SCRATCH, is_current, publish, read_contents, stamps


def _check_key(job: dict[str, Any]) -> None:
    """A file or code that changed after planning would put another result under this key."""
    for path, download, digest in job["files"]:
        if raw_digest(path, download) != digest:
            raise UserError(f"{path} changed during the run; run the same command again.")
    starts, digest = job["code"]
    if CodeDigests().of(*starts) != digest:
        raise UserError("The job's code changed during the run; run the same command again.")


def _watch_reads(job: dict[str, Any], scratch: Path) -> ReadWatcher | None:
    """Only a user's model can read files that its key does not cover."""
    if not (own := job["arguments"].get("own")):
        return None
    record = scratch / "reads.json"
    if record.exists() and not unchanged(storage.read_json(record)):
        shutil.rmtree(scratch)
    return ReadWatcher(record, [path for file in own.values() for path in own_files(Path(file))])


def make(job: dict[str, Any], threads: int, memory_mb: int, cores: Callable[[], int]) -> None:
    """`job` is what `Schedule` describes."""
    store, stage_name = job["store"], job["code"][0][0]
    folder, inputs = store / job["result"], stamps(store, job["inputs"])
    redo = storage.read_json(job["redo"])
    forced, replace, contents = (
        job["result"] in redo["results"],
        folder.exists(),
        read_contents(folder),
    )
    if not forced and contents and is_current(folder, contents, inputs):
        return logger.info("its inputs came out the same, so its result stands")
    stage: Stage = resolve_name(stage_name)
    scratch = store / SCRATCH / job["scratch"]
    stamp = fingerprint(job["scratch"], inputs, forced and redo["start"])
    watcher = _watch_reads(job, scratch)
    with storage.draft_folder(folder) as draft:
        workspace = Workspace(
            draft, scratch, stamp, threads, cores, memory_mb, Compute(**job["compute"])
        )
        validate_call(stage.function)(workspace, **job["arguments"])
        reads = watcher.finish() if watcher else {}
        _check_key(job)
        journal = f"{SCRATCH}/{scratch.name}" if stage.budget else None
        publish(draft, folder, inputs, reads, replace, journal)
    if not stage.budget:
        shutil.rmtree(scratch, ignore_errors=True)


def run(request: dict[str, Any], cores: Callable[[], int]) -> None:
    """`request` is what a job's script hands over."""
    threads = request["threads"]
    if threads > 1:  # the libraries that a warm process has loaded are set to one
        threadpool_limits(threads)

    def work() -> None:
        # A job can outlive its run, and so holds the lock itself.
        with lock_for_run(request["job"]["store"]):
            make(request["job"], threads, request["memory_mb"], cores)

    run_logged(work, request["label"], Path(request["log"]))
