"""Where the lab folder is, and where things are in it."""

import os
from dataclasses import dataclass
from pathlib import Path

from rig.session.setup import Setup


@dataclass(frozen=True)
class LabFolder:
    path: Path

    @classmethod
    def find(cls, given: Path | None = None) -> "LabFolder":
        """`--lab`, else RIG_LAB, else a folder in the user's documents."""
        if chosen := given or os.environ.get("RIG_LAB"):
            return cls(Path(chosen).expanduser())
        from platformdirs import user_documents_path

        return cls(user_documents_path() / "Rig")

    @property
    def protocols(self) -> Path:
        return self.path / "protocols"

    @property
    def boxes(self) -> Path:
        return self.path / "boxes"

    @property
    def mice(self) -> Path:
        return self.path / "mice"

    def session_folder(self, setup: Setup) -> Path:
        name = f"{setup.started:%Y-%m-%d_%H%M%S}_{setup.task.protocol.name}_{setup.id[:4]}"
        return self.path / "sessions" / setup.subject / name
