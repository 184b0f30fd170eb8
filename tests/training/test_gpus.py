"""Which device a job gets, with torch's count of GPUs pretended."""

import threading
from contextlib import nullcontext

import pytest
import torch
from support import demo_split

import listlab
from listlab.models.sequence.sasrec import SASRec
from listlab.training import gpus
from listlab.training.gpus import claim_device, claim_slot


@pytest.fixture
def one_gpu(monkeypatch, tmp_path):
    for name in ("SLURM_JOB_ID", *gpus._GRANTED):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)


@pytest.fixture
def working(one_gpu, monkeypatch):
    monkeypatch.setattr(gpus, "_works", lambda device: True)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)


def test_parallel_jobs_get_different_gpus_and_a_third_waits(tmp_path):
    got = []

    def third():
        with claim_slot(["a", "b"], tmp_path) as slot:
            got.append(slot)

    waiting = threading.Thread(target=third)
    with claim_slot(["a", "b"], tmp_path) as first:
        with claim_slot(["a", "b"], tmp_path) as second:
            waiting.start()
            waiting.join(0.3)
            assert (first, second, got) == (0, 1, [])
        waiting.join()
    assert got == [1]


def test_a_card_that_torch_cannot_use_gives_the_cpu_and_a_message(one_gpu, monkeypatch, caplog):
    def refuse(*shape, device):
        raise RuntimeError("CUDA error: no kernel image is available\nMore lines")

    monkeypatch.setattr(torch, "ones", refuse)
    with claim_device(True) as device:
        assert device.type == "cpu"
    assert "cannot use GPU 0 (CUDA error: no kernel image is available)" in caplog.text


@pytest.mark.parametrize(
    ("variables", "kind"),
    [
        ({}, "cuda"),
        ({"SLURM_JOB_ID": "7"}, "cpu"),
        ({"SLURM_JOB_ID": "7", "CUDA_VISIBLE_DEVICES": "2"}, "cuda"),
        ({"SLURM_JOB_ID": "7", "SLURM_STEP_GPUS": "2"}, "cuda"),
    ],
)
def test_under_slurm_only_a_granted_gpu_is_taken(working, monkeypatch, variables, kind):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with claim_device(True) as device:
        assert device.type == kind


@pytest.mark.parametrize(("other", "waits"), [("7", True), ("8", False)])
def test_jobs_take_turns_within_an_allocation_alone(working, monkeypatch, other, waits):
    def second():
        with claim_device(True):
            pass

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    thread = threading.Thread(target=second)
    with claim_device(True):
        monkeypatch.setenv("SLURM_JOB_ID", other)
        thread.start()
        thread.join(0.3 if waits else 30)
        assert thread.is_alive() == waits
    thread.join()


def test_nodes_that_share_a_temporary_directory_do_not_wait_for_each_other(working, monkeypatch):
    def claim_on_other_node():
        with claim_device(True):
            pass

    thread = threading.Thread(target=claim_on_other_node)
    with claim_device(True):
        monkeypatch.setattr("socket.gethostname", lambda: "other-node")
        thread.start()
        thread.join(30)
        assert not thread.is_alive()


def test_tf32_is_on_in_training_and_off_in_ranking(monkeypatch):
    seen, encode = set(), SASRec.encode

    def watched(self, *inputs):
        backends = torch.backends.cuda.matmul, torch.backends.cudnn.conv, torch.backends.cudnn.rnn
        seen.update((self.training, backend.fp32_precision) for backend in backends)
        return encode(self, *inputs)

    monkeypatch.setattr(SASRec, "encode", watched)
    listlab.evaluate(listlab.fit("sasrec", demo_split(), max_epochs=1), demo_split())
    assert seen == {(True, "tf32"), (False, "ieee")}
