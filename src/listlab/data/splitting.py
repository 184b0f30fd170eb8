"""Give rows integer codes and assign each to training, validation or test."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from listlab.config.data import SplitSettings
from listlab.data.free_items import free_item_index, free_items
from listlab.data.lists import PAD, Holdout, Lists
from listlab.data.raw import Raw
from listlab.data.subset import list_codes
from listlab.errors import UserError

PARTS = ("train", "valid", "test")
TRAIN, VALID, TEST = range(3)


@dataclass
class Coded:
    """`rows` holds user, list, item, position and part; each id map's row number is the code."""

    rows: pd.DataFrame
    users: pd.DataFrame
    lists: pd.DataFrame
    items: pd.DataFrame

    @cached_property
    def parts(self) -> list[Lists]:
        owners = self.lists["user"].to_numpy()
        chosen = [self.rows[self.rows["part"] == part] for part in (TRAIN, VALID, TEST)]
        return [
            Lists.from_rows(
                rows["list"].to_numpy(),
                rows["item"].to_numpy(),
                owners,
                len(self.users),
                len(self.items),
            )
            for rows in chosen
        ]


def code_rows(raw: Raw, settings: SplitSettings, name: str) -> Coded:
    users, user_ids = pd.factorize(raw.rows["user"])
    lists = list_codes(raw.rows)
    # Sorted, not by first appearance: a code must not tell where a held-out item stands.
    item_ids = pd.Index(raw.catalogue or raw.rows["item"].drop_duplicates().sort_values())
    rows = pd.DataFrame(
        {"user": users, "list": lists, "item": item_ids.get_indexer(raw.rows["item"])}
    )
    rows["position"] = rows.groupby("list").cumcount()
    rows["part"] = _assign(rows, raw.rows, settings, name)
    first = np.unique(lists, return_index=True)[1]
    list_ids = raw.rows[["user", "list"]].iloc[first]
    return Coded(
        rows.astype(np.int32).sort_values(["list", "position"], ignore_index=True),
        pd.DataFrame({"user": np.arange(len(user_ids)), "id": user_ids}),
        pd.DataFrame(
            {
                "list": np.arange(len(first)),
                "id": list_ids["list"].array,
                "user": users[first],
                "title": list_ids.merge(raw.lists, "left")["title"].array,
            }
        ),
        pd.DataFrame(
            {
                "item": np.arange(len(item_ids)),
                "id": item_ids,
                "title": raw.items.set_index("item")["title"].reindex(item_ids).array,
            }
        ),
    )


def _assign(
    rows: pd.DataFrame, raw: pd.DataFrame, settings: SplitSettings, name: str
) -> np.ndarray:
    if settings.method == "leave-one-out":
        return _ends(rows, 0, 0)
    if settings.method == "tail":
        return _ends(rows, settings.valid_share, settings.test_share)
    published = settings.method in ("published", "published-ordered")
    needed = "part" if published else "time" if settings.method == "time" else None
    if needed and needed not in raw:
        lacks = "time column" if needed == "time" else "published split"
        raise UserError(
            f"Dataset '{name}' has no {lacks}; choose another data.{name}.split.method."
        )
    if settings.method == "time":
        # Rows with equal times stay on one side of a cut.
        shares = [1 - settings.test_share - settings.valid_share, 1 - settings.test_share]
        cuts = np.quantile(raw["time"], shares, method="lower")
        return np.searchsorted(cuts, raw["time"].to_numpy(), side="left")
    test_rng, valid_rng = np.random.default_rng(settings.seed).spawn(2)
    if settings.method == "new-items":
        listed = test_rng.permutation(np.unique(rows["item"]))
        tested, validated = (
            round(share * len(listed)) for share in (settings.test_share, settings.valid_share)
        )
        hidden = rows["item"].isin(listed[:tested]), rows["item"].isin(listed[::-1][:validated])
        return np.select(hidden, [TEST, VALID], TRAIN)
    part = np.full(len(rows), TRAIN)
    if published:
        part[(raw["part"] == "test").to_numpy()] = TEST
    else:
        part[_share(np.arange(len(rows)), settings.test_share, test_rng)] = TEST
    rest = np.flatnonzero(part == TRAIN)
    if settings.method == "published-ordered":
        part[rest[_latest(rows.iloc[rest], settings.valid_share, valid_rng)]] = VALID
    else:
        part[_share(rest, settings.valid_share, valid_rng)] = VALID
    return part


