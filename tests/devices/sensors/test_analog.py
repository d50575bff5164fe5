"""Flex I/O and the analog input module in whole sessions, and their streams in the exports."""

import subprocess
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import rig
from rig.errors import RigError
from rig.formats.mat_export import export_mat
from rig.formats.nwb_export import export_nwb
from rig.formats.streams import Streams
from rig.journal.file import JournalReader
from rig.session.runner import resume_session
from rig.sim.faults import Faults
from rig.task.box import parse_box
from tests.devices.sensors.boxes import PORTS, breaks, loaded, session_on
from tests.formats.support import octave
from tests.formats.test_export import MOUSE, assert_fit_for_dandi

DEVICES = {
    "flex": "{flex: {inputs: {force: 3, breath: 1}}}",
    "module 1": "{analog_input: {module: 2, hardware: 1, inputs: {force: 3, breath: 1}}}",
    "module 2": "{analog_input: {module: 2, inputs: "
    "{breath: 1, force: {channel: 8, range: 0-5 V}}}}",
}
each_device = pytest.mark.parametrize("device", DEVICES)
PRESS = """
parameters: {hard: 3 V}
states:
  wait: {on: {force.above(hard): pressed}}
  pressed: {record: {done: true}, after: {0.2 s: end}}
"""


def box(device, more=""):
    return f"{PORTS}board: r2plus-v23\ndevices: {{adc: {DEVICES[device]}}}\n{more}"


def presser(senses):
    """Each second it presses to 4 V for the second half, with a tremor at 3 V on the way."""
    senses.set_volts("breath", 1.25)
    while True:
        for volts, seconds in [(0.5, 0.49), *[(3.01, 0.002), (2.99, 0.003)] * 2, (4, 0.5)]:
            senses.set_volts("force", volts)
            yield seconds, False


def rises_s(table):
    return table.time_s[(table.force_v > 3.5) & (table.force_v.shift() < 3.5)].to_numpy()


@each_device
def test_a_crossing_is_one_event_and_the_stream_is_in_volts_on_time(tmp_path, device):
    run = session_on(tmp_path, box(device), PRESS, presser).tell(60.2, "stop")
    session = loaded(run)
    table = session.streams["adc"]
    assert list(table) == ["time_s", "breath_v", "force_v"]
    assert session.events.time_s.to_numpy() == pytest.approx(np.arange(60) + 0.4906, abs=0.0008)
    assert rises_s(table) == pytest.approx(np.arange(60) + 0.5005, abs=0.0011)
    assert table.breath_v[table.time_s > 0.01].to_numpy() == pytest.approx(1.25, abs=0.002)
    assert np.diff(table.time_s) == pytest.approx(0.001, abs=2e-5)
    assert table.time_s.iloc[-1] > 60.19
    assert (breaks(run), dict(run.world.hazards), session.notes) == ([], {}, ())


@pytest.mark.parametrize("device", ["module 1", "module 2"])
def test_an_edited_threshold_holds_from_its_trial(tmp_path, device):
    run = session_on(tmp_path, box(device), PRESS, presser)
    run.tell(3.1, "set", changes={"hard": "3.5 V"}).tell(12.2, "stop").go()
    first = run.records("edit")[0]["trial"]
    pressed = run.visits("pressed")
    assert list(pressed.start_s % 1 > 0.495) == list(pressed.trial >= first)
    assert pressed.start_s.max() > 11 and not breaks(run)


def test_the_module_takes_a_threshold_for_each_trial_and_flex_refuses_one(tmp_path):
    protocol = PRESS.replace("parameters: {hard: 3 V}", "trial:\n  hard: choice([2 V, 3.5 V])")
    run = session_on(tmp_path, box("module 2"), protocol, presser).tell(30.2, "stop").go()
    assert set(run.trials.hard_v) == {2, 3.5} and not breaks(run)
    events = run.events[run.events.event.str.startswith("force")]
    levels = run.trials.set_index("trial").hard_v.reindex(events.trial).to_numpy()
    waited = events.time_s.to_numpy() % 1 < 0.51  # and was not already pressed as the trial began
    assert list(events.time_s[waited] % 1 > 0.495) == list(levels[waited] == 3.5)
    with pytest.raises(RigError, match="changes from trial to trial"):
        session_on(tmp_path, box("flex"), protocol).go()


@pytest.mark.parametrize("device", ["flex", "module 1"])
def test_above_and_below_take_turns(tmp_path, device):
    protocol = "states:\n  a: {on: {force.above(3.5 V): b}}\n  b: {on: {force.below(1 V): end}}"
    run = session_on(tmp_path, box(device), protocol, presser).tell(5.2, "stop").go()
    later = run.events[run.events.time_s > 0.1]
    assert list(later.event) == ["force.above(3.5 V)", "force.below(1 V)"] * 5


