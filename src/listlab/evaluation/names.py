"""What a study reports unless it says otherwise."""

from listlab.config.builtin import BUILTIN
from listlab.config.data import Task
from listlab.data.definition import Definition

# How many top items are kept for each query, so that smaller cutoffs need no model.
_KEPT_ITEMS = 50

# How a model's notes name its validation NDCG@20 with all its signals, and without a group of them.
ALL_SIGNALS = "ndcg@20 with all signals"
WITHOUT = "ndcg@20 without "


def default_cutoffs(task: Task, dataset: Definition | None) -> list[int]:
    """A public benchmark also has the cutoff at which its figures are published."""
    published = BUILTIN[dataset.name].cutoffs if dataset and dataset.builtin else ()
    return sorted({*published, *((5, 20) if task == "lists" else (20,))})


def default_metrics(task: Task, many_targets: bool) -> list[str]:
    if task == "top-n":
        return ["recall", "ndcg"]
    return ["recall", "ndcg", "r-precision", "clicks"] if many_targets else ["hr", "ndcg", "map"]


def depth_for(cutoffs: list[int]) -> int:
    return max(_KEPT_ITEMS, *cutoffs)
