"""Fit, evaluate and compare in memory, with the same code and figures as the pipeline."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from joblib import cpu_count

from listlab.config.base import parse
from listlab.config.settings import Settings
from listlab.config.study import Compute, Study
from listlab.data.dataset import Dataset, fetched
from listlab.data.recoding import in_order_of
from listlab.data.scores import code_scores
from listlab.data.split import ID_MAPS, Split
from listlab.data.splitting import PARTS
from listlab.data.triples import knowledge_graph
from listlab.entries import Entries, Entry
from listlab.errors import UserError
from listlab.evaluation.evaluate import per_query_metrics
from listlab.evaluation.names import default_cutoffs, depth_for
from listlab.evaluation.ranking import rank
from listlab.features.knn import knn_graphs
from listlab.models.base import Model, Session, TrainingData
from listlab.models.imported.scores import Imported
from listlab.models.imported.settings import ImportedSettings
from listlab.models.registry import BUILT_IN, model_class
from listlab.recommend import Recommender
from listlab.report.notebook import Comparison, Scores
from listlab.serving.changes import find_data_changes, refuse_changes
from listlab.training.devices import fast_math
from listlab.training.fitting import Recipe
from listlab.training.gpus import claim_device
from listlab.training.protocol import Fitter, Parts, curve_table, unpinned

# A refresh keeps a blend's neural member until this share of its rows has been added.
_NEW_ROWS = 0.01


@dataclass(frozen=True)
class _Fits:
    """Builds what a model needs as the pipeline's stages would, and keeps it on the split."""

    split: Split
    entries: Entries
    device: torch.device

    def _once[T](self, key: tuple[Any, ...], make: Callable[[], T]) -> T:
        key = (*key, self.device, torch.get_num_threads())
        if key not in self.split.built:
            self.split.built[key] = make()
        made: T = self.split.built[key]
        return made

    def _recipe(self, entry: Entry) -> Recipe:
        return Recipe(entry.model, model_class(entry.model, self.entries.own), entry.settings)

    def _identity(self, entry: Entry) -> tuple[Any, ...]:
        """All that decides an entry's fit, but for the seed."""
        return tuple(
            (
                self._recipe(one).cls,
                repr((one.settings, one.by_shape)),
                self.entries.select_by,
                one.tuned and (self.entries.study.tuning, *one.pinned),
            )
            for one in entry.family
        )

    def _embeddings(self, source: str) -> dict[str, np.ndarray]:
        graphs, lists = self.entries.dataset.settings.graphs, self.split.rows("train")
        if source == "spectral":
            from listlab.features.spectral import spectral_embeddings

            return spectral_embeddings(lists, graphs.spectral.rank, graphs.spectral.power)
        from listlab.features.skipgram import skipgram_embeddings

        return skipgram_embeddings(lists, graphs.skipgram)

    def _triples(self) -> np.ndarray:
        dataset, ids = self.entries.dataset, self.split.table("items")["id"].to_pandas()
        files = fetched(dataset, dataset.triple_files)
        return knowledge_graph(files, dataset.triple_source, ids, dataset.name)

    def _arrays(self, settings: Settings) -> dict[str, np.ndarray]:
        arrays = {}
        if settings.reads_triples():
            arrays["triples"] = self._once(("triples",), self._triples)
        if graph := settings.knn_graph():
            source, k = graph
            vectors = self._once((source,), lambda: self._embeddings(source))
            exact_up_to = self.entries.dataset.settings.graphs.exact_up_to
            arrays |= self._once(graph, lambda: knn_graphs(vectors, k, exact_up_to))
        return arrays

    def _fitter(self, entry: Entry, seed: int) -> Fitter:
        def member(name: str, parts: Parts) -> Model:
            return self._member(entry.members[name], seed, parts)

        arrays = self._arrays(entry.settings)
        return Fitter(self.split, arrays, member, self.device, None, self.entries.select_by)

    def _search(self, entry: Entry) -> dict[str, Any]:
        tuning = self.entries.study.tuning
        fitter = self._fitter(entry, tuning.seed)
        recipe = fitter.shaped(self._recipe(entry), entry.by_shape)
        return fitter.tune(recipe, entry.pinned, tuning.trials, Session(tuning.seed))

    def for_test(self, entry: Entry, session: Session, keep: Callable[[Model], None]) -> Model:
        fitter = self._fitter(entry, session.seed)
        recipe = fitter.shaped(self._recipe(entry), entry.by_shape)
        if entry.tuned:
            search = self._once(("search", self._identity(entry)), lambda: self._search(entry))
            recipe = recipe.following(unpinned(search, entry.pinned))
        return fitter.for_test(recipe, session, keep)

    def on_all_rows(self, entry: Entry, seed: int, chosen: Model) -> Model:
        return self._fitter(entry, seed).refit(Recipe.of(chosen), chosen.choices(), Session(seed))

    def _is_near(self, member: Model) -> bool:
        """Whether a neural model's rows are still all here, with few more beside them.

        Its training magnifies the least change into other answers, as another seed would.
        """
        before, now = member.data.lists, self.split.rows(*PARTS)
        few = len(now.items) <= (1 + _NEW_ROWS) * len(before.items)
        if not (member.settings.card.gpu and few and before.n_lists <= now.n_lists):
            return False
        lengths = np.pad(before.lengths, (0, now.n_lists - before.n_lists))
        start = now.select(now.steps < lengths[now.row_lists])
        return np.array_equal(start.items, before.items) and np.array_equal(
            now.owners[: before.n_lists], before.owners
        )

    def again(self, fitted: Model, seed: int, keeps_members: bool = False) -> Model:
        """A model of other rows, with its members, fitted as it was chosen on all of these."""

        def member(name: str, parts: Parts) -> Model:
            before = fitted.data.parents[name]
            return before if keeps_members and self._is_near(before) else self.again(before, seed)

        fitter = Fitter(self.split, self._arrays(fitted.settings), member, self.device)
        return fitter.refit(Recipe.of(fitted), fitted.choices(), Session(seed))

    def _member(self, entry: Entry, seed: int, parts: Parts) -> Model:
        seed = entry.seed(seed)
        fits: dict[Parts, Model] = self._once(("member", self._identity(entry), seed), dict)
        tested = self.split.fitted_parts
        if tested not in fits:
            fits[tested] = self.for_test(
                entry, Session(seed), lambda first: fits.update({PARTS[:1]: first})
            )
        if parts not in fits:
            fits[parts] = self.on_all_rows(entry, seed, fits[tested])
        return fits[parts]


