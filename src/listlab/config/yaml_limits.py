"""Refuse a config whose YAML aliases expand to more values than can be read in a moment."""

import math
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import yaml

from listlab.config.limits import MAX_ALIASED_VALUES
from listlab.errors import UserError


def _count_values(node: yaml.Node, counts: dict[int, float]) -> float:
    """With every alias expanded. `counts` holds each node that was seen, by its id."""
    if id(node) not in counts:
        # An alias to its own ancestor finds this count.
        counts[id(node)] = math.inf
        children = [] if isinstance(node, yaml.ScalarNode) else node.value
        if isinstance(node, yaml.MappingNode):
            children = [child for pair in children for child in pair]
        counts[id(node)] = 1 + sum(_count_values(child, counts) for child in children)
    return counts[id(node)]


def check_config_size(files: Iterable[str | Path], arguments: Iterable[str]) -> None:
    """Check the config `files`, and the KEY=VALUE `arguments` of --config.

    Snakemake reports what is missing or is not YAML.
    """
    sources = {
        f"--config {key}": text for key, _, text in (one.partition("=") for one in arguments)
    }
    for file in files:
        with suppress(OSError, UnicodeError):
            if Path(file).is_file():  # reading a pipe would leave nothing for Snakemake
                sources[str(file)] = Path(file).read_text(encoding="utf-8")
    for name, text in sources.items():
        counts: dict[int, float] = {}
        with suppress(yaml.YAMLError):
            node = yaml.compose(text, yaml.SafeLoader) if "*" in text else None
            if node and _count_values(node, counts) - len(counts) > MAX_ALIASED_VALUES:
                raise UserError(
                    f"The YAML aliases in {name} expand to more than the limit of "
                    f"{MAX_ALIASED_VALUES:,} values; use fewer nested aliases."
                )
