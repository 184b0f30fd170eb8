"""This checkout and version 0.2.0, each run through its own pipeline and command."""

import io
import os
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import yaml
from common import HERE, THREADS, timed

RELEASE = "447dce0"


@dataclass(frozen=True)
class Version:
    tree: Path

    @property
    def env(self) -> dict[str, str]:
        return {"PYTHONPATH": str(self.tree / "src")}

    def command(self, folder: Path, *arguments: str, **env: str) -> float:
        """The seconds that `listlab` takes in `folder`."""
        line = [sys.executable, "-c", "from listlab.cli import main; main()", *arguments]
        variables = os.environ | self.env | env
        return timed(
            lambda: subprocess.run(line, cwd=folder, env=variables, check=True, capture_output=True)
        )

    def run(self, folder: Path, config: dict[str, Any], *targets: str, **env: str) -> float:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "study.yaml").write_text(yaml.safe_dump(config))
        options = ["--cores", str(THREADS), "--configfile", "study.yaml"]
        return self.command(folder, "run", *targets, *options, **env)


PRESENT = Version(HERE.parent.absolute())


def released() -> Version:
    tree = Path("results/released").absolute()
    if not tree.exists():
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=HERE.parent)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(tree, filter="data")
        if not find_spec("gensim"):  # which that version needs
            pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", tree / "src"]
            subprocess.run([*pip, "gensim", "smart_open", "wrapt"], check=True)
        # As an installation would have done.
        subprocess.run([sys.executable, "-m", "compileall", "-q", tree / "src"], check=True)
    return Version(tree)
