"""Playing a library task with a test animal, and reading what happened on the board's pins."""

import random
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import rig
from rig.sim.animals.catalogue import load_animal
from rig.sim.simulate import prepare, with_animal
from rig.sim.world import SimulatedValve
from rig.task.check import load_task
from tests import truth

TRIALS = 2000
CYCLES_S = 0.00055  # a few of the board's cycles, such as a module's commands can add
NO_LIMITS = {"stop.duration": "24 h", "stop.water": "100 mL", "stop.idle": "none"}


@dataclass
class Played:
    """A finished session. All times are on its tables' time line."""

    session: object  # as `rig.load` gives it
    summary: object
    pins: pd.DataFrame  # time_s, channel, value: each true change of an input or an output
    heard: list  # (time_s, player, Heard), for each sound that a player began

    @property
    def trials(self):
        """trials.csv, by the trial's number."""
        return self.session.trials.set_index("trial")

    @property
    def carried(self):
        """The settings that the subject's next session starts from."""
        return self.session.info["carried"]

    def trial_at(self, times_s):
        """The number of the trial that was running at each time."""
        starts = self.trials.start_s
        return starts.index[np.searchsorted(starts, np.asarray(times_s) + 1e-6) - 1]

    def pulses(self, *channels):
        """Each time that one of these was on: trial, channel, value, on_s, off_s and for_s.

        A port's channels are `Port1` (its beam), `PWM1` (its light) and `Valve1`.
        """
        changes = self.pins[self.pins.channel.isin(channels)].rename(columns={"time_s": "on_s"})
        changes["off_s"] = changes.groupby("channel").on_s.shift(-1)
        on = changes[changes.value > 0].reset_index(drop=True)
        return on.assign(trial=self.trial_at(on.on_s), for_s=(on.off_s - on.on_s).round(5))

    def water(self, *valves):
        """As `pulses`, with the `volume_ul` that really flowed."""
        opened = self.pulses(*valves)
        return opened.assign(volume_ul=opened.for_s.map(SimulatedValve().volume_ul))

    def sounds(self):
        """Each sound that began: trial, player, on_s, for_s, hz (its strongest) and is_noise."""
        known, rows = {}, []
        for time_s, player, sound in self.heard:
            if sound not in known:
                known[sound] = _described(sound)
            rows.append({"player": player, "on_s": time_s, **known[sound]})
        table = pd.DataFrame(rows)
        return table.assign(trial=self.trial_at(table.on_s))


def samples_of(sound):
    """A `Heard` as a column of numbers around 0 for each ear."""
    samples = np.frombuffer(sound.samples, sound.stored_as).astype(float)
    if sound.stored_as == "<u2":
        samples -= 2**15
    return samples.reshape(-1, 2 if sound.stereo else 1)


def _described(sound):
    samples = samples_of(sound).sum(axis=1)
    power = np.abs(np.fft.rfft(samples)) ** 2
    for_s = len(samples) / sound.rate_hz
    is_noise = bool(power.max() < 0.02 * power.sum())
    return {"for_s": for_s, "hz": power.argmax() / for_s, "is_noise": is_noise}


def play(folder, name, mouse="expert", trials=TRIALS, settings=(), seed=1, before=None, **traits):
    """Run a task by its name. `traits` change the animal, as in `accuracy=0.6`.

    Its limits of time and water are lifted, unless `trials` is None. `before` is given the
    simulation before it runs.
    """
    limits = {} if trials is None else {"stop.trials": str(trials), **NO_LIMITS}
    task = load_task(name, None, limits | dict(settings))
    if callable(mouse):
        simulation = prepare(task, mouse, seed)
    else:
        simulation = with_animal(task, load_animal(mouse).model_copy(update=traits), seed)
    world, heard = simulation.world, []
    changes, hear = truth.watch(world), world.hear

    def overhear(player, sound):
        if sound:
            heard.append((world.cycle, player, sound))
        hear(player, sound)

    def time_s(cycle):
        return (cycle - world.first_trial_cycle) / world.cycles_per_s

    world.hear = overhear
    if before:
        before(simulation)
    summary = simulation.run(folder)
    pins = pd.DataFrame(changes, columns=["time_s", "channel", "value"])
    pins["time_s"] = time_s(pins.time_s)
    heard = [(time_s(cycle), player, sound) for cycle, player, sound in heard]
    played = Played(rig.load(folder), summary, pins, heard)
    assert trials is None or len(played.trials) == trials, played.session.info["end_reason"]
    return played


def all_near(values, expected, within=CYCLES_S):
    """Whether there are values, and each is this close to what is expected."""
    errors = np.abs(np.asarray(values, float) - np.asarray(expected, float))
    return bool(errors.size and (errors <= within).all())


def by_chance(flags, chance):
    """Whether the share that is true lies within four standard errors of this chance."""
    error = np.sqrt(chance * (1 - chance) / len(flags))
    return np.mean(flags) == pytest.approx(chance, abs=4 * error)


def by_trial(pulses):
    """Pulses of which no trial has two, by the trial's number."""
    assert pulses.trial.is_unique
    return pulses.set_index("trial")


def last_before(times_s, moments_s):
    """For each moment, the latest of these times that is before it, or minus infinity."""
    return np.r_[-np.inf, times_s][np.searchsorted(times_s, moments_s)]


def has_mean(values, mean):
    """Whether this lies within four standard errors of the values' mean."""
    return abs(np.mean(values) - mean) < 4 * np.std(values) / np.sqrt(len(values))


def restless(*sensors, gap_s):
    """An animal that touches these at random, and so also where no state is listening."""

    def behave(senses):
        luck = random.Random(1)
        while True:
            yield luck.expovariate(1 / gap_s), False
            sensor = luck.choice(sensors)
            senses.touch(sensor, 1)
            yield 0.03, False
            senses.touch(sensor, 0)

    return behave
