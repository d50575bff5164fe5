"""The screens of words: messages and the questionnaire. A game file's text is never markup."""

import re
from collections.abc import Callable, Mapping
from textwrap import fill

from PyQt5.QtCore import Qt, pyqtSignal
from PyQt5.QtGui import QKeyEvent
from PyQt5.QtWidgets import (
    QBoxLayout,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QPlainTextEdit,
    QPushButton,
    QRadioButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from rig.game.play import Answer
from rig.game.settings import Question, Words
from rig.gui.game.drawing import INK, PAPER

ENTER = (Qt.Key_Return, Qt.Key_Enter)
_ROW_LETTERS = 56  # more than this, and choices stand one under another
_BUTTON_LETTERS = 6  # the room that a choice's button takes


def style_sheet(em: int) -> str:
    """For text that is `em` pixels high."""
    ink, blue = INK.name(), "#005a8e"
    return f"""
        QWidget {{ font-size: {em}px; color: {ink}; background: {PAPER.name()}; }}
        #column {{ min-width: {40 * em}px; max-width: {40 * em}px; }}
        #title {{ font-size: {round(1.7 * em)}px; font-weight: bold; }}
        #question {{ font-weight: bold; padding-top: {em * 3 // 4}px; }}
        QLineEdit, QPlainTextEdit, QPushButton {{
            background: white; border: 2px solid #6b777e; border-radius: {em // 4}px;
            padding: {em // 5}px;
        }}
        QLineEdit {{ max-width: {6 * em}px; }}
        QPlainTextEdit {{ min-height: {3 * em}px; max-height: {3 * em}px; }}
        QLineEdit:focus, QPlainTextEdit:focus {{ border: 3px solid {blue}; }}
        QPushButton {{ padding: {em // 2}px {em}px; outline: none; }}
        QPushButton#main {{ background: {blue}; border-color: {blue}; color: white; }}
        QPushButton#main:focus {{ border: 3px solid black; text-decoration: underline; }}
        QRadioButton {{ border: 2px solid transparent; padding: {em // 6}px; outline: none; }}
        QRadioButton:focus {{ border-color: {blue}; border-radius: {em // 4}px; }}
        QRadioButton::indicator {{
            width: {em // 3 * 2}px; height: {em // 3 * 2}px; background: white;
            border: 2px solid {ink}; border-radius: {em // 3 + 2}px;
        }}
        QRadioButton::indicator:checked {{ background: {blue}; }}
        #hint {{ padding: 0 {em // 2}px; border-radius: {em // 4}px; }}
        #hint[wrong="true"] {{ color: white; background: #9c2c06; }}
    """


def _label(text: str, name: str = "") -> QLabel:
    label = QLabel()
    label.setObjectName(name)
    label.setTextFormat(Qt.PlainText)
    label.setWordWrap(True)
    label.setIndent(0)
    # As in Markdown, only an empty line or a list's item starts a new line.
    label.setText(re.sub(r"(?<=\S) *\n *(?=\S)(?!(?:\d+[.)]|[-*•]) )", " ", text.strip()))
    return label


def _plain(text: str) -> str:
    return text.replace("&", "&&")  # on a button, one alone would mark a shortcut


class Screen(QScrollArea):
    """A column in the middle of the screen, which scrolls if it is too long."""

    def __init__(self, title: str, text: str) -> None:
        super().__init__()
        self.setFrameShape(QScrollArea.NoFrame)
        self.setWidgetResizable(True)
        column, whole = QWidget(), QWidget()
        column.setObjectName("column")
        self.column = QVBoxLayout(column)
        self.column.addStretch(2)
        self.column.addWidget(_label(title, "title"))
        self.column.addWidget(_label(text))
        QHBoxLayout(whole).addWidget(column)
        self.setWidget(whole)

    def end_with(self, *labels: str) -> list[QPushButton]:
        buttons, row = [QPushButton(_plain(label)) for label in labels], QHBoxLayout()
        buttons[0].setObjectName("main")
        for button in buttons:
            row.addWidget(button)
        row.addStretch()
        self.column.addSpacing(24)
        self.column.addLayout(row)
        self.column.addStretch(3)
        return buttons


class MessageScreen(Screen):
    """Enter and Escape answer it. The space bar does not, as a player may still be pressing it."""

    entered = pyqtSignal()
    escaped = pyqtSignal()

    def __init__(self, title: str, text: str, *buttons: str) -> None:
        super().__init__(title, text)
        self.column.setSpacing(20)
        signals = (self.entered, self.escaped)
        for button, signal in zip(self.end_with(*buttons), signals, strict=False):
            button.setFocusPolicy(Qt.NoFocus)
            button.clicked.connect(signal)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in (*ENTER, Qt.Key_Escape):
            super().keyPressEvent(event)
        else:
            (self.entered if event.key() in ENTER else self.escaped).emit()


class Questionnaire(Screen):
    changed = pyqtSignal()
    finished = pyqtSignal()

    def __init__(self, questions: Mapping[str, Question], words: Words) -> None:
        super().__init__(words.questions, words.optional)
        self._readers: dict[str, Callable[[], Answer]] = {}
        self._numbers: list[tuple[str, QLineEdit, QLabel]] = []
        self._fields: list[QWidget] = []
        for name, question in questions.items():
            self.column.addWidget(_label(question.ask, "question"))
            if question.choices:
                self._readers[name] = self._choice(question.choices)
            elif question.number:
                self._readers[name] = self._number(name, question.number, words)
            else:
                self._readers[name] = self._text()
            self._fields[-1].setAccessibleDescription(question.ask)
        (self._finish,) = self.end_with(words.finish)
        self._finish.clicked.connect(self._finish_if_valid)
        self.setFocusProxy([*self._fields, self._finish][0])

    def answers(self) -> dict[str, Answer]:
        return {name: read() for name, read in self._readers.items()}

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in ENTER:
            super().keyPressEvent(event)
        elif self._finish.hasFocus():
            self._finish_if_valid()
        else:
            self.focusNextChild()

    def _choice(self, choices: list[str]) -> Callable[[], Answer]:
        in_a_row = sum(len(each) + _BUTTON_LETTERS for each in choices) <= _ROW_LETTERS
        group = QWidget()
        layout = QBoxLayout(QBoxLayout.LeftToRight if in_a_row else QBoxLayout.TopToBottom, group)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(18 if in_a_row else 0)
        buttons = {choice: QRadioButton(_plain(fill(choice, _ROW_LETTERS))) for choice in choices}
        for button in buttons.values():
            button.toggled.connect(self.changed)
            layout.addWidget(button)
        layout.addStretch()
        self.column.addWidget(group)
        self._fields.append(buttons[choices[0]])
        return lambda: next((choice for choice, each in buttons.items() if each.isChecked()), None)

    def _number(self, name: str, ends: list[int], words: Words) -> Callable[[], Answer]:
        field, hint, row = (
            QLineEdit(),
            _label(f"{words.number} {ends[0]} – {ends[1]}", "hint"),
            QHBoxLayout(),
        )
        field.textChanged.connect(self.changed)
        field.textChanged.connect(lambda: _mark(hint, wrong=False))
        hint.setWordWrap(False)
        row.addWidget(field)
        row.addWidget(hint)
        row.addStretch()
        self.column.addLayout(row)
        self._fields.append(field)
        self._numbers.append((name, field, hint))

        def read() -> Answer:
            typed = field.text().strip()
            whole = re.fullmatch(r"[-+]?\d{1,10}", typed)
            return int(typed) if whole and ends[0] <= int(typed) <= ends[1] else None

        return read

    def _text(self) -> Callable[[], Answer]:
        field = QPlainTextEdit()
        field.setTabChangesFocus(True)
        field.textChanged.connect(self.changed)
        self.column.addWidget(field)
        self._fields.append(field)
        return lambda: field.toPlainText().strip() or None

    def _finish_if_valid(self) -> None:
        for name, field, hint in self._numbers:
            if field.text().strip() and self._readers[name]() is None:
                _mark(hint, wrong=True)
                self.ensureWidgetVisible(field)
                field.setFocus()
                field.selectAll()
                return
        self.finished.emit()


def _mark(hint: QLabel, *, wrong: bool) -> None:
    hint.setProperty("wrong", wrong)
    hint.style().polish(hint)
