"""The items' features as one sparse matrix, with a block of columns for each feature."""

import json
import re
from contextlib import suppress

import numpy as np
import pandas as pd
import scipy.sparse as sp

from listlab.data.formats.times import MISSING, to_numbers
from listlab.data.items import vectors_of
from listlab.data.raw import FEATURE
from listlab.data.split import Split
from listlab.features.words import words_of


def _categories(values: pd.Series) -> pd.Series:
    """Cells are cut at the first of bar, semicolon and comma that the column uses."""
    mark = next((one for one in "|;" if values.str.contains(one, regex=False).any()), ",")

    def parts(cell: str) -> list[str]:
        if not (cell.startswith("[") and cell.endswith("]")):
            return cell.split(mark)
        with suppress(ValueError, RecursionError):
            return [str(one) for one in json.loads(cell) if one is not None]
        # As Python prints a list.
        return [a or b for a, b in re.findall(r"'([^']*)'|\"([^\"]*)\"", cell)] or cell[1:-1].split(
            mark
        )

    return values.map(parts)


def _indicators(tokens: pd.Series, n_rows: int) -> sp.csr_array:
    """A 1 for each token that an item has. Columns are in sorted order."""
    flat = tokens.explode().dropna().astype("str").str.strip()
    flat = flat[flat != ""]
    columns, names = pd.factorize(flat, sort=True)
    where = flat.index.to_numpy(), columns
    return sp.csr_array((np.ones(len(flat)), where), (n_rows, len(names))).sign()


def _block(kind: str, column: pd.Series) -> sp.csr_array:
    values = column.dropna()
    if kind in ("number", "vector"):
        values = values[~values.isin(MISSING)]
        if values.empty:
            return sp.csr_array((len(column), 0))
        if kind == "vector":
            numbers = np.array(vectors_of(values).tolist(), float)
        else:
            numbers = to_numbers(values)[:, None]
            numbers = (numbers - numbers.mean()) / (numbers.std() or 1)
        dense = np.zeros((len(column), numbers.shape[1]))
        dense[values.index] = numbers
        return sp.csr_array(dense)
    if kind == "text":
        values = values.map(words_of)
    return _indicators(_categories(values) if kind == "categories" else values, len(column))


def feature_arrays(split: Split) -> dict[str, np.ndarray]:
    """What `TrainingData.features` is made from. The items that no list has follow the others."""
    kinds, n_rows = split.stats["features"], split.stats["items"] + split.stats["unlisted_items"]
    table = split.table("features").to_pandas() if kinds else pd.DataFrame()
    blocks = [_block(kind, table[FEATURE + name]) for name, kind in kinds.items()]
    matrix = sp.hstack([sp.csr_array((n_rows, 0)), *blocks], "csr", np.float32)
    return {
        "features.values": matrix.data,
        "features.columns": matrix.indices,
        "features.offsets": matrix.indptr,
        "features.blocks": np.repeat(np.arange(len(blocks)), [one.shape[1] for one in blocks]),
        "features.numeric": np.array(
            [kind in ("number", "vector") for kind in kinds.values()], bool
        ),
    }
