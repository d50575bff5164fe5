"""A session that is being set up: it is planned again as the user types, and at last started."""

import threading
from collections.abc import Callable
from pathlib import Path

from PyQt5.QtCore import QObject, QTimer, pyqtSignal

from rig.errors import RigError
from rig.gui.base.concerns import Concerns
from rig.gui.base.work import Latest
from rig.gui.context import Context
from rig.lab import planning, running
from rig.lab.concerns import Answers
from rig.lab.planning import Plan, Request

_TYPING_MS = 400


class Draft(QObject):
    planned = pyqtSignal(Plan)
    started = pyqtSignal(Path)
    refused = pyqtSignal()

    def __init__(
        self, context: Context, parent: QObject, read: Callable[[], Request | None]
    ) -> None:
        """`read` makes the request from the fields, and may raise `InputError`."""
        super().__init__(parent)
        self.concerns, self.starting = Concerns(), False
        self._context, self._read = context, read
        self._plans = Latest(context.work, self, self._show, self._show_error)
        self._wanted = False  # whether a plan that arrives is still news
        self._board = threading.Lock()  # a plan may listen at the port that a start must open
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self.replan)

    def replan_soon(self) -> None:
        self._timer.start(_TYPING_MS)

    def replan(self) -> None:
        lab, bench = self._context.lab, self._context.bench

        def plan(request: Request) -> Plan:
            with self._board:
                return planning.plan(lab, bench.completed(lab, request))

        if not self.starting and (request := self._request()):
            self._wanted = True
            self._plans.run(lambda: plan(request))

    def start(self) -> None:
        lab, bench, replies = self._context.lab, self._context.bench, self.concerns.replies()

        def launch(asked: Request) -> Path:
            request = bench.completed(lab, asked)

            def attempt(answers: Answers) -> Path:
                running.prepare(lab, request, answers)  # it refuses sooner than a new process
                return bench.launch(lab, request, answers)

            with self._board:
                return replies.given_to(attempt)

        if request := self._request():
            self.starting = True
            self._context.change(self, lambda: launch(request), self._on_start, self._on_refusal)
        else:
            self.refused.emit()

    def _request(self) -> Request | None:
        self._timer.stop()
        self._wanted = False
        try:
            request = self._read()
        except RigError as error:
            self.concerns.refuse(error)
            return None
        if not request:
            self.concerns.put([])
        return request

    def _show(self, plan: Plan) -> None:
        if self._wanted:
            self.concerns.put(plan.concerns)
            self.planned.emit(plan)

    def _show_error(self, error: RigError) -> None:
        if self._wanted:
            self.concerns.refuse(error)

    def _on_start(self, folder: Path) -> None:
        self.starting = False
        self.started.emit(folder)

    def _on_refusal(self, error: RigError) -> None:
        self.starting = False
        self.concerns.refuse(error)
        self.refused.emit()
