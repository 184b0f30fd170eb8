"""From ranks to the table of every metric for every query."""

import pandas as pd

from listlab.config.data import Task
from listlab.evaluation.metrics import METRICS, columns_of, compute, metric_of
from listlab.evaluation.names import default_metrics
from listlab.evaluation.ranks import Ranks


def per_query_metrics(
    protocols: dict[str, Ranks], cutoffs: list[int], task: Task = "lists"
) -> pd.DataFrame:
    """A row per query and protocol: its list, each metric with the usual ones first, its owner."""
    names = dict.fromkeys([*default_metrics(task, "sampled" not in protocols), *METRICS])
    frames = []
    for protocol, found in protocols.items():
        table = {"list": found.holdout.queries, "protocol": protocol}
        for column in columns_of(names, cutoffs):
            if protocol == "full" or not metric_of(column).beyond:
                table[column] = compute(column, found)
        frames.append(pd.DataFrame(table))
    whole = pd.concat(frames, ignore_index=True)
    return whole.assign(user=protocols["full"].holdout.history.owners[whole["list"]])
