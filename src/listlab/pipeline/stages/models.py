"""Tune, fit, test and use one model."""

import time
from pathlib import Path
from typing import Any

from listlab import storage
from listlab.config.study import Export
from listlab.errors import UserError
from listlab.logs import logger
from listlab.pipeline import resources
from listlab.pipeline.stage import Workspace, stage
from listlab.store.results import ORIGIN, origin_of

_RUN = "{dataset}/{entry}/seed{seed}"
# The user's model files, by name.
Own = dict[str, Path]
# For each model that may read a member: the traits that decide it, and what each decides.
OnlyIf = list[dict[str, bool]]


def _is_ruled_out(only_if: OnlyIf, data: Path) -> bool:
    """Whether the data's shape leaves no model to read this one. Its result is then empty."""
    if not only_if:
        return False
    from listlab.data.shape import traits
    from listlab.store.splits import load_split

    held = traits(load_split(data).rows("train"))
    # As in the settings, the last trait that holds decides.
    if any([True, *(use[one] for one in held if one in use)][-1] for use in only_if):
        return False
    logger.info("no model needs it on this data")
    return True


@stage("{dataset}/{entry}", resources.fitting, threaded=True, waits_for_data=True, budget="trials")
def tune(
    job: Workspace,
    model: str,
    settings: dict[str, Any],
    by_shape: dict[Any, Any],
    pinned: list[str],
    only_if: OnlyIf,
    trials: int,
    select_by: str,
    seed: int,
    data: Path,
    arrays: list[Path],
    members: dict[str, Path],
    own: Own,
) -> None:
    if _is_ruled_out(only_if, data):
        return
    from listlab.pipeline.stages.model_job import model_job

    with model_job(job, own) as context:
        fitter = context.fitter(data, arrays, members, select_by)
        best = fitter.tune(
            fitter.shaped(context.recipe(model, settings), by_shape),
            pinned,
            trials,
            context.session(seed),
            job.scratch / "journal.json",
        )
    storage.write_json(job.out / "best.json", best)


@stage(_RUN, resources.fitting, threaded=True, waits_for_data=True)
def train(
    job: Workspace,
    model: str,
    settings: dict[str, Any],
    by_shape: dict[Any, Any],
    search: Path | None,
    select_by: str,
    pinned: list[str],
    only_if: OnlyIf,
    seed: int,
    data: Path,
    arrays: list[Path],
    members: dict[str, Path],
    own: Own,
) -> None:
    if _is_ruled_out(only_if, data):
        return
    from listlab.pipeline.stages.model_job import model_job
    from listlab.store.saved import SELECTION, save_model
    from listlab.training.devices import environment, peak_memory
    from listlab.training.protocol import curve_table, unpinned

    best = storage.read_json(search / "best.json") if search else {"changes": {}, "trials": []}
    tuned, folder = unpinned(best, pinned), job.out / "model"
    with model_job(job, own) as context, peak_memory() as peak:
        started, session = time.perf_counter(), context.session(seed)
        fitter = context.fitter(data, arrays, members, select_by)
        fitted = fitter.for_test(
            fitter.shaped(context.recipe(model, settings), by_shape).following(tuned),
            session,
            lambda first: save_model(folder / SELECTION, first),
        )
        save_model(folder, fitted)
        read = [storage.read_json(members[name] / "run.json") for name in fitted.data.parents]
        record = {
            "model": model,
            "seed": seed,
            "settings": fitted.settings.model_dump(mode="json"),
            "tuned": {key: getattr(fitted.settings, key) for key in tuned},
            "trials": len(best["trials"]),
            "select_by": select_by,
            "notes": fitted.notes,
            "seconds": time.perf_counter() - started,
            "member_seconds": sum(run["seconds"] + run["member_seconds"] for run in read),
            "peak_memory_mb": peak(),
            **environment(fitted.device),
        }
    storage.write_frame(job.out / "curve.parquet", curve_table(session))
    storage.write_json(job.out / "run.json", record)


@stage(_RUN, resources.ranking, threaded=True)
def evaluate(job: Workspace, run: Path, data: Path, depth: int, own: Own) -> None:
    from listlab.evaluation.ranking import rank
    from listlab.evaluation.ranks import to_table
    from listlab.pipeline.stages.model_job import model_job
    from listlab.store.splits import load_split

    with model_job(job, own) as context:
        protocols = rank(context.load(run), load_split(data).holdout("test"), depth)
    storage.write_frame(job.out / "rankings.parquet", to_table(protocols))


@stage(_RUN, resources.fitting, threaded=True)
def refit(
    job: Workspace,
    run: Path,
    seed: int,
    data: Path,
    arrays: list[Path],
    members: dict[str, Path],
    own: Own,
) -> None:
    if not (run / "model").exists():
        return  # a member that the data ruled out
    from listlab.pipeline.stages.model_job import model_job
    from listlab.store.saved import save_model
    from listlab.training.fitting import Recipe

    with model_job(job, own) as context:
        chosen = context.load(run)
        recipe, choices = Recipe.of(chosen), chosen.choices()
        del chosen
        fitted = context.fitter(data, arrays, members).refit(recipe, choices, context.session(seed))
        save_model(job.out / "model", fitted)


@stage(_RUN, resources.fitting, threaded=True)
def refresh(
    job: Workspace,
    served: Path,
    origin: str,
    rows: Path,
    seed: int,
    name: str,
    entry: dict[str, Any],
    raw_dir: str,
    accept: bool,
    own: Own,
) -> None:
    """`entry` is the dataset's in the config; `origin` names the choices that `served` holds."""
    from listlab import api
    from listlab.data.dataset import Dataset
    from listlab.data.definition import define
    from listlab.recommend import Recommender
    from listlab.store.runs import write_run
    from listlab.store.splits import load_raw

    before = Recommender.load(served, own)
    if origin_of(served) != origin:
        raise UserError(f"{served} changed during the run; run the same command again.")
    data = Dataset(load_raw(rows), define(name, entry, raw_dir))
    after = api.refresh(
        before, data, seed=seed, threads=job.threads, gpu=job.compute.gpu, accept=accept
    )
    write_run(job.out, after.model, after.split)
    storage.write_json(job.out / ORIGIN, {"origin": origin})


@stage("{study}/{dataset}", resources.ranking, threaded=True)
def export(
    job: Workspace,
    run: Path,
    data: Path,
    wanted: Export,
    files: dict[str, Path],
    file: str,
    own: Own,
) -> None:
    """`files` holds those of the filters. A refreshed `run` is its own `data`, and holds it."""
    from listlab.pipeline.stages.model_job import model_job
    from listlab.recommend import Recommender
    from listlab.serving.ids import with_file
    from listlab.store.splits import load_split

    with model_job(job, own) as context:
        split = load_split(data / "data" if data == run else data)
        table = Recommender(context.load(run), split).for_all_lists(
            wanted.k,
            exclude=with_file(wanted.exclude, files.get("exclude_file")),
            only=with_file(wanted.only, files.get("only_file")),
            exclude_owned=wanted.exclude_owned,
            explain=wanted.explain,
        )
    storage.write_frame(job.out / file, table)
