"""Whole sessions: the real driver and a virtual animal on the compiled firmware."""

import json
import random
import subprocess
import sys
from itertools import groupby

import pandas as pd
import pytest

from firmware.harness import IMAGE
from firmware.harness.box import MegaLink
from firmware.harness.emulator import BOOTLOADER, BYTE_CLOCKS, CLOCKS_PER_CYCLE, CLOCKS_PER_US, Mega
from firmware.harness.serve import served
from rig import shipped
from rig.boards.arduino import flash
from rig.session.commands import ContinueCommand, DropCommand, Inbox, PauseCommand
from rig.session.setup import Setup
from rig.sim.animals.catalogue import animal_of, load_animal
from rig.sim.faults import bouncing
from rig.sim.simulate import Simulation, true_valves
from rig.task.check import load_task
from tests.truth import records

CYCLES_PER_S = 10_000
TRIALS = {"free_water": 12, "follow_light": 12, "vi": 100}  # the others get 3
PROTOCOLS = sorted(path.stem for path in shipped.PROTOCOLS.glob("*.yaml"))


def simulation_on(board, protocol, trials, box=None):
    limits = {"stop.trials": str(trials), "stop.duration": "2 min"}
    task = load_task(protocol, box, limits, board="mega")
    mouse = "fast" if protocol in TRIALS else task.protocol.default("mouse", "dt")
    animal = animal_of(load_animal(mouse), seed=1)
    setup = Setup(task, true_valves(task.box), "virtual", True, 1, 1)
    return Simulation(setup, MegaLink(board, task.box, bouncing(animal, 0.1, 1)), Inbox())


def cycles(seconds):
    return round(seconds * CYCLES_PER_S)


class Pins:
    """What happened on the chip's pins, to hold a session's files against."""

    def __init__(self, board, box, folder):
        self._phase = board.measures.last_due
        self._folder = folder
        events = pd.read_csv(folder / "events.csv")
        self._events = events[events.event.str.contains(r"\.(?:in|out|rise|fall)$")]
        self._parts = {channel: name for name, channel in box.outputs.items()}
        inputs = {channel: name for name, channel in box.inputs.items()}
        self.edges = [each for each in board.changes if each.name in inputs]
        self.outputs = [each for each in board.changes if each.name in self._parts]
        self._edge_names = [
            inputs[name] + ((".out", ".in") if "Port" in name else (".fall", ".rise"))[value]
            for _, name, value in self.edges
        ]
        # The first output of a state ties the session's time line to the chip's.
        first = next(state for state in records(folder, "state") if state["outputs"])
        shown = next(each for each in self.outputs if self._parts[each.name] in first["outputs"])
        self._phase += (self.cycle(shown) - cycles(first["t"])) * CLOCKS_PER_CYCLE

    def cycle(self, change):
        return (change.clock - self._phase) // CLOCKS_PER_CYCLE

    def check_events(self):
        """Every edge up to the session's end is in events.csv, at the tick that read it."""
        events = self._events
        end = cycles(records(self._folder, "finish")[-1]["t"])
        during = [edge for edge in self.edges if self.cycle(edge) < end - 1]
        assert len(during) <= len(events) and list(events.event) == self._edge_names[: len(events)]
        starts = {cycles(start["t"]) for start in records(self._folder, "start")}
        for time_s, edge in zip(events.time_s, self.edges, strict=False):
            unread = cycles(time_s) - 1 in starts  # no Bpod reads its inputs at trial time 0
            assert 0 <= cycles(time_s) - self.cycle(edge) <= 1 + unread

    def check_states(self, timed=()):
        """Each output follows the journalled states to the cycle, unless a timer drives it."""
        steps = [r for r in records(self._folder) if r["type"] in ("state", "finish")]
        for channel, part in self._parts.items():
            if part in timed:
                continue
            levels = {cycles(step["t"]): step.get("outputs", {}).get(part, 0) for step in steps}
            runs = groupby([(-1, 0), *levels.items()], key=lambda each: each[1])
            expected = [next(run) for _, run in runs][1:]
            assert [(self.cycle(e), e.value) for e in self.outputs if e.name == channel] == expected

    def valve_error_us(self):
        """The worst, once each opening has been matched with the journal and trials.csv."""
        valves = [each for each in self.outputs if each.name.startswith("Valve")]
        water = records(self._folder, "water")
        trials = pd.read_csv(self._folder / "trials.csv")
        errors = [0]
        for given, opened, closed in zip(water, valves[::2], valves[1::2], strict=True):
            assert self._parts[opened.name] == f"{given['port']}.valve"
            assert self.cycle(opened) == cycles(given["t"])
            errors.append(
                (closed.clock - opened.clock) / CLOCKS_PER_US - given["open_time_s"] * 1e6
            )
        assert trials.water_ul.sum() == pytest.approx(sum(each["volume_ul"] for each in water))
        return max(map(abs, errors))

    def delays_us(self):
        """From each edge to the outputs that changed in the tick that read it."""
        times = self._events.time_s
        read = {cycles(t): edge.clock for t, edge in zip(times, self.edges, strict=False)}
        answers = [each for each in self.outputs if self.cycle(each) in read]
        return [(each.clock - read[self.cycle(each)]) / CLOCKS_PER_US for each in answers]


