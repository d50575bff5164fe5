"""One subject's past: its weights, its learning curve, and every decision with its reason."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from PyQt5.QtWidgets import QWidget

from rig.errors import RigError
from rig.gui.base import theme
from rig.gui.base.table import Table
from rig.gui.base.widgets import Choice, card, column, row
from rig.gui.live.chart import SHAPES, ChartPanel, Stroke, Trace, span, whole_ticks
from rig.gui.live.trials import units_of
from rig.journal.file import read_header
from rig.lab.colony import own_settings, remarks
from rig.lab.colony.own_settings import OwnSetting
from rig.lab.lab import Lab
from rig.lab.records import history, stages, subjects, weights
from rig.lab.records.history import PastSession
from rig.lab.records.weights import Weight
from rig.lab.storage.settings import AnimalLimits
from rig.lab.welfare import vet, water

_MOST_LINES = 100
_WATER_DAYS = 28  # how far back its top-ups and weights are listed
_TRIALS = "(trials)"  # no protocol's value has such a name


@dataclass(frozen=True)
class SubjectPast:
    weights: list[Weight]
    rules: AnimalLimits
    sessions: list[PastSession]  # oldest first
    units: dict[str, str]  # of the sessions' means
    lines: list[tuple[str, str, str]]  # when, who and what; newest first
    settings: dict[str, OwnSetting]
    held: bool


def read_past(lab: Lab, name: str) -> SubjectPast:
    with lab.reading():
        entries: list[stages.Decision | subjects.TraceLine] = [
            *stages.milestones(lab, name),
            *subjects.trace(lab, name)[::-1],
        ]
        weighed, sessions = weights.history(lab, name), history.sessions(lab, name)[::-1]
        told = [(each.at, each.who, each.words) for each in entries]
        told += ((each.at, each.who, f"Note: {each.text}") for each in remarks.notes(lab, name))
        told += _by_hand(lab, name)
        settings, held = own_settings.settings_of(lab, name), bool(stages.hold_on(lab, name))
        rules = water.day_of(lab, name).limits
    told.sort(key=lambda each: each[0], reverse=True)
    lines = [(f"{at:%Y-%m-%d %H:%M}", who, text) for at, who, text in told[:_MOST_LINES]]
    return SubjectPast(weighed, rules, sessions, _units(sessions), lines, settings, held)


def _by_hand(lab: Lab, name: str) -> Iterator[tuple[datetime, str, str]]:
    """What the plot of weights cannot show: late entries, and days with several weights."""
    today = lab.today()
    for day in water.ledger(lab, today - timedelta(_WATER_DAYS), today, [name]):
        for late in vet.late_entries(day):
            yield lab.noon(day.day), "", late
        for weight in day.weights if len(day.weights) > 1 else ():
            yield weight.at or lab.noon(day.day), weight.who, f"Weighed {weight}"


def _units(sessions: list[PastSession]) -> dict[str, str]:
    found: dict[str, str] = {}
    for session in {each.protocol: each for each in sessions}.values():
        with suppress(OSError, RigError):
            found |= units_of(read_header(session.folder))
    return found


class SubjectHistory(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._past: SubjectPast | None = None
        self.measure = Choice("Measure of learning")
        self.measure.setMinimumContentsLength(10)
        self.weights = ChartPanel("Weight", "Date", "% of baseline")
        self.learning = ChartPanel("Learning", "Session", "Trials", self.measure)
        self.lines = Table("History", ("When", "Who", "Stages, notes and changes"), wrap=True)
        charts = card((self.weights, 1), (self.learning, 1), gap=2)
        self.setLayout(column((charts, 2), (row(self.lines), 1), gap=10))
        self._picked = False
        self.measure.activated.connect(self._on_pick)

    def _on_pick(self) -> None:
        self._picked = True
        self._draw_learning()

    def put(self, past: SubjectPast) -> None:
        self._past = past
        self.lines.fill({str(len(past.lines) - n): line for n, line in enumerate(past.lines)})
        names = dict.fromkeys(name for each in past.sessions[::-1] for name in each.means)
        judged = "correct" if past.sessions and "correct" in past.sessions[-1].means else "rewarded"
        first = sorted(names, key=lambda name: name != judged)
        chosen = self.measure.text() if self._picked else ""
        self.measure.offer(
            [*((name, name.replace("_", " ")) for name in first), (_TRIALS, "trials")]
        )
        self.measure.setCurrentIndex(max(self.measure.findData(chosen), 0))
        self._draw_weights(past)
        self._draw_learning()

    def _draw_weights(self, past: SubjectPast) -> None:
        heaviest_first = sorted(past.weights, key=lambda each: (each.day, -each.grams))
        daily = {each.day.toordinal(): each for each in heaviest_first}  # each day's lowest
        in_percent = all(each.percent for each in daily.values())
        x = list(daily)
        y = [each.percent or 0 if in_percent else each.grams for each in daily.values()]
        last = x[-1] if x else date.today().toordinal()
        ends = (min([*x, last - 6]) - 0.5, last + 0.5)
        traces = [Trace(Stroke("", theme.BLUE, style), x, y) for style in ("solid", "dots")]
        limits = [past.rules.warn_below * 100, past.rules.stop_below * 100] if in_percent else []
        strokes = (
            Stroke("warning", theme.GREY, "dotted"),
            Stroke("limit", theme.VERMILION, "dashed"),
        )
        traces += [Trace(stroke, ends, [n, n]) for stroke, n in zip(strokes, limits, strict=False)]
        ticks = whole_ticks(*ends, 7)
        self.weights.name_ticks(
            "bottom", [(n, f"{date.fromordinal(int(n)):%d %b}") for n, _ in ticks]
        )
        self.weights.label("Date", "% of baseline" if in_percent else "Weight (g)")
        held = [*y, *limits, *[100] * in_percent]
        self.weights.draw(traces, ends, (min(held) - 2, max(held) + 2))

    def _draw_learning(self) -> None:
        if not self._past:
            return
        name, sessions = self.measure.text(), self._past.sessions
        y = [s.trials if name == _TRIALS else s.means.get(name, math.nan) for s in sessions]
        traces = [Trace(Stroke("", theme.FAINT, size=1), range(1, len(y) + 1), y)]
        stages_run = [each.stage or "off stage" for each in sessions]
        for number, stage in enumerate(dict.fromkeys(stages_run)):
            own = [n for n, each in enumerate(stages_run) if each == stage]
            stroke = Stroke(stage, theme.colour_of("", number), SHAPES[number % 3], 3)
            if own := [n for n in own if not math.isnan(y[n])]:
                traces.append(Trace(stroke, [n + 1 for n in own], [y[n] for n in own]))
        ends = (0.5, max(len(y), 6) + 0.5)
        unit = self._past.units.get(name)
        label = "Trials" if name == _TRIALS else f"Mean ({unit})" if unit else "Mean"
        self.learning.name_ticks("bottom", whole_ticks(*ends))
        self.learning.label("Session", label)
        self.learning.draw(traces, ends, span(y))
