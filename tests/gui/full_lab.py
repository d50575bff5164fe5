"""A lab of 24 mice in six cages, and eight boxes."""

from dataclasses import replace
from datetime import timedelta
from random import Random

from rig.lab import boxes, running
from rig.lab.concerns import YES
from rig.lab.planning import Request
from rig.lab.records import columns, people, subjects
from rig.lab.welfare import top_ups

MICE = [f"M{number}" for number in range(101, 125)]
BOXES = [f"box{number}" for number in range(1, 9)]


def days_ago(lab, days):
    return replace(lab, clock=lambda: lab.now() - timedelta(days))


def baseline_g(name):
    return round(Random(name).uniform(22, 28), 1)


def weight_g(name, days=0):
    return round(baseline_g(name) * Random(f"{name} {days}").uniform(0.885, 0.905), 1)


def stock(lab, days=0):
    """Add the boxes, and the mice as of so many days ago."""
    for number, name in enumerate(BOXES):
        boxes.save(lab, name, {"serial_number": f"SIM-{number + 1:04}"})
    then = days_ago(lab, days)
    with then.writing():
        for name in ("Ada", "Ben"):
            people.add(then, name)
        for number, name in enumerate(MICE):
            sex = "female" if number // 4 % 2 else "male"
            subject = subjects.Subject(name, sex=sex, baseline_g=baseline_g(name), virtual=True)
            subjects.add(then, subject, "vi" if number < 16 else "follow_light")
            own = {
                "cage": f"C{number // 4 + 1}",
                "ear mark": ("L", "R", "LR", "LL")[number % 4],
                "genotype": "Cre+" if number % 3 else "wt",
                "cohort": "A" if number < 16 else "B",
            }
            columns.set_columns(then, name, own, traced=False)


def train(lab, days, forgotten=()):
    """Run each mouse on each of the last days. The `forgotten` had no top-up yesterday."""
    for back in range(days, 0, -1):
        then = days_ago(lab, back)
        for number, name in enumerate(MICE):
            trials = Random(f"{name}{back}").randrange(140, 220) if number < 16 else 30
            request = Request(
                name,
                BOXES[number % 8],
                overrides={"stop.trials": str(trials)},
                weight_g=weight_g(name, back),
                mouse="dt",
                seed=100 * back + number,
            )
            running.start(then, request, YES)
        top_ups.give_many(then, [each for each in MICE if back > 1 or each not in forgotten])
