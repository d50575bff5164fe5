"""The lab's notes, questions and refusals, and the user's answers to them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TypeVar

from PyQt5.QtWidgets import QCheckBox, QWidget

from rig.errors import RigError
from rig.gui.base import words
from rig.gui.base.theme import Tone
from rig.gui.base.widgets import (
    Notice,
    clear,
    column,
    entry,
    holder,
    row,
    scrolled,
    tab_in_reading_order,
)
from rig.lab.concerns import NO_ANSWERS, Answers, Concern, Level, Unsettled

T = TypeVar("T")

_TONES: dict[Level, Tone] = {"refuse": "bad", "confirm": "warn", "override": "bad", "note": "warn"}
_LIGHT = "light"  # the one note that is about an animal's health, and so is not blue
_MOST_APART = 3  # more questions than this, as for a whole cage, share one tick
_MANY_PX = 96


@dataclass(frozen=True)
class Replies:
    """A reply holds for the very words that the user read, and for no other question."""

    agreed: frozenset[Concern]
    reason: str

    def given_to(self, action: Callable[[Answers], T]) -> T:
        try:
            return action(NO_ANSWERS)
        except Unsettled as error:
            if not self.agreed.issuperset(error.concerns):
                raise
            keys = {each.key for each in error.concerns}
        return action(Answers(keys, override=self.reason))


class Concerns(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.shown: list[Concern] = []
        self.ticks: dict[Concern, QCheckBox] = {}
        self.reason = entry("Reason", hint="To run it anyway, type the reason. It goes on record.")
        self._list, self._notes = column(gap=4), Notice()
        self.setLayout(column(self._list, self.reason, self._notes, gap=4))
        self.hide()

    def replies(self) -> Replies:
        reason = self.reason.text().strip()
        agreed = {each for each, tick in self.ticks.items() if tick.isChecked()}
        agreed |= {each for each in self.shown if each.level == "override" and reason}
        return Replies(frozenset(agreed), reason)

    def put(self, concerns: Sequence[Concern]) -> None:
        concerns = sorted(dict.fromkeys(concerns), key=lambda each: list(_TONES).index(each.level))
        if concerns == self.shown:
            return
        agreed = self.replies().agreed
        self.shown, self.ticks = concerns, {}
        clear(self._list)
        plain = [each for each in concerns if each.level == "note" and each.kind != _LIGHT]
        self._notes.say("\n".join(map(words.told, plain)))
        asked = [each for each in concerns if each not in plain]
        for level, alike in groupby(asked, lambda each: each.level):
            together = list(alike)
            for group in [together] if len(together) > _MOST_APART else [[e] for e in together]:
                self._add(level, group, agreed)
        overrides = {each for each in concerns if each.level == "override"}
        if not overrides or not overrides <= agreed:
            self.reason.clear()
        self.reason.setVisible(bool(overrides))
        self.setVisible(bool(concerns))
        tab_in_reading_order(self.window())

    def _add(self, level: Level, group: list[Concern], agreed: frozenset[Concern]) -> None:
        """One notice for these, and one tick if they need it."""
        notice = Notice()
        shown: QWidget = notice
        if len(group) > 1:
            shown = scrolled(holder(column(notice)))
            shown.setFixedHeight(_MANY_PX)
        self._list.addLayout(line := row((shown, 1)))
        notice.say("\n".join(map(words.told, group)), _TONES[level], most=None)
        if level == "confirm":
            line.addWidget(tick := QCheckBox("Go on anyway"))
            tick.setAccessibleDescription(notice.text())
            tick.setChecked(agreed.issuperset(group))
            self.ticks |= dict.fromkeys(group, tick)

    def refuse(self, error: RigError) -> None:
        """Show why nothing was done, and put the cursor on the first thing to answer."""
        if not isinstance(error, Unsettled):
            self.put([Concern.from_error("refuse", "", error)])
            return
        self.put([*error.concerns, *(each for each in self.shown if each.level == "note")])
        waiting: list[QWidget] = [tick for tick in self.ticks.values() if not tick.isChecked()]
        if self.reason.isVisibleTo(self) and not self.reason.text().strip():
            waiting.append(self.reason)
        if waiting:
            waiting[0].setFocus()
