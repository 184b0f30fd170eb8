"""Notice the files that a user's model reads without declaring them."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from types import FrameType
from typing import Any

from listlab import storage
from listlab.models.registry import is_own_file
from listlab.store.code import PACKAGE
from listlab.store.digests import path_digest

_SYSTEM = ("/proc/", "/sys/", "/dev/")


def _opened_by_own_code(frame: FrameType | None) -> bool:
    """Whether the user's code asked, through any library, but not through an import or listlab."""
    while frame:
        file = frame.f_code.co_filename
        if file.startswith(("<frozen importlib", f"{PACKAGE}{os.sep}")):
            return False
        if is_own_file(file):
            return True
        frame = frame.f_back
    return False


class ReadWatcher:
    """Records each file's digest as it is first opened, for the rest of the process.

    The record is kept on disk too, so that unfinished work can be checked before it is resumed.
    """

    def __init__(self, record: Path, declared: Iterable[Path]) -> None:
        self.record = record
        self.digests: dict[str, str | None] = storage.read_json(record) if record.exists() else {}
        self._skipped = {path.resolve() for path in declared}
        self._busy = False
        sys.addaudithook(self._notice)

    def _notice(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or self._busy or isinstance(arguments[0], int):
            return
        if _opened_by_own_code(sys._getframe(1)):
            self._add(os.fsdecode(arguments[0]), bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)))

    def _add(self, file: str, writing: bool) -> None:
        path = Path(file).resolve()
        if path in self._skipped or str(path).startswith(_SYSTEM) or not is_own_file(str(path)):
            return
        # Within the working folder the name is relative, so that the folder can be moved.
        name = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
        self._busy = True
        try:
            if writing:  # the model's own log or cache is no input
                self._skipped.add(path)
                self.digests.pop(name, None)
            elif name not in self.digests and not path.is_dir():
                self.digests[name] = path_digest(path)
            else:
                return
            storage.write_json(self.record, self.digests)
        finally:
            self._busy = False

    def finish(self) -> dict[str, str | None]:
        """With the user's modules that were imported in ways that their source does not show."""
        for module in list(sys.modules.values()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if isinstance(file, str) and Path(file).is_absolute():
                self._add(file, writing=False)
        return self.digests
