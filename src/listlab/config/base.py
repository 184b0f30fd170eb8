"""Strict settings classes, and their errors as one sentence."""

from collections.abc import Mapping
from typing import Annotated, Any, get_args

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError, model_validator

from listlab.errors import UserError, suggest

# Names become folders and wildcards. Two hyphens in a row are kept for folders that listlab names.
NAME_PATTERN = r"^[A-Za-z0-9]+([._-][A-Za-z0-9]+)*$"
Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN, max_length=80)]


class Strict(BaseModel):
    """Immutable settings that refuse unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        checked = {}
        for key, value in values.items():
            if key not in cls.model_fields:
                raise ValueError(f"has no key '{key}'; {suggest(str(key), cls.model_fields)}")
            # Snakemake's --config hands nested nulls over as text.
            optional = type(None) in get_args(cls.model_fields[key].annotation)
            checked[key] = None if optional and value in ("null", "None") else value
        return checked


def parse[S: Strict](cls: type[S], values: Mapping[str, Any], where: str) -> S:
    """Validate `values`, which the user wrote under the config key `where`."""
    try:
        return cls.model_validate(values)
    except ValidationError as failure:
        error = failure.errors()[0]
    path = ".".join(str(part) for part in (where, *error["loc"]) if part not in ("", "[key]"))
    place = f"Config key '{path}'" if path else "The config"
    if error["type"] == "value_error":
        raise UserError(f"{place} {error['ctx']['error']}")
    if error["type"] == "missing":
        raise UserError(f"{place} is missing; add it.")
    if error["type"] == "string_pattern_mismatch":
        raise UserError(
            f"{place} has the name {error['input']!r}, which cannot name a folder; "
            "use letters and digits, joined by single '-', '_' or '.'."
        )
    if error["type"] == "too_long":
        raise UserError(
            f"{place} has {len(error['input']):,} entries, above the limit of "
            f"{error['ctx']['max_length']:,}; use fewer."
        )
    fix = error["msg"].replace("Input should", "it should", 1)
    raise UserError(f"{place} is {error['input']!r}; {fix[0].lower()}{fix[1:]}.")


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merge mappings recursively; later layers win, and lists are replaced."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
            merged[key] = merge(merged[key], value) if both else value
    return merged
