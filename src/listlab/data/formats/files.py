"""Open plain, gzip and zip files, within limits that hold for all of a dataset's files together."""

import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO

import webencodings

from listlab.data.formats import limits
from listlab.data.formats.limits import Budget, is_data
from listlab.errors import UserError

GZIP, ZIP = b"\x1f\x8b", (b"PK\x03\x04", b"PK\x05\x06")
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}


@contextmanager
def _reading(name: object) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise UserError(f"{name} cannot be opened ({error.strerror}); check its `path`.") from None
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError):
        raise UserError(f"{name} is damaged or cut short; download or pack it again.") from None


@dataclass(frozen=True)
class File:
    """A file, or a member of an open zip."""

    path: Path
    budget: Budget
    archive: zipfile.ZipFile | None = None
    member: str = ""

    def __str__(self) -> str:
        return f"{self.member!r} in {self.path}" if self.member else str(self.path)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _reading(self), ExitStack() as stack:
            try:
                stream = self.archive.open(self.member) if self.archive else self.path.open("rb")
            except RuntimeError:
                raise UserError(f"{self} is encrypted or oddly packed; unpack it first.") from None
            is_packed = stack.enter_context(stream).read(2) == GZIP
            stream.seek(0)
            yield stack.enter_context(gzip.open(stream)) if is_packed else stream  # type: ignore[arg-type]

    def chunks(self) -> Iterator[bytes]:
        """Counted as they come, since gzip states no expanded size that can be trusted."""
        with self.open() as stream:
            while chunk := stream.read(1 << 20):
                self.budget.spend(self, len(chunk))
                yield chunk

    def text(self, encoding: str) -> Iterator[str]:
        """Pieces of it. A byte-order mark decides the encoding, where there is one."""
        try:
            "".encode(encoding)
            named = webencodings.Encoding(encoding, codecs.lookup(encoding))
            yield from webencodings.iter_decode(self.chunks(), named, "strict")[0]
        except (LookupError, UnicodeError):
            raise UserError(
                f"{self} is not {encoding} text; save it as UTF-8, or set its `encoding` (cp1252 "
                "is usual on Windows)."
            ) from None

    def lines(self, encoding: str) -> Iterator[str]:
        """Lines that end in \\n, whatever the file uses."""

        def batches() -> Iterator[list[str]]:
            newlines, rest = io.IncrementalNewlineDecoder(None, translate=True), ""
            for piece in self.text(encoding):
                # Files that are joined end to end keep their byte-order marks.
                whole = (rest + newlines.decode(piece)).replace("\n\ufeff", "\n")
                lines = io.StringIO(whole.removeprefix("\ufeff")).readlines()
                rest = lines.pop() if lines and not whole.endswith("\n") else ""
                if max(len(rest), *map(len, lines[:1]), 0) > limits.MAX_LINE:
                    raise UserError(
                        f"{self} has a line longer than the limit of {limits.MAX_LINE:,} "
                        "characters; check the dataset's `format`."
                    )
                yield lines
            yield [rest + "\n"] if rest else []

        return chain.from_iterable(batches())


def unpack(paths: Sequence[Path], pattern: str = "*") -> list[File]:
    """Each path, or for a zip each of its data files whose name matches. A workbook stays whole."""
    with _reading(paths[0]):
        budget = Budget(paths)
    files = []
    for path in paths:
        with _reading(path), path.open("rb") as stream:
            archive = zipfile.ZipFile(path) if stream.read(4) in ZIP else None
        if archive is None or _WORKBOOK_PARTS & set(archive.namelist()):
            files.append(File(path, budget))
            continue
        entries = {entry.filename: entry for entry in archive.infolist() if not entry.is_dir()}
        names = [name for name in entries if is_data(name) and PurePosixPath(name).match(pattern)]
        # zipfile never yields more than a member's stated size, so this refuses a bomb at once.
        budget.check(path, sum(entries[name].file_size for name in names))
        if not names:
            raise UserError(f"{path} holds no data file like {pattern}; check its `format`.")
        files += [File(path, budget, archive, name) for name in limits.in_order(names)]
    limits.check_file_count(paths[0], len(files))
    return files


def only_file(path: Path) -> File:
    files = unpack([path])
    if len(files) > 1:
        raise UserError(f"{path} holds {len(files)} data files; pack exactly one, or unpack it.")
    return files[0]
