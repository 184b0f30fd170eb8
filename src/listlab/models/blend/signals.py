"""All of a blend's signals, and what else its two stages read of an item and of a query."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from listlab.data.lists import PAD, Lists
from listlab.models.base import Queries
from listlab.models.blend.blocks import Block, Sparse
from listlab.models.blend.content import content_sources, title_sources
from listlab.models.blend.members import member_sources
from listlab.models.blend.neighbours import neighbour_source
from listlab.models.blend.source import Material, Source
from listlab.models.blend.tables import order_sources, owner_source, together_sources
from listlab.models.blend.traits import further_traits, prior_traits
from listlab.models.blend.views import Views, owned_lists
from listlab.ops.chunks import chunk_rows

# The features that come from the first stage's logits.
OF_FIRST_STAGE = [0, -3, -2, -1]
_MAX_CHUNK = 128


def _sources(material: Material) -> Iterator[Source]:
    """A stored blend's weights and trees rely on this order."""
    groups = material.settings.signals
    yield from member_sources(material)
    if material.has_owners:
        yield owner_source(material)
    if "together" in groups:
        yield from together_sources(material)
    if "order" in groups:
        yield from order_sources(material)
    if "neighbours" in groups:
        yield neighbour_source(material)
    if "content" in groups:
        yield from content_sources(material)
    if "titles" in groups:
        yield from title_sources(material)


class Signals:
    def __init__(self, material: Material) -> None:
        self.settings, self.lists = settings, lists = material.settings, material.lists
        # Later rows may allow more signals, such as a first title. They wait for a whole fit.
        self.sources = [one for one in _sources(material) if material.has_chosen(one.signals[0][1])]
        self.groups = [group for source in self.sources for group, _ in source.signals]
        self.names = [name for source in self.sources for _, name in source.signals]
        ends = np.cumsum([0, *(len(source.signals) for source in self.sources)]).tolist()
        self.parts = [slice(*pair) for pair in pairwise(ends)]
        self.chunk = min(chunk_rows(2 * lists.n_items, 32), _MAX_CHUNK)
        self.owned = owned_lists(lists) if material.has_owners else None
        # Relative to the mean, so that the stages still apply after a refit on more rows.
        counts = np.maximum(lists.item_counts, material.count_floor)
        mean = len(lists.items) / material.data.lists.n_items
        popularity = np.log((counts + 1) / (mean + 1))
        further = material.array("traits", lambda: further_traits(lists, settings.lateness))
        # The prior's traits would betray a low count, so they are hidden with it.
        shown = prior_traits(lists, settings.lateness) * (lists.item_counts >= material.count_floor)
        self.traits = np.vstack([shown, further]).astype(np.float32)
        self.popularity = popularity.astype(np.float32)
        # An item's prior need not rise with its count, so stage one gets a few curves of it.
        curves = [popularity, popularity**2, np.exp(-popularity), *self.traits[:2]]
        self.priors = np.array([*curves, np.ones(lists.n_items)], np.float32).T
        rows, repeated = lists.owner_rows()
        habits = [
            np.bincount(lists.owners, minlength=lists.n_users),
            rows,
            repeated / np.maximum(rows, 1),
        ]
        # The last column stands for an unknown owner.
        self.habits = np.pad(np.stack(habits), ((0, 0), (0, 1)))[: 3 * material.has_owners]

    def order(self, shown: Lists, lists: np.ndarray) -> np.ndarray:
        """An owner's lists come together, since they share the owner's signals."""
        return np.argsort((shown.owners if self.owned else shown.lengths)[lists], kind="stable")

    def read(self, queries: Queries) -> list[Block]:
        views = Views(queries, self.settings.decays, self.owned, self.lists.n_items)
        return [source.read(views) for source in self.sources]

    def logits(self, blocks: list[Block], weights: np.ndarray, n_queries: int) -> np.ndarray:
        """[B, items]. `weights` has a pair for each signal, and then one weight for each prior."""
        pairs, priors = np.split(weights.astype(np.float32), [2 * len(self.names)])
        # Not a matrix product: BLAS rounds a row by its position, which would break ties.
        prior = np.sum(self.priors.T * priors[:, None], axis=0)
        logits = np.tile(prior, (n_queries, 1))
        for block, part in zip(blocks, self.parts, strict=True):
            block.add_to(logits, pairs.reshape(-1, 2)[part])
        return logits

    def values(self, blocks: list[Block], items: np.ndarray) -> np.ndarray:
        """[signals, B, C], of `items` [B, C]."""
        values = np.zeros((len(self.names), *items.shape), np.float32)
        self._fill(blocks, items, values)
        return values

    def _fill(self, blocks: list[Block], items: np.ndarray, out: np.ndarray) -> None:
        for block, part in zip(blocks, self.parts, strict=True):
            block.fill(items, out[part])

    def leading(self, blocks: list[Block], items: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """[B, C]: the group that adds most to each item's logit, beside an average item's."""
        pairs, priors = np.split(weights, [2 * len(self.names)])
        values, (linear, root) = (
            self.values(blocks, items),
            pairs.reshape(-1, 2, 1, 1).swapaxes(0, 1),
        )
        terms, prior = linear * values + root * np.sqrt(values.clip(min=0)), self.priors @ priors
        sums = {"popularity": prior[items] - prior.mean()}
        sums |= {
            one: terms[np.equal(self.groups, one)].sum(0) for one in dict.fromkeys(self.groups)
        }
        return np.array(list(sums), object)[np.argmax(list(sums.values()), 0)]

    def knows_title(self, queries: Queries) -> np.ndarray:
        """[B]: whether any word of the query's title leads to an item."""
        views = Views(queries, self.settings.decays, self.owned, self.lists.n_items)
        known = np.zeros(len(queries), bool)
        for source in self.sources:
            if source.signals[0][0] == "titles" and isinstance(block := source.read(views), Sparse):
                known |= np.diff(block.matrix[0]) > 0
        return known

    def _of_latest(self, items: np.ndarray, latest: np.ndarray) -> list[np.ndarray]:
        """The latest item's popularity, and the way from it to each candidate on the timeline.

        Its other traits would mislead: in validation its own list has shaped them, and later not.
        """
        if not self.settings.lateness:
            return []
        way = self.traits[2, items] - self.traits[2, latest]
        return [self.popularity[latest], way, np.abs(way)]

    def features(
        self, queries: Queries, blocks: list[Block], items: np.ndarray, logits: np.ndarray
    ) -> np.ndarray:
        """[features, B, C]: what the second stage reads of `items` [B, C], the best first.

        A stored blend's trees rely on this order. The first is the logit, and the last the log of
        the sum of the candidates' odds.
        """
        history = queries.history.numpy()
        real = history != PAD
        length = real.sum(1)
        popularity = (self.popularity[history] * real).sum(1, np.float64) / length.clip(min=1)
        best = logits[:, :1]
        total = best + np.log(np.exp(logits - best).sum(1, keepdims=True))
        others = [
            self.popularity[items],
            length[:, None],
            popularity[:, None],
            *self.habits[:, queries.users.numpy(), None],
            *self.traits[:, items],
            *self._of_latest(items, history[:, -1:]),
            logits - best,
            logits - total,
            total,
        ]
        features = np.zeros((1 + len(self.names) + len(others), *items.shape), np.float32)
        self._fill(blocks, items, features[1:])
        for at, values in zip((0, *range(-len(others), 0)), (logits, *others), strict=True):
            features[at] = values
        return features
