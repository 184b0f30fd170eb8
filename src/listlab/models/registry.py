"""Find a model by name: in a family's `settings.py`, in a user's file, or as a user's class."""

import importlib
import sys
import sysconfig
import traceback
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, get_args

from listlab.config.settings import Card, Settings
from listlab.errors import UserError

# The user's own models by name: a Python file, or the Model class itself.
OwnModels = Mapping[str, str | Path | type]


def _defined_in(module: ModuleType, base: type) -> list[Any]:
    return [
        value
        for value in dict.fromkeys(one for one in vars(module).values() if isinstance(one, type))
        if issubclass(value, base) and value.__module__ == module.__name__
    ]


BUILT_IN: dict[str, type[Settings]] = {
    cls.card.name: cls
    for file in sorted(Path(__file__).parent.glob("*/settings.py"))
    for cls in _defined_in(
        importlib.import_module(f"listlab.models.{file.parent.name}.settings"), Settings
    )
    if "card" in vars(cls)
}
# Those that are fitted.
MODELS = {name: cls for name, cls in BUILT_IN.items() if not cls.card.imported}


def import_folders(file: Path) -> list[Path]:
    """Where a user's model file finds the user's other modules."""
    return [file.parent, Path.cwd()]


@cache
def _import(path: Path, source: bytes) -> ModuleType:
    """`source` is an argument so that an edited file is imported afresh."""
    sys.path += [str(folder) for folder in import_folders(path) if str(folder) not in sys.path]
    module = ModuleType(f"listlab_user_{len(sys.modules)}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        place = last_own_line(error) or path
        raise UserError(f"The model file cannot be imported: {error!r} in {place}.") from error
    return module


def is_own_file(file: str) -> bool:
    """Whether a Python file is the user's, not listlab's, Python's or an installed library's."""
    libraries = (Path(__file__).parents[1], Path(sysconfig.get_path("stdlib")))
    path = Path(file).absolute()
    return not (
        file.startswith("<")
        or {"site-packages", "dist-packages", ".snakemake"} & set(path.parts)
        or any(map(path.is_relative_to, libraries))
    )


def last_own_line(error: BaseException) -> str | None:
    """The file and line at which an error left the user's own code."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    own = [f"{file}, line {line}" for file, line in places if is_own_file(file)]
    return own[-1] if own else None


def _only_subclass(file: str | Path, base: type) -> Any:
    path = Path(file).expanduser().resolve()
    if not (path.is_file() and path.suffix == ".py"):
        raise UserError(
            f"The model file '{path}' is not an existing .py file; correct 'model_files'."
        )
    own = _defined_in(_import(path, path.read_bytes()), base)
    if len(own) != 1:
        raise UserError(
            f"The model file '{file}' defines {len(own)} subclasses of {base.__name__}; it needs "
            "exactly one."
        )
    return own[0]


@cache
def _settings_of(cls: type) -> type[Settings]:
    """The class in `Model[...]`, or the only one beside the model, or one with no settings."""
    named = [
        argument
        for ancestor in cls.__mro__
        for base in vars(ancestor).get("__orig_bases__", ())
        for argument in get_args(base)
        if isinstance(argument, type) and issubclass(argument, Settings)
    ]
    beside = _defined_in(sys.modules[cls.__module__], Settings)
    found = named[0] if named else beside[0] if len(beside) == 1 else Settings
    if hasattr(found, "card"):
        return found
    return type(found.__name__, (found,), {"card": Card(cls.__name__), "__module__": __name__})


def settings_class(name: str, own: OwnModels) -> type[Settings]:
    if name not in own:
        if name not in BUILT_IN:
            # A run folder never holds code, so that opening one from elsewhere runs none.
            raise UserError(
                f"Model '{name}' is not built in; name the file that defines it, as --model-file "
                f"{name}=FILE, or give its file or class in model_files."
            )
        return BUILT_IN[name]
    if isinstance(source := own[name], type):
        return _settings_of(source)
    found: type[Settings] = _only_subclass(source, Settings)
    if not hasattr(found, "card"):
        raise UserError(f"The settings in '{source}' have no card; add card = Card('A label').")
    return found


def implementation(name: str) -> tuple[str, str]:
    """The module and the class name of a built-in model."""
    module, attribute = BUILT_IN[name].card.implementation.split(":")
    return f"{BUILT_IN[name].__module__.rpartition('.')[0]}.{module}", attribute


def model_class(name: str, own: OwnModels) -> Any:
    if name not in own:
        module, attribute = implementation(name)
        return getattr(importlib.import_module(module), attribute)
    source = own[name]
    base = importlib.import_module("listlab.models.base").Model
    return source if isinstance(source, type) else _only_subclass(source, base)
