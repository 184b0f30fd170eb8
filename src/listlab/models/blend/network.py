"""A small neural network that corrects the first stage's logits, stored as plain arrays."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from listlab.models.blend.candidates import Candidates

_QUERIES_PER_STEP = 48
_RATE = 0.005
_DECAY = 0.1
# The weight of a softmax within each query, beside the loss that makes the scores chances.
_RANKING = 0.2
# The correction counts by half when this many targets were there to learn from.
_HALF_TRUST = 300
_LIMIT = 8.0
_PIECE = 2048
_SCALES = ("typical", "mean", "spread")


def _inputs(columns: np.ndarray, arrays: Mapping[str, np.ndarray]) -> Iterator[np.ndarray]:
    """`columns` [features, rows], standardised, in pieces that stay in the cache.

    Features that are never negative have long tails, and are logged.
    """
    typical, mean, spread = (arrays[key][:, None] for key in _SCALES)
    logged = typical > 0
    factor, least = (
        1 / np.where(logged, typical, 1),
        np.where(logged, 1, -np.inf).astype(np.float32),
    )
    for start in range(0, columns.shape[1], _PIECE):
        piece = columns[:, start : start + _PIECE] * factor
        piece += logged
        np.log(np.maximum(piece, least, out=piece), out=piece, where=logged)
        piece -= mean
        piece /= spread
        yield piece.clip(-_LIMIT, _LIMIT, out=piece)


def apply_network(columns: np.ndarray, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    """The correction for each row of `columns` [features, rows]."""
    pieces = []
    for state in _inputs(columns, arrays):
        for layer in range((len(arrays) - len(_SCALES)) // 2):
            if layer:
                nn.functional.silu(torch.from_numpy(state), inplace=True)
            state = arrays[f"weights{layer}"] @ state
            state += arrays[f"biases{layer}"][:, None]
        pieces.append(state[0])
    return np.concatenate(pieces)


def _scales(columns: Tensor) -> dict[str, np.ndarray]:
    typical = 0.3 * columns.sum(1) / (columns > 0).sum(1).clamp(min=1) * (columns.amin(1) >= 0)
    arrays = {"typical": typical.numpy()}
    logged = torch.where(typical[:, None] > 0, (columns / typical[:, None]).log1p(), columns)
    return arrays | {"mean": logged.mean(1).numpy(), "spread": (logged.std(1) + 1e-3).numpy()}


def _loss(logits: Tensor, hits: Tensor, queries: Tensor, weights: Tensor) -> Tensor:
    """Of the rows of some queries, which are numbered from 0. `weights` has one for each row."""
    sums = logits.new_zeros(int(queries[-1]) + 1).index_add(0, queries, logits.clamp(max=30).exp())
    ranking = (sums.clamp(min=1e-30).log()[queries] - logits) * hits
    calibration = binary_cross_entropy_with_logits(logits, hits, reduction="none")
    return (_RANKING * ranking + calibration) @ weights / len(sums)


@torch.enable_grad()
def fit_network(
    table: Candidates, start: np.ndarray, widths: tuple[int, ...], epochs: int
) -> dict[str, np.ndarray]:
    """`start` holds the logit of each of the table's rows, which the network learns to correct."""
    columns = torch.from_numpy(table.columns)
    arrays = _scales(columns[:, :: max(columns.shape[1] // 100_000, 1)])
    inputs = torch.cat([torch.from_numpy(one).T for one in _inputs(table.columns, arrays)])
    layers = [nn.Linear(*pair) for pair in pairwise((len(columns), *widths, 1))]
    network = nn.Sequential(*(one for layer in layers for one in (nn.SiLU(), layer)))[1:]
    for parameter in layers[-1].parameters():
        nn.init.zeros_(parameter)
    base, hits, weights = (
        torch.from_numpy(one).float() for one in (start, table.hits, table.weights)
    )
    sizes = torch.from_numpy(np.unique(table.queries, return_counts=True)[1])
    ends = sizes.cumsum(0)
    batches = [
        part for _ in range(epochs) for part in torch.randperm(len(sizes)).split(_QUERIES_PER_STEP)
    ]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=_DECAY, fused=True)
    for step, chosen in enumerate(batches):
        done = (step + 0.5) / len(batches)
        optimiser.param_groups[0]["lr"] = _RATE * min(10 * done, 1 - done)
        queries = torch.repeat_interleave(sizes[chosen])
        rows = torch.arange(len(queries)) + (ends[chosen] - sizes[chosen].cumsum(0))[queries]
        logits = base[rows] + network(inputs[rows])[:, 0]
        optimiser.zero_grad()
        _loss(logits, hits[rows], queries, weights[rows]).backward()
        optimiser.step()
    trust = float(hits.sum() / (hits.sum() + _HALF_TRUST))
    for number, layer in enumerate(layers):
        scale = trust if layer is layers[-1] else 1
        arrays[f"weights{number}"] = (layer.weight * scale).detach().numpy()
        arrays[f"biases{number}"] = (layer.bias * scale).detach().numpy()
    return arrays
