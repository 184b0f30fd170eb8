"""The one object that the rules ask for their inputs, outputs, params and resources.

Snakemake deletes a job's outputs before it runs, and judges them by name and date. So its files
are only empty markers. At each start they are set from the store: a job that is due has none.
"""

import os
import re
import sys
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from listlab import storage
from listlab.config.settings import Size
from listlab.config.spelling import as_typed
from listlab.config.yaml_limits import check_config_size
from listlab.data.formats.registry import FORMATS
from listlab.errors import UserError
from listlab.pipeline import console
from listlab.pipeline.due import Due
from listlab.pipeline.graph import Graph, Job, RawFile, encode
from listlab.pipeline.handover import start_warm_process
from listlab.pipeline.job_log import ERROR_MARK
from listlab.pipeline.ownership import claim_served_views, identify_study
from listlab.pipeline.plan import Plan
from listlab.pipeline.publishing import View, publish_view
from listlab.pipeline.resources import Load, gpu_request
from listlab.pipeline.stages import STAGES
from listlab.store.digests import fingerprint
from listlab.store.locks import lock_for_run
from listlab.store.results import SCRATCH, STORE, UNFINISHED

Wildcards = Any
_REFRESH_THREADS = 4
MARKERS = ".snakemake/listlab/jobs"


