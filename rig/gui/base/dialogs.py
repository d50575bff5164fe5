"""Dialogs. Each stays open until its work is done, so a refusal shows beside what was typed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from PyQt5.QtCore import QEvent, Qt, QUrl
from PyQt5.QtGui import QDesktopServices, QKeyEvent, QShowEvent
from PyQt5.QtWidgets import QDialog, QFileDialog, QGridLayout, QLineEdit, QPushButton, QWidget

from rig.errors import InputError, RigError
from rig.gui.base.concerns import Concerns
from rig.gui.base.widgets import (
    STRETCH,
    Choice,
    Item,
    Notice,
    Text,
    button,
    column,
    entry,
    holder,
    row,
    scrolled,
    tab_in_reading_order,
    title,
)
from rig.gui.context import Context
from rig.lab.concerns import Answers

Values = dict[str, str]

_MOST_FIELDS = 11
_FIELDS_PX = 480


def chosen_path(text: str) -> Path:
    """Windows puts quotes round a path that is copied."""
    if not text:
        raise InputError("Type where it is, or find it with Browse.")
    return Path(text.strip('"')).expanduser().absolute()


def free_path(context: Context, stem: str, suffix: str) -> str:
    """A name to offer for a new file in the lab folder, which the time keeps apart from others."""
    return str(context.lab.folder.path / f"{stem}_{context.lab.now():%Y-%m-%d_%H%M%S}{suffix}")


def show_file(path: Path, notice: Notice) -> None:
    """Say where a new file is. A page also opens in the browser, to read or to print."""
    notice.say(f"Saved as {path}", "good")
    if path.suffix.lower() in (".html", ".htm"):
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(path)))


class Dialog(QDialog):
    def __init__(self, context: Context, parent: QWidget, heading: str, width: int = 520) -> None:
        super().__init__(parent.window())
        self.context, self.busy, self.heading = context, False, title(heading)
        self.ok: QPushButton  # what Enter presses
        self.setWindowTitle(heading + " (simulated)" * context.bench.simulated)
        self.setWindowFlag(Qt.WindowContextHelpButtonHint, False)
        self.setAttribute(Qt.WA_DeleteOnClose)
        self.resize(width, 100)

    def lay_out(self, *items: Item) -> None:
        self.setLayout(column(self.heading, *items, gap=10, margin=18))

    def reject(self) -> None:
        if not self.busy:  # closing would not undo it, only hide how it went
            super().reject()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in (Qt.Key_Return, Qt.Key_Enter):
            super().keyPressEvent(event)
        elif not event.isAutoRepeat():
            focused = self.focusWidget()
            (focused if isinstance(focused, QPushButton) else self.ok).click()

    def showEvent(self, event: QShowEvent) -> None:
        tab_in_reading_order(self)
        self._grow()
        super().showEvent(event)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.LayoutRequest:
            self._grow()
        return super().event(event)

    def _grow(self) -> None:
        """Qt does not make a window taller for text that wraps."""
        needed = self.layout().minimumHeightForWidth(self.width())
        if needed > self.height():
            self.resize(self.width(), needed)


@dataclass(frozen=True)
class Field:
    key: str
    label: str
    text: str = ""
    help: str = ""
    choices: Sequence[str | tuple[str, str]] = ()
    browse: Literal["open", "save", "folder"] | None = None
    hint: str = ""  # shown while it is empty


class Form(Dialog):
    """Some fields, and one action on what is in them. The action runs off the GUI thread."""

    def __init__(
        self,
        context: Context,
        parent: QWidget,
        heading: str,
        verb: str,
        action: Callable[[Values, Answers], Any],
        fields: Sequence[Field] = (),
        about: str = "",
        done: Callable[[Any], object] = lambda _: None,
        *,
        body: QWidget | None = None,
        signed: bool = True,
    ) -> None:
        """`body` goes above the fields. `signed` is as for `Context.change`."""
        super().__init__(context, parent, heading)
        self._signed = signed
        self._action, self._done = action, done
        self.fields: dict[str, QLineEdit | Choice] = {}
        self.concerns, self.grid = Concerns(), QGridLayout()
        self.grid.setColumnStretch(1, 1)
        self.grid.setVerticalSpacing(5)
        self.grid.setHorizontalSpacing(12)
        self.ok, self.cancel = button(verb, self.submit, main=True), button("Cancel", self.reject)
        said = [Text(about, wrap=True)] if about else []
        self._buttons = row(STRETCH, self.cancel, self.ok)
        above: list[Item] = [(body, 100)] if body else []
        self.lay_out(
            *said, *above, self._fields_in_view(len(fields)), self.concerns, STRETCH, self._buttons
        )
        for field in fields:
            self.add(field)
        next(iter(self.fields.values()), self.cancel).setFocus()

    def _fields_in_view(self, count: int) -> Item:
        """The fields, with a scroll bar if a small screen could not hold them all."""
        if count <= _MOST_FIELDS:
            return self.grid
        self.grid.setContentsMargins(0, 0, 6, 0)
        area = scrolled(holder(self.grid))
        area.setMinimumHeight(_FIELDS_PX)
        return (area, 100)

    def add(self, field: Field) -> None:
        label = field.label
        widget = Choice(label, field.choices) if field.choices else entry(label, hint=field.hint)
        widget.setText(field.text)
        self.fields[field.key], line = widget, self.grid.rowCount()
        self.grid.addWidget(Text(field.label), line, 0)
        self.grid.addLayout(inputs := row((widget, 1)), line, 1)
        if field.browse:
            inputs.addWidget(button("Browse…", lambda: self._browse(field)))
        if field.help:
            self.grid.addWidget(Text(field.help, 12, quiet=True, wrap=True), line + 1, 1)

    def _browse(self, field: Field) -> None:
        widget = self.fields[field.key]
        chooser = QFileDialog(self, field.label, widget.text())
        chooser.setAttribute(Qt.WA_DeleteOnClose)
        if field.browse == "save":
            chooser.setAcceptMode(QFileDialog.AcceptSave)
            chooser.setOption(QFileDialog.DontConfirmOverwrite)  # Rig refuses to
        else:
            is_folder = field.browse == "folder"
            chooser.setFileMode(QFileDialog.Directory if is_folder else QFileDialog.ExistingFile)
        chooser.fileSelected.connect(widget.setText)
        chooser.open()

    def offer(self, text: str, action: Callable[[], object], *, closes: bool = True) -> None:
        """Add a button for another way out."""

        def take() -> None:
            if not self.busy:
                if closes:
                    self.accept()
                action()

        self._buttons.insertWidget(0, button(text, take))

    def values(self) -> Values:
        """What the action is given."""
        return {key: widget.text().strip() for key, widget in self.fields.items()}

    def submit(self, action: Callable[[Values, Answers], Any] | None = None) -> None:
        """Run the form's action, or another in its place."""
        values, replies, act = self.values(), self.concerns.replies(), action or self._action
        self._set_busy(True)
        self.context.change(
            self,
            lambda: replies.given_to(lambda answers: act(values, answers)),
            self._succeeded,
            self._refused,
            signed=self._signed,
        )

    def _succeeded(self, result: object) -> None:
        self._set_busy(False)
        self.accept()
        self._done(result)

    def _refused(self, error: RigError) -> None:
        self._set_busy(False)
        self.concerns.refuse(error)

    def _set_busy(self, busy: bool) -> None:
        self.busy = busy
        self.ok.setEnabled(not busy)
        self.cancel.setEnabled(not busy)
