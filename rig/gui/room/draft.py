"""A session that is being set up: it is planned again as the user types, and at last started."""

import threading
from collections.abc import Callable
from pathlib import Path

from PyQt5.QtCore import QObject, QTimer, pyqtSignal

from rig.errors import RigError
from rig.gui.base.concerns import Concerns
from rig.gui.base.work import Latest
from rig.gui.context import Context
from rig.gui.welfare.standing import StandingList
from rig.lab import planning, running
from rig.lab.concerns import Answers, Concern
from rig.lab.planning import Plan, Request

_TYPING_MS = 400


class Draft(QObject):
    planned = pyqtSignal(Plan)
    started = pyqtSignal(Path)
    refused = pyqtSignal()

    def __init__(
        self,
        context: Context,
        parent: QObject,
        read: Callable[[], Request | None],
        *,
        one_of_many: bool = False,
    ) -> None:
        """`read` makes the request from the fields, and may raise `InputError`.

        As `one_of_many`, it leaves the concerns about the whole lab to its dialog.
        """
        super().__init__(parent)
        self._one_of_many = one_of_many
        self.concerns, self.starting = Concerns(), False
        self.standing = StandingList(context, most=2)
        self._context, self._read = context, read
        self._tried = ""  # the subject that was last refused a start
        self._subject = ""
        self._begun = False
        self._plans = Latest(context.work, self, self._show, self._show_error)
        self._wanted = False  # whether a plan that arrives is still news
        self._board = threading.Lock()  # a plan may listen at the port that a start must open
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self.replan)
        self._seen: object = None  # how the subject stood when it was last planned
        context.watchers.surveyed.connect(self._on_survey)

    def replan_soon(self) -> None:
        self._timer.start(_TYPING_MS)

    def replan(self) -> None:
        lab, bench = self._context.lab, self._context.bench

        def plan(request: Request) -> Plan:
            with self._board:
                return planning.plan(lab, bench.completed(lab, request))

        if not self.starting and (request := self._request()):
            self._wanted = True
            self._seen = self._how_it_stands()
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
            self._tried = request.subject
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
        subject = request.subject if request else ""
        if subject != self._subject or not request:
            self._subject = subject
            self.concerns.put([])
            self.standing.put([])
        return request

    def _show(self, plan: Plan) -> None:
        if self._wanted:
            self.standing.put([e for e in plan.standing if e.subject or not self._one_of_many])
            self.concerns.put([each for each in plan.concerns if self._is_news(each, plan)])
            self.planned.emit(plan)

    def _is_news(self, concern: Concern, plan: Plan) -> bool:
        if concern.kind == "unweighed":  # it is about to be, on any ordinary morning
            return self._tried == self._subject
        if concern.kind == "light" and plan.weight and plan.weight.fact:
            return all(each.kind != "light" for each in plan.standing)
        return True

    def _how_it_stands(self) -> object:
        survey = self._context.survey
        if not (animal := survey.animals.get(self._subject)):
            return None
        is_elsewhere = any(each.subject == animal.id for each in survey.elsewhere)
        concerns = [each.fact for each in animal.concerns]
        return animal.standing.status, concerns, is_elsewhere, bool(survey.out_of_touch)

    def _on_survey(self) -> None:
        """Plan again once a concern is acknowledged, a bottle is off, or the colony has news."""
        if self._subject and not self._begun and self._how_it_stands() != self._seen:
            self.replan()

    def _show_error(self, error: RigError) -> None:
        if self._wanted:
            self.concerns.refuse(error)

    def _on_start(self, folder: Path) -> None:
        self.starting = False
        self._begun = True
        self.started.emit(folder)

    def _on_refusal(self, error: RigError) -> None:
        self.starting = False
        self.concerns.refuse(error)
        self.refused.emit()
