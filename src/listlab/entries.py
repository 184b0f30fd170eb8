"""Resolve model names, variants and sweep points into fully specified entries on one dataset."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from listlab.config.base import NAME_PATTERN, merge, parse
from listlab.config.settings import ByShape, Card, Settings, Trait
from listlab.config.study import Study
from listlab.data.definition import Definition
from listlab.errors import UserError, suggest
from listlab.models.imported.settings import ImportedSettings
from listlab.models.registry import BUILT_IN, OwnModels, settings_class
from listlab.store.digests import fingerprint


@dataclass(frozen=True, eq=False)
class Entry:
    """A model with its settings on one dataset; one run of it is made per seed."""

    name: str
    label: str
    model: str
    settings: Settings
    # The settings that the user gave, which a search leaves alone.
    pinned: list[str]
    members: dict[str, "Entry"]
    tuned: bool
    # A variant follows its base model's search, so that they differ in its own settings alone.
    follows: "Entry | None"
    # What may still follow the data's shape, which is known only once the data is read.
    by_shape: ByShape

    @cached_property
    def family(self) -> list["Entry"]:
        """The entry and all that it reads, directly or not, each once."""
        read = (entry for member in self.members.values() for entry in member.family)
        return [self, *dict.fromkeys(read)]

    @property
    def deterministic(self) -> bool:
        return not any(entry.settings.depends_on_seed() for entry in self.family)

    @property
    def uses_gpu(self) -> bool:
        return any(entry.settings.card.gpu for entry in self.family)

    def reads_by_shape(self, member: str) -> dict[Trait, bool]:
        """For each trait of the data that may change its members: whether `member` stays one."""
        shaped = {
            trait: self.settings.model_copy(update=values).parents()
            for trait, values in self.by_shape.items()
        }
        return {trait: member in one for trait, one in shaped.items() if one != (*self.members,)}

    def seed(self, seed: int) -> int:
        """A model with no randomness is fitted once, as seed 0."""
        return 0 if self.deterministic else seed


def _auto_name(base: str, changes: dict[str, Any]) -> str:
    name = ".".join([base, *(f"{key}-{value}".lower() for key, value in sorted(changes.items()))])
    return (
        name
        if len(name) <= 100 and re.fullmatch(NAME_PATTERN, name)
        else f"{base}.{fingerprint(changes)[:8]}"
    )


class Entries:
    """The entries of one dataset, made on demand."""

    def __init__(self, study: Study, dataset: Definition, own: OwnModels) -> None:
        self.study, self.dataset, self.own = study, dataset, own
        self.made: dict[str, Entry] = {}
        self._making: list[str] = []
        self.select_by = dataset.select_by(study.select_by)
        if study.select_by or dataset.settings.select_by:
            from listlab.evaluation.metrics import check_criterion

            check_criterion(self.select_by)
        for name in (*study.variants, *own):
            if name in BUILT_IN or (name in study.variants and name in own):
                raise UserError(
                    f"The name '{name}' belongs to another model; give the variant or file a new "
                    "one."
                )
        for where, names in (
            ("params", study.params),
            (f"data.{dataset.name}.params", dataset.settings.params),
            ("variants", study.variants),
        ):
            for name in names:
                self.check_name(name, where)
                self.named_settings(name)

    def check_name(self, name: Any, where: str) -> None:
        if name not in (known := [*BUILT_IN, *self.own, *self.study.variants]):
            raise UserError(
                f"Model '{name}' under '{where}' is not known; {suggest(str(name), known)}"
            )

    def _given(self, name: str) -> dict[str, Any]:
        return merge(self.study.params.get(name, {}), self.dataset.settings.params.get(name, {}))

    def describe(self, name: str, seen: tuple[str, ...] = ()) -> tuple[str, dict[str, Any]]:
        """The model behind a name, and all that the user set for it."""
        if name not in self.study.variants:
            return name, self._given(name)
        own = dict(self.study.variants[name])
        own.pop("label", None)
        if "model" not in own:
            raise UserError(
                f"Config key 'variants.{name}.model' is missing; add the model that it varies."
            )
        base = own.pop("model")
        self.check_name(base, f"variants.{name}.model")
        if base in (*seen, name):
            raise UserError(f"Variant '{name}' is based on itself; base it on a model.")
        model, inherited = self.describe(base, (*seen, name))
        return model, merge(inherited, own, self._given(name))

    def settings(self, model: str, pinned: dict[str, Any], where: str) -> Settings:
        cls = settings_class(model, self.own)
        return parse(cls, merge(self._preset(cls.card), pinned), where)

    def _preset(self, card: Card) -> dict[str, Any]:
        dataset = self.dataset
        keys = [dataset.task, dataset.settings.split.method, *[dataset.name] * dataset.builtin]
        return merge(*(card.presets.get(key, {}) for key in keys))

    def _by_shape(self, settings: Settings, pinned: dict[str, Any]) -> ByShape:
        fixed = {*self._preset(settings.card), *pinned}
        free = {
            trait: {key: value for key, value in values.items() if key not in fixed}
            for trait, values in settings.card.by_shape.items()
        }
        return {trait: values for trait, values in free.items() if values}

    def named_settings(self, name: str) -> Settings:
        return self.settings(
            *self.describe(name),
            f"{'variants' if name in self.study.variants else 'params'}.{name}",
        )

    def unsupported_reason(self, name: str) -> str | None:
        """Why the entry cannot run on this dataset, with the fix."""
        return self._unsupported(self.named_settings(name))

    def _unsupported(self, settings: Settings) -> str | None:
        dataset = self.dataset
        if dataset.task not in settings.card.tasks:
            return (
                f"it needs {' or '.join(settings.card.tasks)} data; choose another dataset or model"
            )
        if settings.reads_triples() and not dataset.has_triples:
            return f"it needs a knowledge graph; set data.{dataset.name}.triples"
        if settings.card.needs_features and not dataset.has_features:
            return f"it needs item features; set data.{dataset.name}.features or .items"
        if isinstance(settings, ImportedSettings) and not settings.path:
            return "it needs a table of scores; set its 'path'"
        return None

    def check_fitted(self, name: str, where: str) -> None:
        if self.named_settings(name).card.imported:
            raise UserError(
                f"Model '{name}' under '{where}' has scores for the test queries alone, and cannot "
                "be fitted on other rows; choose another model there."
            )

    def named(self, name: str) -> Entry:
        if name not in self.made:
            settings = self.named_settings(name)
            label = (
                self.study.variants.get(name, {}).get("label", name)
                if name in self.study.variants
                else settings.card.label
            )
            self._make(name, str(label), *self.describe(name), settings)
        return self.made[name]

    def with_settings(self, name: str, settings: dict[str, Any]) -> Entry:
        """The model `name`, with `settings` laid over all that the study sets for it."""
        pinned = merge(self._given(name), settings)
        resolved = self.settings(name, pinned, f"params.{name}")
        if reason := self._unsupported(resolved):
            raise UserError(f"Model '{name}' cannot run on '{self.dataset.name}': {reason}.")
        self._make(name, resolved.card.label, name, pinned, resolved)
        return self.made[name]

    def changed(self, base: str, changes: dict[str, Any], where: str) -> Entry:
        """`base` with other settings; the very same entry where they change nothing."""
        model, pinned = self.describe(base)
        settings = self.settings(model, merge(pinned, changes), where)
        changes = settings.model_dump(mode="json", include=set(changes))
        searched = self.study.tuning.trials and any(
            key in settings.card.search and key not in pinned for key in changes
        )
        shaped = self._by_shape(settings, pinned) != self._by_shape(settings, pinned | changes)
        if settings == self.named_settings(base) and not (searched or shaped):
            return self.named(base)
        name = _auto_name(base, changes)
        if name not in self.made:
            self._make(name, name, model, merge(pinned, changes), settings)
        return self.made[name]

    def _make(
        self, name: str, label: str, model: str, pinned: dict[str, Any], settings: Settings
    ) -> None:
        if name in self._making:
            raise UserError(f"Model '{name}' is among its own members; take it out of them.")
        self._making.append(name)
        for member in settings.parents():
            self.check_name(member, f"params.{name}")
            self.check_fitted(member, f"params.{name}")
            if reason := self.unsupported_reason(member):
                raise UserError(
                    f"Model '{member}', which '{name}' reads, cannot run on '{self.dataset.name}': "
                    f"{reason}."
                )
        members = {member: self.named(member) for member in settings.parents()}
        tuned = bool(self.study.tuning.trials and set(settings.card.search) - set(pinned))
        follows = self.named(model) if tuned and name != model else None
        by_shape = self._by_shape(settings, pinned)
        self.made[name] = Entry(
            name, label, model, settings, sorted(pinned), members, tuned, follows, by_shape
        )
        self._making.pop()
