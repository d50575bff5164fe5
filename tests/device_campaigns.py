"""Sessions whose devices fail on purpose. The tests run a few, and the `whole_box` benchmark many.

The judge reads nothing that Rig wrote. Each trial draws a grade, which sets the cue light's
brightness, the tone's pitch and the turn that is needed. So the board's own pin says which sound
and threshold are right, even in a trial that no host lived to see.
"""

import random
import threading
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta
from functools import partial

import numpy as np

from rig.errors import RigError
from rig.session.runner import resume_session
from rig.sim.faults import Faults
from rig.sim.peripherals.served import served_devices
from rig.sim.serve import Server
from rig.sim.simulate import prepare
from rig.sim.world import World
from rig.task.check import load_task
from tests.system_calls import port_for_kills

TRIALS = 12
GRADES = 8
TURN_DEG_PER_S = 200
PROTOCOL = f"""
format: 1
trial:
  grade: choice({list(range(1, GRADES + 1))})
  reach: 10 deg + grade * 5 deg
sounds:
  cue: {{tone: grade * 1 kHz, duration: 0.3 s, level: 20 %}}
states:
  rest: {{after: {{0.4 s: show}}}}
  show:
    light: {{center: grade * 10 %}}
    play: cue
    output: odour
    zero: wheel
    on: {{wheel.past(reach): turned}}
    after: {{0.8 s: missed}}
  turned: {{record: {{hit: true}}, water: {{port: spout, volume: 4 uL}}, then: pumping}}
  pumping: {{water: {{port: tray, volume: 3 uL}}, then: drinking}}
  drinking: {{after: {{0.3 s: end}}}}
  missed: {{record: {{hit: false}}, then: end}}
stop: {{trials: {TRIALS}}}
"""
BOX = """
format: 1
board: {board}
ports: {{tray: 1, center: 2, spout: wall 1}}
outputs: {{odour: {{valve: odours 3, longest: 1 s}}}}
pumps: {{tray: {{run: BNC1, flow: 30 uL/s}}}}
speaker: {speaker}
wheel: {{encoder: {{module: 2, hardware: {encoder}}}}}
devices:
  odours: {{valve_driver: {{module: 3}}}}
  wall: {{port_array: {{module: 4}}}}
"""
SPEAKERS = ["{hifi: {module: 1, rate: 48 kHz}}", "{hifi: {module: 1}}"]
SPEAKERS += ["{wave_player: {module: 1, rate: 25 kHz, left: 1}}"]
LONGEST_ON_S = {"odours/Valve3": 0.801, "wall/Valve1": 0.06, "BNC1": 0.101}
# What a cable that is pulled in mid-command does to a module, whatever the host does.
UNAVOIDABLE = {"load-stalls", "list-timed-out", "half-command", "unknown-command"}
UNAVOIDABLE |= {"records-overflow", "out-of-range", "line-command-lost"}
AFTER_A_CUT = {"samples-lost", "stray-byte"}  # an analog module's, before its new file begins
_ALL_OVER_S = 35.0  # by when every fault has passed, but for a device that stays away
_BOOT_S = 0.6  # a module that loses power is away at least this long
_SILENCING_S = 0.009  # a break's last stop comes after 3 ms, and the animal listens for 5
_NOTICED_S = 0.6  # by when a living host has stopped the trial of a module that has gone


class Killed(BaseException):
    """The host's process is gone."""


