"""A box's self-test: the board by itself, and then each port with the user."""

from collections.abc import Iterable

from PyQt5.QtWidgets import QWidget

from rig.errors import RigError
from rig.gui.base import words
from rig.gui.base.table import Marked, Table
from rig.gui.base.theme import Tone
from rig.gui.base.widgets import STRETCH, Notice, Text, button, card, row
from rig.gui.boxes.jobs import JobDialog
from rig.gui.context import Context
from rig.lab.connection import Connection
from rig.lab.upkeep import doctor
from rig.lab.upkeep.doctor import Finding, PortTest
from rig.units import counted

_VERDICTS: dict[str, tuple[str, Tone]] = {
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
                    Marked(*_VERDICTS[each.status]),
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
        self.bar.words = "Waiting for the poke"
        self.table, self.notice = Findings("Nothing is tested yet."), Notice()
        self.guide = Text(pixels=15, wrap=True)
        self.ok = button("&Test the board", self._test_board, main=True)
        self.ports = button("Test the &ports", self._next_port, main=True)
        self.yes = button("&Yes", lambda: self._answer(True))
        self.no = button("&No", lambda: self._answer(False))
        buttons = row(self.ok, self.ports, self.yes, self.no, STRETCH)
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
        for each in (self.ok, self.ports, self.yes, self.no):
            each.setVisible(each in buttons)
            each.setEnabled(each in buttons)
        if buttons:
            buttons[0].setFocus()

    def _test_board(self) -> None:
        lab, bench = self.context.lab, self.context.bench

        def test() -> tuple[Connection, list[Finding]]:
            to = bench.connect(lab, self._box)
            return to, doctor.check_box(lab, to)

        self.findings = []
        self.notice.say("")
        self._ask("Testing the board, its link and its beams. This takes about five seconds…")
        self.when_ready(test, self._board_tested, self._failed)

    def _board_tested(self, result: tuple[Connection, list[Finding]]) -> None:
        self._to, self.findings = result
        self._ports = list(self._to.box.file.ports) if self.findings[0].status == "ok" else []
        if self._ports:
            self._ask("Next, each port lights up in turn, and gives a few drops.", self.ports)
        else:
            self._conclude()

    def _next_port(self) -> None:
        if not self._ports:
            self._conclude()
            return
        lab, port = self.context.lab, self._ports.pop(0)
        self._ask("")
        self.when_ready(lambda: doctor.port_test(lab, self._to, port), self._run, self._failed)

    def _run(self, test: PortTest) -> None:
        self._test = test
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
        self.findings.append(self._test.answered(self._parts.pop(0), seen))
        if self._parts:
            self._ask(self._test.questions[self._parts[0]], self.yes, self.no)
        else:
            self._next_port()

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
