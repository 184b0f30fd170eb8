"""What the pipeline and the command cost beside the models' own work."""

import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

from common import beside, row
from versions import PRESENT, Version, released

TRIVIAL = {
    "models": ["bpr"],
    "params": {"bpr": {"max_epochs": 1, "width": 4}},
    "data": {"demo": {"synthetic": {"users": 20, "lists": 150, "items": 180}}},
}
_MORE_SEEDS = 8
_MANY_SEEDS = 750


def _seed_costs(version: Version) -> tuple[float, float]:
    """Of a run that adds one seed, and what each further seed adds to that."""
    with tempfile.TemporaryDirectory() as folder:
        _, one, more = (
            version.run(Path(folder), TRIVIAL | {"seeds": list(range(count))})
            for count in (1, 2, 3 + _MORE_SEEDS)
        )
    return one, (more - one) / _MORE_SEEDS


def seeds(raw_dir: Path) -> None:
    ours, theirs = _seed_costs(PRESENT), _seed_costs(released())
    beside("Each further seed of a trivial fit", ours[1], "0.2.0", theirs[1])
    beside("A whole run that adds one", ours[0], "0.2.0", theirs[0])


def demo(raw_dir: Path) -> None:
    """First with nothing compiled, as after installing. Then a recommendation from its runs."""
    release = released()
    with tempfile.TemporaryDirectory() as scratch:
        cache, (first, again, old) = f"{scratch}/numba", (Path(scratch, name) for name in "abc")
        ours = PRESENT.run(first, {"study": "demo"}, NUMBA_CACHE_DIR=cache)
        theirs = release.run(old, {"study": "demo"}, NUMBA_CACHE_DIR=cache)
        beside("The demo, with nothing compiled", ours, "0.2.0", theirs)
        row("Compiled", f"{PRESENT.run(again, {'study': 'demo'}, NUMBA_CACHE_DIR=cache):.1f} s")

        def answer(version: Version, folder: Path, model: str) -> float:
            asked = "recommend", f"results/runs/demo/{model}/seed0", "--list", "l7"
            return min(version.command(folder, *asked, NUMBA_CACHE_DIR=cache) for _ in range(3))

        ours, theirs = answer(PRESENT, first, "sasrec"), answer(release, old, "sasrec")
        beside("listlab recommend, sasrec", ours, "0.2.0", theirs)
        row("listlab recommend, blend", f"{answer(PRESENT, first, 'blend'):.2f} s")


def _copy_results(config: dict) -> int:
    """Fill the store with copies of one seed's results, which is far quicker than the fits."""
    from listlab.pipeline.graph import Graph
    from listlab.pipeline.plan import Plan
    from listlab.store.results import CONTENTS, publish, stamps
    from listlab.store.views import show

    graph, store = Graph(Plan(config)), Path("results/store")
    made = {stage.name: next(stage.iterdir()) for stage in store.glob("*/") if any(stage.iterdir())}
    for job in graph.jobs.values():
        if not (store / job.result).exists():
            unlisted = shutil.ignore_patterns(CONTENTS)
            draft = shutil.copytree(made[job.stage.name], store / "draft", ignore=unlisted)
            inputs = stamps(store, [one.result for one in job.inputs])
            publish(draft, store / job.result, inputs, {}, False)
    for path, view in graph.views.items():
        show(Path("results"), path, view.parts)
    return len(graph.jobs) + len(graph.views)


def many_jobs() -> None:
    config = TRIVIAL | {"seeds": list(range(_MANY_SEEDS))}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        PRESENT.run(Path(), TRIVIAL | {"seeds": [0]})
        count = _copy_results(config)
        shutil.rmtree("results/logs")
        seconds = min(PRESENT.run(Path(), config) for _ in range(3))
        assert not Path("results/logs/train").exists()
    row(f"An up-to-date study of {count:,} jobs", f"{seconds:.1f} s")
