"""Sessions that go wrong on purpose. The tests run a few, and the `faults` benchmark many."""

import random
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager

from rig.boards.profiles import NAMED_BOARDS
from rig.sim.animals.catalogue import animal_of, load_animal
from rig.sim.board.timing import Timing
from rig.sim.faults import Faults
from rig.sim.serve import Server
from rig.sim.simulate import with_animal
from rig.sim.world import World
from rig.task.box import load_box
from rig.task.check import load_task
from tests import truth as pins
from tests.system_calls import freeze, new_port, port_for_kills, press_ctrl_c, thaw

RIG = [sys.executable, "-m", "rig"]
SHORT_HOLD_S = (0.05, 0.15)
QUICK_VI = ["vi", "--subject", "test", "--valve-time", "30ms"]
QUICK_VI += ["--set", "hold_min=50ms", "--set", "hold_max=150ms"]


def faulty_session(seed, folder):
    """A VI session in virtual time, with a board, its timing and faults drawn from the seed."""
    draw = random.Random(seed)
    faults = Faults(
        delay=draw.choice(["0 s", "2 ms", "50 ms"]),
        split=draw.random() < 0.7,
        corrupt=draw.choice([0, 0.0005, 0.003]),
        bounce=draw.choice([0, 0.2]),
        unplug_every=draw.choice([None, "20 s", "60 s"]),
        reset_every=draw.choice([None, "40 s"]),
        stall_every=draw.choice([None, "10 s"]),
        sleep_every=draw.choice([None, None, "60 s"]),
    )
    task = load_task("vi", overrides={"stop.trials": "60"})
    board = draw.choice(list(NAMED_BOARDS))
    can = NAMED_BOARDS[board].capabilities
    timing = Timing(
        load=draw.choice(["0 s", "0.2 ms", "3 ms"]),
        load_per_kb=draw.choice(["0 s", "10 ms"]),
        usb_delay=draw.choice(["0 s", "1 ms", "16 ms"]),
        drift=draw.choice([-1, 0, 1]) * (0.0001 if can.has_crystal else 0.005),
    )
    animal = load_animal("tireless")
    simulation = with_animal(task, animal, seed, board=board, faults=faults, timing=timing)
    truth = pins.watch_while_running(simulation.world)
    summary = simulation.run(folder)
    problems = pins.broken_promises(folder, truth)
    if summary.end.reason != "trials":
        problems.append(f"it ended early: {summary.end.message}")
    undamaged = can.seals_line or not faults.corrupt
    if undamaged and can.queues_trials and not (summary.quality.reconnects or faults.sleep_every):
        seen = pins.journalled_edges(folder, truth)
        if seen != pins.true_edges(truth)[: len(seen)]:
            problems.append("the journal's edges are not the pins'")
    return problems, simulation.link.injected, summary


@contextmanager
def served_board(seed, board="r2.5-v23", new_port=new_port):
    """A board with a fast mouse on a pseudo-terminal: (its port, its world, its truth)."""
    world = World(board, load_box("default"), animal_of(load_animal("fast"), seed))
    truth, done = pins.watch(world), threading.Event()
    with closing(new_port()) as port:
        thread = threading.Thread(target=Server(world, port).run, args=(done.is_set,))
        thread.start()
        try:
            yield port.name, world, truth
        finally:
            done.set()
            thread.join()


@contextmanager
def process(*arguments):
    command = [*RIG, *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as p:
        try:
            yield p
        finally:
            p.kill()


def wait_for(condition, running=None, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert running is None or running.poll() is None, running.stdout.read()
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)


def count(folder, kind):
    return len(pins.records(folder, kind)) if (folder / "journal.jsonl").exists() else 0


def killed_session(seed, folder, kills, end=subprocess.Popen.kill):
    """Kill `rig run` and each `rig resume` after it. Returns problems, and seconds lost by each."""
    draw, lost_s = random.Random(seed), []
    board = draw.choice(["r2.5-v23", "r1.0-v22"])
    with served_board(seed, board, port_for_kills) as (port, world, truth):
        command = ["run", *QUICK_VI, "--port", port, "--seed", seed, "--out", folder]
        for life in range(kills + 1):
            starts, before = count(folder, "start"), b""
            if life:
                before = (folder / "journal.jsonl").read_bytes()
            with process(*command) as running:
                wait_for(lambda starts=starts: count(folder, "start") > starts, running)
                time.sleep(draw.uniform(0.3, 2))
                (end if life < kills else press_ctrl_c)(running)
                killed_at, edges = world.cycle, pins.true_edges(truth)
                running.wait(30)
            assert (folder / "journal.jsonl").read_bytes().startswith(before)
            if life < kills:
                lost_s.append(_seconds_lost(folder, edges, killed_at))
            command = ["resume", folder]
    return pins.broken_promises(folder, truth, SHORT_HOLD_S), lost_s


def _seconds_lost(folder, true_edges, killed_at):
    """The age, at the kill, of the oldest edge that is not in the journal."""
    tail = [(round(r["t"] * 10_000), r["event"]) for r in pins.records(folder, "event")[-3:]]

    def shape(edges):
        return [(cycle - edges[-1][0], name) for cycle, name in edges]

    for end in range(len(true_edges), 2, -1):
        if shape(true_edges[end - 3 : end]) == shape(tail):
            return (killed_at - true_edges[end][0]) / 10_000 if end < len(true_edges) else 0.0
    return None  # too few edges since the last break to place them


def frozen_session(seed, folder, freezes, freeze_s=2.0):
    """Freeze `rig run` at random moments. Returns (true edges, journalled edges) up to its end."""
    draw = random.Random(seed)
    with (
        served_board(seed) as (port, _, truth),
        process("run", *QUICK_VI, "--port", port, "--out", folder) as running,
    ):
        wait_for(lambda: count(folder, "outcome"), running)
        for _ in range(freezes):
            time.sleep(draw.uniform(0.2, 1.5))
            freeze(running)
            time.sleep(freeze_s)
            thaw(running)
        done = count(folder, "outcome")
        wait_for(lambda: count(folder, "outcome") > done + 1, running)
        press_ctrl_c(running)
        assert running.wait(30) == 0, running.stdout.read()
    zero = next(cycle for cycle, channel, _ in truth if channel.startswith("PWM"))
    end = zero + round(pins.records(folder, "end")[0]["t"] * 10_000)
    in_session = [edge for edge in pins.true_edges(truth) if edge[0] <= end]
    return in_session, pins.journalled_edges(folder, truth)
