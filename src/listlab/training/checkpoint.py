"""The state of an unfinished fit, in one atomic file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.optim import Optimizer

from listlab import storage
from listlab.errors import UserError
from listlab.models.base import section

Arrays = dict[str, np.ndarray]


@dataclass
class Progress:
    epoch: int = 0
    best_epoch: int = 0
    best_value: float = -1.0
    stale: int = 0
    finished: bool = False
    curve: list[dict[str, Any]] = field(default_factory=list)


def optimiser_state(optimisers: list[Optimizer]) -> Arrays:
    return {
        f"{number}.{index}.{name}": value.cpu().numpy()
        for number, optimiser in enumerate(optimisers)
        for index, state in optimiser.state_dict()["state"].items()
        for name, value in state.items()
    }


def restore_optimisers(optimisers: list[Optimizer], arrays: Arrays) -> None:
    for number, optimiser in enumerate(optimisers):
        state: dict[int, dict[str, torch.Tensor]] = {}
        for key, value in section(arrays, str(number)).items():
            index, name = key.split(".", 1)
            state.setdefault(int(index), {})[name] = torch.tensor(value)
        optimiser.load_state_dict({**optimiser.state_dict(), "state": state})


def save(path: Path, stamp: str, progress: Progress, groups: dict[str, Arrays]) -> None:
    header = json.dumps({"stamp": stamp, "progress": asdict(progress)}).encode()
    arrays = {
        f"{group}.{name}": value
        for group, members in groups.items()
        for name, value in members.items()
    }
    storage.write_arrays(path, {"header": np.frombuffer(header, np.uint8), **arrays})


def load(path: Path, stamp: str) -> tuple[Progress, Arrays] | None:
    """The checkpoint, unless it is missing, damaged, or from other settings, data or code."""
    try:
        arrays = storage.read_arrays(path)
    except UserError:
        return None
    header = json.loads(arrays.pop("header").tobytes())
    return (Progress(**header["progress"]), arrays) if header["stamp"] == stamp else None
