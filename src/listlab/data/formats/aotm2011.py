"""The AotM-2011 playlists of McFee and Lanckriet."""

from pathlib import Path

from listlab.config.data import Source
from listlab.data.formats.files import only_file
from listlab.data.formats.records import load
from listlab.data.formats.songs import Playlists, expecting, song, text_of
from listlab.data.raw import Raw


def read(paths: list[Path], source: Source) -> Raw:
    file = only_file(paths[0])
    playlists = Playlists(file)
    with expecting(file, "playlists with AotM-2011's `mix_id`, `user` and `playlist`"):
        mixes = load(file, source.encoding) or [None]
        for mix in mixes:
            songs = []
            for entry in mix["playlist"]:
                match entry:
                    # The Million Song Dataset id comes first, as it unites a song's spellings.
                    case [[str() | None as artist, str() | None as track], str() | None as matched]:
                        songs.append(song(matched, artist, track))
                    case _:
                        playlists.malformed += 1
            owner = text_of((mix.get("user") or {}).get("name"))
            playlists.add(owner, text_of(mix.get("mix_id")), "", songs)
    return playlists.finish()
