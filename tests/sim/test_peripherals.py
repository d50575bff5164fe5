"""A box's devices in a simulated world, driven byte by byte."""

import struct
import subprocess
import sys

import pytest

from rig.boards.bpod.stream import LinkError
from rig.boards.link import PortUnavailable
from rig.devices import registry
from rig.devices.kind import ModuleKind
from rig.errors import InputError
from rig.sim.faults import Faults, FaultyLink
from rig.sim.modules.valve_driver import ValveDriverTwin
from rig.sim.virtual import VirtualLink
from rig.sim.world import World
from rig.task.box import parse_box
from tests.sim.modules.module_recordings import RECORDINGS
from tests.sim.whole_box import BOX

SOUND = struct.pack("<c3B2I", b"L", 0, 0, 0, 0, 192_000) + b"\1\2" * 192_000


class Bench:
    def __init__(self, text=BOX, faults=None):
        box = parse_box("whole", text)
        self.world = World(box.file.board, box, None)
        self.senses = self.world.surroundings
        self.link = FaultyLink(self.world, faults, 1) if faults else VirtualLink(self.world)
        self.link.open()
        self.board(b"6", 0.2)

    def board(self, data, seconds=0.001):
        self.link.write(data)
        until, heard = self.link.now() + seconds, b""
        while self.link.now() < until:
            heard += self.link.read(until)
        return heard

    def line(self, module, data, seconds=0.001):
        return self.board(b"T" + bytes([module, len(data)]) + data, seconds)

    def usb(self, name):
        cable = self.link.device_link(name, None)
        cable.open()
        return cable


def test_each_module_answers_the_boards_probe():
    answer = Bench().board(b"M", 0.02)
    assert answer.index(b"HiFi") < answer.index(b"RotaryEncoder") < answer.index(b"PA")


def test_a_sound_takes_time_to_load_and_is_heard_while_it_plays():
    bench = Bench()
    speaker = bench.usb("speaker")
    speaker.write(SOUND + b"*")
    bench.link.sleep(0.07)
    assert speaker.read() == b""
    bench.link.sleep(0.01)
    assert speaker.read() == b"\1\1"
    bench.line(1, b"P\0", 0.99)
    assert bench.senses.hearing["speaker"].samples == SOUND[12:]
    assert bench.world.left_on() == ["speaker"]
    bench.link.sleep(0.02)
    assert not (bench.senses.hearing or bench.world.left_on() or bench.world.hazards)


def test_a_threshold_reaches_the_board_in_the_cycle_after_the_wheel_crosses_it():
    bench = Bench()
    wheel = bench.usb("wheel")
    wheel.write(b"W\0\0T\1" + struct.pack("<h", -512) + b"ES\1")
    bench.board(b"J\1\1")  # the board relays module 2
    began_s = bench.link.now()
    bench.senses.turn(-90, 1.0)
    assert bench.link.read(began_s + 2) == b"\1"
    assert bench.link.now() - began_s == pytest.approx(511 / 1024, abs=0.00031)
    bench.link.sleep(1)
    stream = wheel.read()
    assert len(stream) == 2 + 7 * 1024
    assert struct.unpack("<chI", stream[-7:])[1] == -1024


def test_a_twins_clock_is_100_ppm_fast():
    bench = Bench()
    wheel = bench.usb("wheel")
    wheel.write(b";\0S\1")
    began_s = bench.link.now()
    bench.link.sleep(1000)
    sent_s = bench.link.now() + 0.0001
    bench.line(2, b"#\7")
    (clock_us,) = struct.unpack("<3xI", wheel.read())
    assert clock_us / 1e6 == pytest.approx((sent_s - began_s) * 1.0001, abs=2e-6)


def test_a_port_arrays_port_works_like_any_other():
    bench, changes = Bench(), []
    bench.world.on_change = lambda _, *change: changes.append(change)
    bench.board(b"J\2\1")
    bench.senses.touch("hole", 1)
    assert bench.board(b"") == b"\3"
    bench.line(3, b"L\2B\2", 0.05)
    assert bench.senses.lit == bench.senses.flowing == {"hole"}
    bench.line(3, b"B\0")
    expected_ul = bench.world.valves["hole"].volume_ul(0.0501)
    assert bench.senses.water_ul["hole"] == pytest.approx(expected_ul, rel=0.005)
    assert changes == [
        ("wall/Port2", 1), ("wall/PWM2", 255), ("wall/Valve2", 1), ("wall/Valve2", 0),
    ]  # fmt: skip


