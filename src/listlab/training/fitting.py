"""Build and fit one model."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import psutil
import torch

from listlab.config.settings import Settings, Size
from listlab.errors import UserError
from listlab.logs import logger
from listlab.models.base import Model, Session, TrainingData


@dataclass(frozen=True)
class Recipe:
    """A model's name, class and settings."""

    name: str
    cls: type[Model]
    settings: Settings

    @classmethod
    def of(cls, model: Model) -> "Recipe":
        return cls(model.registered_as, type(model), model.settings)

    def changed(self, changes: dict[str, Any]) -> "Recipe":
        return replace(self, settings=self.settings.changed(changes, f"params.{self.name}"))

    def following(self, changes: Mapping[str, Any]) -> "Recipe":
        """With those of `changes` that its other settings allow. The user chose none of them."""
        with suppress(UserError):
            return self.changed(dict(changes))
        recipe = self
        for key, value in changes.items():
            try:
                recipe = recipe.changed({key: value})
            except UserError:
                logger.warning(f"{key}: {value} does not go with the other settings; left out")
        return recipe

    def build(self, data: TrainingData, device: torch.device) -> Model:
        model = self.cls(self.settings, data)
        model.registered_as = self.name
        return model.to(device if self.settings.card.gpu else "cpu")


def check_memory(recipe: Recipe, size: Size, limit_mb: int | None = None) -> None:
    """Refuse at once a model that the job, or else the machine, has too little memory for."""
    need, limit = recipe.settings.dense_bytes(size), psutil.virtual_memory().total
    limit = min(limit_mb * 10**6, limit) if limit_mb else limit
    if need > limit:
        raise UserError(
            f"Model '{recipe.name}' needs about {need / 1e9:.3g} GB for {size.items:,} items, and "
            f"its job has {limit / 1e9:.3g} GB; give it more memory, filter the items or take it "
            "out of 'models'."
        )


@torch.enable_grad()
def fit(recipe: Recipe, data: TrainingData, session: Session, device: torch.device) -> Model:
    torch.manual_seed(session.seed)
    try:
        model = recipe.build(data, device)
        model.fit_seed = session.seed
        model.fit(session)
        return model.ready()
    except (MemoryError, RuntimeError) as error:
        # Torch has no exception class for the CPU's allocator.
        if isinstance(error, RuntimeError) and "can't allocate memory" not in str(error):
            raise
        raise UserError(
            f"Model '{recipe.name}' needs more memory than there is for {data.lists.n_items:,} "
            "items; lower its sizes, such as width, max_length or negatives, or filter the items."
        ) from error
