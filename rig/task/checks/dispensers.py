"""Names which show that air would be booked as water, or that water or food would go uncounted.

Rig cannot see what is in a tube. But a box that was written before it could declare such things
usually says so in its names, and either slip can leave an animal short.
"""

import re

from rig.task.checks.paths import Mistakes
from rig.task.task import Task

_AIR = {"air", "puff", "airpuff"}
_DISPENSERS = {"pump": "pumps", "feeder": "feeders", "pellet": "feeders", "pellets": "feeders"}
_NOT_FOR_DRINKING = {*_AIR, "vacuum", "odour", "odor", "drug", "infusion", "light", "led", "cue"}


def mistakes(task: Task) -> Mistakes:
    """Water at a port that is named for air, and a plain output that is named as a dispenser."""
    for state in task.states.values():
        for port in sorted(state.reward.port.kind.words) if state.reward else ():
            if _words(port) & _AIR and "water" not in _words(port):
                place = task.box.file.ports[port]
                yield (
                    (*state.where, "water"),
                    f"all that '{port}' gives would be booked as water that the animal drank. For "
                    f"air, put `{port}: {{valve: {place}, longest: 1 s}}` under 'outputs' in the "
                    "box file, and use 'output'; for water, rename the port",
                )
    places = [(("always",), task.always), *((s.where, s.switches) for s in task.states.values())]
    places += ((("timers", name), [t.switch]) for name, t in task.timers.items() if t.switch)
    for where, switches in places:
        for name in sorted({w for each in switches if not each.part for w in each.name.kind.words}):
            words = _words(name)
            for word in sorted(words & _DISPENSERS.keys())[:1]:
                key = "water" if word == "pump" else "food"
                if words.isdisjoint(_NOT_FOR_DRINKING):
                    yield (
                        (*where, "output"),
                        f"what '{name}' gives would be neither counted nor capped. Declare it "
                        f"under '{_DISPENSERS[word]}' in the box file, and use '{key}'; if the "
                        "animal gets nothing from it, rename it",
                    )


def _words(name: str) -> set[str]:
    """`leftAir_2` has `left` and `air`."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
