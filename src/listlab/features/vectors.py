"""Helpers for rows of vectors."""

import numpy as np


def unit(vectors: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1; a zero row stays zero."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return (vectors / np.maximum(lengths, 1e-12)).astype(np.float32)


def reduced(centred: np.ndarray, rank: int) -> np.ndarray:
    """The rows in their leading principal components, scaled to length 1."""
    exact = centred.astype(np.float64)
    return unit(exact @ np.linalg.eigh(exact.T @ exact).eigenvectors[:, -rank:])
