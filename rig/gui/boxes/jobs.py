"""Dialogs that run jobs on boards, with a countdown and a way to stop."""

from collections.abc import Callable, Sequence
from typing import Any

from PyQt5.QtCore import QTimer
from PyQt5.QtWidgets import QCheckBox, QProgressBar, QWidget

from rig.errors import InputError, RigError
from rig.gui.base import words
from rig.gui.base.dialogs import Dialog
from rig.gui.base.widgets import STRETCH, Text, button, column, row
from rig.gui.base.work import Failed, Latest
from rig.gui.context import Context
from rig.lab.board_jobs import Job
from rig.lab.records.dry_box_signs import Follower

_LOOK_MS = 200
_STEPS = 1000


class JobBar(QWidget):
    """It shows only while a job runs."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.words, self.stopped = "Water is running", False
        self._context, self._jobs = context, list[tuple[Job, Follower]]()
        self.text, self._bar = Text(bold=True), QProgressBar()
        self._bar.setRange(0, _STEPS)
        self._bar.setTextVisible(False)
        self.stop_button = button("St&op", self.stop, main=True)
        self.setLayout(row((column(self.text, self._bar, gap=4), 1), self.stop_button, gap=14))
        self._looks = Latest(context.work, self, self._show, lambda _: None)
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._look)
        self.hide()

    @property
    def running(self) -> bool:
        return bool(self._jobs)

    def run(
        self, job: Job, run: Callable[[], Any], done: Callable[[Any], object], failed: Failed
    ) -> None:
        """`run` is what runs this job."""

        def over(tell: Callable[[Any], object], what: object) -> None:
            self._jobs = [each for each in self._jobs if each[0] is not job]
            self._context.jobs = [each for each in self._context.jobs if each is not job]
            if not self._jobs:
                self._timer.stop()
                self.hide()
            tell(what)

        self.stopped = False
        self._jobs = [*self._jobs, (job, Follower(job.folder))]
        self._context.jobs.append(job)
        self._context.change(
            self, run, lambda result: over(done, result), lambda e: over(failed, e)
        )
        self._show((job.duration_s, job.duration_s))
        self._timer.start(_LOOK_MS)
        self.show()
        self.stop_button.setFocus()

    def stop(self) -> None:
        self.stopped = True
        for job, _ in self._jobs:
            job.stop()

    def _look(self) -> None:
        def look(jobs: list[tuple[Job, Follower]]) -> tuple[float, float]:
            for _, follower in jobs:
                follower.catch_up()
            return max((job.left_s(follower.summary), job.duration_s) for job, follower in jobs)

        jobs = self._jobs
        self._looks.run(lambda: look(jobs))

    def _show(self, times: tuple[float, float]) -> None:
        left_s, whole_s = times
        self.text.setText(f"{self.words}: {words.clock(left_s + 0.99)} left")
        self._bar.setValue(round(_STEPS * (1 - left_s / whole_s)))


class JobDialog(Dialog):
    """It leaves the rest of the window usable. Closing it stops its job."""

    def __init__(self, context: Context, parent: QWidget, heading: str, width: int) -> None:
        super().__init__(context, parent, heading, width)
        self.bar, self.close_button = JobBar(context), button("Close", self.reject)
        self.closed = False

    def reject(self) -> None:
        self.bar.stop()
        self.closed = True
        self.hide()
        self._leave()

    def _leave(self) -> None:
        """It stays, unseen, until it has heard the end of its job."""
        if self.bar.running:
            QTimer.singleShot(_LOOK_MS, self._leave)
        else:
            self.done(self.Rejected)

    def when_ready(
        self, prepare: Callable[[], Any], then: Callable[[Any], object], failed: Failed
    ) -> None:
        """Finding a board takes a moment, in which the user may have closed the dialog."""

        def refused(error: RigError) -> None:
            if not self.closed:
                failed(error)

        self.context.work.run(self, prepare, lambda made: self.closed or then(made), refused)


class ValveTicks(QWidget):
    def __init__(self, ports: Sequence[str]) -> None:
        super().__init__()
        self.ticks = {port: QCheckBox(port) for port in ports}
        for tick in self.ticks.values():
            tick.setChecked(True)
        self.setLayout(row(Text("Valves"), *self.ticks.values(), STRETCH, gap=12))

    def chosen(self) -> list[str]:
        if ports := [port for port, tick in self.ticks.items() if tick.isChecked()]:
            return ports
        raise InputError("Tick at least one valve.")
