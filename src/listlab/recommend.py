"""Recommendations from a fitted run, in the user's own ids."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, TypedDict, Unpack

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from listlab.data.lists import PAD, Lists
from listlab.data.raw import FEATURE
from listlab.data.split import ID_MAPS, Split
from listlab.data.splitting import PARTS
from listlab.data.subset import list_codes
from listlab.errors import UserError, suggest
from listlab.evaluation.ranking import full_chunk, in_chunks, open_scores
from listlab.logs import logger
from listlab.models.base import DotModel, Model, Queries
from listlab.models.registry import OwnModels
from listlab.serving.choosing import Chooser, Filters
from listlab.serving.ids import Id, Ids, as_text, as_texts, checked_k, named
from listlab.serving.reasons import REASONS, because
from listlab.store.runs import load_run, save_run

_COLUMNS = (
    "user",
    "list",
    "rank",
    "item",
    "score",
    "title",
    "list_title",
    "because",
    "signal",
    "note",
)
POPULAR = "popular: the model knows nothing of this list"
# How many of an owner's latest items stand in for a list, for a model that reads no owner.
_OWNER_ITEMS = 200
Scorer = Callable[[Model, Queries], Tensor]


class Options(TypedDict, total=False):
    """What every question takes."""

    # Items that are never recommended, and the only ones that may be.
    exclude: Iterable[Id] | None
    only: Iterable[Id] | None
    # Leave out what is in any list of the owner.
    exclude_owned: bool
    # Add the column `because`, and for a blend `signal`.
    explain: bool


@dataclass(frozen=True)
class _Asked:
    """Lists to continue. Each of `numbers` is a list of `shown`."""

    shown: Lists
    numbers: np.ndarray
    # For lists that the run does not know. Their numbers are then no codes.
    new: bool = False
    titles: np.ndarray | None = None
    scorer: Scorer = open_scores

    def queries(self, chunk: np.ndarray) -> Queries:
        queries = Queries.of(self.shown, self.numbers[chunk])
        if not self.new:
            return queries
        titles = None if self.titles is None else self.titles[chunk]
        return replace(queries, lists=torch.full((len(chunk),), PAD), titles=titles)


def _with_history_open(model: Model, queries: Queries) -> Tensor:
    return replace(queries, history=queries.history[:, :0]).close(model.score(queries), -torch.inf)


def _cosines(model: Model, queries: Queries) -> Tensor:
    assert isinstance(model, DotModel)
    vectors = torch.nn.functional.normalize(model.item_vectors())
    return queries.close(vectors[queries.history[:, -1]] @ vectors.T, -torch.inf)


def _get_flag(options: Options, key: Literal["exclude_owned", "explain"]) -> bool:
    if not isinstance(value := options.get(key, False), bool | np.bool_):
        raise UserError(f"'{key}' is a {type(value).__name__}; give True or False.")
    return bool(value)


def _check_owner_is_given(has_user: bool, options: Options, fix: str) -> None:
    if _get_flag(options, "exclude_owned") and not has_user:
        raise UserError(f"'exclude_owned' has no owner whose items to exclude; {fix}.")


class Recommender:
    """Continues lists with a fitted model. An item that is in the list is never recommended.

    >>> recommender = Recommender.load("results/runs/demo/sasrec/seed0")
    >>> recommender.for_list("l7", k=5)
    >>> recommender.for_items(["i31", "i32"], user="u3", exclude_owned=True, explain=True)
    """

    def __init__(self, model: Model, split: Split, curve: pd.DataFrame | None = None) -> None:
        self.model, self.split = model, split
        # The learning curve, for a model that has just been fitted.
        self.curve = curve
        # Held-out items count as part of a known list.
        self.known = split.rows(*PARTS)
        users, lists, items = (split.table(kind).to_pandas() for kind in ID_MAPS)
        if split.optional_tables:
            items = split.table("features").to_pandas()[: model.n_items]
        self._users, self._lists, self._items = (Ids(one["id"]) for one in (users, lists, items))
        about = {"title": items["title"]} if items["title"].notna().any() else {}
        for name, kind in split.stats["features"].items():
            if kind != "vector" and not items[FEATURE + name].equals(items["title"]):
                about[f"item {name}" if name in _COLUMNS else name] = items[FEATURE + name]
        self._about = {name: one.fillna("").astype("str").array for name, one in about.items()}
        self._list_titles, self._chooser = lists["title"], Chooser(model)

    def __repr__(self) -> str:
        sizes = f"lists={self.known.n_lists:,}, items={self.known.n_items:,}"
        return f"Recommender({self.model.registered_as!r}, {sizes})"

    @classmethod
    def load(
        cls, run: str | Path, model_files: OwnModels | None = None, device: str = "cpu"
    ) -> "Recommender":
        """`model_files` gives the file or class of each model in the run that is not built in."""
        return load_run(Path(run).expanduser(), model_files or {}, torch.device(device), cls)

    def save(self, run: str | Path) -> None:
        """Write a run folder for `load` and `listlab recommend`. It replaces an older run."""
        save_run(Path(run).expanduser(), self.model, self.split)

    def for_list(
        self, list_id: Id, k: int = 10, user: Id | None = None, **options: Unpack[Options]
    ) -> pd.DataFrame:
        """Continue a known list. `user` tells apart lists of one name."""
        name = as_text(list_id, "list_id")
        codes, owner = self._lists.all_codes(name), ""
        if user is not None:
            owner = f" of user '{(text := as_text(user, 'user'))}'"
            codes = codes[self.known.owners[codes] == self._users.codes([text])[0]]
        if len(codes) == 0:
            raise UserError(
                f"List '{name}'{owner} is not known to this run; check its id, or give its "
                "items as a new list."
            )
        if len(codes) > 1:
            owners = named(self._users.texts[self.known.owners[codes]]).replace("'", "")
            raise UserError(
                f"{len(codes)} users have a list '{name}' ({owners}); name the user as well."
            )
        return self._answer(_Asked(self.known, codes), k, options)[0]

    def for_items(
        self,
        items: Iterable[Id] = (),
        k: int = 10,
        user: Id | None = None,
        title: str | None = None,
        **options: Unpack[Options],
    ) -> pd.DataFrame:
        """Continue a new list, given in order. With a `title`, it needs no items.

        Unknown ids are named on standard error and skipped.
        """
        self._check_serves_new_lists()
        if not isinstance(title, str | None):
            raise UserError(f"The title is a {type(title).__name__}; give it as text.")
        ids = as_texts(items, "items")
        if not ids and title is None and user is None:
            raise UserError("The list has no items; give some, or a title, or a user.")
        _check_owner_is_given(user is not None, options, "give the list's user")
        codes = self._known_items(ids, required=title is None)
        titles = None if title is None else np.array([title], object)
        return self._answer(self._new_list(codes, self._owner(user), titles), k, options)[0]

    def for_user(self, user: Id, k: int = 10, **options: Unpack[Options]) -> pd.DataFrame:
        """The first item of a new list by a known owner.

        Where every owner has a single list, it is that list's next item.
        """
        known, card = self.known, self.model.settings.card
        owner = self._users.codes([name := as_text(user, "user")])[0]
        if owner == PAD:
            raise UserError(f"User '{name}' is not known to this run; check the id.")
        lists = np.flatnonzero(known.owners == owner)
        if known.n_users == known.n_lists:
            asked = _Asked(known, lists)
        elif card.reads_history and not card.personalised:
            owned = pd.unique(known.items[np.isin(known.row_lists, lists)][::-1])[:_OWNER_ITEMS]
            asked = replace(self._new_list(owned[::-1], owner), scorer=_with_history_open)
        else:
            asked = self._new_list(lists[:0], owner)
        return self._answer(asked, k, options)[0]

    def similar_items(
        self, item: Id, k: int = 10, user: Id | None = None, **options: Unpack[Options]
    ) -> pd.DataFrame:
        """What the model gives a list of this item alone or, if it serves no new list, the items
        with the nearest vectors. `user` serves `exclude_owned` only.
        """
        model, codes = self.model, self._known_items([as_text(item, "item")], required=True)
        _check_owner_is_given(user is not None, options, "give a user")
        reads_items = model.serves_new_lists() and model.settings.card.reads_history
        if not (reads_items or isinstance(model, DotModel)):
            raise UserError(
                f"{model.settings.card.label} cannot compare items; use a model that reads a "
                "list's items, such as blend or item-knn."
            )

        def scorer(model: Model, queries: Queries) -> Tensor:
            nobody = replace(queries, users=torch.full_like(queries.users, PAD))
            return (open_scores if reads_items else _cosines)(model, nobody)

        asked = replace(self._new_list(codes, self._owner(user)), scorer=scorer)
        return self._answer(asked, k, options)[0]

    def for_lists(
        self, lists: pd.DataFrame | str | Path, k: int = 10, **options: Unpack[Options]
    ) -> pd.DataFrame:
        """Continue many new lists: a table, or its file, with the columns `list` and `item`.

        It may have `user`, `list_title`, and a `position` or `time`. The answer has `list`, and
        any `user`, in front.
        """
        from listlab.serving.batch import BLANK, read_batch

        self._check_serves_new_lists()
        rows, has_users = read_batch(lists, self.split.stats.get("columns", {}))
        has_owner = bool((rows["user"] != BLANK).any())
        _check_owner_is_given(has_owner, options, "give the batch a column 'user', with the owners")
        numbers, (which, ids) = list_codes(rows), pd.factorize(rows["item"])
        items = self._items.codes(ids)[which]
        if unknown := [one for one in rows["item"][items == PAD].unique() if one != BLANK]:
            logger.warning(f"Skipping unknown items: {named(unknown)}")
        heads = rows.iloc[np.unique(numbers, return_index=True)[1]]
        users, kept = self._users.codes(heads["user"]), items != PAD
        if unknown := [one for one in heads["user"][users == PAD].unique() if one != BLANK]:
            logger.warning(
                f"Continuing the lists of unknown users without an owner: {named(unknown)}"
            )
        shown = Lists.from_rows(numbers[kept], items[kept], users, 0, self.model.n_items)
        titles = heads["title"].fillna("").to_numpy(object)
        table, of = self._answer(_Asked(shown, np.arange(len(heads)), True, titles), k, options)
        for column in ("list", "user")[: 1 + has_users]:
            table.insert(0, column, heads[column].replace(BLANK, "").to_numpy(object)[of])
        return table

    def for_all_lists(self, k: int = 10, **options: Unpack[Options]) -> pd.DataFrame:
        """The top k of every known list, with `user` and `list` columns in front."""
        table, lists = self._answer(_Asked(self.known, np.arange(self.known.n_lists)), k, options)
        table.insert(0, "list", self._lists.texts[lists])
        table.insert(0, "user", self._users.texts[self.known.owners[lists]])
        if self._list_titles.notna().any():
            table["list_title"] = self._list_titles.fillna("").to_numpy(object)[lists]
        return table

    def _check_serves_new_lists(self) -> None:
        if not self.model.serves_new_lists():
            raise UserError(
                f"{self.model.settings.card.label} cannot serve a new list, since it relies on "
                "vectors of known lists; use a model that reads a list's items, such as blend or "
                "spectral."
            )

    def _known_items(self, ids: list[str], required: bool) -> np.ndarray:
        codes = self._items.codes(ids)
        unknown = [item for item, code in zip(ids, codes, strict=True) if code == PAD]
        if required and unknown and len(unknown) == len(ids):
            raise UserError(
                f"None of the items ({named(unknown)}) is known to this run; use ids as in its "
                f"data, such as '{self._items.texts[0]}'."
            )
        if unknown:
            logger.warning(f"Skipping unknown items: {named(unknown)}")
        return pd.unique(codes[codes != PAD])

    def _owner(self, user: Id | None) -> int:
        if user is None:
            return PAD
        if (owner := int(self._users.codes([name := as_text(user, "user")])[0])) == PAD:
            logger.warning(f"User '{name}' is unknown, so the list is continued without an owner.")
        return owner

    def _new_list(self, items: np.ndarray, owner: int, titles: np.ndarray | None = None) -> _Asked:
        shown = Lists(np.array([0, len(items)]), items, np.array([owner]), 0, self.model.n_items)
        return _Asked(shown, np.arange(1), True, titles)

    @cached_property
    def _offered(self) -> Tensor:
        return torch.from_numpy(self.model.scorable())

    def _filters(self, options: Options) -> Filters:
        for key in options:
            if key not in (known := list(Options.__annotations__)):
                raise UserError(f"There is no option '{key}'; {suggest(key, known)}")
        barred = np.empty(0, np.int64)
        if (only := options.get("only")) is not None:
            allowed = self._known_items(as_texts(only, "only"), required=True)
            barred = np.delete(np.arange(self.model.n_items), allowed)
        if (exclude := options.get("exclude")) is not None:
            codes = self._items.codes(ids := as_texts(exclude, "exclude"))
            if unknown := [item for item, code in zip(ids, codes, strict=True) if code == PAD]:
                logger.warning(f"Unknown items in 'exclude' exclude nothing: {named(unknown)}")
            barred = np.append(barred, codes[codes != PAD])
        owned = self.known.owner_matrix if _get_flag(options, "exclude_owned") else None
        return Filters(barred, owned)

    @torch.no_grad()
    def _answer(self, asked: _Asked, k: int, options: Options) -> tuple[pd.DataFrame, np.ndarray]:
        """The recommendations, and for each of them the position of its list in `asked`."""
        model, filters, explain = self.model, self._filters(options), _get_flag(options, "explain")
        if explain and not model.settings.card.reads_history:
            raise UserError(
                f"{model.settings.card.label} does not read a list's items, so none of them "
                "explains its answer; leave out explain, or use a model such as blend."
            )
        shape = len(asked.numbers), min(checked_k(k), model.n_items)
        items, scores = np.empty(shape, np.int64), np.empty(shape, np.float32)
        popular, signals = np.empty(shape[0], bool), np.full(shape if explain else 0, None, object)
        reasons = np.empty((*shape, REASONS * bool(explain)), np.int64)

        def work(chunk: np.ndarray) -> None:
            queries = replace(asked.queries(chunk), offered=self._offered)
            moved = queries.to(model.device)
            found = asked.scorer(model, moved)
            items[chunk], scores[chunk], popular[chunk] = self._chooser.choose(
                found, moved, shape[1], filters
            )
            if explain:
                reasons[chunk] = because(model, queries, items[chunk])
                signals[chunk] = model.leading_signals(queries, items[chunk].clip(min=0))

        list(in_chunks(model, asked.shown, asked.numbers, full_chunk(model), work))
        rows, ranks = np.nonzero(items != PAD)
        codes = items[rows, ranks]
        table = {
            "rank": ranks + 1,
            "item": self._items.column.take(codes),
            "score": scores[rows, ranks],
        }
        table |= {name: values.take(codes) for name, values in self._about.items()}
        if explain:
            reasons[popular] = PAD
            named_by = [self._items.texts[one[one != PAD]].tolist() for one in reasons[rows, ranks]]
            table["because"] = pd.Series(named_by, dtype=object).to_numpy()
            if signals.any():
                table["signal"] = np.where(popular[rows], "popularity", signals[rows, ranks])
        if popular[rows].any():
            lists = "this list" if len(popular) == 1 else f"{popular.sum():,} of the lists"
            logger.warning(f"The model knows nothing of {lists}, so it gives popular items.")
            table["note"] = np.where(popular[rows], POPULAR, "")
        return pd.DataFrame(table, copy=False), rows