def _ends(rows: pd.DataFrame, valid_share: float, test_share: float) -> np.ndarray:
    """Each list's last share is tested, and the share before it validates.

    Both are rounded to at least one row, and one row at least is trained on. A list that is too
    short for that is only trained on.
    """
    length = rows.groupby("list")["item"].transform("size").to_numpy()
    from_end = length - rows["position"].to_numpy()
    tested = np.floor(test_share * length + 0.5).clip(1, length - 2)
    validated = np.floor(valid_share * length + 0.5).clip(1, length - 1 - tested)
    parts = [length < 3, from_end <= tested, from_end <= tested + validated]
    return np.select(parts, [TRAIN, TEST, VALID], TRAIN)


def _latest(rows: pd.DataFrame, share: float, rng: np.random.Generator) -> np.ndarray:
    """Marks that share of each list's last rows, rounded at random; never its only row."""
    lists = rows["list"].to_numpy()
    lengths = np.bincount(lists)
    counts = np.minimum(np.floor(share * lengths + rng.random(len(lengths))), lengths - 1)
    return rows.groupby("list")["position"].rank(ascending=False).to_numpy() <= counts[lists]


def _share(rows: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(rows, round(share * len(rows)), replace=False)


def make_holdout(earlier: Lists, part: Lists, many_targets: bool) -> Holdout:
    """The queries of a held-out `part`, without negatives.

    With `many_targets`, a query asks for all of a list's rows in the part. Otherwise it asks for
    the last one and shows the rest, of which leave-one-out has none.
    """
    if many_targets:
        return Holdout(earlier, part, np.flatnonzero(part.lengths), None)
    last = np.zeros(len(part.items), bool)
    last[part.offsets[1:][part.lengths > 0] - 1] = True
    history, targets = earlier.followed_by(part.select(~last)), part.select(last)
    return Holdout(history, targets, np.flatnonzero(targets.lengths * history.lengths), None)


def draw_negatives(
    holdout: Holdout, trained_on: Lists, count: int, rng: np.random.Generator
) -> np.ndarray:
    """[queries, count]: distinct trained items outside each query's history and target.

    PAD fills a row where there are too few. A validation query knows nothing of the test item,
    which can therefore be drawn for it.
    """
    trained = np.flatnonzero(trained_on.item_counts)
    known = holdout.history.followed_by(holdout.targets).matrix[:, trained].sorted_indices()
    index = free_item_index(known)
    ranks = np.full((len(holdout.queries), count), PAD, np.int32)
    for row, free in enumerate(index["free"][holdout.queries]):
        ranks[row, :free] = rng.choice(free, min(count, free), replace=False)
    rows = holdout.queries[:, None]
    places = free_items(rows, ranks, index["keys"], index["starts"], len(trained), np.searchsorted)
    return np.where(ranks == PAD, PAD, trained.take(places, mode="clip")).astype(np.int32)


def core_count(item_counts: np.ndarray) -> int:
    """The count at which a core filter cut the items, whoever applied it; 1 for unfiltered data.

    It is the largest count that more items have than have any lower one. The smallest count would
    not do: dropping repeats or short lists from a filtered file leaves a few items below its cut.
    """
    items = np.bincount(item_counts[item_counts > 0])
    return int(np.flatnonzero(items > items.cumsum() - items).max())
