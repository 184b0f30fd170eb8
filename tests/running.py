"""Run the workflow as a user would."""

import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]
LAUNCHER = [sys.executable, "-c", "from listlab.cli import main; main()"]
SMALL = {"demo": {"synthetic": {"users": 20, "lists": 150, "items": 180}}}


def command(folder, config, *arguments):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "study.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return [*LAUNCHER, "run", "--configfile", "study.yaml", "--cores", "2", *arguments]


def run(folder, config, *arguments, succeeds=True, env=None):
    """Everything that the run printed."""
    done = subprocess.run(
        command(folder, config, *arguments),
        cwd=folder,
        env=env,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    assert (done.returncode == 0) == succeeds, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout


def start(folder, config, *arguments):
    """In a process group of its own, which heeds Ctrl-C even if the tests run in the background."""
    return subprocess.Popen(
        command(folder, config, *arguments),
        cwd=folder,
        start_new_session=True,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def listlab_command(folder, *arguments):
    return subprocess.run(
        [*LAUNCHER, *arguments], cwd=folder, text=True, capture_output=True, input=""
    )


def started(folder, config, *arguments):
    """Run, and return the jobs that started, by the names of their logs."""
    logs = folder / "results/logs"
    shutil.rmtree(logs, ignore_errors=True)
    run(folder, config, *arguments)
    return {log.relative_to(logs).as_posix()[:-4] for log in logs.glob("*/**/*.log")}


def pending(folder, config, env=None):
    """The jobs that a run would start, by the names of their logs."""
    output = run(folder, config, "--dry-run", "--quiet", "host", env=env)
    return set(re.findall(r"^ +log: results/logs/(\S+)\.log$", output, re.MULTILINE))