class Story:
    """One session with its faults, and what really happened in its box."""

    protocol = PROTOCOL

    def __init__(self, seed, folder):
        self.draw = random.Random(seed)
        self.folder = folder / "session"
        (folder / "box.yaml").write_text(self._draw_box())
        (folder / "graded.yaml").write_text(self.protocol)
        task = load_task(str(folder / "graded.yaml"), str(folder / "box.yaml"))
        self.simulation = prepare(task, self._animal, seed, faults=Faults())
        self.link, self.world = self.simulation.link, self.simulation.world
        self.problems = []
        self.counts = Counter()
        self.gone = None  # the device that stays away
        self.disturbed = set()  # the devices that may have had part of a command
        self.struck = set()  # (fault, device)
        self._power_cuts = []  # of the board
        self._resets = []  # (when, which device)
        self._blind = []  # (from, to): the host was dead, or cut off from the board
        self._on_since = {}
        self._grade = 0
        self._turning_since = None
        self._dead = False
        self.world.on_change = self._on_change
        self._watch_writes()

    def _draw_box(self):
        return BOX.format(
            board=self.draw.choice(["r2.0-v22", "r2.5-v23"]),
            speaker=self.draw.choice(SPEAKERS),
            encoder=self.draw.choice([1, 2]),
        )

    # Faults.

    def plan_faults(self):
        draw = self.draw
        for _ in range(draw.randint(2, 7)):
            fault = draw.choice(["unplug", "reset", "slow", "cut", "kill", "board"])
            name = draw.choice(list(self.world.devices))
            self.link.at(draw.uniform(2, 22), partial(self.strike, fault, name, draw.uniform(0, 3)))
        if draw.random() < 0.1:
            name = draw.choice(list(self.world.devices))
            self.link.at(draw.uniform(3, 9), partial(self.strike, "leave", name, 1e6))

    def strike(self, fault, name, seconds):
        if not self.world.begun or self._dead:
            return
        bay, now = self.world.devices[name], self.link.now()
        self.counts[fault] += 1
        self.struck.add((fault, name))
        self.disturbed |= set(self.world.devices) if fault in ("kill", "board") else {name}
        if fault == "reset":
            self._resets.append((now, name))
            bay.reset(_BOOT_S + seconds)
        elif fault == "cut":
            bay.cut(self.draw.random(), seconds)
        elif fault == "board":
            self._blind.append((now, now + seconds + 1))
            if self.draw.random() < 0.5:
                self._power_cuts.append(now)
                self.world.power_cycle()
            self.link.unplug(seconds)
        elif fault == "kill":
            self._dead = True
            for each in self.world.devices.values():
                each.unplug(0)  # what the host was writing stops short
            raise Killed
        elif fault == "slow":
            bay.slow(seconds)
        else:
            self.gone = name if fault == "leave" else self.gone
            bay.unplug(seconds)

    def run(self):
        """Run to the end, resuming after each kill. Returns the summary, or None if it cannot."""
        start = partial(self.simulation.run, self.folder)
        while True:
            try:
                return start()
            except Killed:
                self._drop_last_words()
                away_s = self.draw.uniform(0.5, 4)
                self._blind.append((self.link.now(), self.link.now() + away_s + 1))
                self.link.sleep(away_s)
                self._dead = False
            start = self._resume

    def _resume(self):
        """A person repeats a resume that finds something unplugged."""
        until = max(self.link.now() + 1, _ALL_OVER_S)
        while self.link.now() < until:
            wall_time = self.simulation.setup.started + timedelta(seconds=self.link.now())
            try:
                return resume_session(
                    self.folder, lambda _: self.link, live=False, wall_time=wall_time
                )
            except RigError as error:
                self.refusal = str(error)
                self.link.sleep(3)
        return None

    def _drop_last_words(self):
        """A killed process records neither the break nor the end."""
        journal = self.folder / "journal.jsonl"
        lines = journal.read_bytes().splitlines(keepends=True)
        if b"Killed" in lines[-1]:
            journal.write_bytes(b"".join(lines[:-2]))

    # The judge.

    def judge_files(self):
        """Hold what was saved against the truth, in a box whose judge needs to."""

    def _watch_writes(self):
        write = self.link.write

        def watched(data):
            if self._dead:
                return
            starts_trials = data.startswith(b"C") and not self.world.device.running
            if starts_trials and (left := self.world.left_on()):
                self.problems.append(f"trials began again with {left} on")
            write(data)

        self.link.write = watched

    def _animal(self, senses):
        while True:
            while "center" not in senses.lit:
                yield 10, True
            grade = self._grade
            yield 0.005, False
            if "center" in senses.lit:
                self._judge_sound(grade, senses.hearing)
                self._turning_since = self.link.now()
                senses.turn(70, 70 / TURN_DEG_PER_S)
            while "center" in senses.lit:
                yield 10, True

    def _judge_sound(self, grade, hearing):
        if not hearing and any(
            0 <= self.link.now() - cut <= _SILENCING_S for cut, _ in self._blind
        ):
            return  # a break has just silenced it
        unseen = any(begin <= self.link.now() <= end for begin, end in self._blind)
        if not hearing and unseen and ("cut", "speaker") in self.struck:
            # Half a command on USB leaves it deaf to a board that the host cannot stop.
            self.counts["unseen trials that a half-sent command silenced"] += 1
            return
        if not hearing:
            self._unless_just_reset("speaker", "a trial had no sound")
            return
        (heard,) = hearing.values()
        samples = np.frombuffer(heard.samples, heard.stored_as)[:: 1 + heard.stereo].astype(float)
        above = samples > samples.mean()
        pitch_hz = np.count_nonzero(above[1:] & ~above[:-1]) * heard.rate_hz / len(samples)
        self.counts["sounds judged"] += 1
        if abs(pitch_hz - 1000 * grade) > 100 or abs(len(samples) / heard.rate_hz - 0.3) > 0.001:
            self.problems.append(f"grade {grade} had a sound of {pitch_hz:.0f} Hz")

    def _on_change(self, cycle, channel, value):
        now = cycle / self.world.cycles_per_s
        if channel == "PWM2" and value:
            self._grade = round(value / 25.5)
            self._turning_since = None
        elif channel == "PWM2":
            self._shown_until = now
            if self._turning_since and now - self._turning_since > 0.79:
                self._unless_just_reset("wheel", "a full turn met no threshold")
        elif channel == "BNC1" and value and self._turning_since:  # the pump proves a hit
            turned_deg = (self._shown_until - self._turning_since) * TURN_DEG_PER_S
            self.counts["thresholds judged"] += 1
            if abs(turned_deg - 10 - 5 * self._grade) > 1.5:
                self._unless_just_reset("wheel", f"grade {self._grade} took {turned_deg:.1f} deg")
        if channel in LONGEST_ON_S and value:
            self._on_since[channel] = now
        elif channel in self._on_since:
            self._judge_opening(channel, self._on_since.pop(channel), now)
        elif value and "Valve" in channel:
            self.problems.append(f"{channel} opened, which the protocol never asks for")

    def _judge_opening(self, channel, since, until):
        if until - since <= LONGEST_ON_S[channel]:
            return
        self.counts["openings that a lost board left to the host"] += 1
        # The board times it, so only the loss of its power can stretch it.
        if not any(since <= cut <= until <= cut + 5 for cut in self._power_cuts):
            self.problems.append(f"{channel} was on for {until - since:.3f} s")

    def _unless_just_reset(self, name, problem):
        """A module that loses power fails the trial under way, or two if the host cannot act."""
        now = self.link.now()
        for when, which in self._resets:
            unseen = any(b <= when + _NOTICED_S and now <= e for b, e in self._blind)
            if which == name and (now - when <= _NOTICED_S or unseen):
                self.counts["trials that met a module without power"] += 1
                return
        self.problems.append(f"{problem}, at {now:.3f} s")


