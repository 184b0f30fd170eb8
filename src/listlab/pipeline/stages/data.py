"""From raw files to a split and its graphs."""

from pathlib import Path

from listlab import storage
from listlab.config.data import SkipGram, Source, Spectral, SplitSettings, Subset, Task
from listlab.logs import logger
from listlab.pipeline import resources
from listlab.pipeline.stage import Workspace, stage

_EMBEDDINGS = "embeddings.safetensors"


@stage("{dataset}", resources.tables)
def ingest(
    job: Workspace, files: list[Path], items: Path | None, source: Source, name: str
) -> None:
    from listlab.data.dataset import read_rows
    from listlab.store.splits import save_raw

    save_raw(job.out, read_rows(files, items, source, name))


@stage("{dataset}", resources.tables)
def subset(job: Workspace, rows: Path, settings: Subset, name: str) -> None:
    from listlab.data.subset import cut_down
    from listlab.store.splits import load_raw, save_raw

    raw = cut_down(load_raw(rows), settings, name)
    dropped = [f"left out for {why}: {count:,}" for why, count in raw.dropped.items() if count]
    logger.info("; ".join([f"kept {len(raw.rows):,} rows", *dropped]))
    save_raw(job.out, raw)


@stage("{dataset}", resources.tables)
def split(job: Workspace, rows: Path, settings: SplitSettings, task: Task, name: str) -> None:
    from listlab.data.split import make_split
    from listlab.store.splits import load_raw, save_split

    save_split(job.out, make_split(load_raw(rows), settings, task, name))


@stage("{dataset}", resources.tables)
def triples(job: Workspace, files: list[Path], source: Source, data: Path, name: str) -> None:
    from listlab.data.triples import knowledge_graph

    coded = knowledge_graph(files, source, storage.read_frame(data / "items.parquet")["id"], name)
    storage.write_arrays(job.out / "triples.safetensors", {"triples": coded})


@stage("{dataset}/{entry}/seed{seed}", resources.tables)
def scores(job: Workspace, table: Path, data: Path) -> None:
    from listlab.data.scores import code_scores
    from listlab.store.splits import load_split

    coded = code_scores(table, load_split(data))
    storage.write_arrays(job.out / "scores.safetensors", {"scores": coded})


@stage("{dataset}/skipgram", resources.ranking)
def skipgram(job: Workspace, data: Path, settings: SkipGram) -> None:
    from listlab.features.skipgram import skipgram_embeddings
    from listlab.store.splits import load_split

    lists = load_split(data).rows("train")
    logger.info(f"skip-gram over {lists.n_users + lists.n_lists + lists.n_items:,} nodes")
    storage.write_arrays(job.out / _EMBEDDINGS, skipgram_embeddings(lists, settings))


@stage("{dataset}/spectral", resources.ranking, threaded=True)
def spectral(job: Workspace, data: Path, settings: Spectral) -> None:
    from listlab.features.spectral import spectral_embeddings
    from listlab.store.splits import load_split

    vectors = spectral_embeddings(load_split(data).rows("train"), settings.rank, settings.power)
    storage.write_arrays(job.out / _EMBEDDINGS, vectors)


@stage("{dataset}/{source}/k{k}", resources.ranking, threaded=True)
def knn(job: Workspace, embeddings: Path, k: int, exact_up_to: int) -> None:
    from listlab.features.knn import knn_graphs
    from listlab.training.devices import fast_math

    with fast_math(job.threads, job.cores):
        graphs = knn_graphs(storage.read_arrays(embeddings / _EMBEDDINGS), k, exact_up_to)
    storage.write_arrays(job.out / f"k{k}.safetensors", graphs)
