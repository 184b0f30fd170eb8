"""Where a model put each query's targets, and what it put on top. Metrics need nothing more."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from listlab.data.lists import PAD, Holdout

# The rank of a target that the model did not or may not offer: a miss at every cutoff.
UNRANKED = 2**31 - 1


@dataclass(frozen=True)
class Ranks:
    """One model under one protocol. The targets are `holdout.target_items`, query by query."""

    holdout: Holdout
    item_counts: np.ndarray  # [items], in the rows that the model learned from
    ranks: np.ndarray  # [targets], from 1
    ties: np.ndarray  # [targets]: how many of the items ahead of it only equal its score
    top: np.ndarray  # [queries, depth], best first, then PAD; of no depth under sampling

    @property
    def n_targets(self) -> np.ndarray:
        """[queries]"""
        return self.holdout.n_targets

    @cached_property
    def best(self) -> np.ndarray:
        """[queries]: the rank of each query's first hit."""
        return np.minimum.reduceat(self.ranks, self.n_targets.cumsum() - self.n_targets)

    def total(self, per_target: np.ndarray) -> np.ndarray:
        """[queries]: the sum over each query's targets."""
        return np.bincount(self.holdout.target_queries, per_target, len(self.n_targets))


def _nested(values: np.ndarray, lengths: np.ndarray, nulls: np.ndarray | None = None) -> pa.Array:
    offsets = np.concatenate([[0], lengths.cumsum()])
    return pa.LargeListArray.from_arrays(offsets, pa.array(values, pa.int32(), mask=nulls))


def to_table(protocols: dict[str, Ranks]) -> pa.Table:
    """What `rankings.parquet` holds: a row per query and protocol."""
    return pa.concat_tables(
        pa.table(
            {
                "list": one.holdout.queries,
                "protocol": pa.repeat(protocol, len(one.top)),
                "targets": _nested(one.holdout.target_items, one.n_targets),
                "ranks": _nested(one.ranks, one.n_targets, one.ranks == UNRANKED),
                "ties": _nested(one.ties, one.n_targets),
                "top": _nested(one.top[one.top != PAD], (one.top != PAD).sum(1)),
            }
        )
        for protocol, one in protocols.items()
    )


def from_table(table: pa.Table, holdout: Holdout, item_counts: np.ndarray) -> dict[str, Ranks]:
    protocols = {}
    for protocol in table["protocol"].unique().to_pylist():
        part = table.filter(pc.field("protocol") == protocol)
        ranks, ties, items = (
            pc.list_flatten(part[name]).fill_null(UNRANKED).to_numpy().astype(np.int64)
            for name in ("ranks", "ties", "top")
        )
        depths = pc.list_value_length(part["top"]).to_numpy()
        top = np.full((len(part), depths.max()), PAD, np.int32)
        top[np.arange(top.shape[1]) < depths[:, None]] = items
        protocols[protocol] = Ranks(holdout, item_counts, ranks, ties, top)
    return protocols
