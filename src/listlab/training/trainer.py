"""The one trainer: epochs, early stopping on validation, weight averaging and resumption."""

import math
import time
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from listlab.config.settings import GradientSettings, IterativeSettings
from listlab.errors import UserError
from listlab.logs import logger
from listlab.models.base import Model, section
from listlab.training import checkpoint
from listlab.training.checkpoint import Arrays, Progress
from listlab.training.devices import configure_precision
from listlab.training.session import Session, epoch_progress
from listlab.training.validation import validate


class IterativeModel[T: IterativeSettings](Model[T]):
    """A model that is fitted epoch by epoch. It takes all its randomness from torch."""

    def optimisers(self) -> list[Optimizer]:
        return []

    def train_epoch(self, optimisers: list[Optimizer]) -> float:
        """One pass; returns its mean loss."""
        raise NotImplementedError

    def fit(self, session: Session) -> None:
        train(self, session)


class GradientModel[G: GradientSettings](IterativeModel[G]):
    """A model that gives its batches and their loss, and is trained by Adam."""

    betas = (0.9, 0.999)

    def batches(self) -> Iterable[Any]:
        raise NotImplementedError

    def loss(self, batch: Any) -> Tensor:
        raise NotImplementedError

    def adam(self, parameters: Iterable[Any], rate: float | None = None) -> Optimizer:
        settings = self.settings
        return torch.optim.Adam(
            parameters,
            rate or settings.learning_rate,
            self.betas,
            settings.adam_epsilon,
            weight_decay=settings.weight_decay or settings.decoupled_decay,
            decoupled_weight_decay=not settings.weight_decay,
            fused=True,
        )

    def optimisers(self) -> list[Optimizer]:
        return [self.adam(self.parameters())]

    def train_epoch(self, optimisers: list[Optimizer]) -> float:
        return run_steps(optimisers[0], map(self.loss, self.batches()))


def run_steps(optimiser: Optimizer, losses: Iterable[Tensor]) -> float:
    """One step for each of the lazily computed `losses`. The host waits only once, at the end."""
    seen = []
    for loss in losses:
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        seen.append(loss.detach())
    return float(torch.stack(seen).mean()) if seen else 0.0


def _average(average: Arrays, current: Arrays, decay: float, epoch: int) -> Arrays:
    if not average:
        return current
    # Corrected as in Adam, so that the first epoch does not linger.
    share = (1 - decay) / (1 - decay**epoch)
    return {
        name: value + (1 - share) * (average[name] - value)
        if np.issubdtype(value.dtype, np.floating)
        else value
        for name, value in current.items()
    }


class _Stage:
    """One run of epochs, from the model's present weights to the best ones."""

    def __init__(self, model: IterativeModel, session: Session, name: str, epochs: int) -> None:
        self.model, self.session, self.name, self.epochs = model, session, name, epochs
        self.optimisers = model.optimisers()
        self.progress = Progress(finished=epochs == 0)
        self.best: Arrays = {}
        self.average: Arrays = {}
        self.path = session.checkpoints / f"{name}.safetensors" if session.checkpoints else None

    def resume(self) -> bool:
        stored = checkpoint.load(self.path, self.session.stamp) if self.path else None
        if stored is None:
            return False
        self.progress, arrays = stored
        self.model.restore(section(arrays, "model"))
        checkpoint.restore_optimisers(self.optimisers, section(arrays, "optimisers"))
        self.best, self.average = section(arrays, "best"), section(arrays, "average")
        logger.info("Resuming '%s' after epoch %d", self.name, self.progress.epoch)
        return True

    def save(self) -> None:
        if self.path:
            groups = {
                "model": self.model.snapshot(copy=False),
                "optimisers": checkpoint.optimiser_state(self.optimisers),
                "best": self.best,
                "average": self.average,
            }
            checkpoint.save(self.path, self.session.stamp, self.progress, groups)

    def check(self) -> float | None:
        """Validate the weights that would be kept, and keep them if they are the best so far."""
        if self.session.validation is None:
            return None
        model, progress = self.model, self.progress
        current = model.snapshot()
        if self.average:
            model.restore(self.average)
        value = validate(model, self.session.validation)
        if self.average:
            model.restore(current)
        progress.stale += 1
        if value > progress.best_value:
            progress.best_value, progress.best_epoch, progress.stale = value, progress.epoch, 0
            self.best = self.average or current
        return value

    def run_epoch(self) -> dict[str, Any]:
        model, progress, settings = self.model, self.progress, self.model.settings
        progress.epoch += 1
        # Seeding every epoch afresh lets a resumed fit draw what an unbroken one would.
        entropy = [self.session.seed, zlib.crc32(self.name.encode()), progress.epoch]
        torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))
        started = time.perf_counter()
        with configure_precision(allow_tf32=True):
            loss = model.train().train_epoch(self.optimisers)
        seconds = time.perf_counter() - started
        if not math.isfinite(loss):
            raise UserError(
                f"{settings.card.label} diverged in epoch {progress.epoch} (its loss is {loss}); "
                "lower its learning_rate or take it out of 'models' and run again, which keeps all "
                "finished runs."
            )
        if settings.averaging:
            self.average = _average(
                self.average, model.snapshot(), settings.averaging, progress.epoch
            )
        last = progress.epoch >= self.epochs
        value = self.check() if last or progress.epoch % settings.validate_every == 0 else None
        progress.finished = last or progress.stale >= settings.patience
        row = {
            "stage": self.name,
            "epoch": progress.epoch,
            "loss": loss,
            "validation": value,
            "seconds": seconds,
        }
        progress.curve.append(row)
        return row


def train(
    model: IterativeModel, session: Session, name: str = "train", max_epochs: int | None = None
) -> None:
    """Leave `model` with the weights of its best epoch; a refit runs that many epochs instead.

    A model may train in several named stages. A later stage, which gives its own `max_epochs`,
    keeps the weights that it started from unless an epoch beats them.
    """
    note = f"best epoch ({name})"
    epochs = model.settings.max_epochs if max_epochs is None else max_epochs
    stage = _Stage(
        model, session, name, int(session.previous.notes[note]) if session.previous else epochs
    )
    if stage.resume():
        for row in stage.progress.curve:
            session.observer(row)
    elif max_epochs is not None:
        stage.check()
    saved = time.monotonic()
    with epoch_progress(model.settings.card.label, stage.progress.epoch, stage.epochs) as show:
        while not stage.progress.finished:
            row = stage.run_epoch()
            if time.monotonic() - saved >= session.checkpoint_seconds:
                stage.save()
                saved = time.monotonic()
            show(row)
            session.observer(row)
    if kept := stage.best or stage.average:
        model.restore(kept)
    model.notes[note] = stage.progress.best_epoch if session.validation else stage.progress.epoch
    session.curve += stage.progress.curve
