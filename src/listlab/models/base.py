"""The one model interface."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from listlab.config.settings import Settings
from listlab.data.lists import PAD, Holdout, Lists
from listlab.errors import UserError
from listlab.nn.pairs import candidate_products
from listlab.ops.chunks import chunk_rows
from listlab.ops.tensors import by_column, inner_products


@dataclass(frozen=True)
class TrainingData:
    """All that a model is built from."""

    lists: Lists
    # K-NN graphs ("items.neighbours", "items.similarity", ...) and "triples", if the settings ask.
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    # The fitted models that the settings name as parents.
    parents: Mapping[str, "Model"] = field(default_factory=dict)

    @cached_property
    def all_features(self) -> sp.csr_array:
        """`features`, and then a row for each item that the table of items has and no list has."""
        if not (parts := section(self.arrays, "features")):
            raise UserError("The model reads features; let its settings' reads_features() say so.")
        shape = len(parts["offsets"]) - 1, len(parts["blocks"])
        return sp.csr_array((parts["values"], parts["columns"], parts["offsets"]), shape)

    @cached_property
    def features(self) -> sp.csr_array:
        """[items, columns], if the settings ask. Column c is of feature `features.blocks`[c]."""
        return self.all_features[: self.lists.n_items]


@dataclass(frozen=True)
class Choices:
    """What a fit learned from validation, which a refit on more rows repeats."""

    notes: dict[str, float]
    arrays: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass
class Session:
    """A fit either chooses on `validation`, or is a refit that repeats `previous` choices."""

    seed: int = 0
    validation: Holdout | None = None
    previous: Choices | None = None
    # Where an interrupted fit can resume from, and a digest of its settings, data and code.
    checkpoints: Path | None = None
    stamp: str = ""
    checkpoint_seconds: float = 30.0
    # Called with each new row of the learning curve; it may raise to end the fit.
    observer: Callable[[dict[str, Any]], None] = lambda row: None
    curve: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Queries:
    """A batch of lists to continue. PAD marks an unknown owner or list, and padding."""

    users: Tensor  # [B]
    lists: Tensor  # [B]
    history: Tensor  # [B, T], oldest first, padded on the left
    # [B] texts, where the lists' titles are not those that the data gives them.
    titles: np.ndarray | None = None
    # [items]: those that are ranked at all. Only a model that cuts its candidates need read it.
    offered: Tensor | None = None

    @classmethod
    def of(cls, shown: Lists, lists: np.ndarray) -> "Queries":
        users, codes, history = map(
            torch.from_numpy, (shown.owners[lists], lists, shown.padded(lists))
        )
        return cls(users, codes, history)

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: slice | Tensor) -> "Queries":
        on_host = rows if isinstance(rows, slice) else rows.cpu().numpy()
        titles = None if self.titles is None else self.titles[on_host]
        return Queries(self.users[rows], self.lists[rows], self.history[rows], titles, self.offered)

    def to(self, device: torch.device) -> "Queries":
        moved: dict[str, Any] = {
            name: one.to(device) for name, one in vars(self).items() if isinstance(one, Tensor)
        }
        return replace(self, **moved)

    def close(self, scores: Tensor, value: float) -> Tensor:
        """In place, give `value` to the history and what is not offered in `scores` [B, items]."""
        if self.offered is not None:
            scores.index_fill_(1, (~self.offered).nonzero()[:, 0], value)
        scores[cells_of(self.history)] = value
        return scores

    def bag(self, n_items: int, decay: float = 1.0) -> sp.csr_array:
        """The histories as a sparse [B, items] matrix; the j-th latest item weighs decay ** j."""
        history = self.history.cpu().numpy()
        rows, steps = np.nonzero(history != PAD)
        weights = (decay ** (history.shape[1] - 1.0 - steps)).astype(np.float32)
        starts = np.searchsorted(rows, np.arange(len(self) + 1)).astype(np.int32)
        bag = sp.csr_array(
            (weights, history[rows, steps].astype(np.int32), starts), shape=(len(self), n_items)
        )
        bag.sum_duplicates()
        return bag


def cells_of(items: Tensor) -> tuple[Tensor, Tensor]:
    """Where the padded `items` [B, T] lie in a [B, items] table."""
    rows, steps = (items != PAD).nonzero(as_tuple=True)
    return rows, items[rows, steps]


def in_parts(n: int, size: int, work: Callable[[slice], Tensor]) -> Tensor:
    return torch.cat([work(slice(start, start + size)) for start in range(0, n, size)])


class Model[S: Settings](nn.Module):
    """Fitted on training rows; scores items for a batch of queries.

    What is saved: the module's parameters and buffers, `arrays`, and `notes`. The constructor
    runs again on loading, with the same settings and data.
    """

    # The name that a config or a saved run knows this model by.
    registered_as = ""
    # The seed that it was fitted with, which a refresh repeats.
    fit_seed: int | None = None

    def __init__(self, settings: S, data: TrainingData) -> None:
        super().__init__()
        self.settings = settings
        self.data = data
        self.n_items = data.lists.n_items
        # Fitted arrays whose shapes are not known before fitting.
        self.arrays: dict[str, np.ndarray] = {}
        # Choices made on validation, such as the best epoch. The report shows them.
        self.notes: dict[str, float] = {}
        self._anchor: Tensor
        self.register_buffer("_anchor", torch.empty(0), persistent=False)

    @property
    def device(self) -> torch.device:
        return self._anchor.device

    def fit(self, session: Session) -> None:
        raise NotImplementedError

    def choices(self) -> Choices:
        return Choices(dict(self.notes))

    def scorable(self) -> np.ndarray:
        """[n_items]: the items that it knows something about, and so may recommend."""
        return self.data.lists.item_counts > 0

    def serves_new_lists(self) -> bool:
        parents = self.data.parents.values()
        served = not parents or any(parent.serves_new_lists() for parent in parents)
        return self.settings.card.serves_new_lists and served

    def informed(self, queries: Queries) -> Tensor:
        """[B]: whether it knows anything of a query: one of its items, or its owner."""
        known = torch.from_numpy(np.append(self.scorable(), False)).to(self.device)
        owners = (queries.users != PAD) & self.settings.card.personalised
        return known[queries.history].any(1) | owners

    def leading_signals(self, queries: Queries, items: np.ndarray) -> np.ndarray | None:
        """For a model of several signals: the name of the one that did most for `items` [B, C]."""
        return None

    def prepare(self) -> None:
        """Compute what all queries share. Called after the weights change and before scoring."""

    def score(self, queries: Queries) -> Tensor:
        """A new [B, items] tensor of raw scores, higher is better. The caller masks the history."""
        raise NotImplementedError

    def score_items(self, queries: Queries, items: Tensor) -> Tensor:
        """The scores of `items` [B, C] alone. Override it where that is cheaper."""
        step = chunk_rows(2 * self.n_items, 32, self.device)
        return in_parts(
            len(queries), step, lambda part: self.score(queries[part]).gather(1, items[part])
        )

    def scoring_order(self, shown: Lists, lists: np.ndarray) -> np.ndarray:
        """Positions in `lists`, in the cheapest order to batch: equal lengths need no padding."""
        return np.argsort(shown.lengths[lists], kind="stable")

    def scores_side_by_side(self) -> bool:
        """Whether several threads may call `score` at once. A user's model must say so itself."""
        members = all(member.scores_side_by_side() for member in self.data.parents.values())
        return self._anchor.is_cpu and type(self).__module__.startswith("listlab.") and members

    def ready(self) -> "Model[S]":
        """Switch from training to scoring."""
        self.eval()
        with torch.no_grad():
            self.prepare()
        return self

    def snapshot(self, copy: bool = True) -> dict[str, np.ndarray]:
        state = {
            f"weights.{name}": value.detach().cpu().numpy()
            for name, value in self.state_dict().items()
        }
        state |= {f"arrays.{name}": value for name, value in self.arrays.items()}
        return {name: value.copy() for name, value in state.items()} if copy else state

    def restore(self, snapshot: Mapping[str, np.ndarray], copy: bool = True) -> None:
        self.load_state_dict(
            {name: torch.tensor(value) for name, value in section(snapshot, "weights").items()}
        )
        self.arrays = {
            name: value.copy() if copy else value
            for name, value in section(snapshot, "arrays").items()
        }


