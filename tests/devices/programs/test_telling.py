"""What programs and serial devices are told, in virtual time."""

import struct

import pytest

from rig.devices.programs import osc
from rig.errors import RigError
from rig.sim.faults import Faults
from rig.task.box import parse_box
from tests.devices.sensors.boxes import PORTS, Turner, loaded, session_on, wheel_box

SHOW = """
trial:
  contrast: choice([1, 0.00001])
  side: choice([left, right])
states:
  wait: {after: {1 s: show}}
  show: {tell: {screen: {contrast: contrast, side: side, reach: 12000}}, after: {1 s: end}}
stop: {trials: 8}
"""


def test_a_serial_device_gets_plain_lines_and_their_time_on_the_wire_is_lateness(tmp_path):
    device = '{serial_number: A1, baud: 9600, line_end: CRLF, lines: {reach: "/1 move abs {}"}}'
    run = session_on(tmp_path, f"{PORTS}programs: {{screen: {device}}}", SHOW)
    session = loaded(run)
    texts = {1: "1", 0.00001: "0.00001"}
    expected = [
        f"contrast={texts[contrast]} side={side}\r\n/1 move abs 12000\r\n".encode()
        for contrast, side in zip(run.trials.contrast, run.trials.side, strict=True)
    ]
    assert list(run.world.devices["screen"].received) == expected
    told = session.messages.query("what == 'side'")
    assert list(told.time_s) == list(run.visits("show").start_s)
    assert list(told.late_ms) == pytest.approx([len(e) / 0.96 for e in expected], 0.02)


def test_a_frozen_computer_shows_as_lateness(tmp_path):
    run = session_on(tmp_path, f"{PORTS}programs: {{screen: {{osc: 7110}}}}", SHOW, faults=Faults())
    late_ms = loaded(run.at(4.9, lambda: run.link.stall(0.4))).messages.late_ms[::3]
    assert late_ms[6] == pytest.approx(300, abs=3) and late_ms.drop(6).max() < 1


def test_the_wheel_is_forwarded_from_its_last_zero(tmp_path):
    box = wheel_box(more=", forward: screen") + "programs: {screen: {osc: 7110}}"
    protocol = "states:\n  a: {zero: wheel, after: {2 s: end}}\nstop: {trials: 2}"
    run = Turner([(90, 1, 1.5), (-45, 1, 9)]).on(tmp_path, box, protocol)
    assert loaded(run).messages.empty
    packets = run.world.devices["screen"].received
    assert {packet[:12] for packet in packets} == {b"/wheel\0\0,f\0\0"}
    degrees = [struct.unpack(">f", packet[12:])[0] for packet in packets]
    assert (max(degrees), degrees[degrees.index(90) + 1], degrees[-1]) == (90, 0, -45)


def test_a_value_keeps_its_type_whatever_its_size():
    assert {osc.argument(v, whole=False)[:2] for v in (1, 0.5, True, None, 1e300)} == {b",f"}
    assert {osc.argument(v, whole=True)[:2] for v in (1, 0.5, True, None, 1e300)} == {b",i"}
    assert osc.argument("a\0/bc", whole=False) == b",s\0\0a/bc\0\0\0\0"


@pytest.mark.parametrize(
    ("part", "complaint"),
    [
        ("programs: {a: {osc: 70000}}", "not a UDP port"),
        ("programs: {a: {}}", "one of osc, serial_number and port"),
        ("programs: {a: {osc: 7110, baud: 9600}}", "only for a serial device"),
        ("programs: {a: {osc: 7110, addresses: {b: 'c d'}}}", "not an OSC address"),
        ("recorders: {a: {command: 'cam | ffmpeg'}}", "needs a shell"),
        ("recorders: {a: {command: 'cam \"open'}}", "closing quotation"),
        ("recorders: {a: {command: record.BAT}}", "batch file"),
        ("recorders: {a: {command: [cam, {file}], file: a.mkv}}", "with its quotes"),
        ("recorders: {a: {command: 'cam {file}'}}", "go together"),
        ("recorders: {a: {command: 'cam {file}', file: ../a.mkv}}", "plain name"),
    ],
)
def test_a_mistake_in_the_settings_is_named(part, complaint):
    with pytest.raises(RigError, match=complaint):
        parse_box("box", PORTS + part)


def test_a_command_is_split_at_spaces_and_nothing_is_expanded():
    text = PORTS + r"""recorders: {a: {command: 'C:\cam.exe -i video="HD Cam" $HOME *.x #1'}}"""
    command = parse_box("box", text).devices["a"].command
    assert command == [r"C:\cam.exe", "-i", "video=HD Cam", "$HOME", "*.x", "#1"]
