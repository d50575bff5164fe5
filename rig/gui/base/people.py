"""Who is at work: the name that goes on record, chosen from the lab's people."""

from PyQt5.QtWidgets import QApplication, QGridLayout, QPushButton, QWidget

from rig.gui.base.dialogs import Dialog
from rig.gui.base.widgets import STRETCH, Choice, Notice, Text, button, entry, row
from rig.gui.context import Context
from rig.lab.records import people

_NOBODY = ("", "Choose…")
_OTHER = ("\n", "Someone else…")  # no name has a line break
_ACROSS = 3


class WhoDialog(Dialog):
    """A button for each of the lab's people, and a field for a newcomer."""

    def __init__(self, context: Context, parent: QWidget) -> None:
        super().__init__(context, parent, "Who is at work?")
        self.name = entry("A new name", hint="A name that is not listed yet")
        self.notice = Notice()
        self.ok = button("&Add", self._add)
        self._listed = QGridLayout()
        self._buttons: dict[str, QPushButton] = {}
        about = "Your name goes on record with each weight, top-up and session."
        self.lay_out(
            Text(about, wrap=True),
            self._listed,
            row((self.name, 1), self.ok),
            self.notice,
            row(STRETCH, button("I am only looking", self.reject)),
        )
        self.name.setFocus()
        context.watchers.surveyed.connect(self._list)
        self._list()

    def _list(self) -> None:
        for name in self.context.survey.people:
            if name not in self._buttons:
                place = divmod(len(self._buttons), _ACROSS)
                self._buttons[name] = self._button_for(name)
                self._listed.addWidget(self._buttons[name], *place)

    def _button_for(self, name: str) -> QPushButton:
        return button(name.replace("&", "&&"), lambda: self._choose(name))

    def _add(self) -> None:
        lab, name = self.context.lab, self.name.text()
        self.context.change(
            self, lambda: people.add(lab, name), self._choose, self.notice.refuse, signed=False
        )

    def _choose(self, name: str) -> None:
        self.context.set_user(name)
        self.accept()


class UserChoice(Choice):
    """The name in the window's bar."""

    def __init__(self, context: Context) -> None:
        super().__init__("Your name")
        self._context = context
        self._day = context.survey.today
        self.setFixedWidth(140)
        self.setToolTip("This name goes on record with all that is done here.")
        self.activated.connect(self._on_pick)
        context.watchers.surveyed.connect(self._on_survey)
        context.user_changed.connect(self._show)
        context.user_needed.connect(self.ask)
        self._show()

    def ask(self) -> None:
        """Ask who is at work, above whichever dialog is open."""
        if not any(each.isVisible() for each in self.window().findChildren(WhoDialog)):
            WhoDialog(self._context, QApplication.activeModalWidget() or self).open()

    def _on_survey(self) -> None:
        if self._day != self._context.survey.today:  # yesterday's person has gone home
            self._day = self._context.survey.today
            self._context.set_user("")
        self._show()

    def _show(self) -> None:
        user = self._context.user
        names = dict.fromkeys([*self._context.survey.people, *filter(None, [user])])
        self.offer([*([] if user else [_NOBODY]), *names, _OTHER])
        self.setText(user)

    def _on_pick(self) -> None:
        if self.text() == _OTHER[0]:
            self._show()
            self.ask()
        else:
            self._context.set_user(self.text())
