"""How much faster than life a box with devices is simulated: `python -m benchmarks.boxes.twins`."""

import random
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.figures import Figures
from rig.sim.simulate import prepare
from rig.task.check import load_task

HOURS = 1
REPEATS = 2
LONG_HOURS = 4

PORTS = "format: 1\nports: {spout: 1}\n"
SPEAKER = 'speaker: {hifi: {module: 1, serial_number: "1", rate: 48 kHz}}\n'
WHEEL = 'wheel: {encoder: {module: 2, serial_number: "2"}}\n'
CHANNELS = "inputs: {force: 1, breath: 2, lick: 3, pupil: 4}"
ANALOG = f'devices: {{adc: {{analog_input: {{module: 3, serial_number: "3", {CHANNELS}}}}}}}\n'
FLEX = f"board: r2plus-v23\ndevices: {{pins: {{flex: {{{CHANNELS}}}}}}}\n"
TONE = "{tone: 5 kHz, duration: 0.1 s, level: 70 dB}"
CLICKS = "{clicks: {left: 30 Hz, right: 10 Hz}, duration: 1 s, level: 70 dB}"

# name: (the box's devices, the sound, the response)
CASES = {
    "a tone": (SPEAKER, TONE, "spout.in"),
    "new clicks in each trial": (SPEAKER, CLICKS, "spout.in"),
    "a wheel": (WHEEL, "", "wheel.past(35 deg)"),
    "4 analog channels at 1 kHz": (ANALOG, "", "force.above(4 V)"),
    "4 Flex channels at 1 kHz": (FLEX, "", "force.above(4 V)"),
    "a tone, a wheel and 4 channels": (SPEAKER + WHEEL + ANALOG, TONE, "wheel.past(35 deg)"),
}


def protocol(sound, response, hours):
    """A cue, a response and a pause: about 5 s a trial."""
    sounds, play = (f"sounds: {{cue: {sound}}}", "play: cue, ") if sound else ("", "")
    zero = "zero: wheel, " if "wheel" in response else ""
    return f"""
format: 1
{sounds}
states:
  cue: {{{play}{zero}light: [spout], on: {{{response}: pause}}, after: {{10 s: pause}}}}
  pause: {{record: {{done: true}}, after: {{3 s: end}}}}
stop: {{duration: {hours} h, idle: {hours} h}}
"""


def animal(senses):
    """At each light it pokes, presses and turns the wheel to and fro."""
    draw = random.Random(1)
    while True:
        while not senses.lit:
            yield 60, True
        yield draw.uniform(1, 2), False
        for level in (1, 0):
            senses.touch("spout", level)
            if senses.wheels:
                senses.turn(draw.uniform(50, 90) * (1 if level else -1), 0.5)
            if senses.analog_channels:
                senses.set_volts("force", 4.5 * level)
            yield 0.5, False


def run(case, hours, every_hour=None):
    """Returns how many times faster than life it ran, by CPU time."""
    devices, sound, response = CASES[case]
    with tempfile.TemporaryDirectory() as scratch:
        box, file = Path(scratch, "box.yaml"), Path(scratch, "task.yaml")
        box.write_text(PORTS + devices, encoding="utf-8")
        file.write_text(protocol(sound, response, hours), encoding="utf-8")
        simulation = prepare(load_task(str(file), str(box)), animal, 1)
        for hour in range(1, hours + 1) if every_hour else ():
            simulation.link.at(hour * 3600 - 10, every_hour)
        began = time.process_time()
        summary = simulation.run(Path(scratch, "session"))
        cpu_s = time.process_time() - began
    if summary.ending.reason != "duration" or summary.trials < 600 * hours:
        raise SystemExit(f"{case}: {summary.trials} trials; {summary.ending.message}")
    if hazards := simulation.world.hazards_in_words():
        raise SystemExit(f"{case}: {hazards}")
    return summary.ending.t / cpu_s


def main():
    figures = Figures()
    for case in CASES:
        speed = max(run(case, HOURS) for _ in range(REPEATS))
        figures.show(f"simulating {case}", speed, "times life", at_least=1000)
    sizes = []
    run(list(CASES)[-1], LONG_HOURS, lambda: sizes.append(psutil.Process().memory_info().rss))
    growth_mb = (sizes[-1] - sizes[0]) / (LONG_HOURS - 1) / 1e6
    figures.show("memory growth with all three", growth_mb, "MB an hour", at_most=1)
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
