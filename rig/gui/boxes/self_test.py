"""A box's self-test: the board by itself, and then each port and device with the user."""

from collections.abc import Iterable

from PyQt5.QtWidgets import QWidget

from rig.errors import RigError
from rig.gui.base import words
from rig.gui.base.table import Marked, Table
from rig.gui.base.theme import Tone
from rig.gui.base.widgets import STRETCH, Notice, Text, button, card, row
from rig.gui.boxes.jobs import JobDialog
from rig.gui.context import Context
from rig.lab.board_jobs import Job
from rig.lab.connection import Connection
from rig.lab.upkeep import doctor
from rig.lab.upkeep.device_checks import Tryout, tryouts
from rig.lab.upkeep.doctor import PortTest
from rig.lab.upkeep.findings import Finding
from rig.units import counted

VERDICTS: dict[str, tuple[str, Tone]] = {
    "ok": ("OK", "good"),
    "warn": ("Look", "warn"),
    "fail": ("Failed", "bad"),
    "skipped": ("Skipped", "plain"),
}


class Findings(Table):
    def __init__(self, empty: str) -> None:
        super().__init__("Findings", ("Result", "Check", "What was found"), empty, wrap=True)

    def put(self, findings: Iterable[Finding], *, with_box: bool = False) -> None:
        self.fill(
            {
                str(number): (
                    Marked(*VERDICTS[each.status]),
                    f"{each.box if with_box else ''} {each.check}".strip(),
                    words.sentence(words.told(each)),
                )
                for number, each in enumerate(findings)
            }
        )


class SelfTestDialog(JobDialog):
    def __init__(self, context: Context, parent: QWidget, box: str) -> None:
        super().__init__(context, parent, f"Self-test of {box}", 820)
        self._box, self.findings = box, list[Finding]()
        self._to: Connection
        self._test: PortTest
        self._ports: list[str] = []  # yet to test
        self._parts: list[str] = []  # of this port, yet to ask about
        self._tryouts: list[Tryout] = []  # the first is under way, once the ports are done
        self.table, self.notice = Findings("Nothing is tested yet."), Notice()
        self.guide = Text(pixels=15, wrap=True)
        self.ok = button("&Test the board", self._test_board, main=True)
        self.ports = button("Test the &ports", self._next_port, main=True)
        self.yes = button("&Yes", lambda: self._answer(True))
        self.no = button("&No", lambda: self._answer(False))
        self.go = button("&Go ahead", self._try, main=True)
        self.skip = button("&Skip it", self._skip)
        self._buttons = (self.ok, self.ports, self.yes, self.no, self.go, self.skip)
        buttons = row(*self._buttons, STRETCH)
        self.lay_out(
            card(self.guide, self.bar, buttons),
            (self.table, 1),
            self.notice,
            row(STRETCH, self.close_button),
        )
        self.resize(820, 600)
        self._ask("Take the animal out. The first part gives no water, and needs no help.", self.ok)

    def _ask(self, guide: str, *buttons: QWidget) -> None:
        self.guide.setText(guide)
        self.table.put(self.findings)
        self.table.scrollToBottom()
        if buttons:
            buttons[0].show()
        (buttons[0] if buttons else self.table).setFocus()
        for each in self._buttons:
            each.setVisible(each in buttons)
            each.setEnabled(each in buttons)
        if buttons:
            buttons[0].setFocus()

    def _test_board(self) -> None:
        lab, bench = self.context.lab, self.context.bench

        def test() -> tuple[Connection, list[Finding], list[Tryout]]:
            to = bench.connect(lab, self._box)
            return to, doctor.check_box(lab, to), tryouts(to.box)

        self.findings = []
        self.notice.say("")
        self._ask(
            "Testing the board, its link, its beams and its devices. This takes some seconds…"
        )
        self.when_ready(test, self._board_tested, self._failed)

    def _board_tested(self, result: tuple[Connection, list[Finding], list[Tryout]]) -> None:
        self._to, self.findings, self._tryouts = result
        self._ports = list(self._to.box.file.ports)
        if self.findings[0].status != "ok":
            self._conclude()
        elif self._ports:
            self._ask("Next, each port lights up in turn, and gives a few drops.", self.ports)
        else:
            self._offer_tryout()

    def _next_port(self) -> None:
        if not self._ports:
            self._offer_tryout()
            return
        lab, port = self.context.lab, self._ports.pop(0)
        self._ask("")
        self.when_ready(lambda: doctor.port_test(lab, self._to, port), self._run, self._failed)

    def _run(self, test: PortTest) -> None:
        self._test, self.bar.words = test, "Waiting for the poke"
        finger = " Here, a simulated finger does." * self.context.bench.simulated
        self._ask(test.instruction + finger)
        self.bar.run(test.job, test.run, self._poked, self._failed)

    def _poked(self, beam: Finding) -> None:
        self.findings.append(beam)
        if beam.status == "skipped":
            self._conclude()
        else:
            self._parts = list(self._test.questions)
            self._ask(self._test.questions[self._parts[0]], self.yes, self.no)

    def _answer(self, seen: bool) -> None:
        if not self._parts:
            self._tried(self._tryouts[0].answered(self._box, seen))
            return
        self.findings.append(self._test.answered(self._parts.pop(0), seen))
        if self._parts:
            self._ask(self._test.questions[self._parts[0]], self.yes, self.no)
        else:
            self._next_port()

    def _offer_tryout(self) -> None:
        if self._tryouts and not self.closed:
            self._ask(f"Next: {self._tryouts[0].instruction}", self.go, self.skip)
        else:
            self._conclude()

    def _skip(self) -> None:
        self._tried(self._tryouts[0].finding(self._box, "skipped", "it was left out"))

    def _try(self) -> None:
        lab, test = self.context.lab, self._tryouts[0]

        def run(job: Job) -> None:
            self.bar.run(job, lambda: test.run(job), self._tried, self._failed)

        self.bar.words = "Testing"
        self._ask(test.instruction)
        self.when_ready(lambda: test.job(lab, self._to), run, self._failed)

    def _tried(self, found: Finding | None) -> None:
        if not found:
            self._ask(self._tryouts[0].question, self.yes, self.no)
            return
        self.findings.append(found)
        self._tryouts.pop(0)
        self._offer_tryout()

    def _failed(self, error: RigError) -> None:
        self.findings.append(Finding(self._box, "board", "fail", words.told(error)))
        self._conclude()

    def _conclude(self) -> None:
        statuses = [each.status for each in self.findings]
        verdict = "Nothing failed."
        if "fail" in statuses:
            verdict = f"{counted(statuses.count('fail'), 'check')} failed."
        elif "skipped" in statuses:
            verdict = "The test was not finished."
        self._ask(verdict, self.ok)
        self.close_button.setFocus()
        lab, findings = self.context.lab, list(self.findings)
        self.context.work.run(
            self,
            lambda: doctor.write_report(lab, findings),
            lambda path: self.notice.say(
                f"The report is in the lab folder: {lab.folder.stored(path)}"
            ),
            self.notice.refuse,
        )
