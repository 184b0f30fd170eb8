"""Slices of Spotify's Million Playlist Dataset, which names no owners."""

from pathlib import Path

from listlab.config.data import Source
from listlab.data.formats.cells import shown
from listlab.data.formats.files import unpack
from listlab.data.formats.limits import in_order
from listlab.data.formats.records import load
from listlab.data.formats.songs import Playlists, expecting, song, text_of
from listlab.data.raw import Raw
from listlab.errors import UserError

_FIELDS = ("track_uri", "artist_name", "track_name", "album_name")


def read(paths: list[Path], source: Source) -> Raw:
    playlists, seen = Playlists(paths[0]), set()
    for file in unpack(in_order(paths), "mpd.slice.*.json"):
        with expecting(file, "`playlists` whose `tracks` each have a `pos`"):
            for playlist in load(file, source.encoding)["playlists"]:
                if (pid := text_of(playlist.get("pid"))) and pid in seen:
                    raise UserError(
                        f"{file} repeats playlist {shown(pid)}; keep one copy of a slice."
                    )
                seen.add(pid)
                tracks = sorted(playlist["tracks"], key=lambda track: int(track["pos"]))
                songs = [
                    song(*map(one.get, _FIELDS)) if one.get("track_uri") else ("",) * 4
                    for one in tracks
                ]
                playlists.add(pid, pid, text_of(playlist.get("name")), songs)
    return playlists.finish()
