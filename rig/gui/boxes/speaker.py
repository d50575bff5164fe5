"""Measuring a speaker with the user, who reads a sound level meter."""

from functools import partial

from PyQt5.QtWidgets import QCheckBox, QWidget

from rig import units
from rig.devices.sound.calibration import Reading, SpeakerCalibration
from rig.devices.sound.levels import USUAL_AMPLITUDE
from rig.errors import RigError
from rig.formats.tables.sheets import read_number
from rig.gui.base import words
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
    holder,
    row,
)
from rig.gui.boxes.jobs import JobDialog
from rig.gui.context import Context
from rig.lab.board_jobs import Job
from rig.lab.calibration import speakers
from rig.lab.calibration.speakers import Probe, Sitting

_BEFORE = (
    "Take the animal out, put the meter where its head would be, and shut the box. Set the meter "
    "to Z (flat) weighting, and type what it shows in silence."
)


class SpeakerDialog(JobDialog):
    """Plays each sound and takes its level. Nothing is stored until Save."""

    def __init__(self, context: Context, parent: QWidget, box: str, player: str) -> None:
        super().__init__(context, parent, f"Calibrate {box}’s {player}", 760)
        self._box, self._player = box, player
        self._sitting: Sitting
        self._room_db, self._at = 0.0, 0
        self._readings: dict[Probe, Reading] = {}
        self._heard: set[Probe] = set()  # played to the end
        self.bar.words = "Playing"
        self.silence = entry("Level of the silence", hint="dB", width=70)
        self.tones = entry("Tones", hint="ten, from 500 Hz to 20 kHz; or such as 5 kHz; 12 kHz")
        self.amplitude = entry("Amplitude", f"{USUAL_AMPLITUDE:g}", width=60)
        self.seconds = entry("Seconds of each sound", f"{speakers.USUAL_SECONDS:g}", width=50)
        self.sides = {side: QCheckBox(side) for side in ("both", "left", "right")}
        self.sides["both"].setChecked(True)
        sound = (Text("Amplitude"), self.amplitude, Text("Seconds"), self.seconds)
        self._plan = holder(
            column(
                row(Text("Silence (dB)"), self.silence, Text("Tones"), (self.tones, 1)),
                row(Text("Sides"), *self.sides.values(), STRETCH, *sound),
            )
        )
        self.step, self.guide, self.notice = heading("Before it begins"), Text(wrap=True), Notice()
        self.guide.setText(_BEFORE)
        self.level = entry("The meter's reading", hint="dB", width=90)
        self.ok = self.begin = button("&Begin", self._begin, main=True)
        self.record = button("&Record", self._record, main=True)
        self.again, self.skip = button("&Play", self._play), button("S&kip", self._next)
        self._asking = holder(row(self.level, self.record, self.again, self.skip, STRETCH))
        self._asking.hide()
        self.table = Table("Readings", ("Sound", "Read", "Loudest", "Change"), "No reading yet.")
        self.save = button("&Save", self._save)
        self.save.setEnabled(False)
        parts = (self._plan, row(self.begin, STRETCH), self.bar, self._asking)
        self.lay_out(
            card(self.step, self.guide, *parts),
            (self.table, 1),
            self.notice,
            row(STRETCH, self.close_button, self.save),
        )
        self.resize(760, 640)
        self.table.chosen.connect(self._on_row)
        self.silence.setFocus()

    def _begin(self) -> None:
        lab, bench = self.context.lab, self.context.bench
        try:
            self._room_db = speakers.level_typed(self.silence.text())
            typed = filter(str.strip, self.tones.text().split(";"))
            plan = partial(
                speakers.sitting,
                player=self._player,
                tones_hz=[units.parse_as(each.strip(), "hz") for each in typed],
                sides=[side for side, tick in self.sides.items() if tick.isChecked()],
                amplitude=read_number(self.amplitude.text().strip()),
                seconds=read_number(self.seconds.text().strip(), unit="s"),
            )
        except RigError as error:
            self.notice.refuse(error)
            return

        def refused(error: RigError) -> None:
            self.begin.setEnabled(True)
            self.notice.refuse(error)

        self.begin.setEnabled(False)
        self.when_ready(lambda: plan(lab, bench.connect(lab, self._box)), self._begun, refused)

    def _begun(self, sitting: Sitting) -> None:
        self._sitting, self.ok = sitting, self.record
        self._plan.hide()
        self.begin.hide()
        self._asking.show()
        rehearsal = " The board is simulated, so nothing will be saved."
        guide = "Type the meter’s level. To repeat a sound, pick its row and press Play."
        self.guide.setText(guide + rehearsal * sitting.connection.simulated)
        self._list()
        self._go_to(0)
        self._play()

    @property
    def _probe(self) -> Probe:
        return self._sitting.probes[self._at]

    def _go_to(self, number: int) -> None:
        self._at = number
        self.step.setText(f"{number + 1} of {len(self._sitting.probes)}: {self._probe}")
        self.level.clear()
        if self.table.key != str(number):
            self.table.choose(str(number))
        self.record.setEnabled(self._probe in self._heard)

    def _on_row(self) -> None:
        if self.table.key and int(self.table.key) != self._at:
            self._go_to(int(self.table.key))

    def _play(self) -> None:
        sitting, probe = self._sitting, self._probe

        def run(job: Job) -> None:
            self.bar.run(job, lambda: sitting.play(probe, job), played, failed)
            self.level.setFocus()

        def played(_: object) -> None:
            self._heard.add(probe)
            self._set_playing(False)

        def failed(error: RigError) -> None:
            self._set_playing(False)
            self.notice.refuse(error)

        self.notice.say("")
        self._set_playing(True)
        self.when_ready(lambda: sitting.job(probe), run, failed)

    def _set_playing(self, playing: bool) -> None:
        self.level.setFocus()
        for each in (self.again, self.skip, self.table):
            each.setEnabled(not playing)
        self.record.setEnabled(not playing and self._probe in self._heard)
        self.save.setEnabled(not playing and bool(self._readings))

    def _record(self) -> None:
        try:
            level_db = speakers.level_typed(self.level.text())
            reading = self._sitting.reading(self._probe, level_db, self._room_db)
        except RigError as error:
            self.notice.refuse(error)
            return
        self._readings[self._probe] = reading
        self._list()
        self._next()

    def _next(self) -> None:
        probes = self._sitting.probes
        later = (n for n in range(self._at + 1, len(probes)) if probes[n] not in self._readings)
        if (number := next(later, None)) is not None:
            self._go_to(number)
            self._play()
            return
        self._set_playing(False)
        taken = f"{len(self._readings)} of {len(probes)} sounds have a reading."
        self.notice.say(f"{taken} Saving replaces all the old readings.")
        self.save.setFocus()

    def _list(self) -> None:
        so_far = SpeakerCalibration(1, "", "", {}, tuple(self._readings.values()))
        cells = {
            Probe(each.side, each.tone_hz): (
                f"{each.level_db:g} dB",
                f"{each.full_scale_db:.1f} dB",
                "" if change is None else f"{change:+.1f} dB",
            )
            for each, change in speakers.changes_db(self._sitting.player.calibration, so_far)
        }
        self.table.fill(
            {
                str(number): (str(probe), *cells.get(probe, (words.NOTHING, "", "")))
                for number, probe in enumerate(self._sitting.probes)
            }
        )

    def _save(self) -> None:
        sitting = self._sitting
        readings = [self._readings[each] for each in sitting.probes if each in self._readings]

        def saved(_: object) -> None:
            self._asking.hide()
            self.table.setEnabled(False)
            self.ok = self.close_button
            self.close_button.setFocus()
            self.step.setText("Saved")
            self.guide.setText("Sessions use these levels from now on.")
            self.notice.say("Do not move the amplifier’s volume, or the speaker.", "good")

        def refused(error: RigError) -> None:
            self.save.setEnabled(True)
            self.notice.refuse(error)

        self.save.setEnabled(False)
        self.context.change(self, lambda: sitting.save(readings), saved, refused)
