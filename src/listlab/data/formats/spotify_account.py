"""The playlists in the account data that Spotify sends on request. They have one owner."""

import unicodedata
from collections import Counter
from pathlib import Path

from listlab.config.data import Source
from listlab.data.formats.files import unpack
from listlab.data.formats.records import load
from listlab.data.formats.songs import Playlists, expecting, song, text_of
from listlab.data.raw import Raw

OWNER = "me"
_FIELDS = {
    "track": ("trackUri", "artistName", "trackName", "albumName"),
    "episode": ("episodeUri", "showName", "episodeName"),
    "localTrack": ("uri", "artistName", "trackName"),
}


def read(paths: list[Path], source: Source) -> Raw:
    playlists, names = Playlists(paths[0]), Counter[str]()
    for file in unpack(paths, "Playlist*.json"):
        with expecting(file, "`playlists` with `items`"):
            for playlist in load(file, source.encoding)["playlists"]:
                songs = []
                for item in playlist["items"]:
                    kind = next(filter(item.get, _FIELDS), None)
                    songs.append(song(*map(item[kind].get, _FIELDS[kind])) if kind else ("",) * 4)
                # Playlists have no ids here, and two may have one name.
                name = title = unicodedata.normalize("NFC", text_of(playlist["name"])) or "Untitled"
                while name in names:
                    names[title] += 1
                    name = f"{title} ({names[title]})"
                names[name] = 1
                playlists.add(OWNER, name, title, songs)
    return playlists.finish()
