"""An entry for a table of scores or rankings that was made elsewhere."""

from pathlib import Path
from typing import ClassVar

from pydantic import Field

from listlab.config.settings import Card, Settings


class ImportedSettings(Settings):
    card: ClassVar[Card] = Card(
        "Imported", implementation="scores:Imported", name="imported", imported=True
    )
    path: str | None = Field(
        None, description="The table of list, item and score or rank. It may hold {seed}."
    )

    def depends_on_seed(self) -> bool:
        return "{seed}" in (self.path or "")

    def table(self, seed: int) -> Path:
        return Path((self.path or "").replace("{seed}", str(seed))).expanduser()
