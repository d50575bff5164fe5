"""Sessions with sound on a simulated box, and the judging of what its twin played."""

import random

import numpy as np

from rig.journal.file import JournalReader
from rig.session.commands import Inbox
from rig.session.setup import Setup
from rig.sim.faults import FaultyLink
from rig.sim.simulate import Simulation, true_valves
from rig.sim.virtual import VirtualLink
from rig.sim.world import World
from rig.task.box import parse_box
from rig.task.check import checked_task
from rig.task.reading.protocol import Protocol

HIFI = "{hifi: {module: 1}}"
WAVE_PLAYER = "{wave_player: {module: 1, left: 1, right: 2, outputs: {laser: 3}}}"
SOUND_CARD = "{sound_card: {}}"

# A centre poke starts the clicks, a choice gets its feedback, and half a second passes.
CLICK_TASK = """
format: 1
trial:
  rate: uniform(10 Hz, 90 Hz)
sounds:
  clicks: {clicks: {left: rate, right: 100 Hz - rate}, duration: 1 s, level: 50 %%}
  right_answer: {tone: 5 kHz, duration: 0.1 s}
  wrong_answer: {noise: white, duration: 0.4 s}
states:
  ready: {on: {centre.in: listen}}
  listen: {play: clicks, after: {1 s: answer}}
  answer: {on: {left.in: correct, right.in: wrong}}
  correct: {record: {choice: left}, play: right_answer, after: {0.5 s: end}}
  wrong: {record: {choice: right}, play: wrong_answer, after: {0.5 s: end}}
stop: {trials: %d}
"""


def quick_mouse(senses):
    """Starts a trial every 2.5 s or so, which is as fast as a trained mouse goes."""
    draw = random.Random(0)
    while True:
        for port, wait_s in (("centre", 1.2), (draw.choice(["left", "right"]), 0.6)):
            senses.touch(port, 1)
            yield 0.1, False
            senses.touch(port, 0)
            yield wait_s + draw.uniform(0, 0.5), False


def box_text(speaker):
    return f"format: 1\nports: {{left: 1, centre: 2, right: 3}}\nspeaker: {speaker}\n"


def task_of(protocol, speaker=HIFI, path="sounds.yaml"):
    box = parse_box("box", box_text(speaker))
    return checked_task(Protocol("sounds", ((str(path), protocol),)), box)


def simulation_of(task, twin=None, animal=None, seed=1, faults=None):
    twins = {"speaker": twin} if twin else None
    world = World(task.box.file.board, task.box, animal, twins=twins)
    link = FaultyLink(world, faults, seed) if faults else VirtualLink(world)
    return Simulation(Setup(task, true_valves(task.box), "test", True, seed, seed), link, Inbox())


def records_of(folder, kind):
    return [each for each in JournalReader(folder).new_records() if isinstance(each, kind)]


def click_samples(made, amplitude=16384):
    """The frames that a journal's click times stand for, worked out afresh."""
    frames = np.zeros((round(made.duration_s * made.rate_hz), 2), "<i2")
    width = round(0.0002 * made.rate_hz)
    for ear, times_s in enumerate((made.left_clicks_s, made.right_clicks_s)):
        for time_s in times_s:
            frames[round(time_s * made.rate_hz) :][:width, ear] = amplitude
    return frames


def plays_of(simulation):
    """A list that fills with all that the speaker's twin plays."""
    plays = []
    simulation.world.devices["speaker"].twin.on_play.append(plays.append)
    return plays
