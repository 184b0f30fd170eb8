from dataclasses import replace

import pytest
from support import demo

from listlab.errors import UserError
from listlab.models.registry import MODELS
from listlab.training import validation
from listlab.training.session import Session
from listlab.training.tuning import search

SETTINGS = MODELS["rp3beta"](alpha=0.1)


def tune(folder, budget=12, pinned=(), die_at=None, stamp="a", calls=None):
    calls = [] if calls is None else calls

    def objective(settings, session):
        calls.append(settings)
        if len(calls) == die_at:
            raise KeyboardInterrupt
        if settings.beta > 1.7:
            raise UserError("diverged")
        value = 1 - abs(settings.alpha - 1)
        for _ in range(8):
            session.observer({"validation": value})
        return value

    return search(
        SETTINGS, list(pinned), budget, Session(stamp=stamp), objective, folder / "journal.json"
    )


def test_the_search_starts_from_the_defaults_prunes_and_keeps_the_best(tmp_path):
    best = tune(tmp_path, 20)
    assert (best["trials"][0]["changes"], best["trials"][0]["value"]) == ({}, pytest.approx(0.1))
    assert len(best["trials"]) == 20 and {trial["state"] for trial in best["trials"]} >= {
        "complete",
        "pruned",
    }
    assert best["value"] == max(trial["value"] or 0 for trial in best["trials"]) > 0.8
    assert best["changes"]["alpha"] == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("die_at", [1, 4, 9])
def test_an_interrupted_search_ends_as_an_unbroken_one(tmp_path, die_at):
    with pytest.raises(KeyboardInterrupt):
        tune(tmp_path, die_at=die_at)
    calls = []
    assert tune(tmp_path, calls=calls) == tune(tmp_path / "unbroken")
    assert len(calls) == 12 - (die_at - 1)


def test_a_journal_of_other_settings_is_not_reused(tmp_path):
    tune(tmp_path, 3)
    calls = []
    tune(tmp_path, 3, stamp="b", calls=calls)
    assert len(calls) == 3


def test_what_the_user_set_is_not_searched(tmp_path):
    calls = []
    tune(tmp_path, pinned=["alpha"], calls=calls)
    assert {settings.alpha for settings in calls} == {0.1} and len(
        {settings.beta for settings in calls}
    ) == 12


@pytest.mark.parametrize("learns", [True, False])
def test_a_trial_is_scored_on_common_targets_that_it_did_not_learn_from(monkeypatch, learns):
    train, holdout = demo()[0], replace(demo()[1], core=6)
    shown, scored = [], []
    monkeypatch.setattr(validation, "validate", lambda model, part: scored.append(part) or 0.5)
    validation.trial_value(shown.append, holdout, train, learns)
    common = holdout.queries[train.item_counts[holdout.targets.items] >= 6]
    assert 0 < len(common) < len(holdout.queries)
    assert sorted(query for part in scored for query in part.queries) == common.tolist()
    for seen, part in zip(shown, scored, strict=True):
        assert set(seen.queries).isdisjoint(part.queries) == learns
