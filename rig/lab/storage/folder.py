"""Where the lab folder is, and where things are in it."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from rig.system.cloud_folders import cloud_service

if TYPE_CHECKING:
    from rig.session.setup import Setup

TEST = "test"  # the subject that needs no record and never enters one


@dataclass(frozen=True)
class LabFolder:
    path: Path

    @classmethod
    def find(cls, given: Path | None = None) -> "LabFolder":
        """`--lab`, else RIG_LAB, else a folder in the user's documents.

        A new lab is kept out of documents that are in the cloud, and goes in the home folder.
        """
        if chosen := given or os.environ.get("RIG_LAB"):
            return cls(Path(chosen).expanduser().resolve())
        from platformdirs import user_documents_path

        usual = (user_documents_path() / "Rig").resolve()
        apart = cls((Path.home() / "Rig").resolve())
        if cloud_service(usual) and (apart.database.exists() or not cls(usual).database.exists()):
            return apart
        return cls(usual)

    @cached_property
    def database(self) -> Path:
        return self.path / "lab.sqlite"

    @property
    def settings(self) -> Path:
        return self.path / "lab.yaml"

    @property
    def curriculum(self) -> Path:
        return self.path / "curriculum.yaml"

    @property
    def curricula(self) -> Path:
        return self.path / "curricula"

    @property
    def protocols(self) -> Path:
        return self.path / "protocols"

    @property
    def boxes(self) -> Path:
        return self.path / "boxes"

    @property
    def mice(self) -> Path:
        return self.path / "mice"

    @property
    def sessions(self) -> Path:
        """Only those that count in a subject's records."""
        return self.path / "sessions"

    @property
    def unrecorded(self) -> Path:
        """Sessions on real boards that count for nobody."""
        return self.path / "unrecorded"

    @property
    def elsewhere(self) -> Path:
        """In a backup, the sessions that were run with --out."""
        return self.path / "elsewhere"

    @property
    def upkeep(self) -> Path:
        """The journals of flushes, calibrations and self-tests, and the doctor's reports."""
        return self.path / "upkeep"

    @property
    def running(self) -> Path:
        return self.path / ".running"

    @property
    def sharing(self) -> Path:
        """This computer's link to a shared colony. It holds a password, and is never copied."""
        return self.path / ".sharing"

    @property
    def colony_url(self) -> Path:
        return self.sharing / "url"

    @property
    def colony_view(self) -> Path:
        return self.sharing / "view.json"

    @property
    def set_aside(self) -> Path:
        """Versions of shared files that lost to another computer's."""
        return self.path / "set-aside"

    @property
    def alerts(self) -> Path:
        """It holds secrets, so it never leaves this computer."""
        return self.path / "alerts.yaml"

    @property
    def watch(self) -> Path:
        """What has been sent, and the page's password. It never leaves this computer either."""
        return self.path / ".watch"

    @property
    def rebuilding(self) -> Path:
        """It exists from the start of a rebuild to its end."""
        return self.path / ".rebuilding"

    @property
    def has_subjects(self) -> Path:
        """It exists once there is a subject, so that a lost database never passes for a new lab."""
        return self.path / ".has-subjects"

    def session_folder(self, setup: "Setup", *, recorded: bool = False) -> Path:
        apart = self.path / "simulated" if setup.simulated else self.unrecorded
        return (self.sessions if recorded else apart) / setup.subject / folder_name(setup)

    def stored(self, path: Path) -> str:
        """A path as it is kept, so that the lab folder can be moved; `self.path / it` undoes it."""
        path = path.absolute()
        for each in (path, path.resolve()):
            if ".." not in each.parts and each.is_relative_to(self.path):
                return each.relative_to(self.path).as_posix()
        return str(path.resolve())


def folder_name(setup: "Setup") -> str:
    return f"{setup.started:%Y-%m-%d_%H%M%S}_{setup.task.protocol.name}_{setup.id[:4]}"
