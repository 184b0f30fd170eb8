"""What the playlist formats share: a song's id, title, artist and album, and a playlist's name."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from listlab.data.formats.assemble import assemble
from listlab.data.formats.cells import Collector
from listlab.data.raw import FEATURE, Raw
from listlab.errors import UserError

_KEYS = ("user", "list", "list_title", "item", "title", f"{FEATURE}artist", f"{FEATURE}album")


def text_of(value: Any) -> str:
    """A plain JSON value, with "" for null. Anything else is a TypeError."""
    if value is not None and not isinstance(value, str):
        raise TypeError(value)
    # JSON can spell half of a Unicode character, which no output could store.
    return (value or "").strip().encode(errors="replace").decode()


def song(uri: Any, artist: Any, track: Any, album: Any = "") -> tuple[str, ...]:
    """Without a `uri`, the id is the artist and the track. A bar in the artist is doubled."""
    uri, artist, track, album = map(text_of, (uri, artist, track, album))
    named = f"{artist.replace('|', '||')} | {track}" if artist and track else ""
    return uri or named, " - ".join(filter(None, [artist, track])), artist, album


@contextmanager
def expecting(place: object, layout: str) -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError):
        raise UserError(f"{place} does not hold {layout}; check the dataset's `format`.") from None


class Playlists:
    def __init__(self, name: object) -> None:
        self._collector, self._described = Collector(name, _KEYS, "playlist"), set[str]()
        self.malformed = 0

    def add(self, owner: str, name: str, title: str, songs: Iterable[tuple[str, ...]]) -> None:
        """A song or playlist is described only once, which saves most of the memory."""
        rows = []
        for item, *about in songs:
            is_new = owner and name and item not in self._described
            rows.append((owner, name, title, item, *(about if is_new else [""] * 3)))
            title = "" if item else title
            self._described.update([item] if is_new and all(about[:2]) else [])
        self._collector.add([0] * len(rows), rows)

    def finish(self) -> Raw:
        raw = assemble(self._collector.finish(), dropped={"malformed row": self.malformed})
        raw.items = raw.items.dropna(axis=1, how="all").assign(title=raw.items["title"])
        names = [name.removeprefix(FEATURE) for name in _KEYS[-2:] if name in raw.items]
        raw.about["features"] = dict.fromkeys(names, "category")
        return raw
