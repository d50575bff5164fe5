"""Names which show that air would be booked as water, or that water or food would go uncounted.

Rig cannot see what is in a tube. But a box that was written before it could declare such things
usually says so in its names, and either slip can leave an animal short.
"""

import re

from rig.task.checks.paths import Mistakes
from rig.task.task import Task

_AIR = {"air", "puff", "puffs", "puffer", "airpuff", "eyepuff", "vacuum", "suction", "nitrogen"}
_OF_GIVING = {"give", "deliver", "left", "right", "on", "open", "valve", "state"}
_DISPENSERS = {"pump": "pumps", "feeder": "feeders", "pellet": "feeders", "pellets": "feeders"}
_NOT_FOR_DRINKING = {*_AIR, "odour", "odor", "drug", "infusion", "light", "led", "cue"}


def mistakes(task: Task) -> Mistakes:
    """Water whose port or state is named for air, and a plain output named as a dispenser."""
    for state in task.states.values():
        # `after_puff` may well give water, but `give_puff` does not.
        subject = _words(state.name) - _OF_GIVING
        gives_air = state.reward and state.reward.by_time and subject and subject <= _AIR
        for port in sorted(state.reward.port.kind.words) if state.reward else ():
            named_for_air = _words(port) & _AIR
            if (named_for_air or gives_air) and "water" not in _words(port):
                misnamed = "port" if named_for_air else "state"
                place = task.box.file.ports[port]
                yield (
                    (*state.where, "water"),
                    f"all that '{port}' gives would be booked as water that the animal drank. For "
                    f"air, put `{port}: {{valve: {place}, longest: 1 s}}` under 'outputs' in the "
                    f"box file, and use 'output'; for water, rename the {misnamed}",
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
