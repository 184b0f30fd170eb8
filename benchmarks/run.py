"""Measures listlab beside its peers, and prints the rows of docs/performance.md.

Run it on a quiet machine. It keeps what it prepares in results/, under the current folder.
"""

import argparse
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import pandas as pd
from common import HERE, THREADS, beside, measure, pipeline, row, timed
from growth import growth
from jobs import demo, many_jobs, seeds
from rivals import bpr, convergence, knn, sasrec, softmax
from served import beside_the_release, in_a_large_catalogue, refresh
from studies import AOTM_GRAPH, prepare, study
from versions import PRESENT, Version, released

# The published batch of 2,048 counts the negatives too, so it holds 341 of our rows.
PUBLISHED = {"graph_batch_size": 341, "graph_negatives": 5, "negatives": 2, "max_steps": 1000}
PUBLISHED |= {"width": 48, "layers": 2, "blocks": 2}


def _published_epoch(version: Version, raw_dir: Path) -> float:
    """The quicker of two. Their time does not depend on how good the graphs are."""
    config = {"datasets": ["aotm"], "models": ["hypertenet"], "seeds": [0], "raw_dir": str(raw_dir)}
    config["data"] = {"aotm": {"graphs": {"skipgram": {"walks": 1}}}}
    config["params"] = {"hypertenet": PUBLISHED | {"max_epochs": 2}}
    curve = "results/runs/aotm/hypertenet/seed0/curve.parquet"
    with tempfile.TemporaryDirectory() as folder:
        version.run(Path(folder), config | {"compute": {"threads": THREADS}}, curve)
        return pd.read_parquet(Path(folder, curve))["seconds"].min()


def hypertenet(raw_dir: Path) -> None:
    prepare(raw_dir, "aotm", AOTM_GRAPH)
    ours, old = (_published_epoch(version, raw_dir) for version in (PRESENT, released()))
    beside("HyperTeNet epoch, published batches", ours, "0.2.0", old)
    plain = measure("plain_hypertenet", "epoch", "aotm", 5)
    beside("The same", ours, "plain", plain["seconds"])
    whole = measure("ours", "to_early_stop", "aotm", "hypertenet")
    row("With its defaults, to the early stop", "{seconds:.0f} s, {epochs} epochs".format(**whole))


def ranking(raw_dir: Path) -> None:
    prepare(raw_dir, "amazon-book")
    found = measure("ours", "ranking", "amazon-book")
    beside("Full ranking of amazon-book", found["seconds"], "product", found["product_seconds"])


def graphs(raw_dir: Path) -> None:
    prepare(raw_dir, "aotm")
    found = measure("ours", "graphs", "aotm")
    row("Walks and skip-gram; K-NN", "{skipgram:.1f} s; {knn:.1f} s".format(**found))


def index(raw_dir: Path) -> None:
    """On default embeddings: those of the growth study, with one walk, would flatter the index."""
    for source, k in (("skipgram", 50), ("spectral", 100)):
        embeddings = f"results/graphs/aotm-full/{source}/embeddings.safetensors"
        prepare(raw_dir, "aotm-full", embeddings)
        for kind in ("items", "lists"):
            found = measure("ours", "neighbours", embeddings, kind, k)
            work = f"{k} nearest of {found['nodes']:,} {kind}, {source}"
            beside(f"{work}: recall {found['recall']:.3f}", found["index"], "exact", found["exact"])


def ingest(raw_dir: Path) -> None:
    """The pipeline's job, with its start and its Parquet file."""
    with tempfile.TemporaryDirectory() as folder:
        for rows in (1_000_000, 10_000_000):
            measure("ingest", "write_lists", path := f"{folder}/lists.csv", rows)
            started = time.perf_counter()
            peak = measure("ingest", "ingest", path)["peak_mb"] / 1024
            row(f"Ingesting {rows:,} rows", f"{time.perf_counter() - started:.1f} s, {peak:.2f} GB")


def _idle_on_a_large_file() -> float:
    """Most of the file is a column that is not read, so that the first run is quick."""
    config = ["datasets=[large]", "data={large: {path: large.csv}}", "models=[popularity]"]
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "large.csv").open("w") as file:
            file.write("list,item,note\n")
            file.writelines(f"{n // 10},{n * n % 997},{'x' * 10_000}\n" for n in range(100_000))
        command = pipeline("--config", *config)
        run = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
        run()
        return timed(run)


def idle(raw_dir: Path) -> None:
    many_jobs()
    row("An up-to-date study of a file of 1 GB", f"{_idle_on_a_large_file():.1f} s")
    paper = HERE.parent / "config/hypertenet-paper.yaml"
    dry = partial(subprocess.run, pipeline("--dry-run", "--configfile", paper), check=True)
    row("A dry run of the paper's study", f"{timed(partial(dry, capture_output=True)):.1f} s")


def latency(raw_dir: Path) -> None:
    study(raw_dir)
    beside_the_release("results/runs/aotm/blend/seed0", raw_dir)
    in_a_large_catalogue()


if __name__ == "__main__":
    of_models = hypertenet, sasrec, softmax, convergence, bpr, knn, ranking, graphs, index
    others = seeds, demo, idle, ingest, latency, refresh, growth
    parts = {part.__name__: part for part in (*of_models, *others)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default all")
    parser.add_argument("--raw-dir", type=Path, default="resources/raw", help="where downloads go")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {', '.join(sorted(unknown))}")
    for part in [parts[name] for name in options.parts] or parts.values():
        part(options.raw_dir.absolute())
