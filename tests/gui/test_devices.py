"""A box's devices in the window: setting them up, measuring them, and watching their streams."""

from dataclasses import replace

import numpy as np
import pytest

from rig.boards.discovery import _SILENT, Found
from rig.gui.live import signals
from rig.gui.live.feed import Feed
from rig.lab import board_jobs, boxes
from rig.lab.calibration import curves
from rig.lab.connection import to_simulation
from rig.lab.demo import Demo
from rig.lab.upkeep import flush
from rig.sim.virtual import PacedLink, VirtualLink
from rig.sim.world import World
from tests.gui.using import cells, dialog, dialogs, fill, opened, pick, press, reads, said, until
from tests.lab.bench import new_lab

PARTS = {
    "serial_number": "SIM-0001",
    "ports": {"tray": 1},
    "outputs": {"puff": {"valve": 2, "longest": "0.5 s"}, "laser": "PWM4"},
    "pumps": {"tray": {"step": "BNC1", "per_step": "0.5 uL", "rate": "200 Hz"}},
    "feeders": {"magazine": {"output": "BNC2", "pellet": "20 mg"}},
    "speaker": {"hifi": {"module": 1, "serial_number": "101"}},
}
WHEEL = {"wheel": {"encoder": {"module": 2, "serial_number": "102"}}}
ADC = {"adc": {"analog_input": {"module": 3, "inputs": {"force": 1, "breath": 2}}}}


class Bench(Demo):
    """A box that passes for a real one, with a wheel plugged in whatever its file says."""

    def boards(self):
        modules = [Found("none", each, "Bpod module, or r2", _SILENT) for each in ("101", "102")]
        return [*super().boards()[:1], *modules]

    def connect(self, lab, box):
        def link():
            self._links[box] = PacedLink(World("r2.5-v23", self.wired, None), 200)
            return self._links[box]

        to = to_simulation(boxes.load(lab, box), link, live=True, calibrated=False)
        return replace(to, board="SIM-0001", simulated=False)


@pytest.fixture
def window(qtbot, tmp_path):
    bench = Bench(lab := new_lab(tmp_path / "lab"))
    bench.wired = boxes.save(lab, "box1", {**PARTS, **WHEEL})
    boxes.save(lab, "box1", {"wheel": None}, "box1", replace=True)
    with opened(lab, bench) as window:
        window.show_page(window.boxes)
        yield window


def devices_of(window, key=None):
    press(window.boxes, "Devices")
    listing = dialog(window)
    pick(listing.table, key or "device speaker")
    return listing


def measuring(window, key, button):
    listing = devices_of(window, key)
    press(listing, button)
    until(lambda: len(dialogs(window)) == 2)
    return listing, dialog(window)


@pytest.mark.slow(wine=False)
def test_module_that_was_plugged_in_is_found_entered_and_removed(window):
    listing = devices_of(window)
    press(listing, "Add")
    form = dialog(window)
    until(lambda: form.fields["usb"].text() == "102")
    assert (form.fields["kind"].text(), form.fields["module"].text()) == ("encoder", "2")
    fill(form.fields["settings"], "lines: many")
    press(form, "Add")
    reads(form, "was not changed")
    fill(form.fields["settings"], "lines: 600")
    press(form, "Add")
    reads(listing, "wheel | rotary encoder module | module port 2 | 102")
    assert boxes.load(window.context.lab, "box1").devices["wheel"].lines == 600
    reads(window.boxes, "102 | box1 | rotary encoder module, as wheel")
    pick(listing.table, "device wheel")
    press(listing, "Remove")
    press(dialog(window), "Remove")
    until(lambda: "device wheel" not in listing.table.rows)


@pytest.mark.slow
def test_wiring_keeps_a_valves_limit_and_a_pumps_units(window):
    before = boxes.load(window.context.lab, "box1").file
    press(window.boxes, "Wiring")
    form = dialog(window)
    assert [form.fields[f"outputs {name}"].text() for name in ("puff", "laser")] == ["2", "PWM4"]
    fill(form.fields["outputs puff"], "3")
    press(form, "Save")
    until(lambda: not dialogs(window))
    after = boxes.load(window.context.lab, "box1").file
    assert (after.outputs["puff"].channel, after.outputs["puff"].longest) == ("Valve3", 0.5)
    assert (after.pumps, after.speaker) == (before.pumps, before.speaker)


