"""Which rows each fit sees: choose on validation, then fit again with more rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from listlab.config.base import merge
from listlab.config.data import DEFAULT_SELECT_BY
from listlab.config.settings import ByShape, Settings, Size
from listlab.data.lists import Holdout
from listlab.data.shape import traits
from listlab.data.split import Split
from listlab.data.splitting import PARTS
from listlab.features.items import feature_arrays
from listlab.features.words import word_arrays
from listlab.models.base import Choices, Model, Session, TrainingData
from listlab.training.fitting import Recipe, check_memory, fit
from listlab.training.validation import trial_value

Parts = tuple[str, ...]
TRAINING_ROWS: Parts = PARTS[:1]


@dataclass(frozen=True)
class Fitter:
    """Fits one model on a split. The Python API and the pipeline's jobs both go through it."""

    split: Split
    # The graphs and triples that the model reads.
    arrays: Mapping[str, np.ndarray]
    # A member as fitted on the given parts, so that none has seen rows that the model has not.
    member: Callable[[str, Parts], Model]
    device: torch.device
    memory_mb: int | None = None
    select_by: str = DEFAULT_SELECT_BY

    def _validation(self) -> Holdout:
        return replace(self.split.holdout("valid"), select_by=self.select_by)

    def _data(self, recipe: Recipe, parts: Parts) -> TrainingData:
        check_memory(recipe, Size.of(self.split.stats), self.memory_mb)
        features = feature_arrays(self.split) if recipe.settings.reads_features() else {}
        words = word_arrays(self.split) if recipe.settings.reads_titles() else {}
        members = {name: self.member(name, parts) for name in recipe.settings.parents()}
        return TrainingData(self.split.rows(*parts), {**self.arrays, **features, **words}, members)

    def shaped(self, recipe: Recipe, by_shape: ByShape) -> Recipe:
        """With the defaults that the training rows call for. A refit keeps them."""
        held = traits(self.split.rows(*TRAINING_ROWS)) if by_shape else []
        return recipe.following(merge(*(by_shape.get(trait, {}) for trait in held)))

    def for_test(
        self, recipe: Recipe, session: Session, keep_selection: Callable[[Model], None]
    ) -> Model:
        """The model to test, chosen on validation. `session.curve` gets its learning curve.

        If the split says so, it is then refitted with the validation rows. `keep_selection` is
        given the first fit before it is dropped, since a blend must learn from that one.
        """
        session = replace(_within(session, "selection"), validation=self._validation())
        model = fit(recipe, self._data(recipe, TRAINING_ROWS), session, self.device)
        if self.split.fitted_parts == TRAINING_ROWS:
            return model
        keep_selection(model)
        choices = model.choices()
        del model
        return self.refit(recipe, choices, session, self.split.fitted_parts)

    def refit(
        self, recipe: Recipe, choices: Choices, session: Session, parts: Parts = PARTS
    ) -> Model:
        """Fit on `parts`, repeating what was chosen on validation."""
        session = replace(_within(session, "refit"), validation=None, previous=choices, curve=[])
        return fit(recipe, self._data(recipe, parts), session, self.device)

    def tune(
        self,
        recipe: Recipe,
        pinned: list[str],
        trials: int,
        session: Session,
        journal: Path | None = None,
    ) -> dict[str, Any]:
        """The best changes to the settings that are not `pinned`, and every trial."""
        from listlab.training.tuning import search

        data, validation = self._data(recipe, TRAINING_ROWS), self._validation()

        def objective(settings: Settings, trial: Session) -> float:
            def fit_on(holdout: Holdout) -> Model:
                seen = replace(trial, validation=holdout)
                return fit(replace(recipe, settings=settings), data, seen, self.device)

            return trial_value(fit_on, validation, data.lists, settings.card.learns_from_validation)

        return search(recipe.settings, pinned, trials, session, objective, journal)


def _within(session: Session, folder: str) -> Session:
    """Each fit of a job keeps its checkpoints apart."""
    return replace(session, checkpoints=session.checkpoints and session.checkpoints / folder)


def curve_table(session: Session) -> pd.DataFrame:
    return pd.DataFrame(session.curve, columns=["stage", "epoch", "loss", "validation", "seconds"])


def unpinned(search: Mapping[str, Any], pinned: list[str]) -> dict[str, Any]:
    """What a search chose, less what the user has set for a variant that follows it."""
    return {key: value for key, value in search["changes"].items() if key not in pinned}