@each_device
@pytest.mark.parametrize("fault", ["unplug", "board"])
def test_after_a_break_the_stream_agrees_with_the_events_again(tmp_path, device, fault):
    run = session_on(tmp_path, box(device), PRESS, presser, faults=Faults())
    cable = run.link if fault == "board" else run.world.devices["adc"]
    session = loaded(run.at(3.2, lambda: cable.unplug(1)).tell(15.2, "stop"))
    table = session.streams["adc"]
    events_s = session.events.time_s[session.events.time_s > 9].to_numpy()
    assert len(breaks(run)) == 1 and table.time_s.is_monotonic_increasing
    assert rises_s(table)[-len(events_s) :] == pytest.approx(events_s + 0.01, abs=0.0011)
    assert rises_s(table)[:3] == pytest.approx([0.5, 1.5, 2.5], abs=0.002)


@each_device
def test_a_resumed_session_has_its_streams_on_one_time_line(tmp_path, device):
    def animal(senses):
        senses.turn(3600, 36)
        yield from presser(senses)

    def die():
        raise KeyboardInterrupt

    both = box(device, "wheel: {encoder: {module: 1}}")
    run = session_on(tmp_path, both, PRESS, animal, settings={"stop.trials": "12"})
    with pytest.raises(KeyboardInterrupt):
        run.at(3.8, die).go()
    run.link.sleep(2)
    wall_time = run.simulation.setup.started + timedelta(seconds=run.link.now())
    resume_session(run.folder, lambda _: run.link, live=False, wall_time=wall_time)
    session = rig.load(run.folder)
    table, wheel = session.streams["adc"], session.streams["wheel"]
    events_s = session.events.time_s.to_numpy()
    assert rises_s(table)[:3] == pytest.approx(events_s[:3] + 0.01, abs=0.0011)
    assert rises_s(table)[-3:] == pytest.approx(events_s[-3:] + 0.01, abs=0.0011)
    away_s = wheel.time_s.diff().max()
    assert 2 < away_s < 5 and table.time_s.is_monotonic_increasing
    assert wheel.position_deg.iloc[-1] == pytest.approx(100 * (wheel.time_s.max() - away_s), abs=1)


@each_device
def test_a_lost_byte_is_a_break_and_never_a_wrong_sample(tmp_path, device):
    run = session_on(tmp_path, box(device), PRESS, presser)
    bay = run.world.devices["adc"]

    def lose_a_byte():
        bay.read = lambda: (vars(bay).pop("read"), bay.read()[1:])[1]

    table = loaded(run.at(3.2, lose_a_byte).tell(9, "stop")).streams["adc"]
    assert len(breaks(run)) == 1 and "lost" in breaks(run)[0]
    assert table.breath_v[table.time_s > 0.01].to_numpy() == pytest.approx(1.25, abs=0.002)


def test_flex_times_are_mended_when_whole_samples_go_missing(tmp_path):
    run = session_on(tmp_path, box("flex"), PRESS, presser)
    bay = run.world.devices["adc"]

    def lose_frames():
        bay.read = lambda: (vars(bay).pop("read"), bay.read()[8 * 20 :])[1]

    table = loaded(run.at(3.2, lose_frames).tell(12.2, "stop")).streams["adc"]
    (note,) = run.records("device_note")
    assert (note["what"], round(note["details"]["by_ms"])) == ("slipped", 20)
    assert rises_s(table)[4:] == pytest.approx(np.arange(4, 12) + 0.5005, abs=0.0011)


def test_what_another_program_left_in_the_board_does_not_disarm_flex(tmp_path):
    run = session_on(tmp_path, box("flex"), PRESS, presser)
    run.world.device.flex.load_switches({}, dict.fromkeys(range(20), 15))
    assert len(run.tell(3.2, "stop").go().trials) == 3


@pytest.fixture(scope="module")
def sampled(tmp_path_factory):
    def animal(senses):
        senses.turn(500, 4)
        yield from presser(senses)

    more = "wheel: {encoder: {module: 1}}\nprograms: {screen: {osc: 7110}}\n"
    protocol = PRESS.replace("record:", "tell: {screen: {level: hard, side: left}}, record:")
    folder = tmp_path_factory.mktemp("sampled")
    return loaded(session_on(folder, box("flex", more), protocol, animal).tell(5.2, "stop"))


