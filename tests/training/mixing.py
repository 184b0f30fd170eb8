"""Takes each GPU model through fit, resume, save and ranking on a pretended device.

A script, since torch cannot forget a device: it would stay for every other test of the process.
"""

import sys
import tempfile
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from pretend_device import DEVICE, Held, Pretending
from support import CPU, at_most, demo_split, fit_demo, task_of

from listlab.evaluation.ranking import rank
from listlab.models.base import Session
from listlab.recommend import Recommender
from listlab.store.saved import load_model, save_model
from listlab.training.fitting import Recipe, fit


class Stopped(Exception):
    pass


def stop(row):
    raise Stopped


def check(name, folder):
    split, quick = demo_split(task_of(name)), fit_demo(name, epochs=1)
    recipe, test = Recipe.of(quick).changed(at_most(2)[name]), split.holdout("test")
    session = Session(0, split.holdout("valid"), None, folder / "checkpoints", "", 0)
    for member, model in quick.data.parents.items():
        save_model(folder / member, model)
    with Pretending():
        members = {one: load_model(folder / one, {}, DEVICE) for one in quick.data.parents}
        data = replace(quick.data, parents=members)
        with suppress(Stopped):
            fit(recipe, data, replace(session, observer=stop), DEVICE)
        model = fit(recipe, data, session, DEVICE)
        assert all(isinstance(one.data, Held) for one in model.parameters())
        assert DEVICE in {one.device for one in (model, *members.values())}
        save_model(folder / "model", model)
    found = []
    for device, context in ((CPU, nullcontext), (DEVICE, Pretending)):
        with context():
            model = load_model(folder / "model", {}, device)
            found.append(rank(model, test, 5)["full"].ranks)
            explain = model.settings.card.reads_history
            first = split.ids("lists")[0]
            assert len(Recommender(model, split).for_list(first, 3, explain=explain)) == 3
    assert np.mean(found[0] == found[1]) > 0.95


if __name__ == "__main__":
    torch.set_num_threads(1)
    with Pretending():
        try:
            torch.ones(2, device=DEVICE) + torch.ones(2)
        except RuntimeError:
            print("mixing is refused")
    for name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            check(name, Path(folder))
        print(name)
