"""BPR and item-kNN by cornac, implicit and similaripy. It runs in the peers' environment."""

from typing import Any

import numpy as np
from common import THREADS, Figures, race, serve
from curves import factor_curve, matrices


def cornac_bpr(dataset: str, settings: dict[str, Any], epochs: int, seconds: float) -> Figures:
    from cornac.data import Dataset
    from cornac.models import BPR

    rows = matrices(dataset)[0].tocoo()
    codes = [{code: code for code in range(count)} for count in rows.shape]
    data = Dataset(*rows.shape, *codes, (rows.row, rows.col, rows.data))
    normal = np.random.default_rng(0).standard_normal
    start = {
        name: normal((count, settings["width"]), np.float32) * settings["init_sd"]
        for name, count in zip("UV", rows.shape, strict=True)
    }
    # Its penalty is on half the squares.
    rates = {"learning_rate": settings["learning_rate"], "lambda_reg": 2 * settings["penalty"]}
    model = BPR(
        k=settings["width"], max_iter=epochs, num_threads=THREADS, init_params=start, **rates
    )

    def factors() -> list[np.ndarray]:
        lists = np.pad(model.u_factors, ((0, 0), (0, 1)), constant_values=1)
        return [lists, np.column_stack([model.i_factors, model.i_biases])]

    return factor_curve(dataset, lambda: model.fit(data), factors, seconds)


def implicit_bpr(dataset: str, settings: dict[str, Any], epochs: int, seconds: float) -> Figures:
    from implicit.cpu.bpr import BayesianPersonalizedRanking

    rows, rates = matrices(dataset)[0], (settings["learning_rate"], 2 * settings["penalty"])
    # It adds a column of biases.
    model = BayesianPersonalizedRanking(
        settings["width"] - 1, *rates, iterations=epochs, num_threads=THREADS
    )
    return factor_curve(
        dataset,
        lambda: model.fit(rows, show_progress=False),
        lambda: [model.user_factors, model.item_factors],
        seconds,
    )


def item_knn(dataset: str, k: int) -> Figures:
    import similaripy
    from implicit.nearest_neighbours import CosineRecommender

    rows = matrices(dataset)[0]
    rows = rows[:, rows.getnnz(0) > 0]  # similaripy fails on a last item without rows
    quiet = {"verbose": False, "num_threads": THREADS, "format_output": "csr"}
    seconds = race(
        lambda: CosineRecommender(k, num_threads=THREADS).fit(rows, show_progress=False),
        lambda: similaripy.cosine(rows.T, k=k, **quiet),
        rounds=3,
    )
    return dict(zip(("implicit", "similaripy"), seconds, strict=True))


if __name__ == "__main__":
    serve(cornac_bpr, implicit_bpr, item_knn)
