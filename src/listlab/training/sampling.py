"""Training batches and negatives, drawn on the model's device from torch's generator."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from listlab.data.free_items import free_item_index, free_items
from listlab.data.lists import PAD, Lists
from listlab.nn.buffers import Buffers

MIN_STEPS = 8


def batch_length(examples: int, batch_size: int, max_steps: int) -> int:
    """`batch_size`, shrunk so that small data still gets MIN_STEPS, or grown to fit `max_steps`."""
    return max(min(batch_size, math.ceil(examples / MIN_STEPS)), math.ceil(examples / max_steps), 1)


def _numbered(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For counts [2, 1]: whose each copy is, [0, 0, 1], and its number, [0, 1, 0]."""
    of = np.repeat(np.arange(len(counts)), counts)
    return of, np.arange(len(of)) - (counts.cumsum() - counts)[of]


class Negatives(Buffers):
    """Uniform items outside a row of `taken`, without rejection, so a draw always ends."""

    starts: Tensor
    free: Tensor
    keys: Tensor

    def __init__(self, taken: sp.csr_array) -> None:
        super().__init__()
        self.n_items = taken.shape[1]
        self.keep(**free_item_index(taken))

    def forward(self, rows: Tensor, *shape: int) -> Tensor:
        """[len(rows), *shape]. A row that holds every item has no negative, and gets any item."""
        rows = rows.view(-1, *[1] * len(shape))
        noise = torch.randint(2**62, (len(rows), *shape), device=rows.device)
        free = self.free[rows]
        rank = noise % free.clamp(min=1)
        items = free_items(rows, rank, self.keys, self.starts, self.n_items, torch.searchsorted)
        return torch.where(free > 0, items, noise % self.n_items)


@dataclass(frozen=True)
class RowBatch:
    users: Tensor  # [B]
    lists: Tensor  # [B]
    items: Tensor  # [B, 1 + negatives], the positive first
    rows: Tensor  # [B] row numbers


class RowSampler(Buffers):
    """One shuffled pass over the training rows, with new negatives each time."""

    lists: Tensor
    items: Tensor
    owners: Tensor

    def __init__(self, lists: Lists, by_owner: bool = False) -> None:
        """Negatives avoid the list's items or, `by_owner`, those of all its owner's lists."""
        super().__init__()
        self.keep(lists=lists.row_lists, items=lists.items, owners=lists.owners)
        self.by_owner = by_owner
        self.negatives = Negatives(lists.owner_matrix if by_owner else lists.matrix)

    def forward(self, batch_size: int, max_steps: int, negatives: int) -> Iterator[RowBatch]:
        order = torch.randperm(len(self.items), device=self.items.device)
        for shuffled in order.split(batch_length(len(order), batch_size, max_steps)):
            rows = shuffled.sort().values  # reads memory in order
            lists = self.lists[rows]
            users = self.owners[lists]
            drawn = self.negatives(users if self.by_owner else lists, negatives)
            yield RowBatch(users, lists, torch.cat([self.items[rows, None], drawn], 1), rows)


@dataclass(frozen=True)
class SequenceBatch:
    users: Tensor  # [B]
    lists: Tensor  # [B]
    items: Tensor  # [B, T + 1], padded on the left
    # Positions per batch, on average. Dividing by it weighs those of short and long lists alike.
    scale: float

    @property
    def inputs(self) -> Tensor:
        return self.items[:, :-1]

    @property
    def targets(self) -> Tensor:
        """[B, T]; any item where the input is padding."""
        return self.items[:, 1:].clamp(min=0)

    @property
    def weights(self) -> Tensor:
        """[B, T]: what each position's loss weighs."""
        return (self.inputs != PAD) / self.scale

    def mean(self, losses: Tensor) -> Tensor:
        """Of `losses` [B, T], over the real positions."""
        return (losses * self.weights).sum()

    def shuffled(self, chosen: Tensor) -> "SequenceBatch":
        """With the items of the `chosen` lists [B] in random order."""
        steps = torch.arange(self.items.shape[1], device=self.items.device)
        places = torch.where(
            chosen[:, None], torch.rand(self.items.shape, device=steps.device), steps
        )
        order = places.masked_fill(self.items == PAD, -1).argsort(1)
        return replace(self, items=self.items.gather(1, order))


