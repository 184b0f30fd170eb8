"""Knowledge graphs, as text columns head, relation and tail, with items named by their ids."""

from pathlib import Path

import numpy as np
import pandas as pd

from listlab.config.data import Layout, Source
from listlab.data.formats import limits
from listlab.data.formats.columns import read_columns
from listlab.data.formats.header import Wanted
from listlab.data.formats.integers import as_ids, read_integers
from listlab.errors import UserError

KEYS = ("head", "relation", "tail")
# Item ids are trimmed when read, so none can equal a name that starts with a space.
ENTITY_PREFIX = " entity:"


def _full_table(path: Path, names: dict[str, str], encoding: str) -> pd.DataFrame:
    cells = read_columns(
        path, Wanted({k: (n,) for k, n in names.items()}), Layout(encoding=encoding)
    )
    if cells.frame.empty:
        raise UserError(f"{path} has a header but no rows; check the file.")
    empty = np.argwhere((cells.frame == "").to_numpy(bool))
    if len(empty):
        row, column = empty[0]
        name = names[cells.frame.columns[column]]
        raise cells.error(cells.frame.index[row], f"has no {name}; fill it in or remove the row.")
    return cells.frame.reset_index(drop=True)


def _recbole(graph_path: Path, link_path: Path, encoding: str) -> pd.DataFrame:
    triples = _full_table(graph_path, {key: f"{key}_id" for key in KEYS}, encoding)
    names = {"item": "item_id", "entity": "entity_id"}
    links = _full_table(link_path, names, encoding).drop_duplicates()
    # An entity that is linked to several items gives its triples to each of them.
    copies = links["entity"].value_counts()
    heads, tails = (triples[end].map(copies).fillna(1) for end in ("head", "tail"))
    limits.check_count(graph_path, int((heads * tails).sum()), limits.MAX_ROWS, "rows")
    for end in ("head", "tail"):
        triples = triples.merge(links, how="left", left_on=end, right_on="entity")
        triples[end] = triples["item"].fillna(ENTITY_PREFIX + triples[end])
        triples = triples[list(KEYS)]
    return triples


def read_triples(paths: list[Path], source: Source) -> pd.DataFrame:
    if source.format == "recbole":
        graph_path, link_path = paths
        return _recbole(graph_path, link_path, source.encoding)
    (path,) = paths
    if source.format == "kgat":
        return as_ids(**dict(zip(KEYS, read_integers(path, source.encoding, *KEYS), strict=True)))
    return _full_table(path, {key: key for key in KEYS}, source.encoding)
