"""`session.outputs`, held against the pins of the simulated board."""

import pandas as pd
import pytest

import rig
from rig.formats.mat_export import export_mat
from rig.formats.nwb_export import export_nwb
from rig.formats.subject import SubjectDetails
from rig.sim.faults import Faults
from tests.released.unpack import unpack_lab
from tests.session.running import Run

BOX = """
format: 1
ports: {left: 1, center: 2, right: 3}
outputs: {laser: BNC2, house: PWM4}
sync: BNC1
"""
TIMERS = """
format: 1
parameters: {glow: 40 %}
trial:
  side: choice([left, right])
  lead: choice([0 s, 0.1 ms, 30 ms])
timers:
  cue: {light: {side: glow}, duration: 0.25 s, delay: lead}
  train: {output: laser, duration: 5 ms, rate: 40 Hz, pulses: forever}
always: {output: [house]}
states:
  begin: {start: [cue, train], after: {0.11 s: again}}
  again: {start: [cue], light: [center], on: {center.in: begin}, after: {0.152 s: pay}}
  pay: {cancel: [train], water: {port: center, volume: 2 uL}, then: rest}
  rest: {cancel: [cue], output: [laser], after: {0.5 s: end}}
"""


def on_pins(run):
    """Each change as (cycles from the first, name, level)."""
    box = run.simulation.setup.task.box
    names = {channel: name for name, channel in box.outputs.items()} | {box.file.sync: "sync"}
    names |= {box.file.camera.output: "camera"} if box.file.camera else {}
    changes = [(cycle, names[pin], level) for cycle, pin, level in run.truth if pin in names]
    return sorted((cycle - changes[0][0], name, level) for cycle, name, level in changes)


def in_table(outputs):
    cycles = ((outputs.time_s - outputs.time_s[0]) * 10_000).round().astype(int)
    return list(zip(cycles, outputs.output, outputs.value, strict=True))


def with_timers(folder, box=BOX, **more):
    (folder / "box.yaml").write_text(box, "utf-8")
    (folder / "timers.yaml").write_text(TIMERS, "utf-8")
    return Run(folder / "s", folder / "timers.yaml", box=folder / "box.yaml", **more)


@pytest.mark.parametrize("board", ["r2.5-v23", "r0.5-v22", "mega"])
def test_outputs_are_the_pins_through_drops_pauses_and_a_stop(tmp_path, board):
    run = Run(tmp_path, board=board)
    run.tell(5, "drop", port="left").tell(12, "pause").tell(20, "continue").tell(40, "stop").go()
    outputs = rig.load(tmp_path).outputs
    assert list(outputs) == ["time_s", "trial", "output", "value"]
    assert in_table(outputs) == on_pins(run)
    opened = outputs[outputs.output.str.endswith(".valve") & (outputs.value == 1)]
    assert opened[["time_s", "trial"]].values.tolist() == (
        run.water[["time_s", "trial"]].values.tolist()
    )


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_outputs_follow_timers_sync_pulses_and_edits(tmp_path, seed):
    run = with_timers(tmp_path, seed=seed, settings={"stop.trials": "40"})
    run.tell(10, "set", changes={"glow": "80 %"}).go()
    outputs = rig.load(run.folder).outputs
    assert in_table(outputs) == on_pins(run)
    assert set(outputs.value[outputs.output == "left.light"]) == {0, 102, 204}
    assert {"sync", "laser", "house"} <= set(outputs.output)


def test_outputs_follow_a_camera_and_the_ports_of_a_module(tmp_path):
    box = BOX.replace("left: 1, center: 2", "left: 1, center: wall 2").replace("BNC2", "PWM2")
    box += "camera: {output: BNC2, rate: 100 Hz, pulse: 1 ms}\n"
    box += "devices: {wall: {port_array: {module: 2}}}\n"
    run = with_timers(tmp_path, box, settings={"stop.trials": "10"}).go()
    outputs = rig.load(run.folder).outputs
    assert {"camera", "center.valve", "center.light"} <= set(outputs.output)
    assert in_table(outputs) == on_pins(run)


def test_a_break_switches_all_off_and_each_output_still_alternates(tmp_path):
    run = Run(tmp_path, faults=Faults())
    run.at(11, lambda: run.link.unplug(2)).tell(30, "stop").go()
    session = rig.load(tmp_path)
    outputs = session.outputs
    assert outputs.time_s.is_monotonic_increasing
    before = outputs[outputs.time_s < session.clock_breaks_s[0]]
    assert not before.groupby("output").value.last().any()
    assert (outputs.groupby("output").value.diff().dropna() != 0).all()


def test_outputs_come_back_from_both_exports(tmp_path):
    session = rig.load(with_timers(tmp_path, settings={"stop.trials": "5"}).go().folder)
    export_mat(session, tmp_path / "s.mat")
    export_nwb(session, tmp_path / "s.nwb", SubjectDetails(species="mouse", sex="F", age="9 weeks"))
    for name in ("s.mat", "s.nwb"):
        pd.testing.assert_frame_equal(rig.load(tmp_path / name).outputs, session.outputs)


def test_a_protocol_that_cannot_be_read_again_is_noted(tmp_path):
    journal = with_timers(tmp_path, settings={"stop.trials": "2"}).go().folder / "journal.jsonl"
    journal.write_bytes(journal.read_bytes().replace(b"timers:", b"timers: ["))
    session = rig.load(journal)
    assert "lack what timers did" in session.notes[0]
    assert "center.valve" in set(session.outputs.output)


def test_the_first_release_s_journals_give_each_opening_of_a_valve(tmp_path):
    journals = list(unpack_lab(tmp_path).folder.path.rglob("journal.jsonl"))
    openings = 0
    for journal in journals:
        session = rig.load(journal)
        assert not any("timers" in note for note in session.notes)
        for port, water in session.water.groupby("port"):
            valve = session.outputs[session.outputs.output == f"{port}.valve"]
            opened_s, closed_s = (valve.time_s[valve.value == n].to_numpy() for n in (1, 0))
            assert list(opened_s) == list(water.time_s)
            open_times_s = closed_s - opened_s[: len(closed_s)]
            assert open_times_s == pytest.approx(water.open_time_s[: len(closed_s)], abs=1e-9)
            openings += len(closed_s)
    assert openings > 100