def test_pumps_feeders_and_plain_valves_reach_the_animal():
    bench = Bench()
    pump, feeder, puff = map(bench.world.hardware.output_names.index, ("BNC1", "BNC2", "Valve3"))
    for index in [pump] * 200 + [feeder] * 2:
        bench.board(bytes([ord("O"), index, 1, ord("O"), index, 0]))
    bench.board(bytes([ord("O"), puff, 1]))
    assert bench.senses.water_ul == {"tray": pytest.approx(3)}
    assert bench.senses.pellets == bench.world.pellets == {"food": 2}
    assert bench.senses.outputs_on == {"puff"}


def test_a_voltage_outlasts_a_restart_of_the_board():
    bench = Bench()
    bench.senses.set_volts("force", 1.0)
    bench.world.power_cycle()
    assert bench.world.device.flex.inputs[0] == 819


@pytest.mark.parametrize("name", ["threshold-codes", "switches-linger"])
def test_a_flex_hazard_is_reported_even_after_a_restart_of_the_board(name):
    (recording,) = (each for each in RECORDINGS if each["name"] == name)
    world = World("r2plus-v23", parse_box("whole", BOX), None)
    for cycle, kind, *rest in recording["stimuli"]:
        world.device.run_until(cycle - 1)
        if kind == "host":
            world.device.receive(bytes.fromhex(*rest))
        else:
            world.device.set_flex(*rest)
    world.device.run_until(recording["until"])
    world.power_cycle()
    assert world.hazards == {("pins", name): 1}


def test_a_program_is_sent_nothing_real():
    screen = Bench().usb("screen")
    screen.write(b"/side")
    assert (list(screen.received), screen.read()) == ([b"/side"], b"")


@pytest.mark.parametrize(("fault", "still_on"), [("unplug", ["wall/Valve1"]), ("reset", [])])
def test_a_device_that_goes_away_breaks_its_link(fault, still_on):
    bench = Bench()
    wall = bench.usb("wall")
    wall.write(b"B\1")
    getattr(wall, fault)(1.0)
    with pytest.raises(LinkError):
        wall.read()
    wall.close()
    with pytest.raises(PortUnavailable):
        wall.open()
    assert bench.world.left_on() == still_on
    bench.line(3, b"B\2", 1.0)  # lost on one that has no power
    assert bench.world.left_on() == ["wall/Valve2"] * len(still_on)
    wall.open()
    assert wall.read() == b""


def test_a_slow_device_answers_late_and_loses_nothing():
    bench = Bench()
    speaker = bench.usb("speaker")
    speaker.slow(0.5)
    speaker.write(b"\xf3")
    bench.link.sleep(0.49)
    assert speaker.read() == b""
    bench.link.sleep(0.02)
    assert speaker.read() == b"\xf4"


def test_a_cut_leaves_a_command_half_sent_and_the_summary_says_so():
    bench = Bench()
    speaker = bench.usb("speaker")
    speaker.cut(0.5, 0.1)
    speaker.write(SOUND)
    bench.link.sleep(0.3)
    assert bench.world.hazards_in_words() == [
        "Hazard at 'speaker': a sound's samples stopped coming, so later ones run as commands "
        "(1 time)"
    ]


def test_seeded_faults_strike_every_device_in_every_way():
    ways = ("unplug", "reset", "slow", "cut")
    bench = Bench(faults=Faults.model_validate({f"device_{way}_every": "1 s" for way in ways}))
    bench.world.first_trial_cycle = 1
    bench.link.sleep(60)
    names = ("speaker", "wheel", "wall", "pins", "screen")
    assert {what for _, what in bench.link.injected} == {f"{w} {n}" for w in ways for n in names}


class Olfactometer(ModuleKind):
    kind = "olfactometer"
    title = "olfactometer"


@pytest.mark.parametrize("make", [lambda settings: ValveDriverTwin(), None, "not a function"])
def test_a_labs_own_kind_brings_its_twin(monkeypatch, make):
    groups = {registry.KINDS_GROUP: Olfactometer, registry.TWINS_GROUP: make}
    monkeypatch.setattr(registry, "installed", lambda group, name: groups[group])
    text = "format: 1\ndevices: {smell: {olfactometer: {module: 1}}}"
    if callable(make):
        assert b"ValveModule" in Bench(text).board(b"M", 0.02)
    else:
        with pytest.raises(InputError, match=r"rig\.twins"):
            Bench(text).usb("smell")


@pytest.mark.slow
def test_a_box_without_devices_loads_no_twin():
    code = (
        "import sys; from rig.sim.simulate import World; from rig.task.box import load_box;"
        "World('r2.5-v23', load_box('default'), None);"
        "print([m for m in sys.modules if m in ('numpy', 'rig.sim.modules')])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
