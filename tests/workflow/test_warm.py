"""Jobs that are forked from one warm process still fail alone, and share the idle cores."""

import json
import signal
import socket
import sys
from multiprocessing.connection import Client

import pytest
from running import SMALL, run

from listlab.pipeline import warm

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the warm process"),
]
PROBE = """
import json, os, signal
import numpy as np, torch
from listlab.config.settings import Card, Settings
from listlab.models.base import Model
from listlab.ops.threads import cores

class ProbeSettings(Settings):
    card = Card("Probe")

class Probe(Model):
    def fit(self, session):
        if session.seed == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        seen = [os.getppid(), os.getpid(), np.random.rand(), torch.get_num_threads(), cores()]
        with open(f"seen{session.seed}.json", "w") as file:
            json.dump(seen, file)

    def score(self, queries):
        return torch.zeros(len(queries), self.n_items)
"""


def test_a_killed_job_costs_only_itself_and_the_others_use_idle_cores(tmp_path):
    (tmp_path / "probe.py").write_text(PROBE)
    config = {"models": ["probe"], "model_files": {"probe": "probe.py"}, "data": SMALL}
    config["compute"] = {"gpu": "off"}
    # Memory for one fit at a time leaves the other cores idle.
    limits = "--cores", "3", "--resources", "mem_mb=2000"
    output = run(tmp_path, config | {"seeds": [0, 1, 2]}, *limits, succeeds=False)
    assert "exit status 137" in output and "A job was stopped" in output
    runs = tmp_path.glob("results/runs/demo/probe/*/per_query.parquet")
    assert sorted(path.parent.name for path in runs) == ["seed1", "seed2"]
    parents, own, draws, threads, cores = zip(
        *(json.loads((tmp_path / f"seen{seed}.json").read_text()) for seed in (1, 2)), strict=True
    )
    assert [len(set(one)) for one in (parents, own, draws)] == [1, 2, 2]
    assert (threads, cores) == ((1, 1), (3, 3))


def test_a_fork_that_fails_ends_only_its_own_job(tmp_path, monkeypatch):
    def refuse(process):
        raise OSError("Cannot allocate memory")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *handler: None)
    monkeypatch.setattr(warm._FORK.Process, "start", refuse)
    with socket.create_server("jobs", family=socket.AF_UNIX) as listener, Client("jobs") as script:
        script.send({"job": {"modules": []}, "threads": 1})
        server = warm.Server(listener, 2)
        server._start()
        assert not server.running and server.load[:] == [0, 0]
        with pytest.raises(EOFError):
            script.recv()
