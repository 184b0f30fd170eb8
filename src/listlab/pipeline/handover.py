"""Start the warm process, and hand jobs to it. A job's script imports little else."""

import atexit
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from listlab.pipeline.job_log import label_of

# A library that had started threads, or a GPU's driver, could not be used after a fork.
_THREADS = [f"{name}_NUM_THREADS" for name in ("OMP", "MKL", "OPENBLAS", "GOTO", "NUMEXPR")]
_NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
_FORKABLE = dict.fromkeys(_THREADS, "1") | _NO_GPU
_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
_CLEAN_UP_SECONDS = 5


def start_warm_process(cores: int, modules: Iterable[str]) -> str | None:
    """Its address, in a folder that only this user can enter. Only Linux forks safely."""
    if sys.platform != "linux":
        return None
    folder = tempfile.TemporaryDirectory(prefix="listlab-")
    atexit.register(folder.cleanup)
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(address := f"{folder.name}/jobs")
        except OSError:  # a socket's path has about 100 characters at most
            return None
        listener.listen(socket.SOMAXCONN)
        arguments = [str(listener.fileno()), str(cores), *modules]
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "listlab.pipeline.warm", *arguments],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env=os.environ | _FORKABLE,
        )
    atexit.register(process.kill)
    return address


def _connect(job: dict[str, Any]) -> Connection | None:
    may_use_gpu = job["compute"]["gpu"] != "off" and any(Path(one).exists() for one in _GPU_DRIVERS)
    if not job["warm"] or may_use_gpu:
        return None
    with socket.socket(socket.AF_UNIX) as client:
        return None if client.connect_ex(job["warm"]) else Connection(client.detach())


def run_job(snakemake: Any) -> None:
    """In a fork of the warm process or, where there is none, as on a cluster, in this one."""
    request = {
        "job": snakemake.params.job,
        "threads": snakemake.threads,
        "memory_mb": snakemake.resources.mem_mb,
        "label": label_of(snakemake),
        "log": snakemake.log[0],
        "environment": os.environ | _NO_GPU,
    }
    if (server := _connect(request["job"])) is None:
        from listlab.pipeline.job import run

        return run(request, lambda: 1)
    try:
        server.send(request)
        status = server.recv()
    except KeyboardInterrupt:
        server.poll(_CLEAN_UP_SECONDS)
        status = 130
    except (EOFError, OSError):  # the warm process was killed
        status = 137
    sys.exit(status if status >= 0 else 128 - status)