@pytest.mark.slow(wine=False)
def test_speaker_is_calibrated_from_typed_levels(window):
    listing, shown = measuring(window, "device speaker", "Calibrate")
    fill(shown.silence, "40")
    fill(shown.tones, "8 kHz; 2.5 kHz")
    fill(shown.seconds, "0.5")
    press(shown, "Begin")
    for step, level in (("1 of 3: 2500 Hz", "45"), ("1 of 3", "70,5 dB"), ("3 of 3", "66")):
        if step == "3 of 3":
            assert "2500 Hz | 70.5 dB | 90.5 dB" in said(shown)
            press(shown, "Skip")
        reads(shown, step)
        fill(shown.level, level)
        press(shown, "Record")
        if level == "45":
            reads(shown, "mostly hears the room")
    press(shown, "Save")
    reads(shown, "Sessions use these levels")
    kept = boxes.load(window.context.lab, "box1").devices["speaker"].calibration
    assert [(each.tone_hz, each.level_db) for each in kept.readings] == [(2500, 70.5), (None, 66)]
    press(shown, "Close")
    reads(listing, "2 sounds, measured on")


@pytest.mark.slow
def test_pump_is_calibrated_by_one_batch(window):
    _, shown = measuring(window, "pump tray", "Calibrate")
    press(shown, "Give")
    until(lambda: shown.batch)
    fill(shown.cups["tray"], "0.45")
    press(shown, "Record")
    press(shown, "Save")
    reads(shown, "450 nL a step, -10.0 %")
    lab = window.context.lab
    assert list(curves.in_use(lab, window.context.bench.connect(lab, "box1"))) == ["tray"]


def test_feeder_that_fails_its_count_shows_on_the_page(window):
    _, shown = measuring(window, "feeder magazine", "Check")
    press(shown, "Just give")
    reads(shown, "5 pellets")
    fill(shown.pellets, "4")
    press(shown, "Give and count")
    until(shown.counted.isVisible)
    fill(shown.counted, "2")
    press(shown, "Record")
    reads(shown, "It failed: it gave 2 pellets from 4 pulses")
    until(lambda: cells(window.boxes.table, "box1")[2] == "failed its check")


@pytest.mark.slow(wine=False)
def test_self_test_goes_on_to_each_device_that_the_user_agrees_to(window):
    press(window.boxes, "Self-test")
    shown = dialog(window)
    for text in ("Test the board", "Test the ports", "Yes", "Yes", "Go ahead", "No", "Skip"):
        press(shown, text)
    press(shown, "Go ahead")
    press(shown, "Yes")
    reads(shown, "The report is in")
    for line in ("OK | speaker |", "Failed | speaker sound", "Skipped | puff", "OK | magazine pel"):
        assert line in said(shown)


def test_trial_that_gave_a_pellet_is_drawn_as_rewarded(tmp_path):
    lab = new_lab(tmp_path)
    box = boxes.save(lab, "b", {"feeders": PARTS["feeders"]})
    job = flush.of_feeder(lab, to_simulation(box, VirtualLink(World("r2.5-v23", box, None))))
    job.run()
    snapshot = Feed(job.folder).poll()
    assert snapshot.pellets == 5 and snapshot.series.paid == [True] * 5


def test_streams_are_drawn_with_few_points_and_keep_a_brief_spike(tmp_path):
    def hand(senses):
        yield 20, False
        senses.turn(90, 1)
        senses.set_volts("force", 4)
        yield 0.003, False
        senses.set_volts("force", 0)
        yield 60, False

    lab = new_lab(tmp_path)
    box = boxes.save(lab, "b", {**WHEEL, "devices": ADC})
    to = to_simulation(box, VirtualLink(World("r2.5-v23", box, hand)))
    protocol = {"states": {"resting": {"after": {"5 s": "end"}}}, "stop": {"trials": 5}}
    job = board_jobs.job(lab, to, "self-test", protocol, 25, opening=["wheel", "adc"])
    job.run()
    snapshot = Feed(job.folder).poll()
    found = signals.read_signals(job.folder, snapshot.streams, snapshot.time_s)
    times_s, volts = found["adc"].lines["force"]
    assert len(volts) <= 2 * signals.BINS and volts.max() == pytest.approx(4, abs=0.01)
    assert -6 < times_s[volts.argmax()] < -4.5
    times_s, angles = found["wheel"].lines[""]
    assert np.interp([-9, -2, 0], times_s, angles) == pytest.approx([0, 90, 90], abs=0.2)
    assert times_s[-1] == 0
