"""A study's jobs, each with its key, and the views that show their results."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from listlab.config.settings import Trait
from listlab.data.definition import Definition
from listlab.data.download import Download
from listlab.data.formats.registry import FORMATS
from listlab.entries import Entry
from listlab.errors import UserError
from listlab.evaluation.names import depth_for
from listlab.models.imported.settings import ImportedSettings
from listlab.models.registry import implementation
from listlab.pipeline.plan import DatasetPlan, Plan
from listlab.pipeline.publishing import Deployment, View
from listlab.pipeline.stage import Stage
from listlab.pipeline.stages import data, models, report
from listlab.store.code import CodeDigests
from listlab.store.digests import fingerprint, raw_digest
from listlab.store.results import STORE, origin_of, read_contents
from listlab.store.views import Part

_RUN_DATA = ("train", "valid", "test", "users", "lists", "items", "features")
# What a card says that changes how its model is fitted, or how a blend reads it.
_BEHAVIOUR = ("deterministic", "reads_history", "learns_from_validation")
# Where a refresh finds what the last whole run chose.
RESULTS = Path("results")
_METRICS = "listlab.evaluation.metrics"


@dataclass(frozen=True)
class RawFile:
    path: Path
    digest: str | None
    download: Download | None = None


@dataclass(eq=False)
class Job:
    stage: Stage
    # The stage's wildcards, filled in.
    name: str
    # Of the stage's function. A Job among them stands for its result, and a RawFile for its path.
    arguments: dict[str, Any]
    # Where the digest of its code starts, and that digest.
    code: tuple[str | Path, ...]
    code_digest: str
    dataset: Definition | None
    entry: Entry | None
    inputs: list["Job"] = field(default_factory=list)
    files: list[RawFile] = field(default_factory=list)
    key: str = ""
    scratch_key: str = ""

    @property
    def result(self) -> str:
        return f"{self.stage.name}/{self.key}"

    @property
    def modules(self) -> list[str]:
        """What it is known to import, none of which is the user's."""
        named = [start.rpartition(".")[0] for start in self.code if isinstance(start, str)]
        card = self.entry and self.entry.settings.card
        # Torch's optimisers import its compiler, which takes longer than torch itself.
        optimises = card and (card.gpu or card.learns_from_validation)
        return self.stage.modules + named + ["torch._dynamo"] * bool(optimises)


def encode(value: Any, leaf: Callable[[Job | RawFile], Any]) -> Any:
    """Plain data, with `leaf` applied to each input."""
    if isinstance(value, dict):
        return {name: encode(one, leaf) for name, one in value.items()}
    if isinstance(value, list | tuple):
        return [encode(one, leaf) for one in value]
    if isinstance(value, Job | RawFile):
        return leaf(value)
    return value.model_dump(mode="json") if isinstance(value, BaseModel) else value


