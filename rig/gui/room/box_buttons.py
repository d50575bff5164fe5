"""The buttons that suit a box as it stands. Its tile and its own view both have them."""

from pathlib import Path

from PyQt5.QtCore import QTimer
from PyQt5.QtWidgets import QWidget

from rig.gui.base.widgets import button, row
from rig.gui.context import Context
from rig.gui.live.status import Caption
from rig.gui.room import actions
from rig.gui.room.start import StartDialog
from rig.gui.welfare.forms import ask_swap
from rig.gui.welfare.top_up import ask_top_up
from rig.lab.monitor.survey import SurveyedBox
from rig.lab.welfare.water import millilitres

_PAINTED_MS = 300  # reading the protocol holds up this thread, so the view is painted first


class BoxButtons(QWidget):
    def __init__(self, context: Context, *, few: bool = False) -> None:
        """With `few`, as on a tile, only those that come next in an ordinary day."""
        super().__init__()
        self._few = few
        self._blocks: tuple[Path | None, list[str]] = (None, [])  # of the session in that folder
        self.next_block = button("Next block…", self._next_block)
        self.swap = button("Swap…", lambda: ask_swap(context, self, self._subject))
        self._context, self._place, self._subject = context, SurveyedBox("", ""), ""
        self.top_up = button(
            "Top up…", lambda: ask_top_up(context, self, [self._subject]), main=True
        )
        self.dismiss = button("Dismiss…", self._dismiss)
        self.resume = button("Resume…", self._resume, main=True)
        self.stop = button("Stop…", lambda: actions.ask_to_stop(context, self, [self._place]))
        self.start = button("Start…", self._start, main=True)
        usual = (self.top_up, self.dismiss, self.resume, self.stop, self.start)
        self.setLayout(row(self.next_block, self.swap, *usual, gap=6))

    def put(self, place: SurveyedBox, status: Caption) -> None:
        self._place, self._subject = place, status.subject
        animal, claim = self._context.survey.animals.get(status.subject), place.claim
        if due_ul := animal.due_ul if animal and not claim else 0:
            self.top_up.setText(f"Top up {millilitres(due_ul)}…")
        if status.live and not self._few and place.folder != self._blocks[0]:
            self._blocks = (place.folder, [])
            QTimer.singleShot(_PAINTED_MS, self._find_blocks)
        for each, wanted in (
            (self.next_block, status.live and self._blocks[1]),
            (self.swap, animal and not self._few),
            (self.top_up, due_ul),
            (self.dismiss, claim and not place.running),
            (self.resume, claim and claim.state == "cut off"),
            (self.stop, place.running),
            (self.start, place.is_box and not claim and not (due_ul and self._few)),
        ):
            if each.isHidden() == bool(wanted):
                if each.hasFocus():  # or Qt moves it on to another box's button
                    self.parentWidget().setFocus()
                each.setVisible(bool(wanted))

    def _find_blocks(self) -> None:
        folder = self._blocks[0]

        def found(names: list[str]) -> None:
            if folder == self._blocks[0]:
                self._blocks = (folder, names)  # the session's next news shows the button

        if folder:
            self._context.work.run(self, lambda: actions.blocks_in(folder), found, lambda _: None)

    def _next_block(self) -> None:
        folder, names = self._blocks
        if folder:
            actions.ask_next_block(self._context, self, folder, names)

    def _start(self) -> None:
        StartDialog(self._context, self, self._place.box).open()

    def _resume(self) -> None:
        if self._place.claim:
            actions.ask_to_resume(self._context, self, self._place.claim)

    def _dismiss(self) -> None:
        if self._place.claim:
            actions.ask_to_dismiss(self._context, self, self._place.claim)
