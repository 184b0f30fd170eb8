"""The one budget for work that is done piece by piece."""

import torch

# Numbers per piece: few enough for a CPU's cache, and enough to fill a GPU.
_CELLS = {"cpu": 1 << 23, "cuda": 1 << 28}


def chunk_rows(cells_per_row: int, least: int, device: torch.device | None = None) -> int:
    """How many rows to take at once. Below `least`, each call's overhead would dominate."""
    return max(_CELLS.get(device.type if device else "cpu", _CELLS["cpu"]) // cells_per_row, least)


def cached_rows(cells_per_row: int, least: int, device: torch.device) -> int:
    """The same for a piece that is passed over many times, and so should stay near the core."""
    return chunk_rows(cells_per_row * (8 if device.type == "cpu" else 1), least, device)
