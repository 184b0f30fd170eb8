"""A line for each list: its id, and then its items."""

from collections.abc import Sequence
from pathlib import Path

from listlab.config.data import Source
from listlab.data.formats.assemble import assemble
from listlab.data.formats.cells import Cells, Collector, shown
from listlab.data.formats.delimited import separator_of
from listlab.data.formats.files import only_file
from listlab.data.raw import Raw
from listlab.errors import UserError


def read_lines(path: Path, source: Source, owner: str) -> Cells:
    file, seen = only_file(path), set()
    collector, separator = Collector(file, ("list", "item")), separator_of(source)
    for number, line in enumerate(file.lines(source.encoding), 1):
        name, *items = [one for one in line.strip().split(separator) if one.strip()] or [""]
        if name and name in seen:
            raise UserError(
                f"{file}, line {number} is a second line for the {owner} {shown(name)}; if each "
                "line is one item, read it as a table with `header: false` and `columns` by number."
            )
        seen.add(name)
        collector.add([number] * len(items), [(name, item) for item in items])
    cells = collector.finish()
    if cells.frame.empty:
        raise UserError(
            f"{file} has no items; put them after each {owner}'s id, or set `separator`."
        )
    return cells


def read(paths: Sequence[Path], source: Source) -> Raw:
    return assemble(read_lines(paths[0], source, "list"))
