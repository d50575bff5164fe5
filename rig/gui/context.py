"""What every page works with: the lab, its boards, the news from it, and threads for slow work."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Protocol, TypeVar

import msgspec
from PyQt5.QtCore import QObject, pyqtSignal

from rig.errors import InputError
from rig.gui.base.work import Failed, Work
from rig.gui.live.feed import Snapshot
from rig.gui.live.watchers import Watchers
from rig.lab.lab import Lab, login_name
from rig.lab.monitor.status import BoxStatus, status_of
from rig.lab.monitor.survey import Survey, SurveyedBox
from rig.lab.monitor.vitals import Vitals
from rig.lab.room_boards import RoomBoards
from rig.session import control
from rig.session.commands import Command

T = TypeVar("T")


class Stoppable(Protocol):
    """Work on a board that the window has started."""

    def stop(self) -> None:
        """End it soon, from any thread."""


class Context(QObject):
    """What the pages of one window share."""

    user_changed = pyqtSignal()
    user_needed = pyqtSignal()  # something is to go on record, and nobody has given their name

    def __init__(self, lab: Lab, bench: RoomBoards, *, named: bool = True) -> None:
        """Unless it is `named`, the lab's user is only a login, which a whole shift may share."""
        super().__init__()
        self.lab, self.bench = lab, bench
        self.user = lab.user if named else ""
        self.work, self.watchers = Work(), Watchers(lab)
        self.jobs: list[Stoppable] = []  # flushes and the like, which end with the window

    @property
    def survey(self) -> Survey:
        """The latest survey of the lab."""
        return self.watchers.survey

    def snapshot(self, place: SurveyedBox) -> Snapshot | None:
        """The latest news from this box's journal, if it has been read."""
        return self.watchers.snapshots.get(place.folder) if place.folder else None

    def status(self, place: SurveyedBox) -> BoxStatus:
        """The monitor's verdict on a box, by the latest news."""
        snapshot = self.snapshot(place)
        # A journal that has yet to be read is not silent.
        vitals = snapshot.vitals if snapshot else Vitals(silent_s=0.0)
        return status_of(place, vitals, self.lab.now())

    def set_user(self, name: str) -> None:
        """Name who is at work, for the records, or with "" nobody."""
        self.user = name
        self.lab = replace(self.lab, user=name or login_name())
        self.user_changed.emit()

    def change(
        self,
        owner: QObject,
        job: Callable[[], T],
        done: Callable[[T], object],
        failed: Failed,
        *,
        signed: bool = True,
    ) -> None:
        """As `Work.run`, for a job after which the records should be read again.

        One that is `signed` goes on record under a name, and is refused until there is one.
        """
        if signed and not self.user:
            failed(InputError("Nothing was done yet. Say who you are, then try again."))
            self.user_needed.emit()
            return

        def and_look() -> T:
            try:
                return job()
            finally:
                self.watchers.look_again()

        self.work.run(owner, and_look, done, failed)

    def tell(self, folder: Path, command: Command) -> str:
        """Send a command to a session and wait for its answer, so not in the GUI thread."""
        return control.tell(folder, msgspec.structs.replace(command, by=self.lab.user))

    def close(self) -> None:
        """End the window's jobs and threads. Sessions go on."""
        for job in self.jobs:
            job.stop()
        self.work.close()
        self.watchers.close()
