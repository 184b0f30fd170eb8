"""Compiled products of sparse matrices."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from listlab.ops.compiled import kernel
from listlab.ops.selection import column_of, key_of, largest_first
from listlab.ops.threads import on_threads

Csr = tuple[np.ndarray, np.ndarray, np.ndarray]
_ROWS_PER_BLOCK = 512


def csr_parts(matrix: sp.csr_array) -> Csr:
    return (
        matrix.indptr.astype(np.int64, copy=False),
        matrix.indices.astype(np.int32, copy=False),
        matrix.data.astype(np.float32, copy=False),
    )


@kernel(inline="always")
def _accumulate(left: Csr, row: int, right: Csr, out: np.ndarray) -> None:
    for a in range(left[0][row], left[0][row + 1]):
        middle, weight = left[1][a], left[2][a]
        columns = right[1][right[0][middle] : right[0][middle + 1]]
        values = right[2][right[0][middle] : right[0][middle + 1]]
        for b in range(len(columns)):
            out[np.uint32(columns[b])] += weight * values[b]


@kernel()
def _dense_product(left: Csr, right: Csr, out: np.ndarray) -> None:
    for row in range(len(out)):
        _accumulate(left, row, right, out[row])


def dense_product(left: sp.csr_array, right: sp.csr_array) -> Tensor:
    out = torch.zeros(left.shape[0], right.shape[1])
    _dense_product(csr_parts(left), csr_parts(right), out.numpy())
    return out


@kernel(inline="always")
def _work(left: Csr, row: int, right: Csr) -> int:
    total = 0
    for a in range(left[0][row], left[0][row + 1]):
        if left[2][a] != 0:
            total += right[0][left[1][a] + 1] - right[0][left[1][a]]
    return total


@kernel(inline="always")
def _reach(left: Csr, row: int, right: Csr, sums: np.ndarray, found: np.ndarray) -> int:
    """Add a row of left @ right to `sums`, which is zero, and list the columns that it reaches.

    Returns their number. No entry may be negative, and `found` needs one spare place.
    """
    count = 0
    for a in range(left[0][row], left[0][row + 1]):
        middle, weight = left[1][a], left[2][a]
        if weight == 0:
            continue
        columns = right[1][right[0][middle] : right[0][middle + 1]]
        values = right[2][right[0][middle] : right[0][middle + 1]]
        for b in range(len(columns)):
            column = np.uint32(columns[b])
            before = sums[column]
            sums[column] = after = before + weight * values[b]
            found[np.uint32(count)] = column
            count += (before == 0) & (after > 0)
    return count


@kernel()
def sparse_product(left: Csr, right: Csr, n_columns: int) -> Csr:
    """left @ right, of matrices without negative entries. A row's columns are in no order."""
    n_rows, room = len(left[0]) - 1, 1
    for row in range(n_rows):
        room += min(_work(left, row, right), n_columns)
    indptr, sums = np.zeros(n_rows + 1, np.int64), np.zeros(n_columns, np.float32)
    indices, data = np.empty(room, np.int32), np.empty(room, np.float32)
    for row in range(n_rows):
        found, values = indices[indptr[row] :], data[indptr[row] :]
        count = _reach(left, row, right, sums, found)
        for a in range(count):
            values[a], sums[np.uint32(found[a])] = sums[np.uint32(found[a])], 0
        indptr[row + 1] = indptr[row] + count
    return indptr, indices[: indptr[-1]], data[: indptr[-1]]


