"""A dataset's training, validation and test rows, with its id maps and fixed negatives."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from listlab.config.data import SplitSettings, Task
from listlab.data.definition import Definition
from listlab.data.lists import PAD, Holdout, Lists
from listlab.data.raw import Raw
from listlab.data.splitting import PARTS, code_rows, core_count, draw_negatives, make_holdout
from listlab.errors import UserError

ID_MAPS = ("users", "lists", "items")
QUERIES = ("valid_queries", "test_queries")


@dataclass(eq=False, repr=False)
class Split:
    """`table(name)` gives one of PARTS, ID_MAPS, QUERIES or `optional_tables` as an Arrow table.

    A stored split reads each table when it is asked for, so training never opens the test rows.
    """

    table: Callable[[str], pa.Table]
    stats: dict[str, Any]
    # Where the rows came from, for a split that was made in memory.
    definition: Definition | None = None
    # The graphs and members that `listlab.fit` has built on this split, for later fits.
    built: dict[Any, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        counts = ", ".join(f"{part}={self.stats[f'{part}_rows']:,}" for part in PARTS)
        return f"Split({counts})"

    @property
    def task(self) -> Task:
        task: Task = self.stats["task"]
        return task

    @property
    def fitted_parts(self) -> tuple[str, ...]:
        """What a tested model has learned from."""
        return PARTS[:2] if self.stats["refit"] else PARTS[:1]

    @property
    def optional_tables(self) -> tuple[str, ...]:
        """`features` has a row for each item by its code, and then those that no list has."""
        return ("features",) if self.stats["features"] or self.stats["unlisted_items"] else ()

    def rows(self, *parts: str) -> Lists:
        """The lists as they stand in `parts` together, in list order."""
        table = pa.concat_tables([self.table(part) for part in parts])
        table = table.sort_by([("list", "ascending"), ("position", "ascending")])
        return Lists.from_rows(
            table["list"].to_numpy(),
            table["item"].to_numpy(),
            self.table("lists")["user"].to_numpy(),
            self.stats["users"],
            self.stats["items"],
        )

    def holdout(self, part: Literal["valid", "test"]) -> Holdout:
        earlier = self.rows(*PARTS[: PARTS.index(part)])
        holdout = make_holdout(earlier, self.rows(part), self.stats["many_targets"])
        holdout = replace(holdout, core=self.stats["core_count"])
        if self.stats["new_items"]:
            holdout = replace(holdout, pool=holdout.targets.item_counts > 0)
        table = self.table(f"{part}_queries")
        if "negatives" not in table.column_names:
            return holdout
        negatives = table["negatives"].combine_chunks().flatten().to_numpy()
        return replace(holdout, negatives=negatives.reshape(len(table), -1))

    def ids(self, kind: str) -> pd.Index:
        """The user's id of each code, for one of ID_MAPS."""
        return pd.Index(self.table(kind)["id"].to_pandas())

    def _with_ids(self, lists: np.ndarray, items: np.ndarray) -> pd.DataFrame:
        owners = self.table("lists")["user"].to_numpy()[lists]
        codes = zip(("user", "list", "item"), ID_MAPS, (owners, lists, items), strict=True)
        return pd.DataFrame({name: self.ids(kind)[code] for name, kind, code in codes})

    def to_frames(self) -> dict[str, pd.DataFrame]:
        """What another library may see, as `user`, `list` and `item` in your ids and list order.

        `train` is what a tested model learns from, `valid` the validation rows, and `history` what
        each test query shows. `candidates` holds each query's target among its sampled negatives,
        in an order that does not tell which it is, and `new_items` the items that the new-items
        split ranks.
        """
        test = self.holdout("test")
        parts = {
            "train": self.rows(*self.fitted_parts),
            "valid": self.rows("valid"),
            "history": test.history.select(np.isin(test.history.row_lists, test.queries)),
        }
        frames = {name: self._with_ids(one.row_lists, one.items) for name, one in parts.items()}
        frames["queries"] = self._with_ids(test.queries, test.queries * 0).drop(columns="item")
        if test.negatives is not None:
            items = np.sort(np.column_stack([test.target_items, test.negatives]))
            rows, columns = np.nonzero(items != PAD)
            frames["candidates"] = self._with_ids(test.queries[rows], items[rows, columns])
        if test.pool is not None:
            frames["new_items"] = pd.DataFrame({"item": self.ids("items")[test.pool]})
        return frames


