"""The formats that a dataset can have. A reader is a module here with `read(paths, source)`."""

from dataclasses import dataclass

from listlab.config.data import Task


@dataclass(frozen=True)
class Format:
    module: str
    task: Task = "lists"
    # For a format that comes as a folder: a pattern for each file with rows, and for each file of
    # its knowledge graph.
    files: tuple[str, ...] = ()
    triple_files: tuple[str, ...] = ()
    # For a format that is one file or a folder of many alike: their pattern.
    slices: str = ""
    # The pattern of a table of items that may lie in its folder.
    item_file: str = ""
    # How its top-N data is split by default.
    method: str = "random"
    # Whether its rows always describe their items.
    has_features: bool = False
    # The memory that reading takes for each byte of text, with room to spare.
    memory_per_byte: float = 20

    @property
    def reader(self) -> str:
        return f"listlab.data.formats.{self.module}"


FORMATS = {
    "table": Format("table", slices="*"),
    "user-item": Format("table", "top-n", slices="*"),
    "sequences": Format("sequences"),
    "spotify-account": Format("spotify_account", slices="Playlist*.json", has_features=True),
    "he": Format("he", files=("*.txt.zip", "*_creator_list.dict")),
    "aotm-2011": Format("aotm2011", has_features=True),
    # Every row repeats its track's description, which is kept once.
    "mpd": Format("mpd", slices="mpd.slice.*.json", has_features=True, memory_per_byte=1.5),
    "nowplaying": Format("nowplaying", has_features=True),
    "kgat": Format(
        "kgat", "top-n", ("train.txt", "test.txt"), ("kg_final.txt*",), method="published"
    ),
    "recbole": Format("table", "top-n", ("*.inter",), ("*.kg", "*.link"), item_file="*.item"),
    "synthetic": Format("synthetic"),
    "synthetic-top-n": Format("synthetic", "top-n"),
}
