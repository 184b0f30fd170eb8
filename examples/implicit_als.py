"""Score a split's test queries with the `implicit` library, for listlab to judge.

python examples/implicit_als.py EXPORTED_FOLDER SCORES.parquet
"""

import sys

import numpy as np
import pandas as pd
import scipy.sparse as sp
from implicit.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

folder, output = sys.argv[1:]
train, queries, history, candidates = (
    pd.read_parquet(f"{folder}/{name}.parquet")
    for name in ("train", "queries", "history", "candidates")
)
items = pd.Index(train["item"].unique())


def places(rows: pd.DataFrame, lists: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each row's list and item, by number. An item without a training row gets -1."""
    keys = pd.MultiIndex.from_frame(rows[["user", "list"]])
    return pd.MultiIndex.from_frame(lists).get_indexer(keys), items.get_indexer(rows["item"])


def matrix(rows: pd.DataFrame, lists: pd.DataFrame) -> sp.csr_matrix:
    known = rows[rows["item"].isin(items)]
    return sp.csr_matrix((np.ones(len(known)), places(known, lists)), (len(lists), len(items)))


with threadpool_limits(1, "blas"):
    model = AlternatingLeastSquares(32, regularization=1, alpha=10, random_state=0)
    model.fit(matrix(train, train[["user", "list"]].drop_duplicates()), show_progress=False)
    # A query's vector comes from the history that it shows.
    shown = matrix(history, queries)
    vectors = model.recalculate_user(np.arange(len(queries)), shown)
    best, _ = model.recommend(np.arange(len(queries)), shown, 100, recalculate_user=True)

# Full ranking needs each query's best items, and sampled ranking needs its candidates.
top = queries.loc[queries.index.repeat(best.shape[1])].assign(item=items[best.ravel()])
table = pd.concat([top, candidates[candidates["item"].isin(items)]]).drop_duplicates()
rows, columns = places(table, queries)
table["score"] = np.einsum("nd,nd->n", vectors[rows], model.item_factors[columns])
table.to_parquet(output, index=False)
