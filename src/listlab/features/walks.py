"""Uniform random walks on a bipartite graph."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp


def random_walks(
    matrix: sp.csr_array, walks: int, length: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """`walks` rounds, each [nodes with an edge, length].

    Row r is node r; column c is node rows + c.
    """
    graph = sp.block_array([[None, matrix], [matrix.T, None]], format="csr")
    degrees = np.diff(graph.indptr)
    for _ in range(walks):
        steps = [rng.permutation(np.flatnonzero(degrees))]
        for _ in range(length - 1):
            here = steps[-1]
            steps.append(graph.indices[graph.indptr[here] + rng.integers(degrees[here])])
        yield np.stack(steps, 1)
