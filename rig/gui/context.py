"""What every page works with: the lab, its boards, the news from it, and threads for slow work."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import msgspec
from PyQt5.QtCore import QObject

from rig.gui.base.work import Failed, Work
from rig.gui.live.feed import Snapshot
from rig.gui.live.survey import Place, Survey
from rig.gui.live.watchers import Watchers
from rig.lab.board_jobs import Job
from rig.lab.lab import Lab, login_name
from rig.lab.room_boards import RoomBoards
from rig.session import control
from rig.session.commands import Command

T = TypeVar("T")


class Context:
    def __init__(self, lab: Lab, bench: RoomBoards) -> None:
        self.lab, self.bench = lab, bench
        self.work, self.watchers = Work(), Watchers(lab)
        self.jobs: list[Job] = []  # flushes and the like, which end with the window

    @property
    def survey(self) -> Survey:
        return self.watchers.survey

    def snapshot(self, place: Place) -> Snapshot | None:
        return self.watchers.snapshots.get(place.folder) if place.folder else None

    def set_user(self, name: str) -> None:
        self.lab = replace(self.lab, user=name.strip() or login_name())

    def change(
        self, owner: QObject, job: Callable[[], T], done: Callable[[T], object], failed: Failed
    ) -> None:
        """As `Work.run`, for a job after which the records should be read again."""

        def and_look() -> T:
            try:
                return job()
            finally:
                self.watchers.look_again()

        self.work.run(owner, and_look, done, failed)

    def tell(self, folder: Path, command: Command) -> str:
        """It blocks, so it is for a job."""
        return control.tell(folder, msgspec.structs.replace(command, by=self.lab.user))

    def close(self) -> None:
        """Sessions go on."""
        for job in self.jobs:
            job.stop()
        self.work.close()
        self.watchers.close()
