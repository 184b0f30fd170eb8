"""Match the columns that a reader wants to the names in a table."""

import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from listlab.data.formats.cells import Found, shown
from listlab.errors import UserError

TYPE_SUFFIX = re.compile(r":(token|float)(_seq)?\s*$")


class Question(UserError):
    """A stop that the config settles. `answer` is the likely one, which `listlab init` takes."""

    def __init__(self, message: str, answer: dict[str, Any], header: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.answer, self.header = answer, header


def quoted(name: str) -> str:
    """As YAML, for a config line."""
    name = name.strip()
    is_plain = re.fullmatch(r"(?i)(?!(null|none|true|false|yes|no|on|off)$)[a-z][\w ]*", name)
    return name if is_plain else json.dumps(name, ensure_ascii=not name.isprintable())


@lru_cache(maxsize=4096)
def words(name: str) -> str:
    """In lower case with single spaces, whatever the case, punctuation or RecBole type."""
    name = TYPE_SUFFIX.sub("", unicodedata.normalize("NFC", name))
    parted = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name).casefold()
    return " ".join(re.findall(r"[^\W_]+", parted)) or name.strip()


def _matches(header: Sequence[str], name: str) -> list[int]:
    exact = [at for at, one in enumerate(header) if one.strip().casefold() == name.casefold()]
    key = words(name).replace(" ", "")
    return exact or [at for at, one in enumerate(header) if words(one).replace(" ", "") == key]


def missing(table: object, header: Sequence[str], name: str) -> str:
    seen = ", ".join(shown(cell.strip()) for cell in header[:500] if cell.strip())
    return f"{table} has no column {shown(name)}, only {seen or 'none'}"


@dataclass(frozen=True)
class Wanted:
    """`named` holds the headers that must fill each key. An `optional` key has its own name."""

    named: dict[str, tuple[str, ...]]
    optional: tuple[str, ...] = ()

    def score(self, header: Sequence[str]) -> int:
        """0 unless it could be the header. Otherwise, the more names it has, the higher."""
        if not all(_matches(header, name) for names in self.named.values() for name in names):
            return 0
        return 1 + sum(bool(_matches(header, key)) for key in self.optional)

    def find(self, table: object, header: Sequence[str]) -> Found:
        places = {}
        present = {key: (key,) for key in self.optional if _matches(header, key)}
        for key, names in (self.named | present).items():
            for name in names:
                if not (count := len(_matches(header, name))):
                    raise UserError(f"{missing(table, header, name)}; correct one or the other.")
                if count > 1:
                    raise UserError(f"{table} has {count} columns named {shown(name)}; keep one.")
            places[key] = tuple(_matches(header, name)[0] for name in names)
        return Found(header, places)
