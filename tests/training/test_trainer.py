import numpy as np
import pytest
from support import CPU, demo, fit_demo, recipe

from listlab.config.settings import Size
from listlab.errors import UserError
from listlab.training import trainer
from listlab.training.fitting import Recipe, check_memory, fit
from listlab.training.session import Session
from listlab.training.validation import validate


class Killed(BaseException):
    pass


def session(folder, stamp="a", die_after=None):
    epochs = []

    def observer(row):
        epochs.append(row)
        if len(epochs) == die_after:
            raise Killed

    return Session(checkpoints=folder, stamp=stamp, checkpoint_seconds=0, observer=observer)


def fit_in(session, name, epochs=None, **changes):
    """As `fit_demo`, but within a session of the test's own."""
    prepared = fit_demo(name, epochs=1, **changes)
    keys = {"max_epochs", "adversarial_epochs"} & set(type(prepared.settings).model_fields)
    session.validation = demo()[1]
    chosen = Recipe.of(prepared).changed(dict.fromkeys(keys, epochs or 300))
    return fit(chosen, prepared.data, session, CPU)


def same_weights(first, second):
    return all(
        np.array_equal(value, second.snapshot()[name]) for name, value in first.snapshot().items()
    )


def without_times(curve):
    return [{**row, "seconds": None} for row in curve]


@pytest.fixture
def epochs_run(monkeypatch):
    run, original = [], trainer._Stage.run_epoch

    def counted(stage):
        run.extend([1] * (stage.epochs > 1))  # the one-epoch fits only prepare the data
        return original(stage)

    monkeypatch.setattr(trainer._Stage, "run_epoch", counted)
    return run


@pytest.mark.parametrize(
    ("name", "changes"),
    [("hypertenet", {"averaging": 0.5}), ("amdr", {}), ("bpr", {}), ("slim-bpr", {}), ("ials", {})],
)
@pytest.mark.parametrize("die_after", [1, 3, 4])
def test_a_resumed_fit_equals_an_unbroken_one(tmp_path, epochs_run, name, changes, die_after):
    epochs = 3 if name == "amdr" else 4  # so that AMDR also dies within its second stage
    unbroken, resumed = Session(), session(tmp_path)
    expected = fit_in(unbroken, name, epochs, **changes)
    with pytest.raises(Killed):
        fit_in(session(tmp_path, die_after=die_after), name, epochs, **changes)
    assert same_weights(fit_in(resumed, name, epochs, **changes), expected)
    assert without_times(resumed.curve) == without_times(unbroken.curve)
    assert len(epochs_run) == 2 * len(unbroken.curve)


@pytest.mark.parametrize("fault", ["other stamp", "damaged"])
def test_a_stale_or_damaged_checkpoint_is_not_resumed(tmp_path, fault):
    with pytest.raises(Killed):
        fit_in(session(tmp_path, die_after=2), "gmf", 3, learning_rate=0.5)
    if fault == "damaged":
        (tmp_path / "train.safetensors").write_bytes(b"cut off")
    assert same_weights(
        fit_in(session(tmp_path, "b" if fault == "other stamp" else "a"), "gmf", 3),
        fit_demo("gmf", epochs=3),
    )


@pytest.mark.parametrize("averaging", [0, 0.6])
def test_training_stops_after_its_patience_and_keeps_the_best_epoch(averaging):
    run = Session()
    model = fit_in(run, "gmf", patience=2, validate_every=1, learning_rate=0.1, averaging=averaging)
    values = [row["validation"] for row in run.curve]
    assert model.notes["best epoch (train)"] == np.argmax(values) + 1 == len(values) - 2
    assert validate(model, demo()[1]) == max(values)


def test_a_refit_runs_as_many_epochs_as_were_best():
    chosen = fit_demo("gmf", patience=2, learning_rate=0.1)
    again = Session(previous=chosen.choices())
    assert same_weights(fit(Recipe.of(chosen), chosen.data, again, CPU), chosen)
    assert {row["validation"] for row in again.curve} == {None}


def test_divergence_says_how_to_go_on():
    with pytest.raises(UserError, match=r"BPR diverged.*lower its learning_rate"):
        fit_demo("bpr", learning_rate=1e6)


def test_a_model_too_large_for_its_job_is_refused_with_the_estimate():
    ease = recipe("ease")
    check_memory(ease, Size(10, 10, 1000, 100), 4000)
    with pytest.raises(
        UserError, match=r"needs about 120 GB for 100,000 items, and its job has 4 GB"
    ):
        check_memory(ease, Size(10, 10, 100_000, 100), 4000)
