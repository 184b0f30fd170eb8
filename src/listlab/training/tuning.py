"""Search a model's declared space with Optuna, on validation alone.

Finished trials are kept in a journal. Each trial's sampler is seeded by its number and is shown
the journal, so a search that was interrupted goes on exactly as an unbroken one would.
"""

import math
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState, create_trial

from listlab import storage
from listlab.config.settings import Range, Settings
from listlab.errors import UserError
from listlab.logs import logger
from listlab.models.base import Session

Trial = dict[str, Any]
_RANDOM_TRIALS = 5
_WARM_UP_VALIDATIONS = 5


def _distribution(space: Range | tuple[Any, ...]) -> BaseDistribution:
    if not isinstance(space, Range):
        return CategoricalDistribution(space)
    if isinstance(space.low, int) and isinstance(space.high, int):
        return IntDistribution(space.low, space.high, log=space.log)
    return FloatDistribution(space.low, space.high, log=space.log)


def _replay(trials: list[Trial], spaces: dict[str, BaseDistribution], seed: int) -> optuna.Study:
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(
            seed=(seed * 100_003 + len(trials)) % 2**32, n_startup_trials=_RANDOM_TRIALS
        ),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=_WARM_UP_VALIDATIONS),
    )
    for trial in trials:
        # The first trial, of the defaults, sets nothing, and may lie outside the space.
        study.add_trial(
            create_trial(
                state=TrialState[trial["state"].upper()],
                value=trial["value"],
                params=trial["changes"],
                distributions={name: spaces[name] for name in trial["changes"]},
                intermediate_values=dict(enumerate(trial["curve"])),
            )
        )
    return study


def _run(
    trial: optuna.Trial,
    settings: Settings,
    session: Session,
    objective: Callable[[Settings, Session], float],
) -> Trial:
    curve: list[float] = []

    def observer(row: dict[str, Any]) -> None:
        session.observer(row)
        if row["validation"] is not None:
            trial.report(row["validation"], len(curve))
            curve.append(row["validation"])
            if trial.should_prune():
                raise optuna.TrialPruned

    outcome: Trial = {"changes": trial.params, "curve": curve, "value": None}
    try:
        stamp = f"{session.stamp}/{trial.number}"
        value = objective(
            settings.changed(trial.params, "tuning"),
            replace(session, observer=observer, stamp=stamp, curve=[]),
        )
    except optuna.TrialPruned:
        return {**outcome, "state": "pruned"}
    except UserError as error:  # diverged, or a mix of settings that the model refuses
        return {**outcome, "state": "fail", "error": str(error)}
    return {**outcome, "state": "complete", "value": value}


@contextmanager
def _silence_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


@_silence_optuna()
def search(
    settings: Settings,
    pinned: list[str],
    budget: int,
    session: Session,
    objective: Callable[[Settings, Session], float],
    journal: Path | None,
) -> dict[str, Any]:
    """The best changes to `settings`, and all trials. A larger budget goes on from the journal."""
    spaces = {
        name: _distribution(space)
        for name, space in settings.card.search.items()
        if name not in pinned
    }
    kept = storage.read_json(journal) if journal and journal.exists() else {}
    trials: list[Trial] = kept["trials"][:budget] if kept.get("stamp") == session.stamp else []
    while len(trials) < budget:
        trial = _replay(trials, spaces, session.seed).ask(spaces if trials else {})
        trials.append(_run(trial, settings, session, objective))
        if journal:
            storage.write_json(journal, {"stamp": session.stamp, "trials": trials})
        if session.checkpoints:
            shutil.rmtree(session.checkpoints, ignore_errors=True)
        state, value = trials[-1]["state"], trials[-1]["value"]
        logger.info(f"trial {len(trials)}/{budget}: {state}, validation {value}, {trial.params}")
    best = max(trials, key=lambda trial: -math.inf if trial["value"] is None else trial["value"])
    if best["value"] is None:
        raise UserError(best["error"])
    return {"changes": best["changes"], "value": best["value"], "trials": trials}
