"""Check a whole config before any job starts, and work out every run that it needs."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from listlab.config.base import parse
from listlab.config.builtin import BUILTIN
from listlab.config.limits import MAX_RUNS
from listlab.config.study import Ablation, Study, Sweep
from listlab.data.definition import Definition, define
from listlab.entries import Entries, Entry
from listlab.errors import UserError, suggest
from listlab.evaluation.names import default_cutoffs


@dataclass
class DatasetPlan:
    dataset: Definition
    entries: Entries
    cutoffs: list[int]
    compared: list[Entry] = field(default_factory=list)
    # By "ablations.NAME" or "sweeps.NAME": each point's label or value, and its entry.
    analyses: dict[str, list[tuple[Any, Entry]]] = field(default_factory=dict)
    exported: Entry | None = None

    @property
    def evaluated(self) -> list[Entry]:
        points = [entry for analysis in self.analyses.values() for _, entry in analysis]
        return list({entry.name: entry for entry in self.compared + points}.values())


def _points(analysis: Ablation | Sweep, entries: Entries, where: str) -> list[tuple[Any, Entry]]:
    points = []
    if isinstance(analysis, Sweep):
        for value in analysis.values:
            entry = entries.changed(analysis.model, {analysis.setting: value}, where)
            points.append((entry.settings.model_dump(mode="json")[analysis.setting], entry))
        return points
    for label, given in analysis.variants.items():
        changes = dict(given)
        entries.check_name(base := changes.pop("model", analysis.model), where)
        points.append((label, entries.changed(base, changes, where)))
    return points


def _check_column(column: str, cutoffs: list[int], where: str, dataset: str) -> None:
    from listlab.evaluation.metrics import METRICS, columns_of

    if column not in (known := columns_of(METRICS, cutoffs)):
        raise UserError(
            f"Metric '{column}' under '{where}' is not reported for '{dataset}'; "
            f"{suggest(column, known)}"
        )


class Plan:
    def __init__(self, config: Mapping[str, Any]) -> None:
        self.study = study = parse(Study, config, "")
        self.analyses: dict[str, Ablation | Sweep] = {
            f"{kind}.{name}": analysis
            for kind in ("ablations", "sweeps")
            for name, analysis in getattr(study, kind).items()
        }
        # Each model that the study asks for, and the key that does.
        self._wanted = dict.fromkeys(study.models, "models")
        self._wanted |= {one.model: f"{where}.model" for where, one in self.analyses.items()}
        self._wanted |= {study.recommend.model: "recommend.model"} if study.recommend else {}
        self._check_dataset_names()
        self.parts: list[DatasetPlan] = []
        run_count = 0
        for name in study.datasets:
            self.parts.append(part := self._plan(name))
            run_count += sum(
                1 if entry.deterministic else len(study.seeds) for entry in part.evaluated
            )
            if run_count > MAX_RUNS:
                raise UserError(
                    f"The study has {run_count:,} runs or more, above the limit of {MAX_RUNS:,}; "
                    "use fewer seeds, or divide it into several studies."
                )
        for name in self._wanted:
            reasons = [part.entries.unsupported_reason(name) for part in self.parts]
            if all(reasons):
                raise UserError(
                    f"Model '{name}' cannot run on '{study.datasets[0]}': {reasons[0]}."
                )

    def _check_dataset_names(self) -> None:
        study, known = self.study, [*BUILTIN, *self.study.data]
        for name, given in study.data.items():
            # Otherwise a misspelt built-in name would silently change nothing.
            if name not in (*BUILTIN, *study.datasets) and not {"path", "format"} & set(given):
                raise UserError(
                    f"Dataset '{name}' under 'data' has no path and is not built in; "
                    f"{suggest(name, BUILTIN)}"
                )
        named = {where: one.datasets or [] for where, one in self.analyses.items()}
        for where, names in {"datasets": study.datasets, **named}.items():
            for name in set(names) - set(known):
                raise UserError(
                    f"Dataset '{name}' under '{where}' is neither built in nor defined under "
                    f"'data'; {suggest(name, known)}"
                )

    def _plan(self, name: str) -> DatasetPlan:
        study = self.study
        dataset = define(name, study.data.get(name, {}), study.raw_dir)
        entries = Entries(study, dataset, study.model_files)
        for model, where in self._wanted.items():
            entries.check_name(model, where)
        usable = [model for model in self._wanted if not entries.unsupported_reason(model)]
        cutoffs = sorted(set(study.cutoffs or default_cutoffs(dataset.task, dataset)))
        part = DatasetPlan(dataset, entries, cutoffs)
        part.compared = [entries.named(model) for model in study.models if model in usable]
        if study.metrics:
            from listlab.evaluation.metrics import columns_of

            columns_of(study.metrics, cutoffs)
        for where, analysis in self.analyses.items():
            if name in (analysis.datasets or study.datasets) and analysis.model in usable:
                if analysis.metric:
                    _check_column(analysis.metric, cutoffs, where, name)
                part.analyses[where] = _points(analysis, entries, where)
        if study.recommend and study.recommend.model in usable:
            entries.check_fitted(study.recommend.model, "recommend.model")
            part.exported = entries.named(study.recommend.model)
        return part

    def seeds(self, entry: Entry) -> list[int]:
        return sorted({entry.seed(seed) for seed in self.study.seeds})

    def manifest(self) -> dict[str, Any]:
        """The content of `study.json`: all that the report needs."""
        return {
            "study": self.study.name,
            "config": self.study.model_dump(
                mode="json",
                exclude={"compute", "refresh", "promote", "accept"},
                exclude_defaults=True,
            ),
            "extra_tables": self.study.extra_tables,
            "examples": self.study.examples,
            "datasets": [self._describe(part) for part in self.parts],
            "analyses": [
                {
                    "key": where,
                    **analysis.model_dump(
                        mode="json", include={"title", "model", "setting", "metric"}
                    ),
                }
                for where, analysis in self.analyses.items()
            ],
        }

    def _describe(self, part: DatasetPlan) -> dict[str, Any]:
        dataset, compared = part.dataset, [entry.name for entry in part.compared]
        focal = self.study.focal if self.study.focal in compared else next(reversed(compared), None)
        entries = {
            entry.name: {
                "label": entry.label,
                "model": entry.model,
                "seeds": self.seeds(entry),
                "deterministic": entry.deterministic,
                "learns_from_validation": any(
                    one.settings.card.learns_from_validation for one in entry.family
                ),
                "card": {
                    key: value
                    for key, value in asdict(entry.settings.card).items()
                    if isinstance(value, bool | str)
                },
            }
            for entry in part.evaluated
        }
        return {
            "name": dataset.name,
            "label": dataset.settings.label or dataset.name,
            "task": dataset.task,
            "synthetic": dataset.settings.is_synthetic,
            "builtin": dataset.builtin,
            "cutoffs": part.cutoffs,
            "metrics": self.study.metrics,
            "select_by": part.entries.select_by,
            "settings": dataset.settings.model_dump(
                mode="json", include={"subset", "split", "graphs"}
            ),
            "compared": compared,
            "focal": focal,
            "entries": entries,
            "analyses": {
                where: [[label, entry.name] for label, entry in points]
                for where, points in part.analyses.items()
            },
        }