def faulty_session(seed, folder, kind=Story):
    """A session with a box and faults drawn from the seed. Returns its problems, and counts."""
    story = kind(seed, folder)
    story.plan_faults()
    summary = story.run()
    problems = story.problems
    message = summary.end.message if summary else story.refusal
    # A HiFi that stalls in mid-load takes the rest for commands, and may need a power cycle.
    garbled = ("slow", "speaker") in story.struck and story.world.hazards["speaker", "load-stalls"]
    if garbled and "'speaker' did not come back" in message:
        story.counts["ended by a HiFi that ran samples as commands"] += 1
    elif not summary or summary.end.reason != "trials":
        story.counts["ended by a device that stayed away"] += 1
        if not story.gone or f"'{story.gone}'" not in message:
            problems.append(f"it ended early: {message}")
    elif story.gone and f"'{story.gone}'" not in message:
        problems.append(f"it ran to its end without '{story.gone}'")
    story.judge_files()
    story.link.sleep(0.02)
    problems += [f"{each} was left on" for each in story.world.left_on()]
    for (name, hazard), count in story.world.hazards.items():
        story.counts[f"hazard {hazard}"] += count
        follows_reset = any(which == name for _, which in story._resets)
        excused = hazard in UNAVOIDABLE and name in story.disturbed
        excused |= hazard in AFTER_A_CUT and ("cut", name) in story.struck
        excused |= bool(garbled) and name == "speaker"
        if not excused and not (hazard == "play-empty" and follows_reset):
            problems.append(f"{name} met the hazard {hazard}")
    return problems, story.counts


@contextmanager
def served_box(box, animal):
    """A box's board and devices on ports of their own: (the board's port, the world)."""
    world, done = World(box.file.board, box, animal), threading.Event()
    with ExitStack() as stack:

        def another_port():
            return stack.enter_context(closing(port_for_kills()))

        port = another_port()
        devices = stack.enter_context(served_devices(world, box, port.name, another_port))
        server = Server(world, port, None, list(devices.values()))
        thread = threading.Thread(target=server.run, args=(done.is_set,))
        thread.start()
        stack.callback(thread.join)
        stack.callback(done.set)
        yield port.name, world
