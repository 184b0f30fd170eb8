"""A fitted model, with its members, as a self-contained folder of JSON and safetensors."""

import sys
from pathlib import Path

import torch

from listlab import storage
from listlab.data.lists import Lists
from listlab.errors import UserError
from listlab.models.base import Model, TrainingData, section
from listlab.models.registry import BUILT_IN, OwnModels, model_class, settings_class
from listlab.store.code import own_digest
from listlab.store.migrations import migrate_model, parse_stored_settings
from listlab.training.devices import isolate_random_state
from listlab.training.fitting import Recipe

# Within the folder of a model that was refitted: the fit that never saw the validation rows.
SELECTION = "selection"


def _own_code(name: str, cls: type) -> str | None:
    """A digest of the file that defines a user's model. A script or notebook has none."""
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    if name in BUILT_IN or cls.__module__ == "__main__" or not file:
        return None
    return own_digest(Path(file))


def save_model(folder: Path, model: Model) -> None:
    lists = model.data.lists
    rows = {"offsets": lists.offsets, "items": lists.items, "owners": lists.owners}
    data = {f"rows.{key}": value for key, value in rows.items()}
    data |= {f"arrays.{key}": value for key, value in model.data.arrays.items()}
    storage.write_arrays(folder / "data.safetensors", data)
    storage.write_arrays(folder / "weights.safetensors", model.snapshot(copy=False))
    for name, member in model.data.parents.items():
        save_model(folder / "members" / name, member)
    description = {
        "model": model.registered_as,
        "code": _own_code(model.registered_as, type(model)),
        "settings": model.settings.model_dump(mode="json"),
        "seed": model.fit_seed,
        "notes": model.notes,
        "users": lists.n_users,
        "items": lists.n_items,
    }
    storage.write_json(folder / "model.json", description)


def load_model(folder: Path, own: OwnModels, device: torch.device) -> Model:
    version, stored = storage.read_versioned(folder / "model.json")
    weights = storage.read_arrays(folder / "weights.safetensors")
    migrate_model(version, stored, weights)
    name = stored["model"]
    settings_cls, cls = settings_class(name, own), model_class(name, own)
    if stored.get("code") and _own_code(name, cls) not in (None, stored["code"]):
        raise UserError(
            f"The code of model '{name}', or a module that it imports, has changed since {folder} "
            "was fitted; fit it again, or name the file as it was then."
        )
    settings = parse_stored_settings(settings_cls, stored["settings"], str(folder / "model.json"))
    arrays = storage.read_arrays(folder / "data.safetensors")
    lists = Lists(**section(arrays, "rows"), n_users=stored["users"], n_items=stored["items"])
    members = {one: load_model(folder / "members" / one, own, device) for one in settings.parents()}
    data = TrainingData(lists, section(arrays, "arrays"), members)
    # The constructor draws initial weights, which must not advance the host's or a fit's generator.
    with isolate_random_state():
        model = Recipe(name, cls, settings).build(data, device)
    model.restore(weights, copy=False)
    model.notes, model.fit_seed = stored["notes"], stored["seed"]
    return model.ready()
