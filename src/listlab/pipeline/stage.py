"""How a stage is declared: a typed function, its wildcards and what it asks of a scheduler."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from listlab.config.study import Compute
from listlab.pipeline.resources import Estimate


@dataclass(frozen=True)
class Workspace:
    """A stage's first argument. The others come from the plan, and are checked by their types."""

    # The empty folder that becomes the result.
    out: Path
    # For checkpoints, which outlive a failed job, and the stamp that they must bear.
    scratch: Path
    stamp: str
    threads: int
    # How many cores the job may use just now, for work whose result does not depend on that.
    cores: Callable[[], int]
    memory_mb: int
    compute: Compute


@dataclass(frozen=True)
class Stage:
    function: Callable[..., None]
    wildcards: str
    estimate: Estimate
    # Whether it takes `compute.threads`, or one.
    threaded: bool
    # Whether it waits until every dataset of the study has proved usable.
    waits_for_data: bool
    # An argument that may grow while the work in `scratch` still counts, which is then kept.
    budget: str | None

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def modules(self) -> list[str]:
        """Those that its function imports."""
        named = (name for name in self.function.__code__.co_names if name.startswith("listlab."))
        return [self.function.__module__, *named]

    @property
    def code(self) -> str:
        return f"{self.function.__module__}.{self.name}"


STAGES: dict[str, Stage] = {}


def stage(
    wildcards: str,
    estimate: Estimate,
    threaded: bool = False,
    waits_for_data: bool = False,
    budget: str | None = None,
) -> Callable[[Callable[..., None]], Stage]:
    def declare(function: Callable[..., None]) -> Stage:
        STAGES[function.__name__] = Stage(
            function, wildcards, estimate, threaded, waits_for_data, budget
        )
        return STAGES[function.__name__]

    return declare
