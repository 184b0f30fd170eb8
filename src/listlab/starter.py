"""Write a first study config for a user's file. Where a reader would stop and ask, it takes the
likely answer, and says so.
"""

import json
import re
import shlex
import unicodedata
from itertools import islice
from pathlib import Path, PurePath
from typing import Any

from listlab.config.base import merge
from listlab.data.dataset import Dataset
from listlab.data.formats.files import unpack
from listlab.data.formats.header import Question, quoted
from listlab.data.formats.limits import is_data
from listlab.data.formats.registry import FORMATS
from listlab.errors import UserError
from listlab.store.digests import fingerprint
from listlab.text import one_line, shortened

_SHOWN_ITEMS = 10


def _format_of(path: Path) -> str | None:
    """By the names of its files, for the formats that prescribe them."""
    names = [one.name for one in path.rglob("*") if is_data(one.name)] if path.is_dir() else []
    names += (
        [PurePath(one.member or one.path).name for one in unpack([path])] if path.is_file() else []
    )
    for name, kind in FORMATS.items():
        patterns = [one for one in (*kind.files, kind.slices) if one.strip("*")]
        is_there = all(any(PurePath(file).match(one) for file in names) for one in patterns)
        if patterns and is_there and (path.is_dir() or not kind.files):
            return name
    return None


def _without_header(path: Path) -> dict[str, Any]:
    """For rows of numbers: a line per list, or a list, an item, and perhaps rating and time."""
    file = unpack([path])[0]
    lines = [re.split(r"[\s,;|:]+", line.strip()) for line in islice(file.lines("utf-8"), 100)]
    rows = [line for line in lines if line != [""]]
    is_ragged, ids_repeat = len(set(map(len, rows))) > 1, len({row[0] for row in rows}) < len(rows)
    if is_ragged or (len(rows[0]) > 2 and not ids_repeat and max(map(len, rows[0])) < 9):
        return {"format": "sequences"}
    # Seconds since 1970 have nine digits or more.
    rest = {"time" if len(one) >= 9 else "rating": at for at, one in enumerate(rows[0][2:4], 3)}
    return {"header": False, "columns": {"list": 1, "item": 2, **rest}}


def _settle(path: Path) -> tuple[Dataset, dict[str, Any], list[str]]:
    """The data, the keys that read it, and the questions that were answered on the way."""
    keys: dict[str, Any] = {"format": kind} if (kind := _format_of(path)) else {}
    asked: list[str] = []
    while True:
        try:
            return Dataset.read(path, **keys), keys, asked
        except Question as question:
            answer = question.answer
            if (
                not answer
                and path.is_file()
                and all(re.match(r"[\d. ]*$", one) for one in question.header)
            ):
                answer = _without_header(path)
            if merge(keys, answer) == keys:
                raise
            keys = merge(keys, answer)
            asked.append(one_line(str(question)))


def _yaml(value: Any) -> str:
    if isinstance(value, list):
        return _yaml(value[0]) if len(value) == 1 else f"[{', '.join(map(_yaml, value))}]"
    return quoted(value) if isinstance(value, str) else json.dumps(value)


def _config(name: str, path: Path, keys: dict[str, Any], data: Dataset, asked: list[str]) -> str:
    about = data.raw.about
    columns = {role: names for role, names in about.get("columns", {}).items() if names}
    columns |= keys.pop("columns", {})
    entry = [f"{key}: {_yaml(value)}" for key, value in {"path": str(path), **keys}.items()]
    entry += ["columns:", *(f"  {role}: {_yaml(one)}" for role, one in columns.items())] * bool(
        columns
    )
    if unread := about.get("unread_columns"):
        entry += ["# Not read. Keep those that describe the item as its features:"]
        entry += [f"# features: [{', '.join(map(quoted, unread))}]"]
    entry += ["# The choices above answer these questions. Check them:"] * bool(asked)
    entry += [f"# - {question}" for question in asked]
    lines = [
        f"datasets: [{quoted(name)}]",
        "models: [popularity, item-knn, blend]  # `listlab models` lists more",
        "seeds: [0]  # a paper needs several",
        "recommend: {model: blend}",
        "data:",
        f"  {quoted(name)}:",
        *(f"    {line}" for line in entry),
    ]
    return "\n".join(lines) + "\n"


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def _overview(data: Dataset) -> list[str]:
    rows, titles = data.rows, data.raw.items.set_index("item")["title"].dropna()
    user, name = rows.iloc[0][["user", "list"]]
    first = rows["item"][(rows["user"] == user) & (rows["list"] == name)]
    keys = {"owner": ["user"], "list": ["user", "list"], "item": ["item"]}
    counts = [_counted(len(rows.drop_duplicates(key)), thing) for thing, key in keys.items()]
    return [
        f"{', '.join(counts)}, {_counted(len(rows), 'row')}.",
        f"The first list, '{shortened(name, 60)}', has {_counted(len(first), 'item')} and begins:",
        *(
            f"  {shortened(item, 60)}  {shortened(titles.get(item, ''), 60)}".rstrip()
            for item in first[:_SHOWN_ITEMS]
        ),
    ]


def _derive_dataset_name(path: Path) -> str:
    """The file's name in ASCII. Where that loses words, a digest keeps two files apart."""
    file_name = unicodedata.normalize("NFKD", path.name or path.resolve().name)
    stem = file_name.partition(".")[0].casefold()
    words = re.findall(
        r"[^\W_]+", "".join(char for char in stem if not unicodedata.combining(char))
    )
    name = "-".join(re.findall(r"[a-z0-9]+", " ".join(words))[:6])[:60].strip("-")
    if name and name == "-".join(words):
        return name
    return f"{name or 'data'}-{fingerprint(file_name)[:6]}"


def write_config(path: Path, config: Path) -> str:
    """What to tell the user."""
    if config.exists():
        raise UserError(f"{config} exists already; name another file with --output.")
    data, keys, asked = _settle(path)
    try:
        with config.open("x", encoding="utf-8") as file:
            file.write(_config(_derive_dataset_name(path), path, keys, data, asked))
    except OSError as error:
        raise UserError(f"{config} cannot be written ({error.strerror}); check --output.") from None
    lines = [*(f"Check the answer to: {question}" for question in asked), *_overview(data)]
    command = f"listlab run --cores all --configfile {shlex.quote(str(config))}"
    return "\n".join([*lines, f"Wrote {config}. Check it, and then run:", f"  {command}"])
