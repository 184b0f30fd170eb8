"""Which jobs and views of a study are due, judged by the store alone."""

from collections.abc import Collection
from pathlib import Path

from listlab.pipeline.graph import Graph
from listlab.store.results import (
    STORE,
    is_complete,
    is_current,
    is_intact,
    is_unmodified,
    read_contents,
)
from listlab.store.views import keeps_edits


class Due:
    def __init__(self, graph: Graph, results: Path, forced: Collection[str] = ()) -> None:
        """`forced` holds names of stages, and paths under `results`."""
        self._graph, self._results, self._store = graph, results, results / STORE
        # A refresh also shows results that none of its jobs makes.
        shown = [part.result for view in graph.views.values() for part in view.parts]
        self._stored = {one: read_contents(self._store / one) for one in {*graph.jobs, *shown}}
        # Results to make again although they are there: forced, after a forced one, or damaged.
        self.redo = {result for path in forced for result in self._suppliers(path)}
        for result, job in graph.jobs.items():
            if job.stage.name in forced or any(one.result in self.redo for one in job.inputs):
                self.redo.add(result)
        self.views = {view for view in graph.views if not self._is_shown(view)}
        self.views |= {view for view in map(self.view_of, forced) if view}
        self.views |= set(graph.views) if "bundle" in forced else set()
        about_to_be_shown = {part.result for view in self.views for part in graph.views[view].parts}
        self.redo |= set(filter(self._is_damaged, about_to_be_shown))
        self.jobs: set[str] = set()
        for result, job in graph.jobs.items():
            inputs = [one.result for one in job.inputs]
            if result in self.redo or self.jobs.intersection(inputs) or not self._is_made(result):
                self.jobs.add(result)
        for path, view in graph.views.items():
            if any(part.result in self.jobs for part in view.parts):
                self.views.add(path)

    def is_ready(self, path: str) -> bool:
        """Whether the store has all that the view at `path`, and those before it, need."""
        view = self._graph.views[path]
        return self.jobs.isdisjoint(view.required_results) and all(map(self.is_ready, view.after))

    def view_of(self, path: str) -> str | None:
        parents = (parent.as_posix() for parent in Path(path).parents)
        return next((view for view in parents if view in self._graph.views), None)

    def _suppliers(self, path: str) -> list[str]:
        """The result whose own file or folder stands at `path`."""
        if (view := self.view_of(path)) is None:
            return []
        return [
            part.result
            for part in self._graph.views[view].parts
            if not part.only and (contents := self._stored[part.result])
            if any(Path(view, part.into, name).is_relative_to(path) for name in contents.files)
        ]

    def _stamps(self, results: list[str]) -> dict[str, str]:
        return {one: found.stamp if (found := self._stored[one]) else "" for one in results}

    def _is_made(self, result: str) -> bool:
        contents, inputs = self._stored[result], self._graph.jobs[result].inputs
        stamps = self._stamps([job.result for job in inputs])
        return contents is not None and is_current(self._store / result, contents, stamps)

    def _is_damaged(self, result: str) -> bool:
        contents, folder = self._stored[result], self._store / result
        return bool(contents and is_complete(folder, contents) and not is_intact(folder, contents))

    def _is_shown(self, path: str) -> bool:
        """A view may show more than is asked, such as test figures that another study made."""
        directory, view = self._results / path, self._graph.views[path]
        wanted = self._stamps([part.result for part in view.parts])
        shown, is_whole = (
            read_contents(directory),
            is_complete if keeps_edits(path) else is_unmodified,
        )
        if shown is None or shown.owner != view.owner or not is_whole(directory, shown):
            return False
        # An export that the study no longer makes must leave its report.
        exact = path == self._graph.report
        return wanted == shown.inputs if exact else wanted.items() <= shown.inputs.items()
