"""The foot of the window in a lab that shares its colony: the last exchange, and what to settle."""

from PyQt5.QtCore import QTimer
from PyQt5.QtWidgets import QWidget

from rig.errors import RigError
from rig.gui.base import words
from rig.gui.base.dialogs import Field, Form, Values
from rig.gui.base.widgets import Chip, Line, button, row
from rig.gui.base.work import Latest
from rig.gui.context import Context
from rig.lab.concerns import Answers
from rig.lab.records.colony_state import ColonyState, colony_state, span
from rig.lab.sharing import clashes, shared_files
from rig.lab.sharing.exchange import exchange, one_at_a_time
from rig.units import counted

_LOOK_MS = 2000
_MOST_ASKED = 8  # clashes at a time
_LATER = ("", "Decide later")
_CLASH = (_LATER, ("same", "It is one animal"), ("rename", "They are two animals"))
_FILE = (_LATER, ("keep", "The file in this lab folder is right now"))


class ColonyBar(QWidget):
    """It is hidden in a lab that has joined no colony."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._state: ColonyState | None = None
        self.chip, self.text = Chip(), Line()
        self.setLayout(row(self.chip, (self.text, 1), button("Colony…", self._open)))
        self.layout().setContentsMargins(14, 0, 14, 6)
        self.hide()
        self._looks = Latest(context.work, self, self._show, self._cannot_tell)
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._look)
        self._timer.start(_LOOK_MS)
        self._look()

    def _look(self) -> None:
        lab = self._context.lab
        self._looks.run(lambda: colony_state(lab))

    def _show(self, state: ColonyState | None) -> None:
        self._state = state
        self.setVisible(state is not None)
        if not state:
            return
        if state.clashes:
            self.chip.say(f"{counted(len(state.clashes), 'id')} to settle", "bad")
        elif not state.fresh:
            self.chip.say("Out of touch", "warn")
        elif state.file_conflicts:
            self.chip.say(f"{counted(len(state.file_conflicts), 'file')} to settle", "warn")
        else:
            self.chip.say("In touch", "good")
        self.text.setText(f"{state.summary} {words.sentence(state.error) if state.error else ''}")

    def _cannot_tell(self, error: RigError) -> None:
        self.chip.say("Unknown", "bad")
        self.text.setText(words.told(error))

    def _open(self) -> None:
        if not (state := self._state):
            return
        clashing = dict(list(state.clashes.items())[:_MOST_ASKED])
        fields = []
        for name, theirs in clashing.items():
            fields += [
                Field(f"clash {name}", name, help=f"The colony's: {theirs}.", choices=_CLASH),
                Field(f"id {name}", f"New id for {name}", hint="Only if they are two animals"),
            ]
        for name, conflict in state.file_conflicts.items():
            fields.append(Field(f"file {name}", name, help=f"It {conflict}.", choices=_FILE))

        def settle(values: Values, _: Answers) -> None:
            lab = self._context.lab
            still = now.clashes if (now := colony_state(lab)) else {}  # this may be a second try
            for name in (each for each in clashing if each in still):
                if values[f"clash {name}"] == "same":
                    clashes.same_animal(lab, name)
                elif values[f"clash {name}"] == "rename":
                    clashes.rename(lab, name, values[f"id {name}"])
            for name in (each for each in state.file_conflicts if values[f"file {each}"]):
                with one_at_a_time(lab):
                    shared_files.keep(lab, name)
            exchange(lab)

        Form(
            self._context,
            self,
            "The colony",
            "Settle" if fields else "Exchange now",
            settle,
            fields,
            about=_about(state),
            done=lambda _: self._look(),
            signed=bool(fields),
        ).open()


def _about(state: ColonyState) -> str:
    lines = [f"This lab shares its records through {state.server}.", state.summary]
    for each in state.others:
        running = "".join(f", running {e.subject} in {e.box}" for e in each.running)
        lines.append(f"{each.name}: heard {span(each.silent_s + (state.age_s or 0))} ago{running}.")
    if state.clashes:
        lines += ["", "The colony also has an animal with each id below. Is it the same one?"]
    return "\n".join(lines)