@kernel(error_model="numpy")
def _top_products(
    left: Csr,
    right: Csr,
    share: np.float32,
    rows: np.ndarray,
    columns: np.ndarray,
    own: np.ndarray,
    floors: np.ndarray,
    k: int,
) -> Csr:
    n = columns.shape[1]
    indptr = np.zeros(len(own) + 1, np.int64)
    indices, data = np.empty(len(own) * k, np.int32), np.empty(len(own) * k, np.float32)
    sums, found = np.zeros(n, np.float32), np.empty(n + 1, np.int32)
    keys, values = np.empty(n + 1, np.uint64), np.empty(n + 1, np.float32)
    for row in range(len(own)):
        indptr[row + 1] = indptr[row]
        if left[0][row] == left[0][row + 1]:
            continue
        # Scanning all columns for every row would take a large, sparse catalogue quadratic time.
        if _work(left, row, right) < n:
            count = _reach(left, row, right, sums, found)
        else:
            _accumulate(left, row, right, sums)
            count = 0
            for column in range(n):
                found[np.uint32(count)] = column
                count += sums[column] > 0
        kept, scale, shift, itself = np.int64(0), rows[0, row], rows[1, row], own[row]
        for a in range(count):
            at = np.uint32(found[a])
            c, sums[at] = sums[at], 0
            value = np.float32(c / (share * c + scale * columns[0, at] + shift + columns[1, at]))
            keys[np.uint32(kept)], values[at] = key_of(value, np.int64(at)), value
            kept += (value >= floors[at]) & (at != itself)
        largest_first(keys, kept, k)
        for a in range(min(kept, k)):  # type: ignore[call-overload]
            at = column_of(keys[a])
            indices[indptr[row] + a], data[indptr[row] + a] = at, values[at]
        indptr[row + 1] += min(kept, k)
    return indptr, indices[: indptr[-1]].copy(), data[: indptr[-1]].copy()


@dataclass(frozen=True)
class Denominator:
    """For overlap c of row i and column j: share c + rows[0, i] columns[0, j] + rows[1, i] +
    columns[1, j].
    """

    share: float
    rows: np.ndarray
    columns: np.ndarray

    @classmethod
    def product(cls, rows: np.ndarray, columns: np.ndarray, shrink: float = 0) -> "Denominator":
        """rows[i] columns[j] + shrink"""
        return cls(
            0, np.stack([rows, np.full(len(rows), shrink)]), np.stack([columns, columns * 0])
        )

    @classmethod
    def one(cls, n_rows: int, n_columns: int) -> "Denominator":
        return cls.product(np.ones(n_rows), np.ones(n_columns))


def top_products(
    left: sp.csr_array,
    right: sp.csr_array,
    denominator: Denominator,
    k: int,
    own: np.ndarray,
    floors: np.ndarray | None = None,
    ordered: bool = True,
) -> sp.csr_array:
    """The k largest of each row of (left @ right) / denominator; a tie goes to the lower column.

    Row i leaves out column own[i] (unless that is negative), and values below their column's floor.
    Unless `ordered`, a row's columns are in no order.
    """
    n = right.shape[1]
    rows, columns = (
        np.ascontiguousarray(side, np.float32) for side in (denominator.rows, denominator.columns)
    )
    floors = np.zeros(n, np.float32) if floors is None else floors
    fixed = csr_parts(right)

    def block(start: int) -> sp.csr_array:
        part = slice(start, start + _ROWS_PER_BLOCK)
        indptr, indices, data = _top_products(
            csr_parts(left[part]),
            fixed,
            np.float32(denominator.share),
            rows[:, part].copy(),
            columns,
            own[part],
            floors,
            min(k, n),
        )
        top = sp.csr_array((data, indices, indptr.astype(np.int32)), shape=(len(indptr) - 1, n))
        return top.sorted_indices() if ordered else top

    return sp.vstack(list(on_threads(block, range(0, len(own), _ROWS_PER_BLOCK))), format="csr")


def top_per_row(matrix: sp.csr_array, k: int) -> sp.csr_array:
    """The k largest positive entries of each row."""
    n_rows, n = matrix.shape
    ones = Denominator.one(n_rows, n)
    return top_products(sp.eye_array(n_rows, format="csr"), matrix, ones, k, np.full(n_rows, -1))
