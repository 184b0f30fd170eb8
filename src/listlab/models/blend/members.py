"""Signals from the fitted runs of other models."""

from collections.abc import Iterator

import numpy as np
import torch

from listlab.data.lists import PAD
from listlab.features.vectors import reduced
from listlab.models.base import DotModel, Model, Queries
from listlab.models.blend.blocks import Block, Dense, Products, Vectors
from listlab.models.blend.source import Material, Source
from listlab.models.blend.views import Views, view_names


def _readable(queries: Queries, member: Model) -> Queries:
    """Without what the member has no code for: described items, or what a refresh has added."""
    users, lists, history = (one.numpy() for one in (queries.users, queries.lists, queries.history))
    if (unknown := history >= member.n_items).any():
        history = np.where(unknown, PAD, history)
        history = np.take_along_axis(history, np.argsort(history != PAD, 1, kind="stable"), 1)
    # A list that shows no items is a new one, or is standing in for one.
    lists = np.where((history[:, -1] == PAD) | (lists >= member.data.lists.n_lists), PAD, lists)
    users = np.where(users >= member.data.lists.n_users, PAD, users)
    moved = [torch.from_numpy(one).to(member.device) for one in (users, lists, history)]
    return Queries(moved[0], moved[1], moved[2], queries.titles)


def _standardised(member: Model, queries: Queries) -> np.ndarray:
    """Per query, so that members and lists of any scale become comparable."""
    scores = member.score(_readable(queries, member)).cpu()
    scores -= scores.mean(1, keepdim=True)
    spread = scores.norm(dim=1, keepdim=True).clamp(min=1e-12) / scores.shape[1] ** 0.5
    return scores.div_(spread).numpy()


def _group(member: Model) -> str:
    return "sequence models" if member.settings.card.sequential else "members"


def _scores(material: Material, name: str, member: Model) -> Source:
    card, has_owners = member.settings.card, material.has_owners
    # A closed-form member, or another blend, reads any set of items as it reads a list.
    reads_sets = (card.deterministic or card.learns_from_validation) and card.reads_history
    recent, of_owners = material.settings.recent * reads_sets, reads_sets and has_owners
    group = _group(member)
    signals: list[tuple[str, str]] = [(group, name)]
    signals += [(group, f"{name}, latest {count}") for count in recent]
    signals += [("owner", f"{name}, {view_names((), True)[0]}")] * of_owners

    def each_view(views: Views) -> Iterator[tuple[Queries, np.ndarray | slice]]:
        """Queries, and which of them stands for each of the batch's."""
        queries = views.queries
        yield queries, slice(None)
        nobody = torch.full_like(queries.users, PAD)
        for count in recent:
            yield Queries(nobody, nobody, queries.history[:, -count:]), slice(None)
        if of_owners:
            yield views.owners, views.owner_of

    if not (isinstance(member, DotModel) and type(member).score is DotModel.score):
        return Source(
            signals,
            lambda views: Dense([_standardised(member, one)[at] for one, at in each_view(views)]),
        )
    table = member.item_vectors().detach().cpu().numpy()
    vectors = Vectors(table, np.arange(len(table)), material.lists.n_items)

    def read(views: Views) -> Block:
        found = [
            vectors.standardised(member.query_vectors(_readable(one, member)).cpu().numpy())[at]
            for one, at in each_view(views)
        ]
        return Products(np.stack(found, 1), vectors)

    return Source(signals, read, cheap_roots=False)


def principal_components(member: DotModel, rank: int) -> np.ndarray:
    """[items, rank], rows of length 1: a coarser view of the member's item vectors.

    In it any set of items can be read, even if the member knows only the ids of lists.
    """
    used = member.data.lists.item_counts > 0
    vectors = member.item_vectors().detach().cpu().double().numpy()
    return reduced((vectors - vectors[used].mean(0)) * used[:, None], rank)


def member_sources(material: Material) -> Iterator[Source]:
    members = material.data.parents
    for name, member in members.items():
        yield _scores(material, name, member)
    for name, member in members.items():
        if isinstance(member, DotModel):
            for rank in material.settings.ranks:
                vectors = principal_components(member, rank)
                yield material.space(
                    _group(member), f"{name} {rank}", np.arange(len(vectors)), vectors
                )