class Graph:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.study = plan, plan.study
        # By result, with each job after its inputs. Entries that agree in all but name share one.
        self.jobs: dict[str, Job] = {}
        # By path under `results`.
        self.views: dict[str, View] = {}
        self.splits: dict[str, Job] = {}
        self.report = f"reports/{self.study.name}"
        self._code = CodeDigests()
        parts = [_DatasetJobs(self, part) for part in plan.parts]
        self.deployments = [deployment for part in parts if (deployment := part.deploy())]
        exports = filter(None, (deployment.export_result for deployment in self.deployments))
        shown = self._last_report() if self.study.refresh else self._report(parts)
        self.views[self.report] = View(
            [*shown, *(Part(result, "recommendations") for result in exports)],
            after=list(filter(None, (deployment.served_view for deployment in self.deployments))),
        )
        for path, view in self.views.items():
            if path == self.report or path.startswith("final/"):
                view.deployments = self.deployments
        self._code.remember()

    def _last_report(self) -> list[Part]:
        """What a refresh leaves standing beside its export."""
        shown = read_contents(RESULTS / self.report)
        kept = [one for one in (shown.inputs if shown else ()) if not one.startswith("export/")]
        return [Part(one) for one in kept if read_contents(RESULTS / STORE / one)]

    def _report(self, parts: list["_DatasetJobs"]) -> list[Part]:
        plan, runs = self.plan, {part.name: part.tested() for part in parts}
        study = self.add(report.manifest, self.study.name, {"content": plan.manifest()})
        inputs = {"study": study, "data": self.splits, "runs": runs}
        page = self.add(report.report, self.study.name, inputs, code=[f"{_METRICS}.*"])
        return [Part(page.result), Part(study.result)]

    def add(
        self,
        stage: Stage,
        name: str,
        arguments: dict[str, Any],
        unkeyed: dict[str, Any] | None = None,
        also_keyed: Any = None,
        code: Iterable[str | Path] = (),
        dataset: Definition | None = None,
        entry: Entry | None = None,
    ) -> Job:
        """`unkeyed` arguments, such as names for messages, do not change the result."""
        starts = (stage.code, *code)
        given = arguments | (unkeyed or {})
        job = Job(stage, name, given, starts, self._code.of(*starts), dataset, entry)

        def note(source: Job | RawFile) -> str | None:
            if isinstance(source, Job):
                job.inputs.append(source)
                return source.key
            job.files.append(source)
            return source.digest

        keyed, more = encode(arguments, note), (job.code_digest, encode(also_keyed, note))
        job.key = job.scratch_key = fingerprint(keyed, more)
        if stage.budget:
            job.scratch_key = fingerprint(keyed | {stage.budget: None}, more)
        return self.jobs.setdefault(job.result, job)

    def show(self, view: str, job: Job, into: str = "", only: tuple[str, ...] = ()) -> Job:
        parts = self.views.setdefault(view, View()).parts
        if (part := Part(job.result, into, only)) not in parts:
            parts.append(part)
        return job


