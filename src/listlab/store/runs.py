"""A run folder: a fitted model with the ids and lists that it serves."""

import os
from collections.abc import Callable
from pathlib import Path

import torch

from listlab import storage
from listlab.data.split import ID_MAPS, Split
from listlab.data.splitting import PARTS
from listlab.errors import UserError
from listlab.models.base import Model
from listlab.models.registry import OwnModels
from listlab.store.directories import list_files, replace_directory
from listlab.store.migrations import find_run_seed, list_run_files
from listlab.store.results import Contents, compute_checksums, list_written_files, read_contents
from listlab.store.saved import load_model, save_model
from listlab.store.splits import load_split, save_split


def _identity(folder: Path) -> tuple[int, int] | None:
    try:
        status = folder.stat()
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns


def _read(folder: Path, own: OwnModels, device: torch.device) -> tuple[Model, Split]:
    if not (folder / "model").is_dir():
        raise UserError(
            f"'{folder}' is not a run folder; name one such as results/runs/DATASET/MODEL/seed0."
        )
    if not (folder / "data").is_dir():
        raise UserError(
            f"The run '{folder}' lacks its ids; list its model under 'models' and run the "
            "pipeline to the end."
        )
    model = load_model(folder / "model", own, device)
    if model.fit_seed is None:
        model.fit_seed = find_run_seed(folder)
    return model, load_split(folder / "data")


def load_run[T](
    folder: Path, own: OwnModels, device: torch.device, make: Callable[[Model, Split], T]
) -> T:
    """`make` must read all the tables that it will need, since the folder may switch afterwards."""
    # The pipeline may also switch it while it is being read. Then it is read again.
    while True:
        before = _identity(folder)
        try:
            made = make(*_read(folder, own, device))
        except Exception:
            if _identity(folder) == before:
                raise
        else:
            if _identity(folder) == before:
                return made


def write_run(folder: Path, model: Model, split: Split) -> None:
    save_model(folder / "model", model)
    save_split(folder / "data", split, PARTS + ID_MAPS)


def save_run(folder: Path, model: Model, split: Split) -> None:
    """Replace any older run in one step, and keep the user's files that lie beside its own."""
    previous = read_contents(folder) if folder.is_dir() else None
    written = list_written_files(folder) if previous else list_run_files(folder)
    if folder.is_file() or (list_files(folder) and "model/model.json" not in written):
        raise UserError(f"'{folder}' holds files that are not a run; save to a new folder.")
    with storage.draft_folder(folder) as draft:
        write_run(draft, model, split)
        Contents(compute_checksums(draft), {}, owner=previous.owner if previous else None).write(
            draft
        )
        working_directory = Path.cwd()
        replace_directory(draft, folder, written, backup_directory=None)
        # The working directory may have been within the old run, which is about to be deleted.
        if Path.cwd() != working_directory:
            os.chdir(working_directory)
