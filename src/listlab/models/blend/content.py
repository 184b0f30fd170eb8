"""Signals from the items' features and from the lists' titles."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import scipy.sparse as sp

from listlab.data.lists import PAD
from listlab.features.content import content_blocks, joined, rarity, unit_rows
from listlab.features.vectors import reduced
from listlab.features.words import Words, coded_words
from listlab.models.base import section
from listlab.models.blend.blocks import Block, Sparse
from listlab.models.blend.source import Material, Source
from listlab.models.blend.views import Views
from listlab.ops.products import (
    Csr,
    Denominator,
    csr_parts,
    sparse_product,
    top_per_row,
    top_products,
)

_VECTOR_WIDTH = 64
# These bound a query's cost: how many tokens an item leads to, and how many items a word.
_TOKENS = 20
_PER_WORD = 500


def _related_tokens(material: Material, tokens: sp.csr_array, ordered: bool) -> sp.csr_array:
    """[items, tokens]: those that most often follow, or share a list with, an item's own."""
    if ordered:
        left, right = tokens.T, material.transitions @ tokens
        sizes = material.lists.item_counts @ tokens.power(2)
    else:
        right = top_per_row(unit_rows(material.lists.matrix @ tokens), 25 * _TOKENS)
        left, sizes = right.T, right.power(2).sum(0)
    roots, n = np.sqrt(sizes), tokens.shape[1]
    damping = Denominator.product(roots, roots, float(np.median(sizes)) + 1e-6)
    table = top_products(left.tocsr(), right.tocsr(), damping, _TOKENS, np.arange(n))
    ones = Denominator.one(*tokens.shape)
    return top_products(tokens, table, ones, _TOKENS, np.full(tokens.shape[0], -1))


def content_sources(material: Material) -> Iterator[Source]:
    arrays, everything = material.data.arrays, np.arange(material.lists.n_items)
    blocks = content_blocks(material.data.all_features, arrays)
    if sum(not isinstance(block, np.ndarray) for block in blocks) > 1:
        tokens = material.table(
            "features", lambda: top_per_row(unit_rows(joined(blocks)[0]), 2 * _TOKENS)
        )
        yield material.through("content", "all features", tokens, tokens.T.tocsr())
    for number, block in enumerate(blocks):
        name = f"feature {number + 1}"
        if isinstance(block, np.ndarray):
            yield material.space("content", name, everything, reduced(block, _VECTOR_WIDTH))
            continue
        tokens = material.table(name, partial(top_per_row, unit_rows(block), _TOKENS))
        holders = tokens.T.tocsr()
        yield material.through("content", name, tokens, holders, with_owner=True)
        for kind in ("together", "order"):
            if kind == "together" or kind in material.settings.signals:
                build = partial(_related_tokens, material, tokens, kind == "order")
                related = material.table(f"{name} {kind}", build)
                yield material.through("content", f"{name} by {kind}", related, holders)


def _indicators(words: Words, vocabulary: np.ndarray) -> sp.csr_array:
    """[texts, vocabulary], without the words that it lacks."""
    offsets, codes = words
    columns = np.searchsorted(vocabulary, codes).clip(max=len(vocabulary) - 1)
    known = (vocabulary[columns] == codes).astype(np.float32)
    return sp.csr_array((known, columns, offsets), (len(offsets) - 1, len(vocabulary)))


def title_sources(material: Material) -> Iterator[Source]:
    """What the lists with the title's words hold, and the items that the title names."""
    lists = material.lists
    stored = [section(material.data.arrays, name) for name in ("titles", "item_words")]
    if not (stored[0] and len(stored[0]["words"])):
        return
    titles, described = ((one["offsets"], one["words"]) for one in stored)
    vocabulary = np.union1d(titles[1], described[1])
    of_lists = _indicators(titles, vocabulary)

    def held() -> sp.csr_array:
        words, n = of_lists.T.tocsr(), len(vocabulary)
        damping = Denominator.product(np.sqrt(words.sum(1)), material.counts**0.25, 1)
        table = top_products(words, lists.matrix, damping, _PER_WORD, np.full(n, -1))
        return sp.diags_array(rarity(words.sum(1), lists.n_lists) + 0.1) @ table

    def named() -> sp.csr_array:
        of_items = _indicators(described, vocabulary)
        weighted = of_items @ sp.diags_array(rarity(of_items.sum(0), lists.n_items))
        return top_per_row(weighted.T.multiply(material.counts**0.25).tocsr(), _PER_WORD)

    # One more row, which is empty, for a new list without a title.
    known = sp.vstack([of_lists, sp.csr_array((1, len(vocabulary)))], "csr")
    for name, build in (("lists with such a title", held), ("named in the title", named)):
        table = csr_parts(material.table(name, build))

        def read(views: Views, table: Csr = table) -> Block:
            queries = views.queries
            if queries.titles is None:
                words = known[np.where(queries.lists == PAD, lists.n_lists, queries.lists)]
            else:
                words = _indicators(coded_words(queries.titles), vocabulary)
            found = sparse_product(csr_parts(words), table, lists.n_items)
            return Sparse(found, np.arange(len(queries))[None], lists.n_items)

        yield Source([("titles", name)], read)
