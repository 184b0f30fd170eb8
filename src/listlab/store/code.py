"""A digest of the code that a function or class can reach.

It follows names, not files, so an unused helper changes nothing. It is made from syntax trees
without comments, docstrings and annotations, in a form that no Python version changes. A user's
own files count whole, with all that they import from beside them.
"""

import ast
import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from listlab import storage
from listlab.errors import UserError
from listlab.models.registry import import_folders
from listlab.store.digests import REMEMBERED, file_digest, fingerprint

PACKAGE = Path(__file__).parents[1]
# Settings reach a key as resolved values, and a model or reader is named as a starting point.
# The rest changes no result: messages, progress, resources, the version and opening old files.
_IGNORED_FILES = ("settings.py", "registry.py")
_IGNORED = tuple(
    PACKAGE / name
    for name in (
        "__init__.py",
        "config",
        "errors.py",
        "logs.py",
        "pipeline/resources.py",
        "pipeline/stage.py",
        "store/code.py",
        "store/migrations.py",
        "training/session.py",
    )
)
_UNREAD_FIELDS = {"ctx", "kind", "annotation", "returns", "type_comment"}
# The name under which a module's statements that define nothing are kept.
_ALWAYS = ""


def _dotted(node: ast.expr) -> str | None:
    if isinstance(node, ast.Attribute):
        return (head := _dotted(node.value)) and f"{head}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _imports(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str]]:
    """Each name that the statement binds, and the dotted name that it stands for."""
    for alias in node.names:
        if isinstance(node, ast.Import):
            yield alias.asname or alias.name, alias.name
        else:
            module = "." * node.level + (f"{node.module}." if node.module else "")
            yield alias.asname or alias.name, module + alias.name


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


class _Symbol:
    """The statements that define one name, with the names and strings that they mention."""

    def __init__(self, statements: list[ast.stmt]) -> None:
        self.names: set[str] = set()
        self.strings: set[str] = set()
        self.imports: list[tuple[str, str]] = []
        self.digest = fingerprint(self._plain(statements))

    def _plain(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self._plain(one) for one in node if not _is_docstring(one)]
        if not isinstance(node, ast.AST):
            return node
        if isinstance(node, ast.Constant):
            self.strings.add(str(node.value))
            return f"={node.value!a}"
        if isinstance(node, ast.Name | ast.Attribute) and (name := _dotted(node)):
            self.names.add(name)
            return name
        if isinstance(node, ast.JoinedStr):  # some versions add empty pieces to an f-string
            return ["f", *(part for part in self._plain(node.values) if part != "=''")]
        if isinstance(node, ast.Import | ast.ImportFrom):
            self.imports += _imports(node)
        # Later versions add fields, which are empty in code that earlier ones can read.
        return [type(node).__name__] + [
            [field, self._plain(value)]
            for field, value in sorted(ast.iter_fields(node))
            if field not in _UNREAD_FIELDS and value is not None and value != []
        ]


class _Module:
    def __init__(self, file: Path) -> None:
        self.imports: dict[str, str] = {}
        self.statements: dict[str, list[ast.stmt]] = {_ALWAYS: []}
        self._symbols: dict[str, _Symbol] = {}
        self.templates = {path.name: path for path in file.parent.glob("*.j2")}
        for node in ast.parse(file.read_bytes()).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                self.imports.update(_imports(node))
            else:
                for name in self._defined(node):
                    self.statements.setdefault(name, []).append(node)

    @staticmethod
    def _defined(node: ast.stmt) -> list[str]:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            return [node.name]
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            parts = [part for target in targets for part in getattr(target, "elts", [target])]
            return [part.id if isinstance(part, ast.Name) else _ALWAYS for part in parts]
        return [_ALWAYS]

    def symbol(self, name: str) -> _Symbol:
        if name not in self._symbols:
            self._symbols[name] = _Symbol(self.statements[name])
        return self._symbols[name]


def _module_file(folder: Path, parts: list[str]) -> Path | None:
    path = folder.joinpath(*parts)
    files = (path / "__init__.py", *([path.with_name(f"{path.name}.py")] if parts else []))
    return next((file for file in files if file.is_file()), None)


def _absolute(name: str, imports: dict[str, str]) -> str | None:
    """`name` with its imported beginning spelt out."""
    head, rest = name, ""
    while head and head not in imports:
        head, _, last = head.rpartition(".")
        rest = f".{last}{rest}"
    return imports[head] + rest if head else None


