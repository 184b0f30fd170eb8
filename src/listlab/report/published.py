"""The figures of the two source works and of the public benchmarks, set beside ours."""

from listlab.config.builtin import CRAWLS
from listlab.report.comparison import figure, metric_title
from listlab.report.results import DatasetResults
from listlab.report.table import Cell, Table

# Vijaikumar M, Hada and Shevade, Table III: sampled HR@5, NDCG@5 and MAP@5 on each of CRAWLS.
_HYPERTENET = {
    "bpr": (0.2506, 0.1783, 0.1546, 0.5193, 0.3724, 0.3230,
            0.5017, 0.3626, 0.3070, 0.5309, 0.3964, 0.3520),
    "gmf": (0.2669, 0.1794, 0.1507, 0.4867, 0.3398, 0.2904,
            0.4711, 0.3219, 0.2694, 0.4780, 0.3404, 0.2949),
    "neumf": (0.2689, 0.1801, 0.1513, 0.4977, 0.3533, 0.3053,
              0.4790, 0.3264, 0.2786, 0.4829, 0.3551, 0.3129),
    "caser": (0.2508, 0.1745, 0.1495, 0.5286, 0.3892, 0.3410,
              0.5209, 0.3842, 0.3399, 0.5174, 0.3908, 0.3489),
    "sasrec": (0.3515, 0.2455, 0.2107, 0.5441, 0.3945, 0.3487,
               0.5386, 0.3991, 0.3505, 0.5868, 0.4407, 0.3923),
    "amdr": (0.4250, 0.3111, 0.2735, 0.5653, 0.4111, 0.3672,
             0.5267, 0.3833, 0.3375, 0.5517, 0.4203, 0.3761),
    "amass": (0.3703, 0.2612, 0.2253, 0.4562, 0.3124, 0.2766,
              0.4809, 0.3312, 0.2838, 0.4459, 0.3247, 0.2846),
    "amasr": (0.4294, 0.3124, 0.2737, 0.5394, 0.3907, 0.3473,
              0.5192, 0.3732, 0.3246, 0.5391, 0.4070, 0.3632),
    "car": (0.4314, 0.3135, 0.2745, 0.5964, 0.4436, 0.3921,
            0.5823, 0.4303, 0.3801, 0.5816, 0.4438, 0.3981),
    "hypertenet": (0.4552, 0.3297, 0.2811, 0.6592, 0.4942, 0.4394,
                   0.6306, 0.4750, 0.4235, 0.6204, 0.4767, 0.4291),
}  # fmt: skip
# He's thesis, Tables 1 to 4: Recall@20 and NDCG@20.
_THESIS = {
    "movie-lens": {
        "item-knn": (0.4377, 0.3020),
        "user-knn": (0.4700, 0.3301),
        "slim-bpr": (0.4320, 0.2475),
        "pure-svd": (0.3527, 0.2351),
        "bpr": (0.4092, 0.2564),
        "ials": (0.4544, 0.3023),
        "svdpp": (0.4224, 0.2715),
        "asysvd": (0.4534, 0.3017),
        "p3alpha": (0.4252, 0.2891),
        "simple-hgn": (0.4612, 0.3078),
        "amf": (0.4125, 0.2657),
    },
    "yelp2018": {
        "item-knn": (0.0747, 0.0489),
        "user-knn": (0.0715, 0.0477),
        "slim-bpr": (0.0708, 0.0466),
        "pure-svd": (0.0552, 0.0365),
        "bpr": (0.0497, 0.0316),
        "ials": (0.0772, 0.0503),
        "svdpp": (0.0625, 0.0397),
        "asysvd": (0.0636, 0.0409),
        "p3alpha": (0.0711, 0.0467),
        "simple-hgn": (0.0729, 0.0464),
        "amf": (0.0559, 0.0365),
    },
    "last-fm": {"simple-hgn": (0.0914, 0.0795)},
    "amazon-book": {"simple-hgn": (0.1593, 0.0855)},
}
# Lv et al., as the thesis's Table 1 quotes them.
_SIMPLE_HGN = {
    "movie-lens": (0.4618, 0.3090),
    "yelp2018": (0.0732, 0.0466),
    "last-fm": (0.0917, 0.0797),
    "amazon-book": (0.1587, 0.0854),
}
_ESASREC = 'SASRec with a sampled softmax, from "eSASRec" (Tikhonovich et al.)'
# Full ranking on these very files: a model's name, its source, and its figures.
_BENCHMARKS = {
    "beauty": [
        ("sasrec", _ESASREC, (0.0921, 0.0531)),
        ("bsarec", "BSARec, by Shin, Choi, Wi and Park", (0.1008, 0.0611)),
        (
            "pctm",
            "PCTM, by Petrov et al., which also fits on the validation rows",
            (0.0998, 0.0635),
        ),
    ],
    "toys": [("sasrec", _ESASREC, (0.0970, 0.0580))],
    "sports": [("sasrec", _ESASREC, (0.0569, 0.0314))],
    "ml-1m": [
        ("sasrec", "gSASRec, by Petrov and Macdonald", (0.3003, 0.1726)),
        ("icsrec", "ICSRec, from its repository", (0.3369, 0.2007)),
    ],
    "gowalla": [
        ("lightgcn", "LightGCN, by He et al.", (0.1830, 0.1554)),
        ("chebycf", "ChebyCF, by Kim, Sung, Han and Lee", (0.1941, 0.1616)),
    ],
}