def held_out_stats(parts: list[Lists], many_targets: bool, refit: bool) -> dict[str, int]:
    """The statistics that tell how the test is run, and what it can show."""
    train, valid, test = parts
    known = train.followed_by(valid)
    asked = make_holdout(known, test, many_targets)
    trained_on, targets = known if refit else train, asked.target_items
    return {
        "many_targets": many_targets,
        "refit": refit,
        "test_queries": len(asked.queries),
        "test_targets": len(targets),
        "lists_not_tested": train.n_lists - len(asked.queries),
        "cold_targets": int((trained_on.item_counts[targets] == 0).sum()),
        "queries_without_history": int((asked.history.lengths[asked.queries] == 0).sum()),
        "core_count": core_count(known.item_counts + test.item_counts),
        "test_pairs_in_training": int(known.matrix.multiply(test.matrix).nnz),
    }


def make_split(raw: Raw, settings: SplitSettings, task: Task, name: str) -> Split:
    coded = code_rows(raw, settings, name)
    train, valid, test = coded.parts
    known, many = train.followed_by(valid), settings.has_many_targets(task)
    holdouts = make_holdout(train, valid, many), make_holdout(known, test, many)
    if not (len(train.items) and all(len(holdout.queries) for holdout in holdouts)):
        fix = {
            "leave-one-out": "at least one list needs 3 distinct items",
            "tail": "at least one list needs 3 distinct items",
            "time": f"the times must differ, or else choose another data.{name}.split.method",
        }.get(settings.method, f"add rows, or raise the shares under data.{name}.split")
        raise UserError(
            f"The {settings.method} split of dataset '{name}' leaves nothing to validate or test "
            f"on; {fix}."
        )
    frames = {kind: getattr(coded, kind) for kind in ID_MAPS}
    for code, part in enumerate(PARTS):
        frames[part] = coded.rows[coded.rows["part"] == code].drop(columns="part")
    described, listed = (
        raw.items.drop(columns="declared", errors="ignore").set_index("item"),
        pd.Index(coded.items["id"]),
    )
    unlisted = described.index[~described.index.isin(listed)].sort_values()
    frames["features"] = described.reindex(listed.append(unlisted)).reset_index(names="id")
    tables = {key: pa.Table.from_pandas(one, preserve_index=False) for key, one in frames.items()}
    short_of_negatives = 0
    rngs = np.random.default_rng([settings.seed, 1]).spawn(2)
    # Negatives come from all that the model has learned from. Otherwise an item that it knew only
    # from a validation row would have to be the target.
    learned = train, known if settings.refit else train
    for key, holdout, trained_on, rng in zip(QUERIES, holdouts, learned, rngs, strict=True):
        columns = {"list": pa.array(holdout.queries)}
        if not many:
            negatives = draw_negatives(holdout, trained_on, settings.negatives, rng)
            columns["negatives"] = pa.FixedSizeListArray.from_arrays(
                negatives.ravel(), settings.negatives
            )
            short_of_negatives = int((negatives[:, -1] == PAD).sum())
        tables[key] = pa.table(columns)
    stats = {
        "task": task,
        **{kind: len(tables[kind]) for kind in ID_MAPS},
        "rows": len(coded.rows),
        **{f"{part}_rows": len(tables[part]) for part in PARTS},
        **held_out_stats(coded.parts, many, settings.refit),
        "new_items": 0,
        "queries_short_of_negatives": short_of_negatives,
        "dropped": raw.dropped,
        "unlisted_items": len(unlisted),
        "features": {},
        **raw.about,
    }
    if settings.method == "new-items":
        # Having no training row makes a target no miss here.
        stats |= {"new_items": int(np.count_nonzero(test.item_counts)), "cold_targets": 0}
    return Split(tables.__getitem__, stats)
