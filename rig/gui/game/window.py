"""The game's window: which screen follows which."""

from PyQt5.QtCore import QEvent, Qt, pyqtSignal
from PyQt5.QtGui import QCloseEvent, QKeyEvent, QResizeEvent
from PyQt5.QtWidgets import QStackedWidget, QWidget

from rig.game.play import Play
from rig.gui.game.orchard import Orchard
from rig.gui.game.pages import ENTER, MessageScreen, Questionnaire, style_sheet
from rig.gui.game.repeats import NoRepeats
from rig.journal.records import Record, StartRecord

_EMS_WIDE, _EMS_HIGH = 48, 35  # the window, in heights of its text


class GameWindow(QStackedWidget):
    # These carry the play's callbacks over from its threads.
    _lights = pyqtSignal(object)
    _record = pyqtSignal(object)
    _enough = pyqtSignal()
    _over = pyqtSignal()

    def __init__(self, play: Play) -> None:
        super().__init__()
        self.play = play
        file, words = play.game.file, play.game.file.words
        self.instructions = MessageScreen(file.title, file.instructions, words.start, words.quit)
        self.orchard = Orchard(words, play.game.walk_s)
        self.away = MessageScreen(words.paused, words.away, words.play_on, words.stop)
        self.notice = MessageScreen(words.enough, file.notice, words.play_on, words.stop)
        self.questionnaire = Questionnaire(file.questions, words)
        self.goodbye: MessageScreen | None = None
        self._notice_due = False

        play.on_lights, play.on_record = self._lights.emit, self._record.emit
        play.on_enough, play.on_over = self._enough.emit, self._over.emit
        self._lights.connect(self.orchard.show_lights)
        self._record.connect(self._on_record)
        self._enough.connect(self._on_enough)
        self._over.connect(self._on_over)
        self.orchard.key.connect(play.key)
        self.instructions.entered.connect(self._start)
        self.instructions.escaped.connect(self._close)
        for page in (self.away, self.notice):
            page.entered.connect(self._play_on)
            page.escaped.connect(self._escape)
        self.questionnaire.changed.connect(lambda: play.answer(self.questionnaire.answers()))
        self.questionnaire.finished.connect(self._submit)

        self.setWindowTitle(file.title)
        self.setMinimumSize(640, 420)
        self._show(self.instructions)

    def open(self, *, windowed: bool = False) -> None:
        screen = self.screen()
        if windowed:
            self.resize(screen.availableSize() * 0.8)
            self.show()
        else:
            self.setGeometry(screen.geometry())  # where no window manager does it
            self.showFullScreen()
        self._no_repeats = NoRepeats(self.windowHandle(), self._may_repeat)
        self.activateWindow()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.currentWidget() is self.orchard and event.key() == Qt.Key_Escape:
            self._escape()

    def changeEvent(self, event: QEvent) -> None:
        # Coming back takes Enter, so that a key still held from elsewhere is no response.
        lost = event.type() == QEvent.ActivationChange and not self.isActiveWindow()
        if lost and self.isVisible() and self.currentWidget() is self.orchard:
            self.play.note("the window lost the focus")
            self._show(self.away)
        super().changeEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.setStyleSheet(style_sheet(min(self.width() // _EMS_WIDE, self.height() // _EMS_HIGH)))

    def closeEvent(self, event: QCloseEvent) -> None:
        self.play.close()  # a signal sent to a window that is gone would crash

    def _may_repeat(self, key: int) -> bool:
        """For typing and scrolling. A held Enter or Escape would run through several screens."""
        return self.currentWidget() is not self.orchard and key not in (*ENTER, Qt.Key_Escape)

    def _show(self, page: QWidget) -> None:
        if self.indexOf(page) < 0:
            self.addWidget(page)
        self.setCurrentWidget(page)
        page.setFocus()

    def _start(self) -> None:
        self.play.start()
        self._show(self.orchard)

    def _play_on(self) -> None:
        self.play.note("the player went on")
        self._show(self.orchard)

    def _escape(self) -> None:
        self.play.stop("the player stopped")

    def _on_enough(self) -> None:
        # The last apple may yet fall. No trial may begin before the notice has been read.
        self._notice_due = True
        self.orchard.take_keys(False)

    def _on_record(self, record: Record) -> None:
        self.orchard.show_record(record)
        if isinstance(record, StartRecord) and self._notice_due:
            self._notice_due = False
            self._show(self.notice)
            self.orchard.take_keys(True)

    def _on_over(self) -> None:
        if not self.isVisible():
            return
        if self.play.completed and self.play.game.file.questions and not self.play.trouble():
            self._show(self.questionnaire)
        else:
            self._say_goodbye()

    def _submit(self) -> None:
        self.play.answer(self.questionnaire.answers(), submitted=True)
        self._say_goodbye()

    def _say_goodbye(self) -> None:
        words = self.play.game.file.words
        if trouble := self.play.trouble():
            self.goodbye = MessageScreen(words.fault, f"{words.tell}\n\n{trouble}", words.close)
        else:
            self.goodbye = MessageScreen(words.thanks, words.goodbye, words.close)
        self.goodbye.entered.connect(self._close)
        self.goodbye.escaped.connect(self._close)
        self._show(self.goodbye)

    def _close(self) -> None:
        self.close()
