"""Who is ready? Each subject's stage, recent work, bias, weight and progress against its rule."""

from datetime import date
from pathlib import Path

from PyQt5.QtGui import QShowEvent
from PyQt5.QtWidgets import QWidget

from rig.gui import exports
from rig.gui.base import words
from rig.gui.base.table import Cell, Marked, Table
from rig.gui.base.theme import Tone
from rig.gui.base.widgets import Line, Notice, Text, button, card, column, heading, row
from rig.gui.base.work import Latest
from rig.gui.context import Context
from rig.gui.subjects.finder import Finder
from rig.journal.sides import bias_in_words
from rig.lab.colony.cohort import CohortRow, cohort
from rig.lab.colony.exports import folders_of
from rig.lab.lab import Lab

_HEADINGS = (
    *("Subject", "Stage", "Days in it", "Recent trials", "Side bias", "Rich side"),
    *("Weight", "g a day", "Progress", "Still lacks"),
)


def _cells(each: CohortRow, today: date) -> tuple[Cell, ...]:
    bias, rich, trend = each.sides.bias, each.sides.rich_side, each.weight_trend_g
    weight = ""
    if last := each.weight:
        weight = f"{last.percent:g} %" if last.percent else f"{last.grams:g} g"
        weight += f", {words.ago(last.day, today)}" * ((today - last.day).days > 1)
    tone: Tone = "good" if each.ready else "warn" if each.unjudged else "plain"
    met = sum(part.holds for part in each.progress) / max(len(each.progress), 1)
    return (
        each.subject.id + " *" * bool(each.settings),
        each.stage,
        str(each.days_in_stage),
        "  ".join(str(session.counted_trials) for session in each.recent),
        bias_in_words(bias) or words.NOTHING,
        words.NOTHING if rich is None else f"{rich * 100:.0f} %",
        weight,
        words.NOTHING if trend is None else f"{trend:+.2f}",
        Marked(each.standing, tone, order=each.ready + met),
        next((part.words for part in each.progress if not part.holds), ""),
    )


def _account(each: CohortRow) -> str:
    """All that its rule asks, and whatever else bears on its training."""
    lines = [f"{'✓' if part.holds else '–'} {part.words}" for part in each.progress]
    lines += filter(None, [each.unjudged, each.held and f"It is held in its stage: {each.held}"])
    lines += (f"* Its own {setting}" for setting in each.settings.values())
    return "\n".join(lines) or "Its stage has no rule for moving on."


class ReadinessPage(QWidget):
    """The table of `rig cohort`. Reports and the export take the subjects that are in view."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._revision = -1
        self._rows: dict[str, CohortRow] = {}
        self.finder, self.summary, self.notice = Finder(), Line(pixels=14), Notice()
        self.table = Table("Cohort", _HEADINGS, "No subject to show.", many=True)
        self.name, self.account = heading(), Text(wrap=True)
        self.report = button("&Report…", self._report)
        self.export = button("&Export the table…", self._export)
        self._details = card(self.name, self.account, gap=4)
        self._details.hide()
        self.finder.setFixedWidth(400)
        top = row(self.finder, (self.summary, 1), self.report, self.export, gap=12)
        self.setLayout(column(top, self.notice, (self.table, 1), self._details, gap=10))
        self._reads = Latest(context.work, self, self._put, self.notice.refuse)
        self.finder.changed.connect(self._list)
        self.table.chosen.connect(self._describe)
        context.watchers.surveyed.connect(self._on_survey)
        for each in (self.report, self.export):
            each.setEnabled(False)  # until the table has been read

    def showEvent(self, _: QShowEvent) -> None:
        self._on_survey()

    def _on_survey(self) -> None:
        lab, survey = self._context.lab, self._context.survey
        if self.isVisible() and survey.revision != self._revision:
            self._revision = survey.revision
            self.finder.offer(survey.animals)
            self._reads.run(lambda: cohort(lab))

    def _put(self, rows: list[CohortRow]) -> None:
        self._rows = {each.subject.id: each for each in sorted(rows, key=lambda e: not e.ready)}
        self._list()

    def _list(self) -> None:
        today = self._context.survey.today
        rows = {name: each for name, each in self._rows.items() if self.finder.in_group(name)}
        own = {name: " ".join(each.columns.values()) for name, each in rows.items()}
        self.table.search(self.finder.search.text(), also=own)
        self.table.fill({name: _cells(each, today) for name, each in rows.items()})
        ready = sum(self._rows[name].ready for name in self.table.rows)
        self.summary.setText(f"{ready} of {len(self.table.rows)} ready")
        for each in (self.report, self.export):
            each.setEnabled(bool(self.table.rows))
        self._describe()

    def _describe(self) -> None:
        chosen = self._rows.get(self.table.key or "")
        self._details.setVisible(bool(chosen))
        if chosen:
            goal = f", on the way to {chosen.next_stage}" if chosen.next_stage else ""
            self.name.setText(f"{chosen.subject.id}, in {chosen.stage}{goal * (not chosen.ready)}")
            self.account.setText(_account(chosen))

    def _report(self) -> None:
        names = self.table.keys or list(self.table.rows)

        def folders(lab: Lab) -> list[Path]:
            return folders_of(lab, names)

        exports.ask_report(self._context, self, names, folders, self.notice)

    def _export(self) -> None:
        rows = [self._rows[name] for name in self.table.rows]
        exports.ask_cohort_table(self._context, self, rows, self.notice)
