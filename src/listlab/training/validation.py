"""The figure by which epochs and settings are chosen."""

from collections.abc import Callable

import numpy as np

from listlab.data.lists import Holdout, Lists
from listlab.evaluation.metrics import compute
from listlab.evaluation.ranking import rank_full, rank_sampled
from listlab.models.base import Model

MAX_QUERIES = 20_000


def validate(model: Model, holdout: Holdout) -> float:
    """The mean of the holdout's `select_by`."""
    holdout = holdout.sample(MAX_QUERIES)
    protocol, column = holdout.select_by.split("/")
    if protocol == "sampled":
        found = rank_sampled(model.ready(), holdout)
    else:
        cutoff = column.partition("@")[2]
        found = rank_full(model.ready(), holdout, int(cutoff or 1), exact=not cutoff)
    return float(compute(column, found).mean())


def trial_value(
    fit: Callable[[Holdout], Model], holdout: Holdout, trained_on: Lists, learns_from_it: bool
) -> float:
    """What a search maximises. `fit` fits a model, given the validation queries that it may see.

    Items below the core filter's count are left out, or the search would favour settings that
    pick rare items. A model that learns from validation targets is fitted twice, each time on
    half of the queries, and is scored on the other half.
    """
    common = holdout.among_common(trained_on, holdout.core)
    scored = common if len(common.queries) > 1 else holdout
    if not learns_from_it or len(scored.queries) < 2:
        return validate(fit(holdout), scored)
    half = np.random.default_rng(0).permutation(len(scored.queries)) % 2 == 0
    values = [validate(fit(scored.select(one)), scored.select(~one)) for one in (half, ~half)]
    return float(np.mean(values))
