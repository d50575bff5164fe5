"""The acceptance test of a box's board: a minute with no animal and no water."""

from pathlib import Path

from PyQt5.QtCore import QTimer
from PyQt5.QtWidgets import QCheckBox, QProgressBar, QWidget

from rig.diagnosis.acceptance.procedure import Acceptance, AcceptanceStep
from rig.diagnosis.acceptance.trials import Cable
from rig.diagnosis.acceptance.verdicts import Checkpoint
from rig.errors import RigError
from rig.gui.base import words
from rig.gui.base.dialogs import Dialog
from rig.gui.base.widgets import STRETCH, Choice, Notice, Text, button, card, row
from rig.gui.boxes.self_test import Findings
from rig.gui.context import Context
from rig.lab.upkeep.acceptance import AcceptanceTest
from rig.lab.upkeep.findings import Finding

_LOOK_MS = 100
_STEPS = 1000
_ABOUT = (
    "Take the animal out. The test takes about a minute, and opens no valve. To test an input "
    "and an output too, join them with a BNC cable and choose it below."
)
_CABLES = [Cable(f"BNC{output}", f"BNC{input_}") for output in (1, 2) for input_ in (1, 2)]


class AcceptanceDialog(Dialog):
    """Asks what is plugged in, runs the test and shows its verdicts. Closing it stops the test."""

    def __init__(self, context: Context, parent: QWidget, box: str) -> None:
        super().__init__(context, parent, f"Acceptance test of {box}'s board", 820)
        self._box = box
        self._test: AcceptanceTest | None = None  # while it runs
        self._stage = AcceptanceStep("", 0.0)  # the test's thread replaces it
        self._is_closed = False
        self.guide = Text(_ABOUT, pixels=15, wrap=True)
        self.cable = Choice("BNC cable", ["none", *(f"from {each}" for each in _CABLES)])
        self.cable.setMinimumWidth(280)
        self.pull = QCheckBox("I will &pull the USB cable when asked")
        self.ok = button("&Start the test", self._start, main=True)
        self.stop = button("St&op", self._stop)
        self._bar = QProgressBar()
        self._bar.setRange(0, _STEPS)
        self._bar.setTextVisible(False)
        self.table = Findings("Nothing is tested yet.")
        self.notice = Notice()
        self.lay_out(
            card(
                self.guide,
                row(Text("BNC cable"), self.cable, self.pull, STRETCH, gap=12),
                row(self.ok, self.stop, (self._bar, 1), gap=12),
                gap=12,
            ),
            (self.table, 1),
            self.notice,
            row(STRETCH, button("Close", self.reject)),
        )
        self.resize(820, 660)
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._show_stage)
        self._enable()

    def reject(self) -> None:
        """Stop the test. The dialog stays, unseen, until the board is let go."""
        self._is_closed = True
        if self._test:
            self._test.stop()
            self.hide()
        else:
            super().reject()

    def _start(self) -> None:
        context = self.context
        lab = context.lab
        self._test = test = AcceptanceTest(
            lab,
            lambda: context.bench.connect(lab, self._box),
            cable=[None, *_CABLES][self.cable.currentIndex()],
            pull_cable=self.pull.isChecked(),
        )
        context.jobs.append(test)
        self._stage = AcceptanceStep("Looking for the board.", 0.0)
        self.notice.say("")
        self.table.put([])
        self._enable()
        self._timer.start(_LOOK_MS)
        context.change(self, lambda: test.run(self._note_stage), self._show_result, self._refused)

    def _stop(self) -> None:
        if self._test:
            self._test.stop()

    def _note_stage(self, stage: AcceptanceStep) -> None:
        self._stage = stage

    def _show_stage(self) -> None:
        self.guide.setText(self._stage.text)
        self._bar.setValue(round(_STEPS * self._stage.done))

    def _show_result(self, outcome: tuple[Acceptance, Path]) -> None:
        result, path = outcome
        self.table.put(map(self._finding, result.points))
        stored = self.context.lab.folder.stored(path)
        self.notice.say(f"The results, with no names in them, are in the lab folder: {stored}")
        self._finish(result.conclusion, result.is_complete)

    def _finding(self, point: Checkpoint) -> Finding:
        text = point.shown[0].upper() + point.shown[1:]
        return Finding(self._box, point.name, point.verdict, text, remedy=point.remedy)

    def _refused(self, error: RigError) -> None:
        self.notice.say(words.sentence(words.told(error)), "bad")
        self._finish(_ABOUT, False)

    def _finish(self, guide: str, is_complete: bool) -> None:
        self._timer.stop()
        self.context.jobs = [each for each in self.context.jobs if each is not self._test]
        self._test = None
        self.guide.setText(guide)
        self._bar.setValue(_STEPS * is_complete)
        self._enable()
        if self._is_closed:
            super().reject()

    def _enable(self) -> None:
        is_idle = self._test is None
        (self.ok if is_idle else self.stop).setEnabled(True)
        (self.ok if is_idle else self.stop).setFocus()
        (self.stop if is_idle else self.ok).setEnabled(False)
        for each in (self.cable, self.pull):  # a simulated box has no cables to handle
            each.setEnabled(is_idle and not self.context.bench.simulated)
