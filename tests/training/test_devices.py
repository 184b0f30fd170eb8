import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support import CPU, demo, fit_demo, task_of

from listlab.models.base import Queries
from listlab.models.registry import MODELS
from listlab.training.fitting import Recipe
from listlab.training.validation import validate

gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
ON_GPU = [name for name, cls in MODELS.items() if cls.card.gpu and name != "amasr"]


@pytest.mark.slow
def test_no_model_mixes_devices_through_fit_resume_save_and_ranking():
    names = [*ON_GPU, "amasr", "blend"]
    done = subprocess.run(
        [sys.executable, "-m", "training.mixing", *names],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines() == ["mixing is refused", *names], done.stderr


@pytest.mark.parametrize(
    ("name", "changes"),
    [*((name, {}) for name in ON_GPU), ("hypertenet", {"graph_batch_size": 8, "max_steps": 999})],
    ids=str,
)
def test_a_training_step_never_waits_for_the_device(name, changes):
    """Tensors on the meta device have no values, so reading one on the host raises."""
    prepared = fit_demo(name, epochs=1, **changes)
    model = Recipe.of(prepared).build(prepared.data, CPU).to("meta").train()
    model.adversarial = True
    phases = [map(model.loss, model.batches())]
    if getattr(model.settings, "graph_phase", False):
        phases.append(model.graph_losses())
    for losses in phases:
        model.zero_grad()
        next(losses).backward()
        assert any(parameter.grad is not None for parameter in model.parameters())


@gpu
@pytest.mark.gpu
@pytest.mark.parametrize("name", ON_GPU)
def test_a_gpu_scores_as_the_cpu_does(name):
    model, test, cuda = fit_demo(name, epochs=2), demo(task_of(name))[2], torch.device("cuda")
    moved = Recipe.of(model).build(model.data, cuda)
    moved.restore(model.snapshot())
    queries = Queries.of(test.history, test.queries)
    with torch.no_grad():
        torch.testing.assert_close(
            moved.ready().score(queries.to(cuda)).cpu(), model.score(queries), rtol=1e-2, atol=1e-2
        )


@gpu
@pytest.mark.gpu
@pytest.mark.parametrize("name", ON_GPU)
def test_a_gpu_trains_as_well_as_the_cpu_does(name):
    test = demo(task_of(name))[2]
    on_gpu, on_cpu = (fit_demo(name, epochs=6, gpu=choice) for choice in ("auto", "off"))
    assert on_gpu.device.type == "cuda"
    assert validate(on_gpu, test) == pytest.approx(validate(on_cpu, test), abs=0.1)
