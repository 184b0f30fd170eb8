"""A few signals of a batch of queries, each of which has a value for every query and item.

Only a `Dense` block holds all those values. The others can add a weighted sum of their signals to
the first stage's logits, and give the values of a few items, without them.
"""

from dataclasses import dataclass

import numpy as np

from listlab.ops.compiled import FAST, kernel
from listlab.ops.products import Csr


class Block:
    def add_to(self, logits: np.ndarray, weights: np.ndarray) -> None:
        """logits [B, items] += weights [signals, 2] . (signal, root of its positive part)"""
        raise NotImplementedError

    def fill(self, items: np.ndarray, out: np.ndarray) -> None:
        """Write the values of `items` [B, C], distinct in each row, to zeros [signals, B, C]."""
        raise NotImplementedError


@kernel(fastmath=FAST)
def _add_dense(logits: np.ndarray, signal: np.ndarray, linear: float, root: float) -> None:
    a, b, zero = np.float32(linear), np.float32(root), np.float32(0)
    for row in range(len(logits)):
        out, values = logits[row], np.ascontiguousarray(signal[row])
        for item in range(min(len(values), len(out))):
            value = values[item]
            out[item] += a * value + b * np.sqrt(value if value > zero else zero)


@dataclass
class Dense(Block):
    # Each is [B, n], for the first n items. The others' values are 0.
    signals: list[np.ndarray]

    def add_to(self, logits: np.ndarray, weights: np.ndarray) -> None:
        for signal, (linear, root) in zip(self.signals, weights.tolist(), strict=True):
            _add_dense(logits, signal, linear, root)

    def fill(self, items: np.ndarray, out: np.ndarray) -> None:
        for signal, values in zip(self.signals, out, strict=True):
            last = signal.shape[1] - 1
            values[:] = np.take_along_axis(signal, items.clip(max=last), 1) * (items <= last)


@kernel(fastmath=FAST)
def _add_sparse(logits: np.ndarray, matrix: Csr, rows: np.ndarray, weights: np.ndarray) -> None:
    starts, items, values = matrix
    for query in range(len(logits)):
        out = logits[query]
        for signal in range(len(rows)):
            a, b, row = weights[signal, 0], weights[signal, 1], rows[signal, query]
            for at in range(starts[row], starts[row + 1]):
                out[np.uint32(items[at])] += a * values[at] + b * np.sqrt(values[at])


@kernel()
def _fill_sparse(
    matrix: Csr, rows: np.ndarray, wanted: np.ndarray, n_items: int, out: np.ndarray
) -> None:
    starts, items, values = matrix
    # Each item's place among the wanted ones, from 1. Place 0 takes what is not wanted.
    places, line = np.zeros(n_items, np.uint32), np.empty(wanted.shape[1] + 1, np.float32)
    for query in range(len(wanted)):
        for place, item in enumerate(wanted[query]):
            places[item] = place + 1
        for signal in range(len(rows)):
            line[:] = 0
            row = rows[signal, query]
            for at in range(starts[row], starts[row + 1]):
                line[places[np.uint32(items[at])]] = values[at]
            for place in range(wanted.shape[1]):
                out[signal, query, place] = line[place + 1]
        for item in wanted[query]:
            places[item] = 0


@dataclass
class Sparse(Block):
    """Signal s of query b is row `rows[s, b]` of `matrix`, which has no negative entry."""

    matrix: Csr
    rows: np.ndarray
    n_items: int

    def add_to(self, logits: np.ndarray, weights: np.ndarray) -> None:
        _add_sparse(logits, self.matrix, self.rows, weights)

    def fill(self, items: np.ndarray, out: np.ndarray) -> None:
        _fill_sparse(self.matrix, self.rows, items, self.n_items, out)


@kernel()
def _fill_products(
    queries: np.ndarray, vectors: np.ndarray, places: np.ndarray, items: np.ndarray, out: np.ndarray
) -> None:
    """`queries` is [B, signals, d]. The gathered vectors of `items` take one small product."""
    gathered = np.empty((items.shape[1], vectors.shape[1]), np.float32)
    for query in range(len(items)):
        for column in range(items.shape[1]):
            source, target = vectors[places[items[query, column]]], gathered[column]
            for k in range(len(target)):
                target[k] = source[k]
        found = queries[query] @ gathered.T
        for signal in range(len(found)):
            for column in range(items.shape[1]):
                out[signal, query, column] = found[signal, column]


@kernel()
def _add_columns(logits: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
    for row in range(len(logits)):
        out, line = logits[row], values[row]
        if columns[-1] == len(columns) - 1:
            # With no gaps between the columns, the loop is vectorised.
            for at in range(len(columns)):
                out[at] += line[at]
            continue
        for at in range(len(columns)):
            out[np.uint32(columns[at])] += line[at]


class Vectors:
    """The vectors [n, d] of some rising `items`, centred. Any other item scores 0, the mean."""

    def __init__(self, vectors: np.ndarray, items: np.ndarray, n_items: int) -> None:
        self.items = items
        # One more row, of zeros, stands for the other items.
        self.table = np.zeros((len(items) + 1, vectors.shape[1]), np.float32)
        np.subtract(vectors, vectors.mean(0, np.float64), self.table[:-1], casting="same_kind")
        self.places = np.full(n_items, len(items), np.int32)
        self.places[items] = np.arange(len(items))
        # In double precision, so that the number of threads does not show in the scores.
        exact = self.table.astype(np.float64)
        self.covariance = (exact.T @ exact / len(items)).astype(np.float32)
        self.by_column = np.ascontiguousarray(self.table[:-1].T)

    def standardised(self, queries: np.ndarray) -> np.ndarray:
        """`queries` [n, d], scaled so that each one's scores have a variance of 1."""
        variances = np.einsum("nd,nd->n", queries @ self.covariance, queries)
        return queries / np.sqrt(variances.clip(min=1e-24))[:, None]


@dataclass
class Products(Block):
    """Signal s of query b is `queries[b, s]` . the item's vector."""

    queries: np.ndarray
    vectors: Vectors

    def add_to(self, logits: np.ndarray, weights: np.ndarray) -> None:
        """The weighted sum of any number of signals takes one product. Roots take more."""
        items, table = self.vectors.items, self.vectors.by_column
        if weights[:, 0].any():
            _add_columns(logits, items, weights[:, 0] @ self.queries @ table)
        for signal in np.flatnonzero(weights[:, 1]):
            roots = np.sqrt((self.queries[:, signal] @ table).clip(min=0))
            _add_columns(logits, items, roots * weights[signal, 1])

    def fill(self, items: np.ndarray, out: np.ndarray) -> None:
        _fill_products(self.queries, self.vectors.table, self.vectors.places, items, out)
