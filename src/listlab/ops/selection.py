"""The k largest of many values, in compiled loops. A tie goes to the lower column.

A value and its column are packed into one key. NumPy's own `partition` and `argsort` would be
slower here, and take seconds each to compile.
"""

import numpy as np

from listlab.ops.compiled import kernel

_LOW = np.uint64(2**32 - 1)


@kernel()
def key_of(value: np.float32, column: int | np.int64) -> np.uint64:
    """Keys sort as their values do, with NaN as the largest."""
    bits = np.int64(np.float32(value + np.float32(0)).view(np.int32))
    # The bits of a negative float fall as it rises.
    rising = _LOW if value != value else np.uint64(bits + 2**31 if bits >= 0 else ~bits)
    return rising << np.uint64(32) | _LOW - np.uint64(column)


@kernel()
def column_of(key: np.uint64) -> np.uint32:
    return np.uint32(~key & _LOW)


@kernel()
def largest_first(keys: np.ndarray, stop: int | np.int64, k: int) -> None:
    """Move the k largest of the distinct `keys[:stop]` to the front: a quickselect whose inner loop
    has no branch to mispredict.
    """
    start = 0
    while start < k < stop:
        a, b, c = keys[start], keys[(start + stop) // 2], keys[stop - 1]
        # Never the smallest key, so that each round leaves fewer.
        pivot = max(a, c) if stop - start == 2 else max(min(a, b), min(max(a, b), c))
        front = np.uint32(start)
        for at in range(np.uint32(start), np.uint32(stop)):
            key = keys[at]
            keys[at] = keys[front]
            keys[front] = key
            front = np.uint32(front + (key >= pivot))
        start, stop = (start, np.int64(front)) if front > k else (np.int64(front), stop)  # type: ignore[assignment]


@kernel()
def _best_keys(scores: np.ndarray, k: int) -> np.ndarray:
    n_rows, n = scores.shape
    best, keys = np.empty((n_rows, k), np.uint64), np.empty(n, np.uint64)
    width = min(4 * k, n)
    maxima = np.empty(width, np.float32)
    for number in range(n_rows):
        row = scores[number]
        # At least k entries reach the k-th largest of these maxima, and few more do.
        for at in range(width):
            maxima[at] = -np.inf
        for start in range(0, n, width):
            piece = row[start : start + width]
            for at in range(len(piece)):
                maxima[at] = piece[at] if piece[at] > maxima[at] else maxima[at]
        for at in range(width):
            keys[at] = key_of(maxima[at], at)
        largest_first(keys, width, k)
        cut, count, ties = np.float32(np.inf), np.int64(0), 0
        for at in range(k):
            cut = min(cut, maxima[column_of(keys[at])])
        for column in range(n):
            if not row[column] < cut:
                # Items about which nothing is known all tie, and k of them are enough.
                ties += row[column] == cut
                keys[count] = key_of(row[column], column)
                count += row[column] != cut or ties <= k
        largest_first(keys, count, k)
        for at in range(k):
            best[number, at] = keys[at]
    return best


def largest(scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The values (falling) and columns of each row's k largest.

    For a k of hundreds it is several times faster than `top_k`.
    """
    columns = (np.sort(~_best_keys(scores, k)) & _LOW).astype(np.int64)
    return np.take_along_axis(scores, columns, 1), columns