class _DatasetJobs:
    """Adds one dataset's jobs to the graph, each when it is first needed."""

    def __init__(self, graph: Graph, part: DatasetPlan) -> None:
        self.graph, self.part, self.study = graph, part, graph.study
        self.dataset, self.name = dataset, name = part.dataset, part.dataset.name
        self._train, self._arrays = cache(self._make_train), cache(self._make_arrays)
        # For each entry that is fitted, and each of its uses, the traits that may end that use.
        self._uses: dict[Entry, list[dict[Trait, bool]]] = defaultdict(list)
        for entry in filter(None, (*part.evaluated, part.exported)):
            self._uses[entry].append({})
            for one in entry.family:
                for member in one.members.values():
                    self._uses[member].append(one.reads_by_shape(member.name))
        settings, named = dataset.settings, {"name": name}
        # Paths count by their content alone.
        items = settings.items and settings.items.model_copy(update={"path": ""})
        source = settings.source.model_copy(update={"path": None, "items": items})
        reader = [f"{FORMATS[source.format].reader}.read"]
        read: dict[str, Any] = {"files": self._raw(dataset.files), "source": source}
        read["items"] = dataset.item_file and self._raw([dataset.item_file])[0]
        rows = self._add(data.ingest, name, read, named, dataset.table_names, code=reader)
        rows = self._add(data.subset, name, {"rows": rows, "settings": settings.subset}, named)
        self.rows = rows
        if self.study.refresh:
            return
        arguments = {"rows": rows, "settings": settings.split, "task": dataset.task}
        self.split = graph.splits[name] = self._add(data.split, name, arguments, named)
        graph.show(f"data/{name}", self.split)

    def _add(self, stage: Stage, name: str, *arguments: Any, **more: Any) -> Job:
        more["dataset"] = self.dataset
        return self.graph.add(stage, name, *arguments, **more)

    def _raw(self, paths: list[Path]) -> list[RawFile]:
        downloads = self.dataset.downloads
        return [RawFile(p, raw_digest(p, downloads.get(p)), downloads.get(p)) for p in paths]

    def _make_arrays(self, entry: Entry) -> list[Job]:
        name, graphs, jobs = self.name, self.dataset.settings.graphs, []
        if entry.settings.reads_triples():
            source = self.dataset.triple_source.model_copy(update={"path": None})
            read = {"files": self._raw(self.dataset.triple_files), "source": source}
            job = self._add(data.triples, name, read | {"data": self.split}, {"name": name})
            jobs.append(self.graph.show(f"data/{name}", job))
        if graph := entry.settings.knn_graph():
            kind, k = graph
            path, embed = f"{name}/{kind}", {"data": self.split, "settings": getattr(graphs, kind)}
            vectors = self.graph.show(f"graphs/{path}", self._add(getattr(data, kind), path, embed))
            search = {"embeddings": vectors, "k": k, "exact_up_to": graphs.exact_up_to}
            job = self._add(data.knn, f"{path}/k{k}", search)
            jobs.append(self.graph.show(f"graphs/{path}", job))
        return jobs

    def _own(self, entry: Entry) -> dict[str, str]:
        files = self.study.model_files
        return {one.model: files[one.model] for one in entry.family if one.model in files}

    def _code_of(self, entry: Entry) -> str | Path:
        file = self.study.model_files.get(entry.model)
        return Path(file) if file else ".".join(implementation(entry.model))

    def _declared(self, entry: Entry) -> list[RawFile]:
        return self._raw([Path(file).expanduser() for file in entry.settings.files()])

    def _model_job(
        self, stage: Stage, name: str, entry: Entry, arguments: dict[str, Any], space: Any = None
    ) -> Job:
        """Its key also covers the model's code, behaviour and declared files."""
        behaviour = [getattr(entry.settings.card, flag) for flag in _BEHAVIOUR]
        arguments = arguments if "data" in arguments else arguments | {"data": self.split}
        also, starts = (behaviour, self._declared(entry), space), [self._code_of(entry)]
        if criterion := arguments.get("select_by"):
            # Only this metric's code counts, so that a new one retrains nothing.
            metric = criterion.partition("/")[2].partition("@")[0]
            starts.append(f"{_METRICS}.{metric.replace('-', '_')}")
        return self._add(
            stage, name, arguments, {"own": self._own(entry)}, also, starts, entry=entry
        )

    def _scores(self, entry: Entry, seed: int) -> list[Job]:
        if not isinstance(entry.settings, ImportedSettings):
            return []
        if not (path := entry.settings.table(seed)).is_file():
            raise UserError(
                f"The scores of '{entry.name}' are not at {path}; write them there, or take it out "
                "of 'models' until you have."
            )
        arguments = {"table": self._raw([path])[0], "data": self.split}
        return [self._add(data.scores, self._run_name(entry, seed), arguments)]

    def _reads(self, entry: Entry, seed: int, fit: Callable[[Entry, int], Job]) -> dict[str, Any]:
        members = {name: fit(one, one.seed(seed)) for name, one in entry.members.items()}
        arrays = self._arrays(entry) + self._scores(entry, seed)
        return {"seed": seed, "arrays": arrays, "members": members}

    def _only_if(self, entry: Entry) -> list[dict[Trait, bool]]:
        """A member that the data may rule out has its jobs, which then end at once."""
        uses = self._uses.get(entry, [{}])
        if any(all(use.values()) for use in uses):
            return []
        return [use for at, use in enumerate(uses) if use not in uses[:at]]

    def _tune(self, entry: Entry) -> Job:
        tuning, name = self.study.tuning, f"{self.name}/{entry.name}"
        arguments = self._reads(entry, tuning.seed, self._train) | {"trials": tuning.trials}
        arguments |= {"model": entry.model, "settings": entry.settings, "pinned": entry.pinned}
        arguments |= {"select_by": self.part.entries.select_by, "by_shape": entry.by_shape}
        is_followed = any(one.follows is entry for one in self._uses)
        arguments["only_if"] = [] if is_followed else self._only_if(entry)
        job = self._model_job(models.tune, name, entry, arguments, dict(entry.settings.card.search))
        return job if arguments["only_if"] else self.graph.show(f"tuning/{name}", job)

    def _run_name(self, entry: Entry, seed: int) -> str:
        return f"{self.name}/{entry.name}/seed{seed}"

    def _show_run(self, view: str, job: Job) -> Job:
        """With the ids and whole lists of its own split, so that the folder stands alone."""
        if job.entry and self._only_if(job.entry):
            return job
        self.graph.show(view, job)
        files = (*(f"{table}.parquet" for table in _RUN_DATA), "stats.json")
        self.graph.show(view, self.split, "data", files)
        return job

    def _make_train(self, entry: Entry, seed: int) -> Job:
        name, arguments = self._run_name(entry, seed), self._reads(entry, seed, self._train)
        arguments |= {
            "model": entry.model,
            "settings": entry.settings,
            "by_shape": entry.by_shape,
            "search": None,
            "select_by": self.part.entries.select_by,
            "pinned": [],
            "only_if": self._only_if(entry),
        }
        if entry.tuned:
            arguments |= {"search": self._tune(entry.follows or entry), "pinned": entry.pinned}
        return self._show_run(f"runs/{name}", self._model_job(models.train, name, entry, arguments))

    def _refit(self, entry: Entry, seed: int) -> Job:
        name, arguments = self._run_name(entry, seed), self._reads(entry, seed, self._refit)
        arguments["run"] = self._train(entry, seed)
        job = self._model_job(models.refit, name, entry, arguments)
        return self._show_run(f"final/{name}", job)

    def _test(self, entry: Entry, seed: int) -> list[Job]:
        """The fit, its rankings and their metrics."""
        name, run, cutoffs = (
            self._run_name(entry, seed),
            self._train(entry, seed),
            self.part.cutoffs,
        )
        arguments = {"run": run, "depth": depth_for(cutoffs)}
        rankings = self._model_job(models.evaluate, name, entry, arguments)
        arguments = {"rankings": rankings, "data": self.split, "cutoffs": cutoffs}
        metrics = self._add(report.metrics, name, arguments, code=[f"{_METRICS}.*"])
        return [self.graph.show(f"runs/{name}", job) for job in (run, rankings, metrics)]

    def tested(self) -> dict[str, list[list[Job]]]:
        return {
            entry.name: [self._test(entry, seed) for seed in self.graph.plan.seeds(entry)]
            for entry in self.part.evaluated
        }

    def _refresh(self, entry: Entry, seed: int) -> Job:
        """One job, whose key holds the served model's choices in place of the config's."""
        name, study, dataset = self._run_name(entry, seed), self.study, self.dataset
        served = RESULTS / "final" / name
        if not (served / "model/model.json").exists():
            raise UserError(
                f"There is no served model at {served} to refresh; run the study once with "
                "`listlab run`, which chooses its settings."
            )
        arguments = {"rows": self.rows, "seed": seed, "origin": origin_of(served)}
        unkeyed = {"served": served, "name": self.name, "entry": study.data.get(self.name, {})}
        unkeyed |= {"raw_dir": study.raw_dir, "accept": study.accept, "own": self._own(entry)}
        reads_triples = any(one.settings.reads_triples() for one in entry.family)
        files = self._raw(dataset.triple_files) if reads_triples else []
        files += [file for one in entry.family for file in self._declared(one)]
        also = dataset.settings.split, dataset.settings.graphs, files
        code = [self._code_of(one) for one in entry.family]
        job = self._add(models.refresh, name, arguments, unkeyed, also, code, entry=entry)
        return self.graph.show(f"final/{name}", job)

    def deploy(self) -> Deployment | None:
        """Adds the jobs of the served model and of its export."""
        entry, wanted = self.part.exported, self.study.recommend
        if not (entry and wanted):
            return None
        seed, keys = entry.seed(self.study.seeds[0]), ("exclude_file", "only_file")
        run = self._refresh(entry, seed) if self.study.refresh else self._refit(entry, seed)
        paths = {key: Path(file).expanduser() for key in keys if (file := getattr(wanted, key))}
        for key, path in paths.items():
            if not path.is_file():
                raise UserError(f"The file '{path}' does not exist; correct recommend.{key}.")
        arguments = {
            "run": run,
            "data": run if self.study.refresh else self.split,
            # Paths count by their content alone.
            "wanted": wanted.model_copy(update=dict.fromkeys(keys) | {"model": entry.model}),
            "files": dict(zip(paths, self._raw(list(paths.values())), strict=True)),
            "file": f"{self.name}.parquet",
        }
        job = self._model_job(models.export, f"{self.study.name}/{self.name}", entry, arguments)
        return Deployment(
            self.name,
            f"final/{self._run_name(entry, seed)}",
            run.result,
            f"{run.result}/data" if self.study.refresh else self.split.result,
            self.graph.report,
            job.result,
            wanted.k,
        )