class Schedule:
    def __init__(self, config: Mapping[str, Any], workflow: Any) -> None:
        try:
            arguments = workflow.config_settings.config_args or ()
            check_config_size(workflow.configfiles, arguments)
            self.graph = graph = Graph(Plan(as_typed(config, workflow.configfiles, arguments)))
        except (UserError, OSError) as error:
            sys.exit(f"{ERROR_MARK}{error}")
        self.study, self.report = graph.study, f"results/{graph.report}"
        self._workflow = workflow
        self._warm: str | None = None
        # Never closed: the locks end with the process.
        self._locks = ExitStack()
        # Each config has markers of its own, so that a dry run or another study disturbs no run.
        config_name = fingerprint(self.study.model_dump(exclude={"compute"}))
        self.markers = f"{MARKERS}/{'dry-run' if workflow.output_settings.dryrun else config_name}"
        self.checked = f"{self.markers}/check_data"
        self._jobs = {(job.stage.name, job.name): job for job in graph.jobs.values()}
        raw_dir = Path(self.study.raw_dir).expanduser()
        self._missing = {
            file.path.relative_to(raw_dir).as_posix(): file
            for job in graph.jobs.values()
            for file in job.files
            if file.download and not file.path.exists()
        }

    def locate(self, checked: str) -> None:
        """`checked` is that marker's path as its rule has it, with any module prefix before it."""
        self._root = Path(checked.removesuffix(self.checked))
        self._results = self._root / "results"
        self.ending = console.Ending(self._root / self.report, self._results / "logs")
        identity = identify_study(self.study, self._workflow.config_settings.configfiles)
        self._unfinished_record = (
            self._results
            / STORE
            / UNFINISHED
            / f"{fingerprint(self.study.name, identity['config_files'])}.json"
        )
        try:
            self._ownership_messages = claim_served_views(self.graph, self._results, identity)
        except UserError as error:
            sys.exit(f"{ERROR_MARK}{error}")

    @property
    def _executes_jobs(self) -> bool:
        return bool(self._workflow.execution_settings and not self._workflow.output_settings.dryrun)

    def _record_progress(self, is_finished: bool) -> None:
        """Until the study has its report, `listlab clean` keeps what this record lists."""
        if self.study.refresh:
            return
        if is_finished:
            return self._unfinished_record.unlink(missing_ok=True)
        jobs = self.graph.jobs
        paths = [*jobs, *(f"{SCRATCH}/{job.scratch_key}" for job in jobs.values())]
        storage.write_json(self._unfinished_record, {"study": self.study.name, "paths": paths})

    def _print_ownership_messages(self) -> None:
        for message in self._ownership_messages:
            print(message, file=sys.stderr, flush=True)

    @cached_property
    def _due(self) -> Due | None:
        """Sets the markers, when the first rule is asked for its inputs.

        Any earlier, Snakemake would not yet say what the command line forces.
        """
        # A cluster's job reads the workflow again, and must leave the markers alone.
        if not self._workflow.is_main_process:
            return None
        if self._executes_jobs:
            self._locks.enter_context(lock_for_run(self._results / STORE))
        due = Due(self.graph, self._results, self._forced())
        if self._executes_jobs:
            self._record_progress(self.graph.report not in due.views)
        if not due.views:  # Snakemake then calls no `finish`
            self._print_ownership_messages()
        done = {self._marker(job): job.result not in due.jobs for job in self.graph.jobs.values()}
        done |= {self._shown(view): view not in due.views for view in self.graph.views}
        done |= {f"{self.markers}/fetch/{name}": False for name in self._missing}
        done[self.checked] = not any(view.startswith("data/") for view in due.views)
        self._done = done
        for marker, is_done in done.items():
            path = self._root / marker
            if is_done and not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch()
            elif not is_done:
                path.unlink(missing_ok=True)
        # Its date also tells Snakemake that a documented path is older than this start.
        redo = {"start": uuid.uuid4().hex, "results": sorted(due.redo)}
        storage.write_json(self._root / self.markers / "redo.json", redo)
        self._warm_up([job for job in self.graph.jobs.values() if job.result in due.jobs])
        return due

    def _warm_up(self, jobs: list[Job]) -> None:
        """Only for jobs that would otherwise start this same Python on this machine."""
        workflow = self._workflow
        runs = jobs and self._executes_jobs
        if runs and workflow.local_exec and not workflow.deployment_settings.deployment_method:
            # As a module, we cannot see which cores the other rules are using.
            cores = 1 if workflow.modules else workflow.cores
            modules = dict.fromkeys(module for job in jobs for module in job.modules)
            self._warm = start_warm_process(cores, modules)

    def _current(self, markers: Iterable[str]) -> list[str]:
        """Those of `markers` that are due, so that a run's DAG holds no finished job.

        That is quick, and leaves Snakemake nothing to rerun for reasons of its own, which would
        hide the jobs after it. Its reports and drawings execute nothing, and get every job.
        """
        prune = self._due and self._workflow.execution_settings
        return [marker for marker in markers if not (prune and self._done[marker])]

    def _forced(self) -> set[str]:
        """The stages and the paths under `results` that the command line forces."""
        asked, stages = self._workflow.dag_settings, {*STAGES, "bundle"}
        if asked.forceall:
            return stages
        names = {*map(str, asked.forcerun), *map(str, asked.targets if asked.forcetargets else ())}
        # In a module, a rule's name has a prefix.
        forced = {stage for stage in stages for name in names if name.split("_")[-1] == stage}
        return forced | {os.path.relpath(name, self._results) for name in names}

    def finish(self) -> None:
        """Show what has been made without its view, as after `--until train`."""
        if self._due is None:
            return
        pending = {
            path for path in self._due.views if not (self._root / self._shown(path)).exists()
        }
        if pending:
            due = Due(self.graph, self._results)
            pending = {path for path in due.views if not due.is_ready(path)}
            try:
                # The report comes last in `views`, after the served models that it waits for.
                for path, view in self.graph.views.items():
                    if path in due.views and path not in pending:
                        publish_view(self._results, path, view, self.study.accept)
            except UserError as error:
                sys.exit(f"{ERROR_MARK}{error}")
        self._record_progress(self.graph.report not in pending)
        if not self.study.refresh:
            self.ending.announce()
        for deployment in self.graph.deployments:
            if (served := deployment.served_view) and served not in pending:
                if self.study.refresh:
                    print(
                        f"The model in {self._results / served} has the present rows.", flush=True
                    )
                elif self.study.promote:
                    print(f"{self._results / served} serves this study's model.", flush=True)
        self._print_ownership_messages()

    def _marker(self, job: Job) -> str:
        return f"{self.markers}/{job.stage.name}/{job.name}"

    def _shown(self, view: str) -> str:
        return f"{self.markers}/bundle/{view}"

    def _job(self, stage: str, wildcards: Wildcards) -> Job:
        return self._jobs[stage, self._wildcards(stage).format(**wildcards)]

    def _wildcards(self, stage: str) -> str:
        """A rule without wildcards can be named as a target."""
        return STAGES[stage].wildcards.replace("{study}", self.study.name)

    def output(self, stage: str) -> str:
        return f"{self.markers}/{stage}/{self._wildcards(stage)}"

    def log(self, stage: str) -> str:
        return f"results/logs/{stage}/{self._wildcards(stage)}.log"

    def threads(self, stage: str) -> int:
        compute = self.study.compute
        # A refresh's jobs run one after another, so each may have the cores that are there.
        alone = self.study.refresh and "threads" not in compute.model_fields_set
        return (_REFRESH_THREADS if alone else compute.threads) if STAGES[stage].threaded else 1

    def inputs(self, stage: str) -> Callable[[Wildcards], list[str]]:
        def markers(wildcards: Wildcards) -> list[str]:
            job = self._job(stage, wildcards)
            fetched = [name for name, file in self._missing.items() if file in job.files]
            needed = [f"{self.markers}/fetch/{name}" for name in fetched]
            needed += map(self._marker, dict.fromkeys(job.inputs))
            return self._current(needed + [self.checked] * job.stage.waits_for_data)

        return markers

    def params(self, stage: str) -> Callable[[Wildcards, Any], dict[str, Any]]:
        """Snakemake does not record a param that takes `input`, so this one triggers no rerun."""
        return lambda wildcards, input: self._describe(self._job(stage, wildcards))

    def _describe(self, job: Job) -> dict[str, Any]:
        """All that `pipeline.job` needs to run it."""
        store, compute = self._results / STORE, self.study.compute
        if not (job.entry and job.entry.uses_gpu):
            compute = compute.model_copy(update={"gpu": "off"})

        def place(source: Job | RawFile) -> Path:
            return store / source.result if isinstance(source, Job) else source.path

        return {
            "store": store,
            "result": job.result,
            "scratch": job.scratch_key,
            "redo": self._root / self.markers / "redo.json",
            "inputs": [one.result for one in job.inputs],
            "files": [(file.path, file.download, file.digest) for file in job.files],
            "code": (job.code, job.code_digest),
            "arguments": encode(job.arguments, place),
            "compute": compute.model_dump(),
            "warm": self._warm,
            "modules": job.modules,
        }

    def _load(self, job: Job) -> Load:
        if job.dataset is None:
            return Load([], Size.of({}), [])
        if split := self.graph.splits.get(job.dataset.name):
            stats = self._results / STORE / split.result / "stats.json"
        else:  # a refresh, whose rows are about as many as the last whole run's
            stats = self._results / "data" / job.dataset.name / "stats.json"
        return Load(
            [file.path for file in job.files] or job.dataset.files,
            Size.of(storage.read_json(stats) if stats.exists() else {}),
            [one.settings for one in job.entry.family] if job.entry else [],
            job.arguments.get("trials", 1),
            FORMATS[job.dataset.settings.source.format].memory_per_byte,
        )

    def resources(self, stage: str) -> dict[str, Callable[..., Any]]:
        """Snakemake evaluates these again once a job's inputs exist, and for each retry."""

        def amount(which: int) -> Callable[[Wildcards, int], int]:
            def estimate(wildcards: Wildcards, attempt: int) -> int:
                load = self._load(self._job(stage, wildcards))
                return int(STAGES[stage].estimate(load)[which] * 2 ** (attempt - 1))

            return estimate

        def if_gpu(value: Any) -> Callable[[Wildcards], Any]:
            """Snakemake leaves out a resource that is None."""
            return lambda w: value if (one := self._job(stage, w).entry) and one.uses_gpu else None

        gpu = {name: if_gpu(value) for name, value in gpu_request(self.study.compute).items()}
        return {"mem_mb": amount(0), "runtime": amount(1), **gpu}

    def download(self, wildcards: Wildcards, input: Any) -> tuple[Path, Any]:
        file = self._missing[wildcards.raw_file]
        return file.path, file.download

    @property
    def page(self) -> list[str]:
        """The report's, unless the run makes none."""
        return [] if self.study.refresh else [f"{self.report}/index.html"]

    def views(self, kind: str = "") -> Callable[[Wildcards], list[str]]:
        return lambda wildcards: self._current(
            self._shown(view) for view in self.graph.views if view.startswith(kind)
        )

    def view_inputs(self, wildcards: Wildcards) -> list[str]:
        view = self.graph.views[wildcards.view]
        jobs = filter(None, map(self.graph.jobs.get, view.required_results))
        return self._current([*map(self._marker, jobs), *map(self._shown, view.after)])

    def view_params(self, wildcards: Wildcards, input: Any) -> tuple[Path, str, View, bool]:
        return self._results, wildcards.view, self.graph.views[wildcards.view], self.study.accept

    @property
    def path_pattern(self) -> str:
        """Matches the views' paths under `results`."""
        return f"(?:{'|'.join(map(re.escape, self.graph.views))})"

    def behind(self, path: str) -> list[str]:
        """What a documented path waits for: its view, and those of all that it is made from."""
        graph, due = self.graph, self._due
        if due is None or (view := due.view_of(path)) not in due.views:
            return []
        needed = {part.result for part in graph.views[view].parts}
        for result, job in reversed(graph.jobs.items()):
            needed.update(one.result for one in job.inputs if result in needed)
        views = [
            one
            for one, other in graph.views.items()
            if one in due.views and all(part.result in needed for part in other.parts)
        ]
        if any(job.stage.waits_for_data for result, job in graph.jobs.items() if result in needed):
            views += [one for one in due.views if one.startswith("data/")]
        return [f"{self.markers}/redo.json", *map(self._shown, dict.fromkeys(views))]