def section(arrays: Mapping[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    """The entries named `prefix.*`, without the prefix."""
    return {
        name[len(prefix) + 1 :]: value
        for name, value in arrays.items()
        if name.startswith(f"{prefix}.")
    }


class FeatureModel[S: Settings](Model[S]):
    """A model that can score an item from its features alone, even one that no list holds.

    Its `n_items` also counts the items that only the table of items has. They follow the others.
    """

    def __init__(self, settings: S, data: TrainingData) -> None:
        super().__init__(settings, data)
        self._scorable = super().scorable()
        if settings.reads_features():
            self.n_items = data.all_features.shape[0]
            listed = np.pad(self._scorable, (0, self.n_items - len(self._scorable)))
            self._scorable = listed | (np.diff(data.all_features.indptr) > 0)

    def scorable(self) -> np.ndarray:
        return self._scorable


class DotModel[S: Settings](Model[S]):
    """A model whose score is query vector . item vector."""

    def query_vectors(self, queries: Queries) -> Tensor:
        """[B, d]"""
        raise NotImplementedError

    def item_vectors(self) -> Tensor:
        """[items, d]"""
        raise NotImplementedError

    def prepare(self) -> None:
        self._item_vectors = self.item_vectors().detach().contiguous()
        self._by_column = by_column(self._item_vectors)

    def score(self, queries: Queries) -> Tensor:
        return inner_products(self.query_vectors(queries), self._by_column)

    def score_items(self, queries: Queries, items: Tensor) -> Tensor:
        return candidate_products(self.query_vectors(queries), self._item_vectors, items)
