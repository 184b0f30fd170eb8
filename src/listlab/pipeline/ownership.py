"""A served model and its export belong to the study that first wrote them."""

import os
from collections.abc import Sequence
from pathlib import Path

from listlab.config.study import Study
from listlab.errors import UserError
from listlab.pipeline.graph import Graph
from listlab.store.migrations import find_serving_studies
from listlab.store.results import Contents, Owner, list_shown_exports, read_contents
from listlab.store.views import Part

_PROMOTE = "To serve this study's in its place, run `listlab promote` with the same arguments."


def identify_study(study: Study, config_files: Sequence[str | Path]) -> Owner:
    """`config_files` are the command line's. They are made relative, so a project can be moved."""
    return Owner(
        study=study.name,
        is_named=study.study is not None,
        config_files=[os.path.relpath(file) for file in config_files],
        data_paths={name: str(study.data.get(name, {}).get("path")) for name in study.datasets},
    )


def _find_owner(results: Path, shown: Contents | None, study: Study) -> Owner | None:
    if shown is None or shown.owner or not shown.inputs:
        return shown.owner if shown else None
    names = find_serving_studies(results, next(iter(shown.inputs)))
    if not names or study.name in names:
        return None
    return Owner(study=names[0], is_named=True, config_files=[], data_paths={})


def _is_same_study(owner: Owner, identity: Owner) -> bool:
    """A study without a `study` key is known by its config files, for as long as they exist."""
    files = owner["config_files"]
    if owner["study"] != identity["study"]:  # the default name follows the datasets
        is_named = owner["is_named"] or identity["is_named"]
        return not is_named and bool(files) and files == identity["config_files"]
    is_renamed = not files or not all(Path(file).exists() for file in files)
    return identity["is_named"] or files == identity["config_files"] or is_renamed


def _resolve_owner(owner: Owner | None, identity: Owner, study: Study) -> tuple[Owner, bool]:
    """The directory's owner after this run, and whether this run may write the directory."""
    if owner is None or _is_same_study(owner, identity):
        return identity, True
    # A refresh repeats the served model's choices, so any config of the same data may ask for it.
    is_same_data = (owner["study"], owner["data_paths"]) == (study.name, identity["data_paths"])
    return owner, study.refresh and is_same_data


def _describe_owner(path: Path, owner: Owner) -> str:
    files = " and ".join(owner["config_files"])
    return f"{path} belongs to the study '{owner['study']}'" + f" of {files}" * bool(files)


def _claim_models(graph: Graph, results: Path, identity: Owner) -> dict[str, Owner]:
    """Returns the owner of each model's view that this study would have served, but may not."""
    study, refused = graph.study, {}
    deployments = {deployment.served_view: deployment for deployment in graph.deployments}
    for path in [path for path in graph.views if path.startswith("final/")]:
        view, shown = graph.views[path], read_contents(results / path)
        # Promoting a blend leaves its members' directories, which may be served themselves.
        is_promoted = study.promote and path in deployments
        previous = None if is_promoted else _find_owner(results, shown, study)
        view.planned_stamp = shown.stamp if shown else None
        view.owner, may_write = _resolve_owner(previous, identity, study)
        if not may_write:
            del graph.views[path]
            if path in deployments:
                deployments[path].served_view, refused[path] = None, view.owner
    return refused


def _claim_exports(
    graph: Graph, results: Path, identity: Owner, refused: dict[str, Owner]
) -> Owner | None:
    """Studies of one name share a report. Returns the other study, if the exports stay its."""
    study, report, shown = (
        graph.study,
        graph.views[graph.report],
        read_contents(results / graph.report),
    )
    owners = [owner for owner in refused.values() if owner["study"] == study.name]
    owners += [shown.owner] if shown and shown.owner and not study.promote else []
    owner, may_write = _resolve_owner(next(iter(owners), None), identity, study)
    report.planned_stamp = shown.stamp if shown else None
    report.after = [path for path in report.after if path not in refused]
    if may_write:
        report.owner = owner if graph.deployments else None
        return None
    report.owner = owner
    report.parts = [part for part in report.parts if part.into != "recommendations"]
    report.parts += [
        Part(name, "recommendations") for name in list_shown_exports(results, graph.report)
    ]
    for deployment in graph.deployments:
        deployment.export_result = None
    return owner


def claim_served_views(graph: Graph, results: Path, identity: Owner) -> list[str]:
    """Remove from `graph` what other studies own, and give the other served views their owner.

    Returns a message for each model or export that the study would otherwise have served.
    """
    refused = _claim_models(graph, results, identity)
    descriptions = [_describe_owner(results / path, owner) for path, owner in refused.items()]
    if descriptions and graph.study.refresh:
        raise UserError(
            f"{descriptions[0]}, and this config is another study; refresh with the owner's "
            "config, or first serve this study's model with `listlab promote`."
        )
    messages = [f"{text}, and keeps its model. {_PROMOTE}" for text in descriptions]
    if (owner := _claim_exports(graph, results, identity, refused)) and graph.deployments:
        text = _describe_owner(results / graph.report / "recommendations", owner)
        messages = messages or [f"{text}, and keeps its export. {_PROMOTE}"]
    return messages