def _compute(threads: int | None, gpu: str = "auto") -> dict[str, Any]:
    return {"gpu": gpu} | ({} if threads is None else {"threads": threads})


def _on_cores(compute: Compute) -> AbstractContextManager[None]:
    """Unless the threads are given, all cores share the work that comes out the same on any."""
    count = 1 if "threads" in compute.model_fields_set else cpu_count()
    return fast_math(compute.threads, lambda: count)


def _name_of(model: Any, own: dict[str, type]) -> Any:
    """A name for a user's class, which is noted in `own`. Anything else stays as it is."""
    if not (isinstance(model, type) and issubclass(model, Model)):
        return model
    name = re.sub(r"[^a-z0-9]", "", model.__name__.lower()) or "model"
    name = f"own-{name}" if name in BUILT_IN else name
    own[name] = model
    return name


def fit(
    model: str | type[Model],
    data: Split | Dataset,
    *,
    seed: int = 0,
    threads: int | None = None,
    gpu: str = "auto",
    params: Mapping[str, Mapping[str, Any]] | None = None,
    tuning: Mapping[str, int] | None = None,
    select_by: str | None = None,
    **settings: Any,
) -> Recommender:
    """Fit a built-in model, given by name, or a Model class of your own.

    On a split, the model is chosen on validation and is ready for `evaluate`. On a dataset, it is
    chosen on the dataset's split and then refitted on all rows, for use.

    Other keywords are the model's settings. `params` holds those of its members, by name, and
    `tuning`, `select_by`, `threads` and `gpu` are as in the config.
    """
    split = data.split() if isinstance(data, Dataset) else data
    if not isinstance(split, Split) or split.definition is None:
        raise UserError(
            f"fit got a {type(data).__name__} as its data; give it a listlab.Dataset, such as "
            "Dataset.from_frame(frame), or that dataset's split()."
        )
    own: dict[str, type] = {}
    name = _name_of(model, own)
    if not isinstance(name, str):
        raise UserError(f"fit got {model!r} as its model; give it a name or a subclass of Model.")
    if "members" in settings and isinstance(settings["members"], list | tuple):
        settings["members"] = [_name_of(member, own) for member in settings["members"]]
    config = {"seeds": [seed], "tuning": tuning, "compute": _compute(threads, gpu)}
    study = parse(Study, config | {"params": params, "select_by": select_by}, "")
    entries = Entries(study, split.definition, own)
    entries.check_name(name, "fit")
    entries.check_fitted(name, "fit")
    entry = entries.with_settings(name, settings)
    with (
        _on_cores(study.compute),
        claim_device(entry.uses_gpu and study.compute.gpu != "off") as device,
    ):
        fits, session = _Fits(split, entries, device), Session(entry.seed(study.seeds[0]))
        fitted = fits.for_test(entry, session, lambda first: None)
        if isinstance(data, Dataset):
            fitted = fits.on_all_rows(entry, session.seed, fitted)
            split.built.clear()
    return Recommender(fitted, split, curve_table(session))


