"""Past sessions, with the plots that they had while they ran."""

from pathlib import Path

from PyQt5.QtCore import QUrl
from PyQt5.QtGui import QDesktopServices, QShowEvent
from PyQt5.QtWidgets import QTabWidget, QWidget

from rig.errors import RigError
from rig.gui.base import words
from rig.gui.base.dialogs import Field, Form, Values, chosen_path
from rig.gui.base.table import Cell, Marked, Rows, Table
from rig.gui.base.widgets import (
    STRETCH,
    Choice,
    Line,
    Notice,
    button,
    card,
    column,
    holder,
    row,
    title,
)
from rig.gui.base.work import Latest
from rig.gui.context import Context
from rig.gui.live.feed import Snapshot, read_past
from rig.gui.live.gauges import Figures, Log, figures_of
from rig.gui.live.plots import SessionPlots
from rig.gui.live.status import stage_of
from rig.journal.file import require_journal
from rig.lab.concerns import Answers
from rig.lab.records import history
from rig.lab.records.history import PastSession
from rig.lab.storage.folder import TEST
from rig.lab.upkeep import repair

MOST_LISTED = 2000
_EVERYONE = ("", "All subjects")


def _cells(session: PastSession, running: set[str]) -> tuple[Cell, ...]:
    how = session.end_reason if session.finished else "cut off"
    how = "resumed" if session.id in running else how
    end = Marked(how, "bad") if how in ("fault", "cut off") else how
    end = Marked(how, "warn") if session.warnings and end == how else end
    return (
        f"{session.started:%Y-%m-%d %H:%M}",
        session.subject,
        session.protocol,
        f"{session.trials:,}",
        end,
    )


class PastView(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._folder, self._subject = context, Path(), ""
        self.name, self.about, self.notice = title(), Line(quiet=True), Notice()
        self.figures, self.plots, self.log = Figures(), SessionPlots(), Log()
        self.parameters = Table("Parameters", ("Parameter", "Value at the end"))
        self.tabs = QTabWidget()
        self.tabs.addTab(card(self.figures, (self.plots, 1)), "Plots")
        self.tabs.addTab(holder(row((self.log, 1), (self.parameters, 1))), "Log and parameters")
        self.reassign = button("&Wrong mouse…", self._reassign)
        top = row(self.name, (self.about, 1), button("Show the &folder", self._show), self.reassign)
        self.setLayout(column(top, self.notice, (self.tabs, 1), gap=4))
        self._loads = Latest(context.work, self, self._put, self._refused)

    def load(self, folder: Path) -> None:
        self._loads.run(lambda: (folder, read_past(folder)))

    def _put(self, loaded: tuple[Path, Snapshot]) -> None:
        self._folder, snapshot = loaded
        header = snapshot.header
        assert header and snapshot.settings
        self._subject = header.subject
        self.name.setText(f"{self._subject} in {header.box}")
        self.about.setText(
            f"{header.started[:16].replace('T', ' ')}  ·  {stage_of(snapshot.vitals)}"
        )
        vitals = snapshot.vitals
        said = [words.told(e) for e in vitals.concerns if snapshot.end or e.level == "warning"]
        if not snapshot.end:
            said.append("it has no end: it was cut off, or is still running")
        self.notice.say("\n".join(said), "warn")
        self.figures.put(figures_of(snapshot, live=False))
        self.plots.follow(snapshot)
        self.log.put(snapshot)
        values = snapshot.settings.parameters
        self.parameters.fill({name: (words.spaced(name), text) for name, text in values.items()})
        self.tabs.setEnabled(True)
        self.reassign.setEnabled(True)

    def _refused(self, error: RigError) -> None:
        self.name.setText("This session cannot be shown")
        self.about.clear()
        self.notice.refuse(error)
        self.figures.put({})
        self.plots.follow(None)
        self.log.put(None)
        self.parameters.fill({})
        self.reassign.setEnabled(False)

    def _show(self) -> None:
        show_folder(self._folder, self.notice)

    def _reassign(self) -> None:
        context, folder = self._context, self._folder

        def reassign(values: Values, _: Answers) -> Path:
            return repair.reassign(context.lab, folder, values["subject"], values["reason"]).folder

        others = [name for name in context.survey.animals if name != self._subject]
        fields = [
            Field("subject", "It really was", choices=[*others, (TEST, "a test, with no animal")]),
            Field("reason", "Reason", help="It goes on record."),
        ]
        about = f"The session, its water and the weight typed with it leave {self._subject}."
        Form(
            context, self, "Correct the mouse", "&Move it", reassign, fields, about, self.load
        ).open()


def show_folder(folder: Path, notice: Notice) -> None:
    if not QDesktopServices.openUrl(QUrl.fromLocalFile(str(folder))):
        notice.say(f"This desktop cannot show folders. It is {folder}", "warn")


class SessionsPage(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._revision, self._folders = context, -1, dict[str, Path]()
        self.subject, self.notice = Choice("Subject", [_EVERYONE]), Notice()
        self.subject.setMinimumContentsLength(16)
        headings = ("Started", "Subject", "Protocol", "Trials", "End")
        self.table, self.view = Table("Sessions", headings, "No session yet."), PastView(context)
        self.other = button("&Open a folder…", self._open_other)
        left = holder(
            column(row(self.subject, STRETCH, self.other), (self.table, 1), self.notice, gap=10)
        )
        left.setMinimumWidth(480)
        self.setLayout(row((left, 1), (self.view, 2), gap=16))
        self.view.hide()
        self._lists = Latest(context.work, self, self._put, self.notice.refuse)
        self.subject.activated.connect(self._list)
        self.table.chosen.connect(self._on_choice)
        context.watchers.surveyed.connect(self._on_survey)

    def showEvent(self, _: QShowEvent) -> None:
        self._on_survey()

    def _on_survey(self) -> None:
        survey = self._context.survey
        if self.isVisible() and survey.revision != self._revision:
            self._revision = survey.revision
            self.subject.offer([_EVERYONE, *survey.animals])
            self._list()

    def _list(self) -> None:
        lab, name = self._context.lab, self.subject.text() or None

        running = {
            p.claim.id for p in self._context.survey.places.values() if p.claim and p.running
        }

        def read() -> tuple[dict[str, Path], Rows]:
            found = history.sessions(lab, name, MOST_LISTED)
            return {each.id: each.folder for each in found}, {
                each.id: _cells(each, running) for each in found
            }

        self._lists.run(read)

    def _put(self, listed: tuple[dict[str, Path], Rows]) -> None:
        self._folders, rows = listed
        self.table.fill(rows, choose_first=self.view.isHidden() or bool(self.table.key))
        cut = f"These are the last {MOST_LISTED:,}. Choose a subject to see its earlier ones."
        self.notice.say(cut if len(rows) == MOST_LISTED else "")

    def _on_choice(self) -> None:
        self.view.setVisible(bool(self.table.key))
        if self.table.key:
            self.view.load(self._folders[self.table.key])

    def _open_other(self) -> None:
        def check(values: Values, _: Answers) -> Path:
            require_journal(folder := chosen_path(values["folder"]))
            return folder

        def show(folder: Path) -> None:
            self.table.clearSelection()
            self.view.show()
            self.view.load(folder)

        start = str(self._context.lab.folder.path)
        fields = [Field("folder", "Folder", start, browse="folder")]
        about = "For a session that is on no subject’s record, such as a test or a simulation."
        Form(self._context, self, "Open a session", "&Open", check, fields, about, show).open()