class SequenceSampler(Buffers):
    """One pass over the lists of two or more items, in batches of about equal length."""

    offsets: Tensor
    items: Tensor
    owners: Tensor

    def __init__(self, lists: Lists, max_inputs: int, whole: bool = False) -> None:
        """A longer list gives its latest items or, `whole`, is cut into windows."""
        super().__init__()
        self.keep(offsets=lists.offsets, items=lists.items, owners=lists.owners)
        # These stay on the host, which must know each batch's shape without asking the device.
        self.usable = np.flatnonzero(lists.lengths >= 2)
        self.n_inputs, self.ends = lists.lengths[self.usable] - 1, lists.offsets[self.usable + 1]
        self.max_inputs, self.whole = max_inputs, whole
        self.negatives = Negatives(lists.matrix)

    def windows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each window's list, the row at which it ends, and its number of inputs."""
        longest, n_inputs = self.max_inputs, self.n_inputs
        if not self.whole:
            return self.usable, self.ends, np.minimum(n_inputs, longest)
        # The cuts move with every pass, so that no row always stands at the start of a window.
        shift = torch.randint(longest, (len(n_inputs),)).numpy() * (n_inputs > longest)
        of, nth = _numbered(-(-(n_inputs + shift) // longest))
        later = (nth * longest - shift[of]).clip(min=0)
        reach = np.minimum((nth + 1) * longest - shift[of], n_inputs[of])
        return self.usable[of], self.ends[of] - later, reach - later

    def forward(self, batch_size: int, max_steps: int) -> Iterator[SequenceBatch]:
        lists, ends, lengths = self.windows()
        order = np.argsort(lengths + torch.rand(len(lengths), dtype=torch.float64).numpy())
        size = batch_length(len(order), batch_size, max_steps)
        cuts = np.append(np.arange(0, len(order), size), len(order))
        if self.whole and len(order):
            # Equal numbers of positions, not of windows, make equally good steps.
            done = np.append(0, lengths[order].cumsum())
            cuts = np.unique(np.searchsorted(done, np.linspace(0, done[-1], len(cuts))))
        windows = torch.from_numpy(np.stack([lists, ends, lengths])[:, order]).to(self.items.device)
        scale = float(lengths.sum()) / max(len(cuts) - 1, 1)
        for step in torch.randperm(len(cuts) - 1).tolist():
            chosen, end, length = windows[:, cuts[step] : cuts[step + 1]]
            width = int(lengths[order[cuts[step + 1] - 1]])
            back = torch.arange(-width - 1, 0, device=end.device)
            items = self.items[(end[:, None] + back).clamp(min=0)]
            items = items.masked_fill(back < -1 - length[:, None], PAD)
            yield SequenceBatch(self.owners[chosen], chosen, items, scale)

    def candidates(self, batch: SequenceBatch, negatives: int) -> Tensor:
        """[B, T, 1 + negatives]: each position's target, then items from outside its list."""
        drawn = self.negatives(batch.lists, batch.inputs.shape[1], negatives)
        return torch.cat([batch.targets[..., None], drawn], -1)


class PrefixSampler(SequenceSampler):
    """Every prefix of a list is a sequence, for a model that cannot be causal."""

    def windows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        lengths = self.n_inputs if self.whole else np.minimum(self.n_inputs, self.max_inputs)
        of, later = _numbered(lengths)
        inputs = np.minimum(lengths[of] - later, self.max_inputs)
        return self.usable[of], self.ends[of] - later, inputs


class TripleSampler(Buffers):
    """BPR triples, as many as there are rows: a uniform list, an item in it and one outside."""

    usable: Tensor
    offsets: Tensor
    items: Tensor

    def __init__(self, lists: Lists) -> None:
        super().__init__()
        self.keep(usable=np.flatnonzero(lists.lengths), offsets=lists.offsets, items=lists.items)
        self.negatives = Negatives(lists.matrix)

    def forward(self, batch_size: int, max_steps: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Lists [B], and their items [B, 2] with the positive first."""
        size = batch_length(len(self.items), batch_size, max_steps)
        for _ in range(math.ceil(len(self.items) / size)):
            noise = torch.randint(2**62, (2, size), device=self.items.device)
            lists = self.usable[noise[0] % len(self.usable)].sort().values
            rows = self.offsets[lists] + noise[1] % (self.offsets[lists + 1] - self.offsets[lists])
            yield lists, torch.cat([self.items[rows, None], self.negatives(lists, 1)], 1)
