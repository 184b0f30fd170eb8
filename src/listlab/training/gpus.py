"""Give a job a GPU of its own, if it may have one and torch can use it."""

import os
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
import torch
from filelock import FileLock, Timeout

from listlab.logs import logger

# SLURM sets one of these at least, for a job that it has granted a GPU.
_GRANTED = ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS")


@contextmanager
def claim_slot(names: list[str], folder: Path) -> Iterator[int]:
    """Wait for one of the named slots and hold it. The lock ends with the process at the latest."""
    folder.mkdir(parents=True, exist_ok=True)
    while True:
        for slot, name in enumerate(names):
            try:
                held = FileLock(folder / f"{name}.lock").acquire(blocking=False)
            except Timeout:
                continue
            with held:
                yield slot
            return
        time.sleep(0.2)


def _lock_names() -> dict[int, str]:
    """By the index of each GPU that this process may use."""
    job = os.environ.get("SLURM_JOB_ID", "")
    if job and not any(os.environ.get(name) for name in _GRANTED):
        return {}
    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",")[:count] if visible else map(str, range(count))
    # Two allocations on one node may each know their GPU as 0, and nodes may share TMPDIR.
    prefix = f"{socket.gethostname()}-{job}"
    return {index: f"{prefix}-{name}".replace("/", "-") for index, name in enumerate(names)}


def _works(device: torch.device) -> bool:
    """Torch also counts a card that its build has no code for, or whose driver is too old."""
    try:
        ones = torch.ones(8, 8, device=device)
        (ones @ ones).sum().item()
    except (AssertionError, RuntimeError) as error:
        cause = str(error).strip().partition("\n")[0]
        logger.warning(f"Torch cannot use GPU {device.index} ({cause}); using another or the CPU.")
        return False
    return True


@contextmanager
def claim_device(wants_gpu: bool) -> Iterator[torch.device]:
    names = _lock_names() if wants_gpu else {}
    while names:
        user = psutil.Process().username().replace("\\", "-")
        folder = Path(tempfile.gettempdir(), f"listlab-gpus-{user}")
        with claim_slot(list(names.values()), folder) as slot:
            device = torch.device("cuda", list(names)[slot])
            if _works(device):
                with torch.cuda.device(device):
                    yield device
                return
        del names[device.index]
    yield torch.device("cpu")
