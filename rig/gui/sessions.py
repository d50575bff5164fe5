"""Past sessions, with the plots that they had while they ran."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PyQt5.QtCore import QUrl
from PyQt5.QtGui import QDesktopServices, QShowEvent
from PyQt5.QtWidgets import QTabWidget, QWidget

from rig.errors import RigError
from rig.gui import exports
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
    entry,
    holder,
    row,
    title,
)
from rig.gui.base.work import Latest
from rig.gui.context import Context
from rig.gui.live.feed import Snapshot, read_past
from rig.gui.live.gauges import Figures, LogTable, figures_of
from rig.gui.live.plots import SessionPlots
from rig.gui.live.status import stage_of
from rig.gui.welfare.forms import ask_swap
from rig.journal.file import require_journal
from rig.lab.colony import remarks
from rig.lab.colony.remarks import Note
from rig.lab.concerns import Answers
from rig.lab.lab import Lab
from rig.lab.records import history
from rig.lab.records.history import PastSession
from rig.lab.storage.folder import TEST
from rig.lab.upkeep import repair

MOST_LISTED = 2000
_EVERYONE = ("", "All subjects")


def _cells(session: PastSession, running: set[str], excluded: bool) -> tuple[Cell, ...]:
    how = session.end_reason if session.finished else "cut off"
    how = "resumed" if session.id in running else how
    end = Marked(how, "bad") if how in ("fault", "cut off") else how
    end = Marked(how, "warn") if session.warnings and end == how else end
    end = Marked("excluded", "plain") if excluded else end
    return (
        f"{session.started:%Y-%m-%d %H:%M}",
        session.subject,
        session.protocol,
        session.protocol_version or "",
        f"{session.trials:,}",
        end,
    )


@dataclass(frozen=True)
class _Loaded:
    """A session's journal, and what the lab's records add to it."""

    folder: Path
    snapshot: Snapshot
    session: PastSession | None  # None if it is on nobody's record
    notes: list[Note]
    excluded: Note | None


def _load(lab: Lab, folder: Path, listed: PastSession | None) -> _Loaded | PastSession:
    """Of a session whose journal is on another computer, there is only what was `listed`."""
    if listed and listed.computer and not folder.is_dir():
        return listed
    snapshot = read_past(folder)
    name = snapshot.vitals.session
    with lab.reading():
        session, notes = history.with_id(lab, name), remarks.session_notes(lab, name)
        return _Loaded(folder, snapshot, session, notes, remarks.exclusions(lab).get(name))


class PastView(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._folder, self._subject = context, Path(), ""
        self.name, self.about, self.notice = title(), Line(quiet=True), Notice()
        self.figures, self.plots, self.log = Figures(), SessionPlots(), LogTable()
        self.parameters = Table("Parameters", ("Parameter", "Value at the end"))
        self.tabs = QTabWidget()
        self.tabs.addTab(card(self.figures, (self.plots, 1)), "Plots")
        self.tabs.addTab(holder(row((self.log, 1), (self.parameters, 1))), "Log and parameters")
        self.reassign = button("&Wrong mouse…", self._reassign)
        self._loaded: _Loaded | None = None
        self.remarks, self.said = Notice(), Notice()
        self.note = button("&Note…", self._note)
        self.exclude = button("E&xclude…", self._exclude)
        self.swap = button("&Swap…", self._swap)
        self.report = button("&Report…", self._report)
        self.export = button("&Export…", self._export)
        self._show_folder = button("Show the &folder", self._show)
        top = row(self.name, (self.about, 1), self._show_folder)
        corrections = (self.note, self.exclude, self.reassign, self.swap)
        self._actions = holder(row(*corrections, STRETCH, self.report, self.export, gap=6))
        notices = (self.notice, self.remarks, self.said)
        self.setLayout(column(top, self._actions, *notices, (self.tabs, 1), gap=4))
        self._loads = Latest(context.work, self, self._put, self._refused)

    def load(self, folder: Path, listed: PastSession | None = None) -> None:
        lab = self._context.lab
        self._actions.setEnabled(False)  # or they would act on the session before
        self._show_folder.setEnabled(False)
        self._loads.run(lambda: _load(lab, folder, listed))

    def _put(self, loaded: _Loaded | PastSession) -> None:
        if isinstance(loaded, PastSession):
            self._put_from_afar(loaded)
            return
        if loaded.folder != self._folder:
            self.said.say("")
        self._loaded, self._folder, snapshot = loaded, loaded.folder, loaded.snapshot
        header = snapshot.header
        assert header and snapshot.settings
        self._subject = loaded.session.subject if loaded.session else snapshot.vitals.subject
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
        self._actions.setEnabled(True)
        self._show_folder.setEnabled(True)
        for each in (self.note, self.exclude, self.swap):
            each.setEnabled(bool(loaded.session))
        why = loaded.excluded
        self.exclude.setText("&Include…" if why else "E&xclude…")
        added = [f"Excluded by {why.who}: {why.text}"] if why else []
        added += (f"Note by {each.who}: {each.text}" for each in loaded.notes)
        self.remarks.say("\n".join(added), most=500)

    def _put_from_afar(self, session: PastSession) -> None:
        self.name.setText(f"{session.subject} in {session.where}")
        self.about.setText(f"{session.started:%Y-%m-%d %H:%M}  ·  {session.protocol}")
        self.notice.say(
            f"This session ran on the computer {session.computer}. "
            "Go there to see its plots, or to correct it."
        )
        self._empty()
        self.figures.put(
            {
                "Time": words.clock(session.duration_s),
                "Trials": f"{session.trials:,}",
                "Water": words.volume(session.water_ul),
            }
        )

    def _refused(self, error: RigError) -> None:
        self.name.setText("This session cannot be shown")
        self.about.clear()
        self.notice.refuse(error)
        self._empty()

    def _empty(self) -> None:
        self.said.say("")
        self.figures.put({})
        self.plots.follow(None)
        self.log.put(None)
        self.parameters.fill({})
        self.remarks.say("")

    def _ask_text(
        self,
        heading: str,
        verb: str,
        label: str,
        about: str,
        record: Callable[[Lab, PastSession, str], object],
    ) -> None:
        context, folder = self._context, self._folder
        if session := self._loaded.session if self._loaded else None:
            Form(
                context,
                self,
                heading,
                verb,
                lambda values, _: record(context.lab, session, values["text"]),
                [Field("text", label)],
                f"{session}. {about}",
                lambda _: self.load(folder),
            ).open()

    def _note(self) -> None:
        about = "The note is also kept in its folder."
        self._ask_text("A note on this session", "&Add", "Note", about, remarks.note_session)

    def _exclude(self) -> None:
        if self._loaded and self._loaded.excluded:
            about = "Its trials count again."
            self._ask_text("Include this session", "&Include", "Reason", about, remarks.include)
        else:
            about = "Stages and analyses leave it out. Its water still counts, and nothing is lost."
            self._ask_text("Exclude this session", "&Exclude", "Reason", about, remarks.exclude)

    def _swap(self) -> None:
        if session := self._loaded.session if self._loaded else None:
            ask_swap(self._context, self, session.subject, session.started.date())

    def _report(self) -> None:
        folder = self._folder
        exports.ask_report(self._context, self, [self._subject], lambda _: [folder], self.said)

    def _export(self) -> None:
        exports.ask_export(self._context, self, self._subject, self._folder, self.said)

    def _show(self) -> None:
        show_folder(self._folder, self.notice)

    def _reassign(self) -> None:
        context, folder = self._context, self._folder

        def reassign(values: Values, _: Answers) -> Path:
            name, reason, moves = values["subject"], values["reason"], values["weight"] == "moves"
            return repair.reassign(context.lab, folder, name, reason, with_weight=moves).folder

        others = [name for name in context.survey.animals if name != self._subject]
        weight = [
            ("stays", f"Was {self._subject}’s, and stays"),
            ("moves", "Goes with the session"),
        ]
        fields = [
            Field("subject", "It really was", choices=[*others, (TEST, "a test, with no animal")]),
            Field("weight", "The weight typed", choices=weight),
            Field("reason", "Reason", help="It goes on record."),
        ]
        about = f"The session and its water leave {self._subject}."
        Form(
            context, self, "Correct the mouse", "&Move it", reassign, fields, about, self.load
        ).open()


def show_folder(folder: Path, notice: Notice) -> None:
    if not QDesktopServices.openUrl(QUrl.fromLocalFile(str(folder))):
        notice.say(f"This desktop cannot show folders. It is {folder}", "warn")


class SessionsPage(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._revision = context, -1
        self._sessions: dict[str, PastSession] = {}
        self.subject, self.notice = Choice("Subject", [_EVERYONE]), Notice()
        self.subject.setMinimumContentsLength(10)
        self.search = entry("Search", hint="Search")
        self._rows: Rows = {}
        headings = ("Started", "Subject", "Protocol", "Version", "Trials", "End")
        self.table, self.view = Table("Sessions", headings, "No session yet."), PastView(context)
        self.other = button("&Open a folder…", self._open_other)
        left = holder(
            column(
                row((self.search, 1), self.subject, self.other),
                (self.table, 1),
                self.notice,
                gap=10,
            )
        )
        left.setMinimumWidth(560)
        self.setLayout(row((left, 1), (self.view, 2), gap=16))
        self.view.hide()
        self._lists = Latest(context.work, self, self._put, self.notice.refuse)
        self.subject.activated.connect(self._list)
        self.search.textChanged.connect(self._fill)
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

        def read() -> tuple[dict[str, PastSession], Rows]:
            found = history.sessions(lab, name, MOST_LISTED)
            excluded = history.excluded(lab)
            return {each.id: each for each in found}, {
                each.id: _cells(each, running, each.id in excluded) for each in found
            }

        self._lists.run(read)

    def _put(self, listed: tuple[dict[str, PastSession], Rows]) -> None:
        key = self.table.key or ""
        shown_from = self._sessions[key].folder if key else None
        self._sessions, rows = listed
        self._rows = rows
        self._fill()
        if key == self.table.key and shown_from != self._sessions[key].folder:  # it was swapped
            self._on_choice()
        cut = f"These are the last {MOST_LISTED:,}. Choose a subject to see its earlier ones."
        self.notice.say(cut if len(rows) == MOST_LISTED else "")

    def _fill(self) -> None:
        self.table.search(self.search.text())
        self.table.fill(self._rows, choose_first=self.view.isHidden() or bool(self.table.key))

    def _on_choice(self) -> None:
        self.view.setVisible(bool(self.table.key))
        if self.table.key:
            session = self._sessions[self.table.key]
            self.view.load(session.folder, session)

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
        Form(
            self._context, self, "Open a session", "&Open", check, fields, about, show, signed=False
        ).open()
