"""Ways to divide the test queries into groups. Each query is in one group of each slice."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from listlab.data.lists import Holdout, Lists


def _quarters(values: np.ndarray, unit: str) -> pd.Categorical:
    """Up to four groups of about equal size, and one for zero. Equal values stay together."""
    positive = values[values > 0]
    cuts = np.quantile(positive, [0.25, 0.5, 0.75], method="lower") if len(positive) else [0]
    groups = np.searchsorted(np.unique([0, *cuts]), values)
    labels = [
        f"{low:,} to {high:,} {unit}s" if low < high else f"{low:,} {unit}{'s' * (low != 1)}"
        for low, high in pd.Series(values).groupby(groups).agg(["min", "max"]).to_numpy().tolist()
    ]
    return pd.Categorical.from_codes(np.unique(groups, return_inverse=True)[1], labels)


def _list_length(holdout: Holdout, trained_on: Lists) -> pd.Categorical:
    return _quarters(holdout.history.lengths[holdout.queries], "item")


def _target_popularity(holdout: Holdout, trained_on: Lists) -> pd.Categorical:
    """Of the median target, where a query has many."""
    counts = pd.Series(trained_on.item_counts[holdout.target_items])
    medians = counts.groupby(holdout.target_queries).median().to_numpy()
    return _quarters(np.ceil(medians).astype(int), "training row")


def _owner_activity(holdout: Holdout, trained_on: Lists) -> pd.Categorical:
    return _quarters(np.bincount(trained_on.owners)[trained_on.owners[holdout.queries]], "list")


def _owner_has_target(holdout: Holdout, trained_on: Lists) -> pd.Categorical:
    """Whether the training rows of another of the owner's lists hold any target."""
    lists, items = holdout.queries[holdout.target_queries], holdout.target_items
    elsewhere = trained_on.owner_matrix[trained_on.owners[lists], items]
    elsewhere = elsewhere - trained_on.matrix[lists, items]
    owned = np.bincount(holdout.target_queries, elsewhere) > 0
    groups = pd.Categorical.from_codes(owned.astype(int), ["new to the owner", "in another list"])
    return groups.remove_unused_categories()


class Slice(NamedTuple):
    title: str
    # How a sentence names one of its groups.
    phrase: str
    divide: Callable[[Holdout, Lists], pd.Categorical]


SLICES = {
    "list-length": Slice("list length", "lists of {}", _list_length),
    "target-popularity": Slice("target popularity", "targets with {}", _target_popularity),
    "owner-activity": Slice("owner activity", "owners of {}", _owner_activity),
    "owner-has-target": Slice("whether the owner has the target", "targets {}", _owner_has_target),
}


def query_groups(holdout: Holdout, trained_on: Lists) -> pd.DataFrame:
    """A row per query, indexed by its list, and a column per slice."""
    groups = {name: one.divide(holdout, trained_on) for name, one in SLICES.items()}
    return pd.DataFrame(groups, pd.Index(holdout.queries, name="list"))
