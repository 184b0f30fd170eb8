"""What is known of the items: a table of them, and the kind of each feature."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from listlab.config.data import FeatureKind, Features, Items, Layout, Source
from listlab.data.formats.assemble import first_values
from listlab.data.formats.cells import Cells, Found, shown
from listlab.data.formats.columns import read_columns
from listlab.data.formats.files import unpack
from listlab.data.formats.header import TYPE_SUFFIX, words
from listlab.data.formats.records import lists_by_key, read_records
from listlab.data.formats.roles import Roles
from listlab.data.formats.table import roles_for
from listlab.data.formats.times import MISSING, NUMBER, to_numbers
from listlab.data.raw import FEATURE, Raw
from listlab.errors import UserError

_VECTOR = rf'[\[(]?\s*"?{NUMBER}"?(?:[\s,;|]+"?{NUMBER}"?)+\s*[\])]?'
_PROSE = r"(.* )?(title|description|text|summary|abstract|review|lyrics|plot|overview)"
_RECBOLE: dict[str, FeatureKind] = {
    ":token": "category",
    ":token_seq": "text",
    ":float": "number",
    ":float_seq": "vector",
}


def vectors_of(values: pd.Series) -> pd.Series:
    return values.str.findall(NUMBER)


def _kind(name: str, values: pd.Series) -> FeatureKind:
    """A guess from the name and the values, which the ingest line and the report state."""
    name, values = words(name), values[~values.isin(MISSING)]
    is_plural = name.endswith(("s", "list"))
    if values.empty or re.search(r"\b(id|code|sku|isbn)$", name):
        return "category"
    if not np.isnan(to_numbers(values)).any():
        return "number"
    if values.str.fullmatch(_VECTOR).all() and values.str.contains(".", regex=False).any():
        lengths = vectors_of(values).str.len()
        if lengths.min() == lengths.max():
            return "vector"
    if re.fullmatch(_PROSE, name):
        return "text"
    listed = values.str.contains(r"[|;]|^\[.*\]$").mean()
    if listed > (0 if is_plural else 0.05) or (is_plural and values.str.contains(",").any()):
        return "categories"
    return "text" if values.str.count(" ").mean() >= 6 else "category"


def _check(name: str, kind: FeatureKind, values: pd.Series) -> None:
    values = values[~values.isin(MISSING)]
    if kind == "number":
        bad = values[np.isnan(to_numbers(values))]
    elif kind == "vector" and len(values):
        lengths = vectors_of(values).str.len()
        bad = values[(lengths != lengths.iloc[0]) | ~values.str.fullmatch(_VECTOR)]
    else:
        return
    if len(bad):
        raise UserError(
            f"The feature {shown(name)} has the value {shown(bad.iloc[0])}, which is not a {kind} "
            "like the others; correct it, or give the feature another kind."
        )


class _EveryColumn(Roles):
    """A published item file, in which all columns but the id are features."""

    def find(self, table: object, header: list[str]) -> Found:  # type: ignore[override]
        places = super().find(table, header).places
        rest = [at for at, name in enumerate(header) if (at,) != places["item"] and name.strip()]
        return Found(
            header, places | {FEATURE + TYPE_SUFFIX.sub("", header[at]): (at,) for at in rest}
        )


def _read_table(path: Path, settings: Items | None, encoding: str) -> Cells:
    every_column, files = _EveryColumn({}, open=("item", "title")), unpack([path])
    layout = settings or Layout(encoding=encoding)
    if len(files) == 1 and (attributes := lists_by_key(files[0], layout.encoding)):
        rows = [{"item": item, "attributes": values} for item, values in attributes.items()]
        return read_records(files[0], lambda: enumerate(rows, 1), every_column, "key")
    if settings is None:
        return read_columns(path, every_column, layout)
    given = {"item": settings.id, "title": settings.title}
    roles = replace(
        roles_for(given, settings.features, settings.header), item_line="items: {{id: {}}}"
    )
    return read_columns(path, roles, settings)


def _given_kinds(features: Features) -> dict[str, FeatureKind]:
    return features if isinstance(features, dict) else {}


def describe_items(raw: Raw, path: Path | None, source: Source) -> None:
    """Add the table of items at `path` to `raw`, and settle each feature's kind."""
    kinds = raw.about.get("features", {}) | _given_kinds(source.features)
    if path:
        cells = _read_table(path, source.items, source.encoding)
        frame = cells.frame[cells.frame["item"] != ""]
        if not frame["item"].isin(raw.rows["item"].unique()).any():
            raise UserError(
                f"{cells.name} has none of the lists' items; set `items: {{id: ...}}` to the "
                f"column with ids such as {shown(raw.rows['item'].iloc[0])}."
            )
        columns, found = [str(key) for key in frame if key != "item"], cells.found
        roles = [key for key in found.places if not key.startswith(FEATURE)]
        raw.about["item_table"] = {
            **{role: found.names(role) for role in roles},
            "not read": [name for at, name in enumerate(found.header) if at not in found.used],
        }
        table = first_values(frame, ["item"], columns).merge(
            frame[["item"]].drop_duplicates(), "right"
        )
        # The table's values come first, and the rows' fill its gaps.
        joined = table.set_index("item").combine_first(raw.items.set_index("item"))
        ordered = joined[list(dict.fromkeys([*raw.items.columns[1:], *columns]))].astype("str")
        raw.items = ordered.assign(declared=ordered.index.isin(table["item"])).reset_index()
        for key in filter(lambda key: key.startswith(FEATURE), columns):
            if suffix := TYPE_SUFFIX.search(found.names(key)[0]):
                kinds[key.removeprefix(FEATURE)] = _RECBOLE[suffix[0].strip()]
        kinds |= _given_kinds(source.items.features) if source.items else {}
    raw.about["features"] = {}
    for column in (str(key) for key in raw.items if str(key).startswith(FEATURE)):
        name, values = column.removeprefix(FEATURE), raw.items[column].dropna()
        raw.about["features"][name] = kind = kinds.get(name) or _kind(name, values)
        _check(name, kind, values)
