"""How much of HyperTeNet's published HR@5 on AotM comes from three practices of its authors' code.

The practices read test rows or favour the target, so they exist only in this script.

    python benchmarks/paper_gap.py hypertenet-paper --seeds 0
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import torch
from common import row

import listlab
from listlab.data.lists import Holdout
from listlab.models.base import Model, Queries, Session
from listlab.models.graph.hypertenet import HyperTeNet
from listlab.models.graph.settings import HyperTeNetSettings
from listlab.models.registry import MODELS
from listlab.training.sampling import RowSampler

# A fit goes on for at least this many epochs past its best, so that two fits can be read at one.
MARGIN = 10


class Finished(Exception):
    pass


def on_aotm(name: str) -> HyperTeNetSettings:
    cls = MODELS[name]
    return cls(**cls.card.presets.get("aotm", {}))


@torch.no_grad()
def test_figures(model: Model, test: Holdout) -> dict[str, float]:
    """The authors rank sigmoids, which tie where float32 saturates, and the target wins a tie."""
    candidates = torch.from_numpy(np.hstack([test.targets.padded(test.queries), test.negatives]))
    scores = torch.empty(candidates.shape)
    for rows in np.array_split(np.argsort(test.history.lengths[test.queries]), 20):
        queries = Queries.of(test.history, test.queries[rows])
        scores[rows] = model.ready().score_items(queries, candidates[rows])
    trained = torch.from_numpy(model.data.lists.item_counts > 0)[candidates[:, 0]]
    ahead = {
        "": (scores[:, 1:] >= scores[:, :1]).sum(1),
        " with ties": (scores[:, 1:].sigmoid() > scores[:, :1].sigmoid()).sum(1),
    }
    figures = {}
    for ties, count in ahead.items():
        hit = ((count < 5) & trained).double()
        figures[f"hr{ties}"] = float(hit.mean())
        figures[f"ndcg{ties}"] = float((hit / (count + 2).log2()).mean())
    return figures


def chosen(values: pd.Series, patience: int) -> int:
    """The epoch, from 0, that early stopping on `values` keeps."""
    best = 0
    for epoch, value in enumerate(values):
        if epoch - best > patience:
            break
        best = epoch if value > values[best] else best
    return best


def curve(name: str, raw_dir: str, max_epochs: int, fit: tuple[int, bool]) -> pd.DataFrame:
    """Each epoch's validation and test figures. `fit` is the seed, and whether the graph phase
    also trains on the validation items.
    """
    (seed, on_validation), epochs = fit, []
    settings = on_aotm(name)
    split = listlab.Dataset.builtin("aotm", raw_dir).split()
    test = split.holdout("test")
    # Once it is trained on, the validation figure only rises, and cannot end the fit.
    watched = ["ndcg", "ndcg with ties"] + ["validation"] * (not on_validation)

    class Watched(HyperTeNet):
        def fit(self, session: Session) -> None:
            if on_validation:
                self.rows = RowSampler(split.rows("train", "valid"))
            session.observer = self.observe
            with suppress(Finished):
                super().fit(session)

        def observe(self, epoch: dict) -> None:
            epochs.append({"validation": epoch["validation"], **test_figures(self, test)})
            print(name, *fit, len(epochs), epochs[-1], file=sys.stderr, flush=True)
            best = max(chosen(pd.DataFrame(epochs)[one], settings.patience) for one in watched)
            if len(epochs) - 1 - best >= max(settings.patience, MARGIN):
                raise Finished

    changes = {"patience": 10**6, "max_epochs": max_epochs}
    listlab.fit(Watched, split, seed=seed, **settings.model_dump() | changes)
    return pd.DataFrame(epochs)


def practices(fair: pd.DataFrame, leaky: pd.DataFrame, patience: int) -> pd.DataFrame:
    """`leaky` was trained on the validation items."""

    def at(curve: pd.DataFrame, epoch: int, ties: str = "") -> list[float]:
        return [curve[f"hr{ties}"][epoch], curve[f"ndcg{ties}"][epoch], epoch + 1]

    on_validation, tied = chosen(fair["validation"], patience), " with ties"
    rows = {
        "None": at(fair, on_validation),
        "Training on validation items": at(leaky, min(on_validation, len(leaky) - 1)),
        "... and the epoch chosen on test": at(leaky, chosen(leaky["ndcg"], patience)),
        "... and ties for the target": at(leaky, chosen(leaky[f"ndcg{tied}"], patience), tied),
        "The epoch chosen on test, alone": at(fair, chosen(fair["ndcg"], patience)),
        "Ties for the target, alone": at(fair, on_validation, tied),
    }
    return pd.DataFrame.from_dict(rows, "index", columns=["hr", "ndcg", "epoch"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["hypertenet", "hypertenet-paper"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--raw-dir", default="resources/raw")
    parser.add_argument("--max-epochs", type=int, default=300)
    options = parser.parse_args()
    with ProcessPoolExecutor(2) as pool:
        fits = product(options.seeds, (False, True))
        work = partial(curve, options.model, options.raw_dir, options.max_epochs)
        curves = list(pool.map(work, fits))
    patience = on_aotm(options.model).patience
    tables = [practices(*pair, patience) for pair in zip(curves[::2], curves[1::2], strict=True)]
    row("Practices", "Sampled HR@5", "NDCG@5", "Epoch")
    row(*["---"] * 4)
    for label, (hr, ndcg, epoch) in (sum(tables) / len(tables)).iterrows():
        row(label, f"{hr:.4f}", f"{ndcg:.4f}", f"{epoch:.0f}")


if __name__ == "__main__":
    main()
