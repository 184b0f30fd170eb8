"""How much is read, and which files count. Planning checks these before it reads a byte."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath

from listlab.errors import UserError

MAX_BYTES = 64 * 2**30
MAX_RATIO = 500
# Below this size any ratio is harmless, and small repetitive tables do compress very well.
FREE_BYTES = 64 * 2**20
# A JSON document or a workbook is held in memory whole.
MAX_DOCUMENT = 2**31
MAX_FILES = 100_000
MAX_ROWS = 200_000_000
MAX_CELLS = 50_000_000
MAX_LINE = 2**24
MAX_FIELD = 131_072  # The csv module's own limit, which the other containers share.


class Budget:
    """The bytes that some files may expand to."""

    def __init__(self, paths: Sequence[Path]) -> None:
        check_file_count(paths[0], len(paths))
        packed, self._spent = sum(path.stat().st_size for path in paths), 0
        if packed > MAX_BYTES:
            raise UserError(
                f"{paths[0]}{' with the other files' * (len(paths) > 1)} is larger than the limit "
                f"of {MAX_BYTES:,} bytes; use part of it."
            )
        self._allowed = min(MAX_BYTES, max(FREE_BYTES, MAX_RATIO * packed))

    def check(self, name: object, size: int) -> None:
        if self._spent + size > self._allowed:
            raise UserError(
                f"{name} expands past {self._allowed:,} bytes, the limit for data of its size; if "
                "it is genuine, unpack it or save it as CSV."
            )

    def spend(self, name: object, size: int) -> None:
        self.check(name, size)
        self._spent += size


def check_count(name: object, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise UserError(f"{name} has more than the limit of {limit:,} {unit}; use part of it.")


def check_file_count(path: Path, count: int) -> None:
    check_count(f"The data of {path}", count, MAX_FILES, "files")


def is_data(name: str | Path) -> bool:
    """Not hidden, not a note, and not what macOS, Windows or an open spreadsheet leaves behind."""
    path = PurePath(name)
    is_hidden = any(part.startswith((".", "__MACOSX", "~$")) for part in path.parts)
    note = r"(readme|licen[cs]e)[^.]*(\.(txt|md|html|pdf))?|thumbs\.db|desktop\.ini|_success"
    return not (is_hidden or re.fullmatch(note, path.name.lower()))


def in_order[P: (str, Path)](names: Iterable[P]) -> list[P]:
    """With part2 before part10, since the order of the files may be the order of a list."""
    return sorted(names, key=lambda one: (re.sub(r"\d+", lambda n: n[0].zfill(20), str(one)), one))
