"""Measuring valves with the user: a whole calibration, or a spot check."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from PyQt5.QtWidgets import QGridLayout, QWidget

from rig.errors import InputError, RigError
from rig.formats.tables.sheets import read_number
from rig.gui.base import words
from rig.gui.base.concerns import Concerns
from rig.gui.base.dialogs import Form
from rig.gui.base.table import Table
from rig.gui.base.widgets import (
    STRETCH,
    Notice,
    Text,
    button,
    card,
    column,
    entry,
    heading,
    restyle,
    row,
)
from rig.gui.boxes.curves import CurveChart
from rig.gui.boxes.jobs import JobDialog, ValveTicks
from rig.gui.context import Context
from rig.lab.calibration import curves as calibration
from rig.lab.calibration import measuring
from rig.lab.calibration.curves import Point, SpotCheck
from rig.lab.calibration.measuring import Batch
from rig.lab.connection import Connection
from rig.lab.lab import Lab
from rig.task.valves import Curve

Weighed = dict[str, Point | SpotCheck]


def _tare_g(port: str, typed: str) -> float:
    tare_g = words.grams(typed) if typed.strip() else 0.0
    if tare_g < 0:
        raise InputError(f"The tare for {port} cannot be less than nothing.")
    return tare_g


def _water_g(port: str, typed: str, tare: str) -> float:
    shown_g, tare_g = words.grams(typed, f"the water from {port}"), _tare_g(port, tare)
    if tare_g and shown_g < tare_g:
        raise InputError(f"The cup from {port} cannot weigh less than its tare of {tare_g:g} g.")
    return round(shown_g - tare_g, 6)


class CupWeighing(JobDialog):
    """Give a batch of pulses, then take the weight of each cup."""

    def __init__(
        self, context: Context, parent: QWidget, title: str, box: str, ports: list[str]
    ) -> None:
        super().__init__(context, parent, title, 560)
        self.box, self.ports = box, ports
        self.batch: Batch | None = None  # given, and waiting for its weights
        self.valves, self.notice, self.concerns = ValveTicks(ports), Notice(), Concerns()
        self.step, self.guide = heading(), Text(wrap=True)
        self.ok = self.give = button("&Give the pulses", self._give, main=True)
        self.record = button("&Record the weights", self._record, main=True)
        self.cups = {port: entry(f"Water from {port}, in grams", hint="g") for port in ports}
        self._labels = {port: Text(f"{port} (g)", quiet=True) for port in ports}
        self.tares = {port: entry(f"Empty cup of {port}, in grams", hint="0") for port in ports}
        cups = QGridLayout()
        for number, port in enumerate(ports):
            tare = (Text(f"{port}: tare (g)", quiet=True), self.tares[port])
            weighed = (self._labels[port], self.cups[port])
            cups.addLayout(column(*tare, *weighed, gap=2), *divmod(number, 4))
        self.repeat = button("Repeat the &batch", lambda: self.invite(self.step.text()))
        buttons = row(self.give, self.record, self.repeat, STRETCH)
        self.panel = card(self.step, self.guide, cups, self.bar, buttons)

    def make_batch(self) -> Callable[[Lab, Connection, list[str]], Batch]:
        raise NotImplementedError

    def weighed(self, results: Weighed) -> None:
        raise NotImplementedError

    def invite(self, step: str) -> None:
        self.batch = None
        self.step.setText(step)
        self._phase(
            "Put a dry cup under each ticked valve, with the lines flushed. Type its weight as "
            "the tare, or zero the scale with it.",
            self.give,
        )

    def _phase(self, guide: str, ok: QWidget | None) -> None:
        self.guide.setText(guide)
        self.valves.setEnabled(ok is self.give)
        for each in (self.give, self.record):
            each.setVisible(each is ok)
            each.setEnabled(each is ok)
        self.repeat.setVisible(ok is self.record)
        self.ok = self.record if ok is self.record else self.give
        waiting = self.batch.open_times_s if self.batch else {}
        for port, cup in self.cups.items():
            cup.setVisible(port in waiting)
            self._labels[port].setVisible(port in waiting)
        if ok:
            (self.cups[next(iter(waiting))] if waiting else ok).setFocus()

    def _give(self) -> None:
        lab, bench = self.context.lab, self.context.bench
        try:
            make, ports = self.make_batch(), self.valves.chosen()
        except RigError as error:
            self.notice.refuse(error)
            return
        self.notice.say("")
        self._phase("Finding the board…", None)
        self.when_ready(
            lambda: make(lab, bench.connect(lab, self.box), ports), self._run, self._void
        )

    def _run(self, batch: Batch) -> None:
        self.guide.setText(f"Each valve gives {batch.pulses} pulses.")
        self.bar.run(batch.job, batch.run, lambda _: self._given(batch), self._void)

    def _void(self, error: RigError) -> None:
        self.invite(self.step.text())
        self.notice.refuse(error)

    def _given(self, batch: Batch) -> None:
        self.batch, scale = batch, self.context.bench.scale(self.box)
        for port, cup in self.cups.items():
            cup.clear()
            with suppress(InputError, KeyError):
                cup.setText(f"{scale[port] + _tare_g(port, self.tares[port].text()):.4f}")
        guide = "Weigh each cup, and type what the scale shows. Rig takes off the tare."
        self._phase(guide + " A simulated scale has done that for you." * bool(scale), self.record)

    def _record(self) -> None:
        assert self.batch
        lab, to = self.context.lab, self.batch.job.connection
        typed = {port: self.cups[port].text() for port in self.batch.open_times_s}
        tares = {port: self.tares[port].text() for port in typed}

        def weigh() -> Weighed:
            grams = {port: _water_g(port, text, tares[port]) for port, text in typed.items()}
            return measuring.weigh(lab, to, grams)

        def refused(error: RigError) -> None:
            self.record.setEnabled(True)
            self.notice.refuse(error)

        self.notice.say("")
        self.record.setEnabled(False)
        self.context.change(self, weigh, self.weighed, refused)


class SpotCheckDialog(CupWeighing):
    def __init__(self, context: Context, parent: QWidget, box: str, ports: list[str]) -> None:
        super().__init__(context, parent, f"Spot check of {box}", box, ports)
        self.volume = entry("Reward in microlitres", f"{measuring.CHECK_VOLUME_UL:g}", width=70)
        top = row((self.valves, 1), Text("Reward (µL)"), self.volume)
        self.lay_out(top, self.panel, self.notice, STRETCH, row(STRETCH, self.close_button))
        self.invite("Rewards, as a session would give them")

    def make_batch(self) -> Callable[[Lab, Connection, list[str]], Batch]:
        volume_ul = read_number(self.volume.text().strip(), unit="ul")
        return lambda lab, to, ports: measuring.spot_check(lab, to, volume_ul, ports)

    def weighed(self, results: Weighed) -> None:
        checks = {port: each for port, each in results.items() if isinstance(each, SpotCheck)}
        lines = [f"{p}: {c}, {'passed' if c.passed else 'FAILED'}" for p, c in checks.items()]
        if all(each.passed for each in checks.values()):
            self.invite(self.step.text())
            self.notice.say("\n".join(["Every valve passed.", *lines]), "good")
        else:
            self.record.setEnabled(True)
            advice = "Correct a mistyped weight. Otherwise flush and check again, or calibrate."
            self.notice.say(
                "\n".join(["No session can use a valve that failed.", *lines, advice]), "bad"
            )


@dataclass(frozen=True)
class _Progress:
    points: dict[str, list[Point]]
    curves: dict[str, Curve]
    earlier: dict[str, Curve]


def _progress(lab: Lab, to: Connection) -> _Progress:
    points, curves = measuring.unsaved(lab, to), {}
    for port, own in points.items():
        with suppress(InputError):  # too few so far
            curves[port] = calibration.fit(own)
    return _Progress(points, curves, {p: c.curve for p, c in calibration.in_use(lab, to).items()})


class CalibrateDialog(CupWeighing):
    """Each weighed batch is on record at once, so the dialog can be closed and taken up again."""

    def __init__(self, context: Context, parent: QWidget, box: str, ports: list[str]) -> None:
        super().__init__(context, parent, f"Calibrate {box}", box, ports)
        self._points: dict[str, list[Point]] = {}
        self.open_time = entry("Open time in milliseconds", width=70)
        self.table = Table("Batches", ("Open time", *(f"{port} (µL)" for port in ports)))
        self.table.setMinimumHeight(190)
        self.chart = CurveChart()
        self.save = button("&Save the curves", self._save)
        self.discard = button("Start a&gain", self._discard)
        self._time_label = Text("Open time (ms)")
        top = row((self.valves, 1), self._time_label, self.open_time)
        left = column(top, self.panel, (self.table, 1), gap=10)
        self.lay_out(
            (row((left, 1), (card(self.chart), 1), gap=12), 1),
            self.notice,
            self.concerns,
            row(self.discard, STRETCH, self.close_button, self.save),
        )
        self.resize(1060, 560)
        self.table.chosen.connect(self._on_row)
        self._phase("Finding the board…", None)
        self._load()

    def make_batch(self) -> Callable[[Lab, Connection, list[str]], Batch]:
        typed = self.open_time.text().strip()
        time_s = read_number(typed, unit="s") if typed[-1:].isalpha() else read_number(typed) / 1000
        self.step.setText(f"Pulses of {time_s * 1000:g} ms")
        return lambda lab, to, ports: measuring.batch(lab, to, time_s, ports)

    def weighed(self, results: Weighed) -> None:
        self._load()

    def _phase(self, guide: str, ok: QWidget | None) -> None:
        super()._phase(guide, ok)
        for each in (self.open_time, self.table):
            each.setEnabled(ok is self.give)
        self.save.setEnabled(ok is self.give and bool(self._points))
        self.discard.setEnabled(self.save.isEnabled())

    def _load(self) -> None:
        lab, bench = self.context.lab, self.context.bench
        self.concerns.put([])
        self.when_ready(
            lambda: _progress(lab, bench.connect(lab, self.box)), self._show, self._void
        )

    def _discard(self) -> None:
        lab, bench = self.context.lab, self.context.bench
        Form(
            self.context,
            self,
            "Start the calibration again?",
            "&Forget them",
            lambda *_: measuring.discard(lab, bench.connect(lab, self.box)),
            about="The batches weighed so far are forgotten. The curves in use stay.",
            done=lambda _: self._load(),
        ).open()

    def _show(self, progress: _Progress) -> None:
        self._points = progress.points
        self.chart.put(self.ports, progress.points, progress.curves, progress.earlier)
        found = {port: dict(progress.points.get(port, ())) for port in self.ports}
        times_s = sorted({*measuring.OPEN_TIMES_S, *(t for own in found.values() for t in own)})
        self.table.fill(
            {
                f"{t * 1000:g}": (
                    f"{t * 1000:g} ms",
                    *(f"{own[t]:.3g}" if t in own else words.NOTHING for own in found.values()),
                )
                for t in times_s
            }
        )
        ticked = [found[port] for port, tick in self.valves.ticks.items() if tick.isChecked()]
        to_do = [t for t in measuring.OPEN_TIMES_S if not all(t in own for own in ticked)]
        if to_do:
            self.open_time.setText(f"{to_do[0] * 1000:g}")
            self.table.choose(self.open_time.text())
            number = len(measuring.OPEN_TIMES_S) - len(to_do) + 1
            self.invite(f"Batch {number} of {len(measuring.OPEN_TIMES_S)}")
        else:
            self.invite("All batches are weighed")
            self.guide.setText("Save the curves. To repeat a batch first, pick its row.")
            self.save.setFocus()
        for each, main in ((self.give, bool(to_do)), (self.save, not to_do)):
            each.setObjectName("main" if main else "")
            restyle(each, "main", main)

    def _on_row(self) -> None:
        self.open_time.setText(self.table.key or "")

    def _save(self) -> None:
        lab, bench, replies = self.context.lab, self.context.bench, self.concerns.replies()

        def save() -> str:
            to = bench.connect(lab, self.box)
            return told(
                lab, replies.given_to(lambda answers: measuring.save(lab, to, answers, self.ports))
            )

        def saved(text: str) -> None:
            self._points = {}
            self._phase("Sessions use these curves from now on.", None)
            self.step.setText("Saved")
            self.concerns.put([])
            self.notice.say(text, "good")
            self.close_button.setFocus()

        self.context.change(self, save, saved, self.concerns.refuse)


def told(lab: Lab, saved: dict[str, calibration.Calibration]) -> str:
    lines = []
    for port, new in saved.items():
        _, *before = calibration.history(lab, new.board, new.valve, 2)
        drift = measuring.drift(before[0], new) if before else None
        change = "" if drift is None else f", {drift * 100:+.1f} % against the curve before"
        low, *_, high = new.curve.volumes_ul
        lines.append(f"The {port} valve covers {low:.3g} to {high:.3g} µL{change}.")
    return "\n".join(lines)
