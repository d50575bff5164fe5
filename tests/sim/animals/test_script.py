"""Scripts in place of an animal, and their timelines, through `rig simulate`."""

import json
import sys

import pytest
from typer.testing import CliRunner

from rig.cli.simulation import app
from rig.devices.sound.hifi import HiFi
from rig.sim.animals.script import load_script
from rig.task.box import parse_box
from rig.yamlfile import FileProblems
from tests.sim.whole_box import BOX, SENSING_BOX


def simulate(folder, box, protocol, script):
    """The lines that it prints, with single spaces."""
    for name, text in (("box", box), ("task", protocol), ("script", script)):
        (folder / f"{name}.yaml").write_text(text, encoding="utf-8")
    words = [folder / "task.yaml", "--box", folder / "box.yaml", "--pokes", folder / "script.yaml"]
    words += ["--out", folder / "session", "--lab", folder / "lab", "--trials", 1, "--seed", 1]
    result = CliRunner().invoke(app, ["simulate", *map(str, words)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return [" ".join(line.split()) for line in result.output.splitlines()]


def test_the_timeline_shows_a_modules_bytes_and_a_script_raises_its_events(tmp_path):
    lines = simulate(
        tmp_path,
        "format: 1\nports: {spout: 1}\nmodules: {valves: 1}",
        """
format: 1
states:
  smell: {send: {valves: [66, 0, 33]}, on: {valves.2: clear}, after: {5 s: end}}
  clear: {send: {valves: [7]}, after: {1 s: end}}
""",
        "events: [{at: 1 s, module: valves, event: 2}]",
    )
    assert [line.partition(" s ")[2] for line in lines if "is sent" in line] == [
        "valves is sent: 66, 0, 33",
        "valves is sent: 7",
    ]
    at = lines.index("1.0000 s valves.2")
    assert lines[at + 1 : at + 3] == ["1.0000 s -> clear", "1.0000 s valves is sent: 7"]


def test_a_script_turns_the_wheel_and_sets_volts_and_the_timeline_shows_the_rest(tmp_path):
    lines = simulate(
        tmp_path,
        SENSING_BOX,
        """
format: 1
sounds: {go: {tone: 5 kHz, duration: 0.1 s, level: 20 %}}
states:
  show:
    zero: wheel
    play: go
    tell: {screen: {side: -1}}
    on: {wheel.past(-36 deg): press}
  press: {stop: speaker, on: {force.below(-2 V): end}}
""",
        "turns: [{at: 1 s, by: -72 deg, for: 1 s}]\nvolts: [{at: 3 s, channel: force, to: -3 V}]",
    )
    times_s = {line.partition(" s ")[2]: float(line.split()[0]) for line in lines if " s " in line}
    assert times_s["speaker plays go"] == times_s["screen is told: side = -1"] == times_s["-> show"]
    assert times_s["(the wheel turns by -72 deg in 1 s)"] == 1
    assert times_s["wheel.past(-36 deg)"] == pytest.approx(1.5, abs=0.003)
    assert times_s["speaker stops"] == times_s["-> press"]
    assert times_s["force.below(-2 V)"] == pytest.approx(3.0005, abs=0.0007)
    assert not any("Hazard" in line for line in lines)


def test_the_summary_shows_a_hazard(tmp_path, monkeypatch):
    monkeypatch.setattr(HiFi, "line_bytes", lambda self, actions, needs: b"P\x19")
    task = """
format: 1
sounds: {go: {tone: 5 kHz, duration: 0.1 s, level: 20 %}}
states: {show: {play: go, after: {1 s: end}}}
"""
    lines = simulate(tmp_path, SENSING_BOX, task, "until: 3 s")
    assert any(line.startswith("Hazard at 'speaker': a number lay outside") for line in lines)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("turns: [{at: 1 s, by: 5 deg, wheel: whel}]", "unknown wheel 'whel'.*wheel"),
        ("turns: [{at: 1 s, by: 5}]", "needs a unit"),
        ("turns: [{at: 1 s, by: 90000 deg}]", "no wheel turns at over"),
        ("turns: [{at: 1 s, by: 5 deg}, {at: 1.05 s, by: 1 deg, wheel: wheel}]", "before the last"),
        ("volts: [{at: 1 s, channel: froce, to: 1 V}]", "unknown channel 'froce'.*force"),
        ("volts: [{at: 3 s, channel: force, to: 1 V}]\nuntil: 2 s", "voltage comes after 'until'"),
        ("events: [{at: 1 s, module: wheel, event: 1}]", "raises its own events"),
        ("events: [{at: 1 s, module: nose, event: 1}]", "unknown module 'nose'"),
        ("events: [{at: 1 s, module: nose, event: 256}]", "255"),
    ],
)
def test_a_mistake_in_a_script_is_named(tmp_path, text, message):
    (tmp_path / "script.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(FileProblems, match=message):
        load_script(tmp_path / "script.yaml", parse_box("whole", BOX))


def test_a_turn_needs_a_wheel(tmp_path):
    (tmp_path / "script.yaml").write_text("turns: [{at: 1 s, by: -5 deg}]", encoding="utf-8")
    with pytest.raises(FileProblems, match="the box 'plain' has no wheel"):
        load_script(tmp_path / "script.yaml", parse_box("plain", "format: 1"))


def test_a_simulation_starts_no_recorder_and_opens_no_sound_card(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", None)  # importing it would fail
    started = tmp_path / "started"
    command = json.dumps([sys.executable, "-c", f"open({str(started)!r}, 'w')"])
    box = f"""
format: 1
ports: {{tray: 1}}
pumps: {{tray: {{step: BNC1, per_step: 15 nL, rate: 1 kHz}}}}
feeders: {{hopper: {{output: BNC2, pellet: 20 mg}}}}
speaker: {{sound_card: {{}}}}
recorders: {{video: {{command: {command}}}}}
"""
    task = """
format: 1
sounds: {go: {tone: 5 kHz, duration: 0.1 s, level: 20 %}}
states:
  show: {play: go, after: {1 s: drink}}
  drink: {water: {port: tray, volume: 3 uL}, then: eat}
  eat: {food: {feeder: hopper, pellets: 2}, then: end}
"""
    lines = simulate(tmp_path, box, task, "until: 5 s")
    assert "0.0000 s speaker plays go" in lines
    assert "1.0000 s water: 3 µL at tray" in lines
    assert any(line.endswith(" s food: 2 pellets from hopper") for line in lines)
    assert not started.exists()
