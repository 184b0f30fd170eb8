"""The published splits of KGAT and HGB: on each line a user, then that user's items."""

from pathlib import Path

import numpy as np
import pandas as pd

from listlab.config.data import Source
from listlab.data.formats.integers import as_ids, whole_numbers
from listlab.data.formats.sequences import read_lines
from listlab.data.raw import Raw
from listlab.errors import UserError

# The catalogue is every number up to the largest id, so one stray id could fill the memory.
MAX_CATALOGUE = 10_000_000


def _pairs(path: Path, source: Source) -> tuple[np.ndarray, np.ndarray]:
    users, items = whole_numbers(read_lines(path, source, "user"))
    if items.max() >= MAX_CATALOGUE:
        raise UserError(
            f"{path} has the item id {items.max()}, but this format numbers items from 0 to at "
            f"most {MAX_CATALOGUE - 1:,}; renumber them, or use `format: user-item`."
        )
    return users, items


def read(paths: list[Path], source: Source) -> Raw:
    train, test = (_pairs(path, source) for path in paths)
    users, items = np.concatenate([train, test], axis=1)
    order = np.argsort(pd.factorize(users)[0], kind="stable")
    rows = as_ids(user=users[order], list=users[order], item=items[order])
    rows["part"] = "train"
    rows.loc[order >= len(train[0]), "part"] = "test"
    return Raw(rows, catalogue=[str(item) for item in range(items.max() + 1)])