def _beside(
    results: DatasetResults,
    key: str,
    source: str,
    figures: dict,
    protocol: str,
    metrics: list[str],
    note: str,
) -> list[Table]:
    rows = [
        [
            Cell(runs.label),
            *(
                cell
                for metric, theirs in zip(metrics, figures[runs.name], strict=True)
                for cell in (figure(runs, protocol, metric), Cell(f"{theirs:.4f}"))
            ),
        ]
        for runs in results.compared
        if runs.name in figures and set(metrics) <= set(runs.by_seed.get(protocol, ()))
    ]
    header = [
        "Model",
        *(
            f"{metric_title(metric)} {whose}"
            for metric in metrics
            for whose in ("here", "published")
        ),
    ]
    return (
        [Table(f"{results.name}-{key}", f"{results.label}, beside {source}", header, rows, note)]
        if rows
        else []
    )


def _benchmark(results: DatasetResults) -> list[Table]:
    """A model without a published figure of its own stands beside the best one."""
    published = _BENCHMARKS[results.name]
    best = max(published, key=lambda row: row[2][1])
    figures = dict.fromkeys((runs.name for runs in results.compared), best[2])
    figures |= {model: values for model, _, values in published}
    sources = "; ".join(f"for {model}, {source}" for model, source, _ in published)
    note = (
        f"On the published split, unless this study changes it. The published figures are: "
        f"{sources}. Every other row has the best of these."
    )
    metrics = ["recall@20", "ndcg@20"] if results.name == "gowalla" else ["hr@10", "ndcg@10"]
    return _beside(results, "published", "the published figures", figures, "full", metrics, note)


def published_tables(results: DatasetResults) -> list[Table]:
    name = results.name
    if not results.description["builtin"]:
        return []
    if name in CRAWLS:
        start = 3 * CRAWLS.index(name)
        figures = {model: values[start : start + 3] for model, values in _HYPERTENET.items()}
        figures["hypertenet-paper"] = figures["hypertenet"]
        note = (
            "The published figures are from a different subset of the same crawl, so they are a "
            "guide and not a like-for-like comparison."
        )
        return _beside(
            results,
            "published",
            "Vijaikumar M, Hada and Shevade",
            figures,
            "sampled",
            ["hr@5", "ndcg@5", "map@5"],
            note,
        )
    if name in _BENCHMARKS:
        return _benchmark(results)
    if name not in _THESIS:
        return []
    metrics = ["recall@20", "ndcg@20"]
    note = (
        "On the published split, unless this study changes it. The published Simple-HGN chose its "
        "best epoch on the test set."
    )
    return [
        *_beside(results, "published", "He's thesis", _THESIS[name], "full", metrics, note),
        *_beside(
            results,
            "reproduction",
            "Lv et al.",
            {"simple-hgn": _SIMPLE_HGN[name]},
            "full",
            metrics,
            note,
        ),
    ]
