"""Seeded synthetic data with owners' tastes, list themes and order planted in it."""

from pathlib import Path

import numpy as np
import pandas as pd

from listlab.config.data import Source, Synthetic
from listlab.data.raw import Raw

THEME_SIZE = 30
_FOLLOW, _FAVOURITE, _STRAY = 0.5, 0.25, 0.08
_FAVOURITES, _TASTES, _LONGEST = 6, 3, 16
_GENRES = (
    "Blues", "Jazz", "Folk", "Soul", "Punk", "Disco", "Reggae", "Techno", "Opera", "Tango",
    "Gospel", "Metal", "Salsa", "Swing", "Funk", "Polka", "Samba", "Grime", "Fado", "Ska",
)  # fmt: skip


def _draw(size: Synthetic, owners: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Items, [lists, _LONGEST]. An item's theme is its number // THEME_SIZE.

    A list takes one of its owner's themes. Its next item is a successor of the last one, one of
    the owner's favourites, an item of the theme by popularity, or now and then a stray.
    """
    n_lists, n_owners = len(owners), owners.max() + 1
    tastes = rng.integers(size.items // THEME_SIZE, size=(n_owners, _TASTES))
    favourites = rng.integers(THEME_SIZE, size=(n_owners, _TASTES, _FAVOURITES))
    taste = rng.integers(_TASTES, size=n_lists)
    popularity = rng.permutation(1 / np.arange(1, THEME_SIZE + 1))
    places = rng.choice(THEME_SIZE, (n_lists, _LONGEST), p=popularity / popularity.sum())
    for step in range(1, _LONGEST):
        chance = rng.random(n_lists)
        successor = (places[:, step - 1] + rng.integers(1, 3, n_lists)) % THEME_SIZE
        favourite = favourites[owners, taste, rng.integers(_FAVOURITES, size=n_lists)]
        places[:, step] = np.select(
            [chance < _FOLLOW, chance < _FOLLOW + _FAVOURITE],
            [successor, favourite],
            places[:, step],
        )
    items = tastes[owners, taste][:, None] * THEME_SIZE + places
    return np.where(
        rng.random(items.shape) < _STRAY, rng.integers(size.items, size=items.shape), items
    )


def _title(item: int) -> str:
    """It shows the item's theme, and its place in the planted order."""
    theme, place = divmod(item, THEME_SIZE)
    series, genre = divmod(theme, len(_GENRES))
    return f"{_GENRES[genre]}{f' vol. {series + 1}' if series else ''} no. {place}"


def read(paths: list[Path], source: Source) -> Raw:
    size = source.synthetic
    rng = np.random.default_rng(size.seed)
    top_n = source.format == "synthetic-top-n"
    owners = np.arange(size.users) if top_n else rng.integers(size.users, size=size.lists)
    items = _draw(size, owners, rng)
    lengths = rng.integers(_LONGEST // 2, _LONGEST + 1, len(owners))
    lists, steps = np.nonzero(np.arange(_LONGEST) < lengths[:, None])
    rows = pd.DataFrame({"user": owners[lists], "list": lists, "item": items[lists, steps]}).astype(
        str
    )
    rows = pd.DataFrame(
        {
            "user": "u" + rows["user"],
            "list": ("u" if top_n else "l") + rows["list"],
            "item": "i" + rows["item"],
        }
    )
    titles = [(f"i{item}", _title(item)) for item in range(size.items)]
    return Raw(rows, pd.DataFrame(titles, columns=["item", "title"]))


def generate_triples(source: Source) -> pd.DataFrame:
    """Each item's true theme, and a colour that means nothing."""
    items = range(source.synthetic.items)
    colours = np.random.default_rng(source.synthetic.seed).integers(10, size=len(items))
    triples = [(f"i{item}", "theme", f"t{item // THEME_SIZE}") for item in items]
    triples += [(f"i{item}", "colour", f"c{colours[item]}") for item in items]
    return pd.DataFrame(triples, columns=["head", "relation", "tail"])
