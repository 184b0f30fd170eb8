"""From raw user-generated lists to trained recommenders and paper-ready tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from listlab.api import compare, evaluate, fit, refresh
    from listlab.data.dataset import Dataset
    from listlab.recommend import Recommender

__version__ = "0.4.0"
__all__ = ["Dataset", "Recommender", "compare", "evaluate", "fit", "refresh"]

_HOMES = {"Dataset": "data.dataset", "Recommender": "recommend"}


def __getattr__(name: str) -> Any:
    """Import on first use: pandas and torch take seconds, which the command need not pay."""
    if name not in __all__:
        raise AttributeError(f"module 'listlab' has no attribute '{name}'")
    return getattr(import_module(f"listlab.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