def own_files(file: Path) -> dict[Path, _Symbol]:
    """A user's file, and the user's modules that it imports, directly or not."""
    file = file.expanduser().resolve()
    found: dict[Path, _Symbol] = {}
    pending = [file]
    while pending:
        if (path := pending.pop()) in found:
            continue
        try:
            found[path] = _Symbol(ast.parse(path.read_bytes()).body)
        except SyntaxError:  # importing it will say where
            found[path] = _Symbol([])
        for _, name in found[path].imports:
            level, parts = len(name) - len(name.lstrip(".")), name.lstrip(".").split(".")
            for folder in [path.parents[level - 1]] if level else import_folders(file):
                modules = [_module_file(folder, parts[: end + 1]) for end in range(len(parts))]
                if any(modules) and parts[0] != "listlab":
                    pending += filter(None, modules)
                    break
    return found


def own_digest(file: Path) -> str:
    return fingerprint(sorted(symbol.digest for symbol in own_files(file).values()))


def _memory() -> Path:
    """A place that is named by all of the package's source."""
    whole = hashlib.sha256()
    for file in sorted(PACKAGE.rglob("*.*")):
        if file.suffix in (".py", ".j2"):
            whole.update(bytes(file) + file.read_bytes())
    return REMEMBERED / f"code-{whole.hexdigest()[:20]}"


class CodeDigests:
    """Reads each file once, so a new one is needed to see an edit."""

    def __init__(self) -> None:
        self._modules: dict[str, _Module | None] = {}
        self._digests: dict[tuple[str | Path, ...], str] = {}
        self._steps: dict[str, tuple[list[str], list[str]]] = {}
        self._memory = _memory()
        with suppress(UserError, OSError):
            self._steps = storage.read_json(self._memory)

    def remember(self) -> None:
        """Parsing is most of the time that planning takes, so later starts and jobs skip it."""
        if any(self._modules.values()) and _memory() == self._memory:
            with suppress(OSError):
                storage.write_json(self._memory, self._steps)

    def _module(self, name: str) -> _Module | None:
        if name not in self._modules:
            file = _module_file(PACKAGE.parent, name.split("."))
            read = file and not (
                file.name in _IGNORED_FILES or file in _IGNORED or file.parent in _IGNORED
            )
            self._modules[name] = _Module(file) if file and read else None
        return self._modules[name]

    def _step(self, name: str) -> tuple[list[str], list[str]]:
        """What a dotted name adds to a digest, and the dotted names that it leads to."""
        if not name.startswith("listlab."):
            return [name], []
        home, _, defined = name.rpartition(".")
        if (module := self._module(home)) is None:
            # An attribute of a class or constant counts as the whole of it.
            return [], [home] if home != "listlab" else []
        if defined == "*":
            return [], [f"{home}.{one}" for one in module.statements]
        if defined not in module.statements:
            return [], [module.imports[defined]] if defined in module.imports else []
        symbol = module.symbol(defined)
        imports = module.imports | dict(symbol.imports)
        reached = [
            _absolute(used, imports) or f"{home}.{used.partition('.')[0]}" for used in symbol.names
        ]
        templates = [module.templates[file] for file in symbol.strings & module.templates.keys()]
        return [symbol.digest, *map(file_digest, templates)], [*reached, f"{home}.{_ALWAYS}"]

    def of(self, *starts: str | Path) -> str:
        """A start is a dotted name in the package, `module.*` for all of one, or a user's file."""
        if starts not in self._digests:
            pending = [start for start in starts if isinstance(start, str)]
            found: set[str] = set()
            for file in (start for start in starts if isinstance(start, Path)):
                for symbol in own_files(file).values():
                    found.add(symbol.digest)
                    imports = dict(symbol.imports)
                    used = (_absolute(name, imports) or "" for name in symbol.names)
                    pending += (name for name in used if name.startswith("listlab."))
            seen = set()
            while pending:
                if (name := pending.pop()) not in seen:
                    seen.add(name)
                    if name not in self._steps:
                        self._steps[name] = self._step(name)
                    found.update(self._steps[name][0])
                    pending += self._steps[name][1]
            self._digests[starts] = fingerprint(sorted(found))
        return self._digests[starts]
