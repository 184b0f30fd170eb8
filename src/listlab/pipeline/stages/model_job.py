"""What the stages that fit or load a model share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from listlab import storage
from listlab.config.base import parse
from listlab.config.data import DEFAULT_SELECT_BY
from listlab.models.base import Model, Session
from listlab.models.registry import OwnModels, model_class, settings_class
from listlab.pipeline.stage import Workspace
from listlab.store.saved import SELECTION, load_model
from listlab.store.splits import load_split
from listlab.training.devices import fast_math
from listlab.training.fitting import Recipe
from listlab.training.gpus import claim_device
from listlab.training.protocol import TRAINING_ROWS, Fitter, Parts


@dataclass(frozen=True)
class ModelJob:
    job: Workspace
    own: OwnModels
    device: torch.device

    def load(self, result: Path, within: str = "") -> Model:
        return load_model(result / "model" / within, self.own, self.device)

    def recipe(self, name: str, settings: dict[str, Any]) -> Recipe:
        parsed = parse(settings_class(name, self.own), settings, f"params.{name}")
        return Recipe(name, model_class(name, self.own), parsed)

    def fitter(
        self,
        data: Path,
        arrays: list[Path],
        members: dict[str, Path],
        select_by: str = DEFAULT_SELECT_BY,
    ) -> Fitter:
        split = load_split(data)
        read: dict[str, np.ndarray] = {}
        for file in (file for result in arrays for file in result.glob("*.safetensors")):
            read |= storage.read_arrays(file)

        def fitted_on(name: str, parts: Parts) -> Model:
            within = SELECTION if parts == TRAINING_ROWS != split.fitted_parts else ""
            return self.load(members[name], within)

        return Fitter(split, read, fitted_on, self.device, self.job.memory_mb, select_by)

    def session(self, seed: int) -> Session:
        return Session(
            seed,
            checkpoints=self.job.scratch / "checkpoints",
            stamp=self.job.stamp,
            checkpoint_seconds=self.job.compute.checkpoint_seconds,
        )


@contextmanager
def model_job(job: Workspace, own: OwnModels) -> Iterator[ModelJob]:
    with fast_math(job.threads, job.cores), claim_device(job.compute.gpu != "off") as device:
        yield ModelJob(job, own, device)
