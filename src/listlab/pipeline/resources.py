"""Memory and time that a job asks a scheduler for: generous, and doubled on every retry."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from listlab.config.settings import Settings, Size
from listlab.config.study import Compute
from listlab.data.formats.registry import Format

_BASE_MB = 1500
_COMPRESSED = (".zip", ".gz", ".parquet")


@dataclass(frozen=True)
class Load:
    """What a job works on. Before the split exists, as in a dry run, its size is zero."""

    files: list[Path]
    size: Size
    # Its model first, and then that model's members.
    models: list[Settings]
    fits: int = 1
    memory_per_byte: float = Format.memory_per_byte


# Gives megabytes and minutes.
Estimate = Callable[[Load], tuple[float, float]]


def light(load: Load) -> tuple[float, float]:
    return 2000, 30


def tables(load: Load) -> tuple[float, float]:
    """By the raw files' size once expanded: a group is submitted before its later inputs exist."""
    files = [file for file in load.files if file.is_file()]
    text_mb = sum(f.stat().st_size * (8 if f.suffix in _COMPRESSED else 1) for f in files) / 1e6
    held_mb = load.memory_per_byte * text_mb
    return _BASE_MB + held_mb, 10 + held_mb / 400


def _memory(load: Load) -> float:
    """Rows, copies of the embedding tables (gradients, Adam, best, checkpoint), dense parts."""
    size, widths = load.size, sum(getattr(one, "width", 64) for one in load.models) or 64
    embeddings = 4 * 24 * widths * (size.users + size.lists + size.items)
    dense = sum(settings.dense_bytes(size) for settings in load.models)
    return _BASE_MB + (1000 * size.rows + embeddings + dense) / 1e6


def fitting(load: Load) -> tuple[float, float]:
    """All its epochs at 20 microseconds a row, and any dense algebra."""
    settings, size = load.models[0], load.size
    passes = getattr(settings, "max_epochs", 50) * size.rows * 2e-5
    return _memory(load), load.fits * (15 + (passes + settings.dense_bytes(size) * 1e-7) / 60)


def ranking(load: Load) -> tuple[float, float]:
    return _memory(load), 15 + load.size.lists * load.size.items * 5e-7 / 60


def gpu_request(compute: Compute) -> dict[str, int | str | None]:
    if compute.gpu == "gpus":
        return {"gpu": 1, "gpu_model": compute.gpu_model}
    if compute.gpu == "gres":
        return {"gres": ":".join(filter(None, ["gpu", compute.gpu_model, "1"]))}
    return {}
