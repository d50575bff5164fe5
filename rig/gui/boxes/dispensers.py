"""Measuring a pump, and running or checking a feeder, with the user."""

from collections.abc import Callable

from PyQt5.QtWidgets import QWidget

from rig.errors import InputError, RigError
from rig.gui.base import words
from rig.gui.base.widgets import STRETCH, Notice, Text, button, card, entry, holder, row
from rig.gui.boxes.calibrate import CupWeighing, Weighed
from rig.gui.boxes.jobs import JobDialog
from rig.gui.context import Context
from rig.lab.board_jobs import Job
from rig.lab.calibration import feeders, measuring
from rig.lab.calibration.feeders import FeederCheck, PelletBatch
from rig.lab.calibration.measuring import Batch
from rig.lab.connection import Connection
from rig.lab.lab import Lab
from rig.lab.upkeep import flush
from rig.task.box import Box


class PumpDialog(CupWeighing):
    """A pump's flow is steady, so one batch calibrates it."""

    def __init__(self, context: Context, parent: QWidget, box: str, port: str) -> None:
        super().__init__(context, parent, f"Calibrate the {port} pump of {box}", box, [port])
        self.save = button("&Save", self._save)
        self.save.setEnabled(False)
        buttons = row(STRETCH, self.close_button, self.save)
        self.lay_out(self.valves, self.panel, self.notice, self.concerns, STRETCH, buttons)
        self.valves.hide()
        self.invite(f"{measuring.PUMP_PULSES} pulses, each the size of a reward")

    def make_batch(self) -> Callable[[Lab, Connection, list[str]], Batch]:
        self.save.setEnabled(False)
        return measuring.pump_batch

    def weighed(self, results: Weighed) -> None:
        self.record.setEnabled(True)
        self.save.setEnabled(True)
        self.save.setFocus()
        self.notice.say("The weight is on record. Save it, for sessions to go by it.")

    def _save(self) -> None:
        assert self.batch
        lab, to, replies = self.context.lab, self.batch.job.connection, self.concerns.replies()
        (port,) = self.ports

        def save() -> str:
            kept = replies.given_to(lambda answers: measuring.save(lab, to, answers, [port]))
            return f"Saved. It gives {measuring.pump_in_words(to.box, port, kept[port])}."

        def saved(text: str) -> None:
            self.invite(self.step.text())
            self.concerns.put([])
            self.notice.say(text, "good")
            self.close_button.setFocus()

        self.context.change(self, save, saved, self.concerns.refuse)

    def invite(self, step: str) -> None:
        super().invite(step)
        self.guide.setText(self.guide.text().replace("each ticked valve", "the spout"))
        self.save.setEnabled(False)


class FeederDialog(JobDialog):
    """Gives pellets: a few after a refill, or a batch that is then counted."""

    def __init__(self, context: Context, parent: QWidget, box: Box, feeder: str) -> None:
        super().__init__(context, parent, f"The feeder {feeder} of {box.name}", 560)
        self._box, self._feeder = box, feeder
        self.bar.words = "The feeder is running"
        self.pellets = entry("Pellets to give", str(feeders.CHECK_PELLETS), width=60)
        self.ok = self.check = button("&Give and count", self._check, main=True)
        self.flush = button(f"&Just give {flush.USUAL_PELLETS}", self._flush)
        self.counted = entry("Pellets in the tray", width=60)
        self.weight = entry("Their weight in grams", hint="optional", width=90)
        self.record = button("&Record", self._record, main=True)
        self._counting = holder(
            row(
                *(Text("In the tray"), self.counted, Text("Weight (g)"), self.weight),
                *(self.record, STRETCH),
            )
        )
        self._counting.hide()
        self.notice = Notice()
        giving = row(Text("Pellets"), self.pellets, self.check, self.flush, STRETCH)
        guide = Text("Take the animal out, and empty the tray.", wrap=True)
        self.lay_out(
            card(guide, giving, self.bar, self._counting),
            self.notice,
            STRETCH,
            row(STRETCH, self.close_button),
        )

    def _connect(self) -> Connection:
        return self.context.bench.connect(self.context.lab, self._box.name)

    def _set_giving(self, giving: bool) -> None:
        self.notice.say("")
        self._counting.hide()
        self.ok = self.check
        for each in (self.check, self.flush):
            each.setEnabled(not giving)

    def _failed(self, error: RigError) -> None:
        self._set_giving(False)
        self.notice.refuse(error)

    def _flush(self) -> None:
        def given(text: str) -> None:
            self._set_giving(False)
            self.notice.say(f"It was told to give {text}.")

        def run(job: Job) -> None:
            self.bar.run(job, lambda: flush.given(job.run()), given, self._failed)

        lab = self.context.lab
        self._set_giving(True)
        self.when_ready(
            lambda: flush.of_feeder(lab, self._connect(), self._feeder), run, self._failed
        )

    def _check(self) -> None:
        def given(_: object) -> None:
            self._set_giving(False)
            self._counting.show()
            self.ok = self.record
            self.counted.clear()
            self.weight.clear()
            self.counted.setFocus()

        def run(batch: PelletBatch) -> None:
            self.bar.run(batch.job, batch.run, given, self._failed)

        lab, typed = self.context.lab, self.pellets.text()
        self._set_giving(True)
        self.when_ready(
            lambda: feeders.spot_check(lab, self._connect(), self._feeder, _number(typed)),
            run,
            self._failed,
        )

    def _record(self) -> None:
        lab, counted, weight = self.context.lab, self.counted.text(), self.weight.text().strip()

        def count() -> FeederCheck:
            weight_g = words.grams(weight) if weight else None
            return feeders.count(lab, self._box, self._feeder, _number(counted), weight_g)

        def judged(check: FeederCheck) -> None:
            if check.fault:
                barred = "No session can use it until it passes."
                self.notice.say(f"It failed: {check.fault}. {barred}", "bad")
            else:
                self.notice.say(f"It passed: {check}.", "good")

        self.context.change(self, count, judged, self.notice.refuse)


def _number(typed: str) -> int:
    if not typed.strip().isdecimal() or len(typed) > 9:
        raise InputError(f"'{typed}' is not a number of pellets.")
    return int(typed)
