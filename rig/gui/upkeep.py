"""The lab as a whole: its checks and its backup."""

from datetime import date
from functools import partial
from xml.etree import ElementTree

from PyQt5.QtCore import QTimer
from PyQt5.QtGui import QShowEvent
from PyQt5.QtWidgets import QWidget

from rig.errors import RigError
from rig.gui.base import words
from rig.gui.base.dialogs import Field, Form, Values, chosen_path
from rig.gui.base.widgets import STRETCH, Line, Notice, Text, button, card, column, heading, row
from rig.gui.base.work import Latest
from rig.gui.boxes.self_test import Findings
from rig.gui.context import Context
from rig.gui.sessions import show_folder
from rig.lab.calibration import curves
from rig.lab.concerns import Answers
from rig.lab.lab import Lab
from rig.lab.records.claims import SESSION
from rig.lab.upkeep import backup, doctor
from rig.lab.upkeep.automatic_backup import AutomaticBackup
from rig.lab.upkeep.findings import Finding
from rig.units import counted

_LOOK_MS = 2000  # for entries that want a backup


def _findings(context: Context, names: tuple[str, ...]) -> list[Finding]:
    """All that can be known without using a board."""
    lab, found = context.lab, [*doctor.check_lab(context.lab), *_last_night(context.lab)]
    plugged_in = {each.serial_number for each in context.bench.boards()} if names else set()
    for name in names:
        try:
            to = context.bench.on_record(lab, name)
            number = to and to.box.file.serial_number
            if not to or (number and number not in plugged_in):
                raise RigError(
                    f"board {number} is not plugged in" if number else "no board was found"
                )
            concerns = list(curves.concerns(lab, to, to.box.water_ports))
        except RigError as error:
            found.append(Finding(name, "", "fail", words.told(error)))
            continue
        if concerns:
            text = "\n".join(words.sentence(words.told(each)) for each in concerns)
            found.append(Finding(name, "", "warn", text))
        else:
            found.append(Finding(name, "", "ok", "the board is there, and its valves are ready"))
    return found


def _last_night(lab: Lab) -> list[Finding]:
    """The verdict of `rig nightly`, in a lab that runs it."""
    path = lab.folder.path / "nightly" / "junit.xml"
    try:
        counts, day = ElementTree.parse(path).getroot(), date.fromtimestamp(path.stat().st_mtime)
    except (OSError, ElementTree.ParseError):
        return []
    failed, when = counts.get("failures"), words.ago(day, lab.today())
    if failed == "0":
        return [Finding("", "nightly", "ok", f"all {counts.get('tests')} checks passed, {when}")]
    text = f"{failed} of {counts.get('tests')} checks failed, {when}; see nightly/report.html"
    return [Finding("", "nightly", "fail", text)]


def _told(done: backup.Copied) -> str:
    if done.failures:
        raise RigError("\n".join(f"Not copied: {each}" for each in done.failures[:5]))
    return f"{counted(done.copied, 'file')} copied and read back, in {done.destination}"


class UpkeepPage(QWidget):
    def __init__(self, context: Context, alarm: Notice) -> None:
        """A backup that fails by itself is told in `alarm`, which is always in view."""
        super().__init__()
        self._context, self._alarm, self._running = context, alarm, set[str]()
        self.findings, self.notice, self.said = Findings("Checking…"), Notice(), Notice()
        self.again = button("&Check again", self._check)
        self.back_up = button("&Back up…", self._ask)
        about = (
            "Choose another disk or a network drive once. While this window is open, what is new "
            "is then copied there, and read back, after each session and each entry."
        )
        rules = "lab.yaml there holds the limits on weight and water. Set them to your licence."
        folder = button(
            "Show the &folder", lambda: show_folder(context.lab.folder.path, self.notice)
        )
        cards = (
            card(
                heading("Backup"),
                Text(about, quiet=True, wrap=True),
                self.said,
                row(self.back_up, STRETCH),
            ),
            card(
                heading("Lab folder"),
                Line(str(context.lab.folder.path)),
                Text(rules, quiet=True, wrap=True),
                row(folder, STRETCH),
            ),
        )
        left = column(
            row((heading("Before the day begins"), 1), self.again),
            self.notice,
            (self.findings, 1),
            gap=10,
        )
        self.setLayout(row((left, 2), (column(*cards, STRETCH, gap=10), 1), gap=16))
        self._checks = Latest(context.work, self, self._show, self.notice.refuse)
        self._automatic = AutomaticBackup()
        self._looking = QTimer(self)
        self._looking.timeout.connect(self._look_for_entries)
        self._looking.start(_LOOK_MS)
        self._backups = Latest(context.work, self, self._backed_up, self._not_backed_up)
        context.watchers.surveyed.connect(self._on_survey)

    def showEvent(self, _: QShowEvent) -> None:
        self._check()

    def _check(self) -> None:
        names = self._context.survey.boxes
        self.notice.say("")
        self.findings.fill({})
        self._checks.run(lambda: _findings(self._context, names))

    def _show(self, findings: list[Finding]) -> None:
        self.findings.put(findings, with_box=True)

    def _ask(self) -> None:
        context = self._context

        def back_up(values: Values, _: Answers) -> str:
            return _told(backup.backup(context.lab, chosen_path(values["folder"])))

        def ask(last: backup.Backlog) -> None:
            fields = [Field("folder", "Copy to", str(last.destination or ""), browse="folder")]
            about = "The first backup may take some minutes. Sessions can run meanwhile."
            Form(
                context,
                self,
                "Back up the lab",
                "&Back up",
                back_up,
                fields,
                about,
                self._backed_up,
            ).show()

        context.work.run(self, lambda: backup.backlog(context.lab), ask, self.said.refuse)

    def _on_survey(self) -> None:
        lab, places = self._context.lab, self._context.survey.places.values()
        claims = (each.claim for each in places if each.running)
        before, self._running = self._running, {c.id for c in claims if c and c.kind == SESSION}
        if before - self._running:
            self._backups.run(partial(self._keep_up, lab, at_once=True))

    def _look_for_entries(self) -> None:
        if not self._backups.busy:
            self._backups.run(partial(self._keep_up, self._context.lab, at_once=False))

    def back_up_before_closing(self) -> None:
        """The application waits for this, so the day's last top-up is copied too."""
        job = partial(self._keep_up, self._context.lab, at_once=True)
        self._context.work.run(self, job, self._backed_up, self._not_backed_up)

    def _keep_up(self, lab: Lab, *, at_once: bool) -> str:
        done = self._automatic.keep_up(lab, at_once=at_once)
        return _told(done) if done else ""

    def _backed_up(self, text: str) -> None:
        if not text:
            return  # nothing was due
        self._alarm.say("")
        self.said.say(text, "good")
        if self.isVisible():
            self._check()

    def _not_backed_up(self, error: RigError) -> None:
        self.said.refuse(error)
        self._alarm.say("The last backup failed. The Lab page says why.", "warn")
