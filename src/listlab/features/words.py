"""The words of the lists' titles, and of what is known of the items.

A word is held as a number, its checksum, so that a model stores no vocabulary and can look up the
words of a title that it has never seen.
"""

import re
import unicodedata
import zlib
from collections.abc import Iterable

import numpy as np
import pandas as pd

from listlab.data.raw import FEATURE
from listlab.data.split import Split

# Row r has the words `words[offsets[r]:offsets[r + 1]]`.
Words = tuple[np.ndarray, np.ndarray]


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+(?:['-]\w+)*", text.casefold())


def coded_words(texts: Iterable[str]) -> Words:
    """The offsets and the distinct words of each text."""
    rows = [
        sorted({zlib.crc32(word.encode()) for word in words_of(unicodedata.normalize("NFKC", one))})
        for one in texts
    ]
    offsets = np.cumsum([0, *map(len, rows)])
    return offsets, np.array([word for row in rows for word in row], np.int64)


def word_arrays(split: Split) -> dict[str, np.ndarray]:
    """Nothing where no list has a title. An item's words are those of its title and features."""
    titles = split.table("lists")["title"].to_pandas()
    if titles.isna().all():
        return {}
    table = split.table("features" if split.optional_tables else "items").to_pandas()
    kinds = split.stats["features"]
    named = [FEATURE + name for name, kind in kinds.items() if kind not in ("number", "vector")]
    described = pd.Series("", table.index)
    for column in ("title", *named):
        described += " " + table[column].fillna("").astype("str")
    texts = {"titles": titles.fillna(""), "item_words": described}
    return {
        f"{name}.{part}": values
        for name, column in texts.items()
        for part, values in zip(("offsets", "words"), coded_words(column), strict=True)
    }
