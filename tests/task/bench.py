"""Short ways to write a protocol, run its rules, and play it on a simulated board."""

import textwrap
from pathlib import Path

import pytest

import rig
from rig.boards.profiles import DEFAULT_BOARD, board_named
from rig.sim.animals.script import Poke, ScriptFile
from rig.sim.simulate import with_script
from rig.task.box import parse_box
from rig.task.check import checked_task
from rig.task.reading.protocol import Protocol
from rig.task.trial_sequence import TrialSequence
from rig.yamlfile import FileProblems

BOX = """format: 1
ports: {left: 1, center: 2, right: 3}
inputs: {sensor: BNC1}
outputs: {tone: BNC1, laser: BNC2, house: PWM4}
modules: {motors: 1}
"""
WAIT = "states:\n  wait: {on: {left.in: end}}\n"


def task_of(text, overrides=None, board=DEFAULT_BOARD, box=BOX):
    """The text's first line is line 1 of test.yaml; `format` goes last."""
    text = textwrap.dedent(text).lstrip("\n") + "\nformat: 1\n"
    protocol = Protocol("test", (("test.yaml", text),))
    return checked_task(protocol, parse_box("box", box), overrides, board_named(board))


def problems_of(text, **more):
    with pytest.raises(FileProblems) as caught:
        task_of(text, **more)
    return [(problem.line, problem.message) for problem in caught.value.problems]


def only_problem(text, **more):
    (problem,) = problems_of(text, **more)
    return problem


def drawing(entries, head=""):
    """A task with these `trial` entries, in which a trial records `good`."""
    trial = textwrap.indent(textwrap.dedent(entries).strip("\n"), "  ")
    return (
        f"trial:\n{trial}\n{head}\n"
        "states:\n"
        "  wait: {on: {left.in: hit, right.in: miss}}\n"
        "  hit: {record: {good: true}, then: end}\n"
        "  miss: {record: {good: false}, then: end}\n"
        "measure: {seen: x}\n"
    )


def rows(task, count, good=lambda values: True, seed=1):
    """Run its rules with no board. `good` gives each trial's outcome from its values."""
    schedule, found = TrialSequence(task, seed), []
    for number in range(1, count + 1):
        frame = schedule.draw(number)
        frame.values["good"] = good(frame.values)
        schedule.settle(frame)
        found.append(frame.values)
    return found


def xs(entries, count, good=lambda values: True, seed=1, head=""):
    return [row["x"] for row in rows(task_of(drawing(entries, head)), count, good, seed)]


class Watched:
    """A simulation's tables beside its pins. Times are seconds from the first trial's start."""

    def __init__(self, simulation, folder: Path):
        changes, self.sent = [], []
        world = simulation.world
        world.on_change = lambda *change: changes.append(change)
        run_until, zero = world.device.run_until, []

        def watching(cycle):
            items = run_until(cycle)
            if not zero and world.device.running:
                zero.append(cycle + 1)
            if zero:
                self.sent += [(i.cycle, i.module, i.data) for i in items if hasattr(i, "module")]
            return items

        world.device.run_until = watching
        self.info = simulation.run(folder).as_json()
        session = rig.load(folder)
        self.trials, self.events, self.states = session.trials, session.events, session.states
        self.delivered_ul = world.delivered_ul
        self.changes = [((cycle - zero[0]) / 1e4, *rest) for cycle, *rest in changes]
        self.sent = [((cycle - zero[0]) / 1e4, *rest) for cycle, *rest in self.sent]

    def pin(self, channel):
        return [(time_s, value) for time_s, name, value in self.changes if name == channel]

    def ons(self, channel):
        return [time_s for time_s, value in self.pin(channel) if value]

    def entered(self, state):
        return list(self.states[self.states.state == state].start_s)

    def times(self, event):
        return list(self.events[self.events.event == event].time_s)


def scripted(task, pokes=(), until=3, board=None, seed=1):
    """Pokes are (time, port) or (time, port, length)."""
    listed = [
        Poke.model_validate({"at": f"{at} s", "port": port, "for": f"{(*length, 0.1)[0]} s"})
        for at, port, *length in pokes
    ]
    return with_script(task, ScriptFile(pokes=listed, until=f"{until} s"), seed, board)


def play(folder, text, pokes=(), until=3, board=DEFAULT_BOARD, **more):
    task = task_of(text, board=board, **more)
    return Watched(scripted(task, pokes, until, board), folder / "session")


def install_schedules(folder, monkeypatch, module, source, points):
    """As pip would leave a lab's package: its module, and a dist-info folder with entry points."""
    info = folder / f"{module}-1.0.dist-info"
    info.mkdir()
    metadata = f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n"
    (info / "METADATA").write_text(metadata, encoding="utf-8")
    listed = "".join(f"{name} = {target}\n" for name, target in points.items())
    (info / "entry_points.txt").write_text(f"[rig.schedules]\n{listed}", encoding="utf-8")
    (folder / f"{module}.py").write_text(source, encoding="utf-8")
    monkeypatch.syspath_prepend(folder)


def rig_command(capsys, monkeypatch, *words):
    """Run `rig` in this process. Returns its exit status, output and errors."""
    from rig.cli import main

    monkeypatch.setattr("sys.argv", ["rig", *map(str, words)])
    with pytest.raises(SystemExit) as ended:
        main()
    return ended.value.code or 0, *capsys.readouterr()
