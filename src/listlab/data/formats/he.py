"""The AotM, Goodreads, Spotify and Zhihu crawls of He et al."""

import re
from pathlib import Path

import pandas as pd

from listlab.config.data import Source
from listlab.data.formats.files import only_file
from listlab.data.formats.integers import as_ids, read_integers
from listlab.data.raw import Raw
from listlab.errors import UserError

MAX_CREATOR_BYTES = 2**28

# Unpickling a download can run any code. A protocol-0 pickle of a dict of integers is plain text:
# an opening, then a key, a value and "s" for each entry, then a full stop.
_INTEGER = rb"[IL]([0-9]{1,18})L?\r?\n"
ENTRY = re.compile(_INTEGER + _INTEGER + b"s")
OPENING = re.compile(rb"\(d(?:p[0-9]+\r?\n)?")


def _creators(path: Path) -> dict[int, int]:
    with only_file(path).open() as stream:
        content = stream.read(MAX_CREATOR_BYTES)
    creators = {}
    opening = OPENING.match(content)
    place = opening.end() if opening else 0
    while entry := ENTRY.match(content, place):
        creators[int(entry[1])] = int(entry[2])
        place = entry.end()
    if not opening or content[place:].rstrip() != b".":
        raise UserError(
            f"{path} is not a protocol-0 pickle that maps whole numbers to whole numbers, "
            "and nothing else is read; download it again."
        )
    return creators


def read(paths: list[Path], source: Source) -> Raw:
    lists_path, creators_path = paths
    creators = _creators(creators_path)
    lists, items = read_integers(lists_path, source.encoding, "list", "item")
    places = pd.Index(list(creators), dtype="int64").get_indexer(lists)
    if (places < 0).any():
        raise UserError(
            f"{creators_path} names no creator for list {lists[places < 0][0]} of {lists_path}; "
            "use the two files of the same crawl."
        )
    users = pd.Index(list(creators.values())).to_numpy()[places]
    return Raw(as_ids(user=users, list=lists, item=items))
