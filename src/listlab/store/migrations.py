"""Bring what an earlier release stored up to the present format. No other code knows old formats.

To change what a saved model holds, or to rename a setting, raise `storage.FORMAT_VERSION` and add
a step to `MODEL_STEPS`.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from listlab import storage
from listlab.config.base import parse
from listlab.config.settings import Settings
from listlab.errors import UserError
from listlab.store.directories import compute_checksum, list_files
from listlab.store.results import list_shown_exports

# Planning a study calls `find_serving_studies`, and must import none of these.
if TYPE_CHECKING:
    import numpy as np

    from listlab.data.split import Split

# A step changes the content of model.json, and the weights, in place.
type Step = Callable[[dict[str, Any], dict[str, np.ndarray]], None]
_RUN_FILE = re.compile(
    r"model/(members/[^/]+/|selection/)*(model\.json|(data|weights)\.safetensors)"
    r"|data/(stats\.json|(train|valid|test|users|lists|items|features)\.parquet)"
    r"|(run|origin)\.json|(curve|rankings|per_query)\.parquet"
)


def _model_from_1(description: dict[str, Any], weights: dict[str, np.ndarray]) -> None:
    import numpy as np

    if description["model"] != "blend":
        return
    settings = description["settings"]
    settings.setdefault("lateness", True)
    if "ranks" not in settings:
        # A blend of 0.1.0 has no weights for the two item traits, which come before the bias.
        weights["arrays.logistic"] = np.insert(weights["arrays.logistic"], -1, [0, 0])


def _model_from_2(description: dict[str, Any], weights: dict[str, np.ndarray]) -> None:
    """Settings that are new get the values that describe the model as it was."""
    model, settings = description["model"], description["settings"]
    if model in ("gmf", "caser"):
        settings["decoupled_decay"] = 0.0
    if model in ("sasrec", "car", "hypertenet", "hypertenet-paper", "hypertenet-plus"):
        settings |= {"whole_lists": False, "bfloat16": False}
    if model in ("hypertenet", "hypertenet-paper", "hypertenet-plus"):
        settings |= {
            "lone_owners": True,
            "scaled_inputs": False,
            "cosine_scale": None,
            "positions": "absolute",
            "transitions": 0,
            "shuffle_share": 0.0,
        }


def _model_from_3(description: dict[str, Any], weights: dict[str, np.ndarray]) -> None:
    """A blend then had its members' signals alone, no network, and one first stage."""
    import numpy as np

    if description["model"] != "blend":
        return
    settings = description["settings"]
    settings.setdefault("ranks", [])
    settings |= {"signals": ["owner"], "decays": [0.85], "all_roots": True, "epochs": 0}
    settings["novelty"] = 0.0
    first_stage = weights.pop("arrays.logistic")
    weights |= {"arrays.weights": first_stage, "arrays.unstarted": first_stage.copy()}
    weights["arrays.level"] = np.array([64, 0], np.float32)


def _model_from_4(description: dict[str, Any], weights: dict[str, np.ndarray]) -> None:
    """The seed was not stored with the model; see `find_run_seed`."""
    description["seed"] = None


# By the format that a step starts from.
MODEL_STEPS: dict[int, Step] = {
    1: _model_from_1,
    2: _model_from_2,
    3: _model_from_3,
    4: _model_from_4,
}


def migrate_model(
    version: int, description: dict[str, Any], weights: dict[str, np.ndarray]
) -> None:
    for older in range(version, storage.FORMAT_VERSION):
        if step := MODEL_STEPS.get(older):
            step(description, weights)


def parse_stored_settings[S: Settings](cls: type[S], values: dict[str, Any], where: str) -> S:
    """Before format 5, sizes had no upper limit, so a stored one may exceed today's."""
    limits = {
        key: constraint.le
        for key, field in cls.model_fields.items()
        for constraint in field.metadata
        if hasattr(constraint, "le") and isinstance(values.get(key), int)
        if values[key] > constraint.le
    }
    return parse(cls, values | limits, where).model_copy(
        update={key: values[key] for key in limits}
    )


def migrate_split(version: int, split: Split) -> None:
    import pyarrow as pa

    from listlab.data.split import held_out_stats
    from listlab.data.splitting import PARTS

    if version < 4:
        split.stats["new_items"] = 0
    if version < 2:
        top_n = split.task == "top-n"
        split.stats |= held_out_stats([split.rows(part) for part in PARTS], top_n, refit=top_n)
        split.stats |= {"features": {}, "unlisted_items": 0}
        stored = split.table

        def table(name: str) -> pa.Table:
            found = stored(name)
            untitled = pa.nulls(len(found), pa.large_string())
            return found.append_column("title", untitled) if name == "lists" else found

        split.table = table


def find_run_seed(run: Path) -> int:
    """Before format 5, only `run.json` or the directory's name has the seed. The default is 0."""
    with suppress(UserError):
        return int(storage.read_json(run / "run.json")["seed"])
    match = re.fullmatch(r"seed([0-9]+)", run.name)
    return int(match[1]) if match else 0


def list_run_files(run: Path) -> dict[str, list[int]]:
    """Before format 5, a saved run had no manifest. Its files have known names and a format mark.

    Returns their checksums, by relative path.
    """
    readers: dict[str, Callable[[Path], object]] = {
        ".json": storage.read_json,
        ".parquet": storage.read_arrow,
        ".safetensors": storage.read_arrays,
    }
    files = {}
    for name in filter(_RUN_FILE.fullmatch, list_files(run)):
        with suppress(UserError):
            readers[(run / name).suffix](run / name)
            files[name] = compute_checksum(run / name)
    return files


def find_serving_studies(results: Path, model_result: str) -> list[str]:
    """Before format 5, a served model named no owner. It is a study that exported from it."""
    studies = []
    for report in sorted(path for path in results.glob("reports/*") if path.is_dir()):
        exports = list_shown_exports(results, f"reports/{report.name}").values()
        if any(model_result in export.inputs for export in exports):
            studies.append(report.name)
    return studies
