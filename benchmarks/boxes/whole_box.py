"""A box with devices: its faults in virtual time, and its cost as a process. Not on Windows.

`python -m benchmarks.boxes.whole_box [faults] [cost]`, in about five minutes.
"""

import os
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

import rig
from benchmarks.figures import Figures
from benchmarks.peers.probe import cpu_s
from rig.task.box import load_box
from tests import campaigns, device_campaigns
from tests.devices.sensing_campaign import SensingStory

SESSIONS = 1000
MEASURED_S = 30
FULL_SPEED_DEG_PER_S = 900  # a new position at every tick of the encoder module
BUSY_BOX = """
format: 1
board: r2.5-v23
ports: {spout: 1}
speaker: {hifi: {module: 1, rate: 48 kHz}}
wheel: {encoder: {module: 2}}
devices:
  sensors: {analog_input: {module: 3, rate: 1 kHz, inputs: {a: 1, b: 2, c: 3, d: 4}}}
"""
BUSY_PROTOCOL = """
format: 1
trial: {rate: "uniform(10 Hz, 90 Hz)"}
sounds:
  clicks: {clicks: {left: rate, right: 100 Hz - rate}, duration: 1 s, level: 20 %}
states:
  show: {play: clicks, zero: wheel, on: {wheel.past(900 deg): done}, after: {2 s: done}}
  done: {record: {shown: true}, after: {2 s: end}}
"""


def faults(figures):
    _campaign(figures, device_campaigns.Story, SESSIONS, "failing devices")
    _campaign(figures, SensingStory, SESSIONS // 5, "failing analog inputs, card and programs")


def _campaign(figures, kind, sessions, what):
    broken, counts = 0, Counter()
    for seed in range(sessions):
        with tempfile.TemporaryDirectory() as folder:
            problems, counted = device_campaigns.faulty_session(seed, Path(folder), kind)
        for problem in problems:
            print(f"  seed {seed}: {problem}", flush=True)
        broken += len(problems)
        counts += counted
    figures.show(f"{sessions:,} sessions with {what}: broken promises", broken, at_most=0)
    for what, count in sorted(counts.items()):
        print(f"  {what}: {count:,}")


def running_wheel(senses):
    while True:
        senses.turn(FULL_SPEED_DEG_PER_S * 2, 2)
        yield 1.9, False


def cost(figures):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ["RIG_LAB"] = str(scratch / "lab")
        box, protocol, out = scratch / "busy.yaml", scratch / "clicks.yaml", scratch / "out"
        box.write_text(BUSY_BOX, encoding="utf-8")
        protocol.write_text(BUSY_PROTOCOL, encoding="utf-8")
        command = ["run", protocol, "--subject", "test", "--box", box, "--out", out]
        with (
            device_campaigns.served_box(load_box(box), running_wheel) as (port, _),
            campaigns.process(*command, "--port", port) as running,
        ):
            campaigns.wait_for(lambda: campaigns.count(out, "outcome") > 1, running)
            process = psutil.Process(running.pid)
            began, used_s = time.perf_counter(), cpu_s(process)
            time.sleep(MEASURED_S)
            share = (cpu_s(process) - used_s) / (time.perf_counter() - began)
            resident_mb = process.memory_info().rss / 1e6
            running.send_signal(signal.SIGINT)
            if running.wait(30):
                sys.exit(running.stdout.read())
        session = rig.load(out)
        print("A HiFi with new clicks each trial, a wheel at full speed and 4 channels at 1 kHz")
        figures.show("  CPU", 100 * share, "% of a core", at_most=3)
        figures.show("  resident memory", resident_mb, "MB", at_most=100)
        figures.show("  breaks", session.info["quality"]["reconnects"], at_most=0)
        for stream, table in session.streams.items():
            figures.show(f"  rows of {stream}", len(table) / session.info["duration_s"], "a second")


def main():
    figures = Figures()
    print("All on a simulated board, with simulated devices.")
    for part in (cost, faults):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part(figures)
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
