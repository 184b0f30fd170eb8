"""A large CSV as an app would export it, and the stage that reads it."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from common import Figures, serve

from listlab.config.data import Source
from listlab.data.dataset import read_rows
from listlab.store.splits import save_raw


def write_lists(path: str, rows: int) -> Figures:
    """Lists of about 20 items with text ids, in no order, and a different time in each row."""
    rng = np.random.default_rng(0)
    lists = rng.integers(rows // 20, size=rows)
    ids = {"user": lists // 5, "playlist": lists, "track": rng.integers(rows // 10, size=rows)}
    table = {
        f"{name}_id": pc.binary_join_element_wise(name, pa.array(one).cast(pa.string()), "-")
        for name, one in ids.items()
    }
    table["added_at"] = pa.array(1_500_000_000 + 7 * rng.permutation(rows), pa.timestamp("s"))
    pyarrow.csv.write_csv(pa.table(table), path)
    return {}


def ingest(path: str) -> Figures:
    save_raw(Path(path).parent, read_rows([Path(path)], None, Source(), "large"))
    return {}


if __name__ == "__main__":
    serve(write_lists, ingest)
