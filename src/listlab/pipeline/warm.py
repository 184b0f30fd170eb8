"""The process that a local run's jobs are forked from, so that torch is imported once.

It runs no job itself: each gets a process of its own, and a crash costs only that job.
"""

import gc
import os
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module
from multiprocessing import get_context
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from listlab.pipeline.job import run

_FORK = get_context("fork")


def _preload(module: str) -> None:
    # What fails here fails again in the job, which then says why.
    with suppress(Exception):
        import_module(module)
        # Numba imports most of itself only when a kernel is first called.
        if registry := sys.modules.get("numba.core.registry"):
            registry.cpu_target.target_context.refresh()


class Server:
    def __init__(self, listener: socket.socket, cores: int) -> None:
        self.listener, self.cores = listener, cores
        self.running: dict[Connection, tuple[BaseProcess, int]] = {}
        # The jobs that run, and their threads. The jobs read it.
        self.load = _FORK.RawArray("i", 2)
        # Ctrl-C reaches the jobs by itself, and they must be seen to their end.
        self.on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)

    def _work(self, request: dict[str, Any]) -> None:
        signal.signal(signal.SIGINT, self.on_interrupt)
        self.listener.close()
        for inherited in self.running:
            inherited.close()
        gc.freeze()
        gc.enable()
        os.environ.update(request["environment"])
        if "numpy.random" in sys.modules:  # or all jobs would draw alike from its global generator
            sys.modules["numpy.random"].seed()

        def cores() -> int:
            jobs, taken = self.load[:]
            return int(request["threads"] + max(self.cores - taken, 0) // max(jobs, 1))

        run(request, cores)

    def _start(self) -> None:
        client = Connection(self.listener.accept()[0].detach())
        try:
            request = client.recv()
            for module in request["job"]["modules"]:
                _preload(module)
            process = _FORK.Process(target=self._work, args=(request,))
            self.running[client] = process, request["threads"]
            self._count()
            process.start()
        except (EOFError, OSError):  # the script has gone, or there is no memory for a fork
            self.running.pop(client, None)
            self._count()
            client.close()

    def _end(self, client: Connection) -> None:
        """The job has ended, or else Snakemake's process for it has, and the job must follow."""
        process, _ = self.running.pop(client)
        if not wait([process.sentinel], 0):
            process.kill()
        process.join()
        self._count()
        with client, suppress(OSError):
            client.send(process.exitcode)

    def _count(self) -> None:
        self.load[:] = len(self.running), sum(threads for _, threads in self.running.values())

    def serve(self, modules: list[str]) -> None:
        """Until Snakemake has gone, and so closed our input. `modules` fill the idle moments."""
        doors: list[Any] = [self.listener, sys.stdin]
        while doors or self.running:
            ends = {process.sentinel: client for client, (process, _) in self.running.items()}
            ready: list[Any] = wait([*doors, *ends, *self.running], 0 if modules else None)
            for client in {ends.get(one, one) for one in ready} & self.running.keys():
                self._end(client)
            if sys.stdin in ready:
                self.listener.close()
                doors, modules = [], []
            elif self.listener in ready:
                self._start()
            elif modules and not ready:
                _preload(modules.pop(0))


if __name__ == "__main__":
    # Searching torch's many objects for garbage would make its import a third slower.
    gc.disable()
    Server(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2])).serve(sys.argv[3:])
