"""The nightly run as a whole process: its time, memory and disk, and what its cohorts do.

`python -m benchmarks.nightly [PART...]`, with parts from: training, late, shipped, tenfold.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import yaml

from benchmarks.figures import Figures
from rig.nightly.cohorts import DEFAULT
from rig.sim.animals.catalogue import load_animal


def disk_mb(folder):
    total = 0
    for home, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += Path(home, name).stat().st_size
    return total / 1e6


def measured(config, scratch, name):
    """Seconds, CPU seconds and peak megabytes of `rig nightly` and its workers together."""
    out = scratch / name
    command = [sys.executable, "-m", "rig", "nightly", str(config), "--out", str(out)]
    command += ["--lab", str(scratch / "no_lab"), "--jobs", "2"]
    began, cpu_s, memory_mb, disk = time.perf_counter(), {}, 0.0, 0.0
    with (scratch / f"{name}.txt").open("wb") as log:
        process = psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                cpu_s |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
                memory_mb = max(memory_mb, sum(each.memory_info().rss for each in family) / 1e6)
            disk = max(disk, disk_mb(out))
            time.sleep(0.25)
    if process.returncode:
        print((scratch / f"{name}.txt").read_text(encoding="utf-8"))
    seconds = time.perf_counter() - began
    return process.returncode, seconds, sum(cpu_s.values()), memory_mb, disk


def days_to_vi(folder, cohort):
    lives = (json.loads(each.read_bytes()) for each in folder.glob(f"mice/{cohort}_*.json"))
    return [life["training_days"] for life in lives]


def training(figures, scratch):
    status, *_ = measured("training", scratch, "training")
    figures.show("the training config's exit status", status, at_most=0)
    days = days_to_vi(scratch / "training", "naive")
    timely = [each for each in days if each and 2 <= each <= 7]
    figures.show("naive mice in vi after 2 to 7 days", len(timely), "of 100", at_least=100)
    print("  by day:", {day: days.count(day) for day in sorted(set(timely))})
    for control in ("dead_lights", "dry_valves"):
        moved = sum(each is not None for each in days_to_vi(scratch / "training", control))
        figures.show(f"mice in vi with {control}", moved, "of 10", at_most=0)


def late(figures, _scratch, batches=100, mice=50_000):
    """How rare a late graduate is. The whole stack is too slow to show that, so this restates
    the naive mouse in follow_light, and draws only the 100 trials that each day is judged on."""
    file, draw = load_animal("naive"), np.random.default_rng(1)
    learning, sigma = file.learning, np.sqrt(np.log1p(file.thirst_spread**2))
    graduates = dict.fromkeys(range(2, 8), 0)
    for _ in range(batches):
        rate = learning.follow * learning.siblings ** draw.uniform(-1, 1, mice)
        skill = np.zeros(mice)

        def after(rewards, rate, skill):
            taught = (1 - (1 - learning.fatigue) ** rewards) / learning.fatigue
            return np.minimum(skill + rate * taught, 1)

        for day in graduates:
            rewards = np.ceil(file.thirst * draw.lognormal(-(sigma**2) / 2, sigma, len(skill)) / 2)
            correct = np.ones(len(skill))  # it quits after a reward
            for _ in range(99):
                follow = after(np.maximum(rewards - correct, 0), rate, skill)
                chance = follow * (1 - file.stray_pokes) + (1 - follow) / 3
                # Trials from the day before are counted as errors, which overstates the risk.
                correct += (draw.random(len(skill)) < chance) & (correct < rewards)
            stays = correct <= 80
            graduates[day] += int((~stays).sum())
            skill, rate = after(rewards, rate, skill)[stays], rate[stays]
    total = batches * mice
    print("a model of the naive mouse, % by day:", end=" ")
    print({day: round(100 * count / total, 3) for day, count in graduates.items()})
    per_million = (total - sum(graduates.values())) / total * 1e6
    figures.show("  not in vi after 7 days", per_million, "in a million", at_most=2)


def shipped(figures, scratch):
    status, seconds, cpu_s, memory_mb, disk = found = measured(DEFAULT, scratch, "shipped")
    figures.show("the shipped config's exit status", status, at_most=0)
    figures.show("  time on two cores", seconds, "s", at_most=90)
    figures.show("  CPU time", cpu_s, "s")
    figures.show("  peak memory, with the workers", memory_mb, "MB")
    figures.show("  peak disk", disk, "MB")
    figures.show("  disk afterwards", disk_mb(scratch / "shipped"), "MB")
    return found


def tenfold(figures, scratch):
    once = shipped(figures, scratch)
    config = yaml.safe_load(DEFAULT.read_text(encoding="utf-8"))
    for cohort in config["cohorts"].values():
        cohort["mice"] *= 10
    path = scratch / "tenfold.yaml"
    path.write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")
    status, seconds, cpu_s, memory_mb, disk = measured(path, scratch, "tenfold")
    figures.show("ten times the mice: exit status", status, at_most=0)
    figures.show("  time", seconds / once[1], "times", at_most=11)
    figures.show("  CPU time", cpu_s / once[2], "times", at_most=11)
    figures.show("  peak memory", memory_mb / once[3], "times", at_most=1.2)
    figures.show("  peak disk", disk, "MB")
    figures.show("  disk afterwards", disk_mb(scratch / "tenfold"), "MB")


def main():
    parts = {part.__name__: part for part in (training, late, shipped, tenfold)}
    figures = Figures()
    print("All with virtual mice on simulated boards.")
    for name in sys.argv[1:] or ("training", "late", "tenfold"):
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](figures, Path(scratch))
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
