"""Publish a view, once the study's new models and exports have passed the checks."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from listlab import storage
from listlab.errors import UserError
from listlab.store.locks import lock_for_publishing
from listlab.store.results import STORE, Owner, list_shown_exports, read_contents
from listlab.store.views import Part, show


@dataclass
class Deployment:
    """One dataset's model to serve and its export. Either is None if another study's stays."""

    dataset: str
    served_view: str | None
    model_result: str
    # Under the store.
    split_directory: str
    report_view: str
    export_result: str | None
    k: int

    @property
    def export_name(self) -> str:
        return f"{self.dataset}.parquet"


@dataclass
class View:
    """A documented directory: what it shows, and what publishing it must check."""

    parts: list[Part] = field(default_factory=list)
    # All of the study's, which must be made and pass their checks before any is published.
    deployments: list[Deployment] = field(default_factory=list)
    # The views that must be published first.
    after: list[str] = field(default_factory=list)
    owner: Owner | None = None
    # The stamp of the directory's manifest, if it had one, when the run was planned.
    planned_stamp: str | None = None

    @property
    def required_results(self) -> list[str]:
        results = [part.result for part in self.parts]
        for deployment in self.deployments:
            results += [deployment.model_result] if deployment.served_view else []
            results += [deployment.export_result] if deployment.export_result else []
        return list(dict.fromkeys(results))


def _is_shown(directory: Path, result: str) -> bool:
    shown = read_contents(directory)
    return shown is not None and result in shown.inputs


def _find_replaced_model(results: Path, served_view: str, deployment: Deployment) -> Path:
    """The one behind the present export, which has another path if the model or seed is new."""
    exports = list_shown_exports(results, deployment.report_view).values()
    sources = {name for export in exports for name in export.inputs}
    for directory in results.glob(f"final/{deployment.dataset}/*/seed*/"):
        shown = read_contents(directory)
        if shown and next(iter(shown.inputs), None) in sources:
            return directory
    return results / served_view


def _count_export_rows(path: Path, k: int) -> int:
    """Up to rank `k`, so that a smaller k in the config is no change."""
    return int((storage.read_arrow(path, ["rank"])["rank"].to_numpy() <= k).sum())


def _check_deployment(results: Path, deployment: Deployment) -> None:
    """What is missing or damaged cannot be compared, and is replaced."""
    from listlab.serving.changes import find_data_changes, find_export_changes, refuse_changes
    from listlab.store.splits import load_split

    store, report, changes = results / STORE, results / deployment.report_view, []
    view, export, name = deployment.served_view, deployment.export_result, deployment.export_name
    if view and not _is_shown(results / view, deployment.model_result):
        new_split = load_split(store / deployment.split_directory)
        with suppress(UserError):
            served_split = load_split(_find_replaced_model(results, view, deployment) / "data")
            changes += find_data_changes(served_split, new_split)
    if export and not _is_shown(report, export):
        served_count = None
        with suppress(UserError):
            served_count = _count_export_rows(report / "recommendations" / name, deployment.k)
        new_count = _count_export_rows(store / export / name, deployment.k)
        changes += find_export_changes(served_count, new_count)
    refuse_changes(changes, deployment.dataset)


def publish_view(results: Path, path: str, view: View, accept: bool) -> None:
    """Switch the directory `path` under `results` to `view`. `accept` allows large changes."""
    if view.owner is None:
        return show(results, path, view.parts)
    with lock_for_publishing(results / STORE):
        shown = read_contents(results / path)
        is_same = shown and set(shown.inputs) == {part.result for part in view.parts}
        if shown and shown.stamp != view.planned_stamp and not is_same:
            raise UserError(
                f"{results / path} got a newer result during this run, and keeps it; run the same "
                "command again to replace it."
            )
        for deployment in [] if accept else view.deployments:
            _check_deployment(results, deployment)
        show(results, path, view.parts, view.owner)
