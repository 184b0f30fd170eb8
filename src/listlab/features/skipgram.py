"""Node embeddings by one skip-gram over walks on the list-item and the user-item graph.

    loss = softplus(-in_c . out_t) + the sum over negatives n of softplus(in_c . out_n)

for each node t of a walk and each c near it (Mikolov, Sutskever, Chen, Corrado and Dean). All of
a window shares its negatives, as in Ji, Satish, Li and Dubey, so their rows stay in the cache.
"""

from collections.abc import Iterator

import numpy as np

from listlab.config.data import SkipGram
from listlab.data.lists import Lists
from listlab.features.vectors import unit
from listlab.features.walks import random_walks
from listlab.ops.compiled import FAST, kernel, prefetch, uniform

# Entries per node, on average, of the table that negatives are drawn from.
_TABLE = 8


@kernel(fastmath=FAST, error_model="numpy", inline="always")
def learn(
    inputs: np.ndarray,
    node: int,
    outputs: np.ndarray,
    targets: np.ndarray,
    rate: float,
    room: np.ndarray,
) -> None:
    """One step for a node and `targets`, the positive first. `room` is [2, width + targets]."""
    width = inputs.shape[1]
    for j in range(len(targets)):
        logit, target = np.float32(0), targets[j]
        for k in range(width):
            logit += inputs[node, k] * outputs[target, k]
        step = rate * (np.float32(j == 0) - np.float32(1) / (np.float32(1) + np.exp(-logit)))
        room[0, j] = step if j == 0 or target != targets[0] else 0
    for k in range(width):
        room[1, k] = inputs[node, k]
    for j in range(len(targets)):
        step, target = room[0, j], targets[j]
        for k in range(width):
            inputs[node, k] += step * outputs[target, k]
        for k in range(width):
            outputs[target, k] += step * room[1, k]


@kernel(fastmath=FAST, error_model="numpy")
def _train(
    inputs: np.ndarray,
    outputs: np.ndarray,
    walks: np.ndarray,
    rates: np.ndarray,
    noise: np.ndarray,
    window: int,
    negatives: int,
    state: np.ndarray,
) -> None:
    length = walks.shape[1]
    targets = np.empty((length, 1 + negatives), np.uint32)
    room = np.empty((2, inputs.shape[1] + 1 + negatives), np.float32)
    for n in range(len(walks)):
        for t in range(length):
            targets[t, 0] = walks[n, t]
            prefetch(inputs, walks[n, t])
            for j in range(negatives):
                targets[t, 1 + j] = noise[uniform(state, len(noise))]
        for t in range(length):
            for j in range(1 + negatives):
                prefetch(outputs, targets[min(t + 1, length - 1), j])
            # A random reach makes near nodes count for more.
            reach, own = 1 + uniform(state, window), targets[t]
            for c in range(max(t - reach, 0), min(t + reach + 1, length)):
                if c != t:
                    learn(inputs, walks[n, c], outputs, own, rates[n], room)


def _rounds(lists: Lists, settings: SkipGram) -> Iterator[np.ndarray]:
    """Each has a walk from every node of both graphs. Nodes are items, lists, then users."""
    rng = np.random.default_rng(settings.seed)
    rounds = [
        random_walks(matrix.T, settings.walks, settings.length, rng)
        for matrix in (lists.matrix, lists.owner_matrix)
    ]
    for by_list, by_user in zip(*rounds, strict=True):
        by_user[by_user >= lists.n_items] += lists.n_lists
        yield rng.permutation(np.vstack([by_list, by_user])).astype(np.uint32)


def skipgram_embeddings(lists: Lists, settings: SkipGram) -> dict[str, np.ndarray]:
    """Unit vectors; zero for a node without training rows."""
    shape = lists.n_items + lists.n_lists + lists.n_users, settings.width
    counts = np.bincount(next(_rounds(lists, settings)).ravel(), minlength=shape[0])
    shares = counts**0.75 / (counts**0.75).mean()
    noise = np.repeat(np.arange(shape[0], dtype=np.uint32), np.ceil(_TABLE * shares).astype(int))
    inputs = (np.random.default_rng(settings.seed).random(shape, np.float32) * 2 - 1) / shape[1]
    outputs, state = np.zeros_like(inputs), np.array([settings.seed % 2**64], np.uint64)
    rounds = (walks for _ in range(settings.epochs) for walks in _rounds(lists, settings))
    for number, walks in enumerate(rounds):
        done = (number + np.arange(len(walks)) / len(walks)) / (settings.epochs * settings.walks)
        rates = (settings.learning_rate * (1 - done)).astype(np.float32)
        _train(inputs, outputs, walks, rates, noise, settings.window, settings.negatives, state)
    # A node's input and output vectors together are less noisy than either.
    vectors = (inputs + outputs) * (counts > 0)[:, None]
    parts = np.split(vectors, np.cumsum([lists.n_items, lists.n_lists]))
    # The nodes of one kind share a large common direction, which says nothing about similarity.
    for part in parts:
        live = part.any(1)
        part[live] -= part[live].mean(0)
    return dict(zip(("items", "lists", "users"), map(unit, parts), strict=True))