def run_and_check(simulation, folder, figures, label):
    board, task = simulation.link.board, simulation.setup.task
    summary = simulation.run(folder)
    report = json.loads((folder / "session.json").read_text(encoding="utf-8"))
    assert (report["end_reason"], report["board"]["maker"]) == ("trials", "Arduino Mega")
    quality = summary.quality
    assert (quality.board, quality.reconnects, quality.clock_faults, quality.gaps) == ({}, 0, 0, 0)

    pins = Pins(board, task.box, folder)
    pins.check_events()
    pins.check_states(timed=["laser"] if task.timers else [])
    valve_error_us, delay_us = pins.valve_error_us(), max(pins.delays_us(), default=0)
    assert valve_error_us < 100 and delay_us <= 200
    assert 0 < board.measures.longest_tick < CLOCKS_PER_CYCLE
    assert 0 < board.measures.longest_masked < BYTE_CLOCKS
    assert board.free_ram() >= 1024
    figures(
        label,
        trials=summary.trials,
        edges=len(pins.edges),
        longest_tick_clocks=board.measures.longest_tick,
        edge_to_output_us=delay_us,
        valve_error_us=valve_error_us,
        masked_clocks=board.measures.longest_masked,
        free_ram=board.free_ram(),
    )
    return summary, pins


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_each_shipped_protocol_runs_in_time_and_its_tables_agree_with_the_pins(
    protocol, tmp_path, figures
):
    with Mega() as board:
        simulation = simulation_on(board, protocol, TRIALS.get(protocol, 3))
        summary, pins = run_and_check(simulation, tmp_path, figures, protocol)
    assert summary.trials == TRIALS.get(protocol, 3)
    if protocol in TRIALS:
        assert summary.rewards >= 3 and len(pins.delays_us()) >= summary.trials
        trials = pd.read_csv(tmp_path / "trials.csv")
        task = simulation.setup.task
        paid = [task.box.outputs[f"{port}.valve"] for port in trials[trials.rewarded == 1].choice]
        assert paid == [each.name for each in pins.outputs if "Valve" in each.name and each.value]


def test_the_image_that_rig_flashes_keeps_time_with_sync_lines_drops_and_a_pause(tmp_path, figures):
    box = tmp_path / "synced.yaml"
    box.write_text(
        "format: 1\nports: {left: 1, center: 2, right: 3}\nsync: BNC1\nstate_line: BNC2\n",
        encoding="utf-8",
    )
    with Mega([flash.build(tmp_path), BOOTLOADER]) as board:
        simulation = simulation_on(board, "vi", 20, box)
        drop = DropCommand()
        for time_s, command in [
            (4, drop),
            (5, PauseCommand()),
            (6, drop),
            (9, ContinueCommand()),
        ]:
            simulation.tell(time_s, command)
        summary, _ = run_and_check(simulation, tmp_path / "out", figures, "vi, flashed, with sync")
    assert summary.water.free_drops == 2
    assert {"BNC1", "BNC2"} <= {change.name for change in board.changes}


def test_a_noisy_line_changes_nothing_but_the_quality_summary(tmp_path):
    rng = random.Random(1)
    with Mega() as board:
        simulation = simulation_on(board, "vi", 25)

        def damage(data):
            return bytes(byte if rng.random() > 0.002 else rng.randrange(256) for byte in data)

        simulation.link.at(3, lambda: setattr(simulation.link, "damage", damage))
        simulation.link.at(3, lambda: setattr(simulation.link, "damage_reports", damage))
        summary = simulation.run(tmp_path)
        pins = Pins(board, simulation.setup.task.box, tmp_path)
    pins.check_events()
    pins.check_states()
    assert pins.valve_error_us() < 100
    assert (summary.trials, summary.quality.reconnects) == (25, 0)
    report = json.loads((tmp_path / "session.json").read_text(encoding="utf-8"))
    assert sorted(report["quality"]["board"]) == ["damaged_frames", "damaged_reports"]
    assert min(report["quality"]["board"].values()) >= 5


def test_a_session_carries_on_after_the_watchdog_and_says_so(tmp_path):
    with Mega([IMAGE, BOOTLOADER]) as board:
        simulation = simulation_on(board, "vi", 8)
        simulation.link.at(4, lambda: board.hang(with_interrupts=True))
        summary = simulation.run(tmp_path)
    assert (summary.trials, summary.quality.reconnects) == (8, 1)
    assert summary.quality.board == {"watchdog_resets": 1}


def test_a_failure_of_rig_itself_switches_a_sealed_board_off(tmp_path):
    with Mega() as board:
        simulation = simulation_on(board, "vi", 8)
        simulation.link.at(3, lambda: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            simulation.run(tmp_path)
        board.run_until(board.cycle + 1000)
    last = {change.name: change.value for change in board.changes if "Port" not in change.name}
    assert last and not any(last.values())


def test_rig_run_drives_the_firmware_through_a_serial_port(tmp_path):
    with Mega() as board, served(board) as port:
        command = ["run", "vi", "--subject", "test", "--port", port, "--valve-time", "30ms"]
        command += ["--set", "idle_limit=1s", "--lab", tmp_path, "--out", tmp_path / "out"]
        result = subprocess.run([sys.executable, "-m", "rig", *command], capture_output=True)
    assert result.returncode == 0, result.stderr
    report = json.loads((tmp_path / "out" / "session.json").read_text(encoding="utf-8"))
    assert (report["end_reason"], report["board"]["maker"]) == ("idle", "Arduino Mega")
    assert [change[1:] for change in board.changes][:2] == [("PWM2", 255), ("PWM2", 0)]
