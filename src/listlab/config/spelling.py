"""Read the config's sources again for what Snakemake loses: repeated keys, and spellings.

It keeps only the last of two equal keys, and reads a name such as 2024_01 or 007 as a number.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from listlab.errors import UserError


def _check_repeats(node: yaml.Node, where: str, checked: set[int]) -> None:
    if id(node) in checked or isinstance(node, yaml.ScalarNode):  # an alias may name its own parent
        return
    checked.add(id(node))
    seen = set()
    for child in node.value:
        key, value = child if isinstance(node, yaml.MappingNode) else (None, child)
        if isinstance(key, yaml.ScalarNode):
            if key.value in seen:
                raise UserError(
                    f"The key '{key.value}' stands twice in {where} (line "
                    f"{key.start_mark.line + 1}); keep one, or join their contents."
                )
            seen.add(key.value)
        _check_repeats(value, where, checked)


def _spelt(value: Any, node: yaml.Node) -> Any:
    """`value`, with each number or date that came from `node` as it was typed there.

    A setting that wants a number reads it from that text.
    """
    if isinstance(node, yaml.MappingNode) and isinstance(value, Mapping):
        result = {}
        for key, item in value.items():
            for key_node, item_node in node.value:
                if (typed := _spelt(key, key_node)) == key_node.value or str(key) == key_node.value:
                    key, item = typed, _spelt(item, item_node)
            result[key] = item
        return result
    if isinstance(node, yaml.SequenceNode) and isinstance(value, list):
        return list(map(_spelt, value, node.value)) if len(value) == len(node.value) else value
    if node.tag.endswith((":int", ":float", ":timestamp")) and yaml.safe_load(node.value) == value:
        return value if isinstance(value, int | float) and str(value) == node.value else node.value
    return value


def as_typed(
    config: Mapping[str, Any], files: Iterable[str | Path], arguments: Iterable[str]
) -> dict[str, Any]:
    """`arguments` are those of --config."""
    result = dict(config)
    for file in files:
        # Snakemake has read it, so what fails here is JSON that YAML does not allow.
        with suppress(yaml.YAMLError):
            if node := yaml.compose(Path(file).read_bytes(), yaml.SafeLoader):
                _check_repeats(node, str(file), set())
                result = _spelt(result, node)
    plain: set[str] = set()
    for key, _, text in (argument.partition("=") for argument in arguments):
        with suppress(yaml.YAMLError):
            if isinstance(node := yaml.compose(text, yaml.SafeLoader), yaml.MappingNode):
                _check_repeats(node, f"--config {key}", set())
                continue
        if key in plain:
            raise UserError(f"The key '{key}' stands twice after --config; keep one.")
        plain.add(key)
        if isinstance(config.get(key), int | float):
            result[key] = text
    return result
