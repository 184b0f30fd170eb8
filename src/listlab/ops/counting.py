"""Exact ranks at any depth, by a compiled pass over each row of scores."""

import numpy as np
import torch
from torch import Tensor

from listlab.ops.compiled import kernel
from listlab.ops.tensors import count_above_sorted


@kernel()
def _count(scores: np.ndarray, values: np.ndarray) -> np.ndarray:
    counts = np.zeros((2, *values.shape), np.int64)
    for number in range(len(scores)):
        row = np.ascontiguousarray(scores[number])
        for column, value in enumerate(values[number]):
            if value > -np.inf:
                # Sums of 32 bits let twice as many comparisons run at once.
                at_least = equal = np.int32(0)
                for item in range(len(row)):
                    at_least = np.int32(at_least + np.int32(row[item] >= value))
                    equal = np.int32(equal + np.int32(row[item] == value))
                counts[0, number, column], counts[1, number, column] = at_least, equal
    return counts


def count_above(scores: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """As `count_above_sorted`, for rows in any order. Counts for minus infinity mean nothing."""
    if not scores.is_cpu:
        return count_above_sorted(scores.sort().values, values)
    at_least, equal = torch.from_numpy(_count(scores.numpy(), values.numpy()))
    return at_least, equal