def refresh(
    served: Recommender,
    data: Dataset,
    *,
    seed: int | None = None,
    threads: int | None = None,
    gpu: str = "auto",
    accept: bool = False,
) -> Recommender:
    """`served` fitted again on all rows of `data`, with all that was chosen for it on validation.

    `seed` defaults to the one that it was fitted with, so that few recommendations change but for
    the new rows. Data that differs greatly from the served rows is refused, unless `accept` is set.
    """
    if not isinstance(served, Recommender) or not isinstance(data, Dataset):
        raise UserError("refresh needs a Recommender, and the listlab.Dataset of the present rows.")
    seeds = [served.model.fit_seed or 0 if seed is None else seed]
    study = parse(Study, {"seeds": seeds, "accept": accept, "compute": _compute(threads, gpu)}, "")
    split = replace(data, raw=in_order_of(data.raw, served.split)).split()
    if not study.accept:
        refuse_changes(find_data_changes(served.split, split), data.definition.name)
    before, now = (list(one.stats["features"].items()) for one in (served.split, split))
    if served.model.settings.reads_features() and before != now:
        raise UserError(
            f"The model was chosen with the features {dict(before)}, and the data has {dict(now)}; "
            "give it the same, or fit it anew, with `listlab run` or listlab.fit."
        )
    with (
        _on_cores(study.compute),
        claim_device(_uses_gpu(served.model) and study.compute.gpu != "off") as device,
    ):
        fits = _Fits(split, Entries(study, data.definition, {}), device)
        same_codes = all(
            (ids := served.split.ids(kind)).equals(split.ids(kind)[: len(ids)]) for kind in ID_MAPS
        )
        keeps = same_codes and served.model.settings.card.learns_from_validation
        fitted = fits.again(served.model, study.seeds[0], keeps)
    split.built.clear()
    return Recommender(fitted, split)


def _uses_gpu(model: Model) -> bool:
    return model.settings.card.gpu or any(map(_uses_gpu, model.data.parents.values()))


def _to_test(model: Recommender | pd.DataFrame, split: Split) -> Model:
    allowed = split.rows(*split.fitted_parts)
    if isinstance(model, pd.DataFrame):
        data = TrainingData(allowed, {"scores": code_scores(model, split)})
        return Imported(ImportedSettings(), data).ready()
    learned = model.model.data.lists
    if not (
        learned.n_items == allowed.n_items
        and np.array_equal(learned.offsets, allowed.offsets)
        and np.array_equal(learned.items, allowed.items)
    ):
        raise UserError(
            "The model was not fitted on this split's training rows, so it may have seen the test "
            "rows; fit it on the split, not on the whole dataset or another split."
        )
    return model.model


def evaluate(
    model: Recommender | pd.DataFrame,
    split: Split,
    cutoffs: Sequence[int] | None = None,
    threads: int | None = None,
) -> pd.DataFrame:
    """The test metrics, with a row per query and protocol, as `per_query.parquet` holds them.

    `model` is what `fit` returned, or another library's table of list, item and score or rank.
    """
    if not isinstance(model, Recommender | pd.DataFrame) or not isinstance(split, Split):
        raise UserError("evaluate needs what fit returned, and the split that it was fitted on.")
    study = parse(Study, {"cutoffs": cutoffs, "compute": _compute(threads)}, "")
    holdout, cutoffs = (
        split.holdout("test"),
        sorted({*(study.cutoffs or default_cutoffs(split.task, split.definition))}),
    )
    with _on_cores(study.compute):
        protocols = rank(_to_test(model, split), holdout, depth_for(cutoffs))
    scores = per_query_metrics(protocols, cutoffs, split.task)
    scores.attrs = {"test": holdout.digest(), "stats": split.stats}
    return scores


def compare(
    scores: Mapping[str, Scores],
    focal: str | None = None,
    metrics: Sequence[str] | None = None,
    split: Split | None = None,
) -> Comparison:
    """Compare what `evaluate` returned, by label. A list holds one model's scores for each seed.

    `focal`, by default the last, is tested against each of the others. `metrics` chooses the
    columns. Given the `split`, the comparison has slices too.
    """
    return Comparison(scores, focal, parse(Study, {"metrics": metrics}, "").metrics, split)
