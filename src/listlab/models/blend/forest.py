"""Boosted trees as plain arrays, and a vectorised way to apply them.

Ranking applies the trees to hundreds of candidates per list, where walking each tree costs a
mispredicted branch per level. Here every split is tested for a block of rows at once. A split that
sends a row right strikes out the leaves to its left, and the first leaf that is left standing is
the row's (Lucchese et al.'s QuickScorer). Stored thus, a model also needs no LightGBM to load.
"""

import sys
from typing import Any

import numpy as np
import torch

from listlab.models.blend.candidates import Candidates
from listlab.models.blend.settings import BlendSettings
from listlab.ops.compiled import kernel

MAX_LEAVES = 32
_ALL = 2**MAX_LEAVES - 1
# Multiplying a single bit by this de Bruijn number puts a distinct pattern in the top five bits.
_DE_BRUIJN = 0x077CB531
_BLOCK = 512


def _flatten(
    node: dict[str, Any], splits: list[tuple[int, float, int]], leaves: list[float]
) -> None:
    """Append each split's feature, threshold and surviving leaves, and each leaf's value."""
    if "leaf_value" in node:
        leaves.append(node["leaf_value"])
        return
    first = len(leaves)
    _flatten(node["left_child"], splits, leaves)
    splits.append((node["split_feature"], node["threshold"], _ALL ^ (2 ** len(leaves) - 2**first)))
    _flatten(node["right_child"], splits, leaves)


def forest_arrays(dump: dict[str, Any]) -> dict[str, np.ndarray]:
    """From LightGBM's `dump_model`, for numerical features without missing values."""
    splits: list[tuple[int, float, int]] = []
    starts, values = [0], np.zeros((len(dump["tree_info"]), MAX_LEAVES), np.float32)
    for number, tree in enumerate(dump["tree_info"]):
        leaves: list[float] = []
        _flatten(tree["tree_structure"], splits, leaves)
        starts.append(len(splits))
        for leaf, value in enumerate(leaves):
            values[number, ((_DE_BRUIJN << leaf) & _ALL) >> 27] = value
    features, exact, masks = np.array(splits).reshape(-1, 3).T
    # Rounded down, a threshold divides float32 values exactly as it did in double precision.
    rounded = exact.astype(np.float32)
    thresholds = np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded)
    return {
        "starts": np.array(starts),
        "features": features.astype(np.int32),
        "thresholds": thresholds,
        "masks": masks.astype(np.uint32),
        "values": values,
    }


def fit_forest(
    table: Candidates, start: np.ndarray, settings: BlendSettings, seed: int
) -> dict[str, np.ndarray]:
    """Trees that correct the logits `start`. A tenth of the queries decides when to stop."""
    import lightgbm

    held = (torch.rand(table.queries[-1] + 1) < 0.1).numpy()[table.queries]
    if not (table.hits[held].any() and table.hits[~held].any()):
        return {}
    learn, stop = (
        lightgbm.Dataset(
            table.columns[:, part].T,
            table.hits[part],
            weight=table.weights[part],
            init_score=start[part],
        )
        for part in (~held, held)
    )
    parameters = {
        "objective": "binary",
        "num_leaves": settings.leaves,
        "min_data_in_leaf": settings.min_leaf,
        "learning_rate": settings.learning_rate,
        "extra_trees": settings.random_splits,
        "lambda_l2": 10,
        "max_bin": 63,
        "use_missing": False,
        "max_delta_step": 2,
        # On macOS its OpenMP library clashes with torch's as soon as it starts a thread.
        "num_threads": 1 if sys.platform == "darwin" else torch.get_num_threads(),
        "deterministic": True,
        "force_col_wise": True,
        "seed": seed % 2**31,
        "verbose": -1,
    }
    early = lightgbm.early_stopping(30, verbose=False)
    booster = lightgbm.train(parameters, learn, settings.trees, [stop], callbacks=[early])
    return forest_arrays(booster.dump_model())


@kernel()
def apply_forest(
    columns: np.ndarray,
    starts: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    masks: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    """The sum of the trees for each row of float32 `columns` [features, rows]."""
    total = np.zeros(columns.shape[1], np.float32)
    standing = np.empty(_BLOCK, np.uint32)
    for start in range(0, len(total), _BLOCK):
        out = total[start : start + _BLOCK]
        for tree in range(len(values)):
            standing[:] = _ALL
            for split in range(starts[tree], starts[tree + 1]):
                column = columns[features[split], start : start + _BLOCK]
                threshold, mask = thresholds[split], masks[split]
                for row in range(len(column)):
                    standing[row] &= mask if column[row] > threshold else np.uint32(_ALL)
            for row in range(len(out)):
                first = standing[row] & ~(standing[row] - np.uint32(1))
                out[row] += values[tree, np.uint32(first * np.uint32(_DE_BRUIJN)) >> np.uint32(27)]
    return total
