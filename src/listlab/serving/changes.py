"""Compare new data and a new export with the served ones, so that no broken file goes live."""

from itertools import combinations

import numpy as np
import pyarrow as pa

from listlab.data.split import ID_MAPS, Split
from listlab.data.splitting import PARTS
from listlab.errors import UserError

# A count may fall to this share of the served model's, and rows may grow by this factor.
_MIN_COUNT_SHARE = 2 / 3
_MAX_GROWTH = 5
# This share of the served model's owners, lists and items must still be in the data.
_MIN_KNOWN_SHARE = 0.5
_SAMPLE_SIZE = 1000


def _describe_fall(noun: str, served_count: int, new_count: int) -> list[str]:
    is_large = new_count < _MIN_COUNT_SHARE * served_count
    return [f"{noun} fell from {served_count:,} to {new_count:,}"] * is_large


def _get_row_codes(split: Split) -> dict[str, np.ndarray]:
    """For each of ID_MAPS, every row's index into the distinct ids of that kind."""
    rows = pa.concat_tables([split.table(part) for part in PARTS])
    return {
        kind: split.ids(kind).factorize()[0][rows[column].to_numpy()]
        for kind, column in zip(ID_MAPS, ("user", "list", "item"), strict=True)
    }


def _find_swapped_columns(served: Split, new: Split) -> list[str]:
    """Numeric ids of two kinds overlap, so swapping their columns can leave every count as it was.

    A sample of the served rows is looked up in the new ones, as it is and with two ids swapped.
    """
    served_codes, new_codes = _get_row_codes(served), _get_row_codes(new)
    sample = np.linspace(0, served.stats["rows"] - 1, _SAMPLE_SIZE).astype(int)
    ids = {kind: served.ids(kind).unique()[served_codes[kind][sample]] for kind in ID_MAPS}
    new_ids = {kind: new.ids(kind).unique() for kind in ID_MAPS}

    def compute_found_share(kinds: tuple[str, str], served_kinds: tuple[str, str]) -> float:
        first, second = (
            new_ids[kind].get_indexer(ids[served_kind])
            for kind, served_kind in zip(kinds, served_kinds, strict=True)
        )
        is_candidate = np.isin(new_codes[kinds[0]], first)
        pairs = new_codes[kinds[0]][is_candidate] << 32 | new_codes[kinds[1]][is_candidate]
        return float(np.mean((first >= 0) & (second >= 0) & np.isin(first << 32 | second, pairs)))

    return [
        f"the columns of {kinds[0]} and {kinds[1]} are swapped"
        for kinds in combinations(ID_MAPS, 2)
        if compute_found_share(kinds, kinds[::-1]) > _MIN_KNOWN_SHARE
        and compute_found_share(kinds, kinds) < _MIN_KNOWN_SHARE
    ]


def find_data_changes(served: Split, new: Split) -> list[str]:
    """A phrase with the counts for each large change from the `served` rows to the `new` ones."""
    changes = []
    for kind in ("rows", *ID_MAPS):
        changes += _describe_fall(kind, served.stats[kind], new.stats[kind])
    if new.stats["rows"] > _MAX_GROWTH * served.stats["rows"]:
        changes.append(f"rows grew from {served.stats['rows']:,} to {new.stats['rows']:,}")
    for kind in ID_MAPS:
        ids = served.ids(kind).unique()
        if (known_count := ids.isin(new.ids(kind)).sum()) < _MIN_KNOWN_SHARE * len(ids):
            changes.append(f"only {known_count:,} of {len(ids):,} known {kind} remain")
    return changes + _find_swapped_columns(served, new)


def find_export_changes(served_count: int | None, new_count: int) -> list[str]:
    """The same for an export's rows. `served_count` is None if there is no export yet."""
    if served_count is None:
        return ["the export has 0 rows"] * (new_count == 0)
    return _describe_fall("the export's rows", served_count, new_count)


def refuse_changes(changes: list[str], dataset: str) -> None:
    """Raise a UserError that lists the `changes` in `dataset`, if there are any."""
    if changes:
        raise UserError(
            f"Nothing was published, because in '{dataset}' {'; '.join(changes)}. Check the data "
            "and the filters' files or, if this is intended, run again with --accept "
            "(`accept: true` in a config, accept=True in Python)."
        )
