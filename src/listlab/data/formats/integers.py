"""Published files that hold only whole numbers, with spaces between them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from listlab.config.data import Layout
from listlab.data.formats.cells import TEXT, Cells
from listlab.data.formats.columns import read_columns
from listlab.data.formats.header import Wanted


def whole_numbers(cells: Cells) -> list[np.ndarray]:
    for key, column in cells.frame.items():
        problem = "has {} where a whole number must be; check the dataset's `format`."
        cells.refuse(~column.str.fullmatch("[0-9]{1,18}"), str(key), problem)
    return [column.astype("int64[pyarrow]").to_numpy(np.int64) for _, column in cells.frame.items()]


def read_integers(path: Path, encoding: str, *keys: str) -> list[np.ndarray]:
    wanted = Wanted({key: (str(number),) for number, key in enumerate(keys, 1)})
    cells = read_columns(path, wanted, Layout(header=False, encoding=encoding))
    if len(cells.found.header) > len(keys) and len(cells.frame):
        raise cells.error(cells.frame.index[0], f"must hold only: {', '.join(keys)}.")
    return whole_numbers(cells)


def as_ids(**columns: np.ndarray) -> pd.DataFrame:
    return pa.table({key: pa.array(one).cast(TEXT) for key, one in columns.items()}).to_pandas()