def test_streams_and_messages_come_back_from_both_exports(tmp_path, sampled):
    export_nwb(sampled, tmp_path / "s.nwb", MOUSE)
    export_mat(sampled, tmp_path / "s.mat")
    assert_fit_for_dandi(tmp_path / "s.nwb")
    told = sampled.messages[["what", "number", "word"]].astype(object).fillna("").values.tolist()
    assert told == [["level", 3, ""], ["side", "", "left"]] * 5
    for name in ("s.nwb", "s.mat"):
        back = rig.load(tmp_path / name)
        pd.testing.assert_frame_equal(back.messages, sampled.messages)
        assert set(back.streams) == {"adc", "wheel"}
        for stream, table in sampled.streams.items():
            pd.testing.assert_frame_equal(back.streams[stream], table, atol=1e-9, check_like=True)


def test_octave_reads_the_streams_and_outputs(tmp_path, sampled):
    export_mat(sampled, tmp_path / "s.mat")
    script = "load s.mat; B = SessionData.RigBox; printf('%g %g %s', "
    script += "B.streams.wheel.position_deg(end), numel(B.streams.adc.force_v), B.messages.word{2})"
    words = [octave(), "--eval", script]
    ran = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert ran.stdout.split() == ["500.01", str(len(sampled.streams["adc"])), "left"]


def test_a_part_of_a_stream_is_read_without_the_rest(sampled):
    for name, whole in sampled.streams.items():
        part = sampled.streams.between(name, 1.5, 2.5)
        assert part.values.tolist() == whole.query("1.5 <= time_s < 2.5").values.tolist()


def test_the_newest_part_follows_a_growing_file_with_a_torn_row(tmp_path, sampled):
    live = Streams(tmp_path, live=True)
    for record in JournalReader(sampled.path).new_records():
        live.add(record)
    (file,) = sampled.path.glob("streams/adc*")
    assert "adc" not in live and "is missing" in live.notes()[0]
    (tmp_path / "streams").mkdir()
    whole = sampled.streams["adc"]
    for rows in (0, 1, 3000, 5000):
        (tmp_path / "streams" / file.name).write_bytes(file.read_bytes()[: 4 * rows + 3])
        newest = live.newest("adc", 2.0, most_rows=500)
        assert newest.tail(1).values.tolist() == whole[:rows].tail(1).values.tolist()
    assert 400 <= len(newest) <= 500 and np.ptp(newest.time_s) == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize(
    "written", ["±5 V", "+-5V", "+/- 5 v", "-5 to 5 V", "−5 V – 5 V", "[-5, 5]"]
)
def test_a_range_is_read_as_people_write_it(written):
    inputs = f"{{force: {{channel: 1, range: {written}}}}}"
    text = f"{PORTS}devices: {{adc: {{analog_input: {{module: 1, inputs: {inputs}}}}}}}"
    assert parse_box("box", text).devices["adc"].inputs["force"].range == (-5, 5)


@pytest.mark.parametrize(
    ("device", "complaint"),
    [
        ("{flex: {inputs: {a: 1, b: Flex1}}}", "channel 1 is named both"),
        ("{flex: {rate: 300 Hz, inputs: {a: 1}}}", "303.03 Hz is nearest"),
        ("{flex: {inputs: {}}}", "at least one"),
        ("{analog_input: {module: 1, rate: 1000, inputs: {a: 1}}}", "needs a unit"),
        ("{analog_input: {module: 1, inputs: {a: {channel: 1, range: 0-3 V}}}}", "0 to 12.5 V"),
        ("{encoder: {module: 1, forward: screen}}", "not one of the box's programs"),
    ],
)
def test_a_mistake_in_the_settings_is_named(device, complaint):
    with pytest.raises(RigError, match=complaint):
        parse_box("box", f"{PORTS}board: r2plus-v23\ndevices: {{adc: {device}}}")


@pytest.mark.parametrize(
    ("kind", "rate_hz"),
    [("analog_input: {module: 1,", 100), ("analog_input: {module: 1,", 10_000), ("flex: {", 50)],
)
def test_the_slowest_and_fastest_rates_keep_time(tmp_path, kind, rate_hz):
    device = f"{{{kind} rate: {rate_hz} Hz, inputs: {{force: 1, breath: 2}}}}}}"
    text = f"{PORTS}board: r2plus-v23\ndevices: {{adc: {device}}}"
    run = session_on(tmp_path, text, PRESS, presser).tell(10.2, "stop")
    late_s = rises_s(loaded(run).streams["adc"]) - (np.arange(10) + 0.5)
    assert late_s == pytest.approx(0.5 / rate_hz, abs=1 / rate_hz + 0.0002)
    assert (breaks(run), dict(run.world.hazards), run.records("device_note")) == ([], {}, [])
