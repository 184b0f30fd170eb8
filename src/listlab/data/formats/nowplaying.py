"""The #nowplaying Spotify playlists of Pichl, Zangerle and Specht.

The published file has thousands of malformed rows. Each line is therefore parsed on its own, so
that a stray quote cannot swallow the lines after it.
"""

import csv
from operator import itemgetter
from pathlib import Path

from listlab.config.data import Source
from listlab.data.formats.files import only_file
from listlab.data.formats.header import Wanted
from listlab.data.formats.songs import Playlists, song
from listlab.data.raw import Raw

NAMES = ("user_id", "playlistname", "artistname", "trackname")


def _parse(line: str) -> list[str]:
    try:
        return next(csv.reader([line], escapechar="\\", skipinitialspace=True, strict=True))
    except csv.Error:
        return []


def _fields(line: str, width: int) -> list[str]:
    quoted = line[1:-1].split('","') if line[0] == line[-1] == '"' else []
    if len(quoted) == width and line.count('"') == 2 * width and "\\" not in line:
        return quoted
    # A name with unescaped quotes, such as 12" Mix, is no CSV but still splits in only one way.
    parsed = _parse(line)
    return parsed if len(parsed) == width else quoted


def read(paths: list[Path], source: Source) -> Raw:
    file = only_file(paths[0])
    playlists, lines = Playlists(file), filter(None, map(str.strip, file.lines(source.encoding)))
    header = _parse(next(lines, ""))
    found = Wanted({name: (name,) for name in NAMES}).find(file, header)
    pick = itemgetter(*(place for (place,) in found.places.values()))
    for line in lines:
        if len(fields := _fields(line, len(header))) == len(header):
            user, name, artist, track = map(str.strip, pick(fields))
            playlists.add(user, name, name, [song("", artist, track)])
        else:
            playlists.malformed += 1
    return playlists.finish()
