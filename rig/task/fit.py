"""Whether every trial that a task can produce fits a board and its calibration."""

import math
from collections.abc import Iterator
from itertools import product

from rig.bpod.boards import Hardware
from rig.bpod.encode import state_limit
from rig.errors import InputError
from rig.task.box import zero_message
from rig.task.graph import reached_from
from rig.task.paths import Mistakes
from rig.task.states import StatePlan
from rig.task.task import Task
from rig.task.valves import Valves
from rig.task.wiring import Wiring
from rig.yamlfile import Location

_MOST_BRANCHES = 256
_EDGES_AT_ONCE = 2  # an animal's, within one 100 µs cycle


def misfits(task: Task, wiring: Wiring, valves: Valves) -> Mistakes:
    yield from _too_many(task, wiring)
    for state in task.states.values():
        yield from _state_misfits(task, state, wiring)
        if state.reward:
            reward = state.reward
            where = (*state.where, "water", "time" if reward.by_time else "volume")
            open_for = valves.for_time if reward.by_time else valves.for_volume
            for port, amount in product(
                sorted(reward.port.kind.words), reward.amount.kind.span or ()
            ):
                try:
                    if amount:
                        open_for(port, amount)
                except InputError as error:
                    yield where, str(error)
            if not reward.by_time and not reward.amount.kind.span and valves.fixed_time_s is None:
                for port in sorted(reward.port.kind.words - valves.curves.keys()):
                    yield where, f"the {port} valve is not calibrated; run `rig calibrate`"
    if task.free_drop and task.free_drop.constant and "free_drop" in task.document.data:
        for port in wiring.drops:
            try:
                valves.for_volume(port, task.free_drop.value)
            except InputError as error:
                yield ("free_drop",), str(error)


def _branches(task: Task) -> Iterator[list[StatePlan]]:
    """The states of each kind of trial: all of them, if there are too many kinds to try."""
    targets = {t.text: sorted(t.kind.words) for s in task.states.values() for t in s.targets}
    if not task.states or math.prod(map(len, targets.values())) > _MOST_BRANCHES:
        yield list(task.states.values())
        return
    first = next(iter(task.states))
    for choice in product(*targets.values()):
        taken = dict(zip(targets, choice, strict=True))
        graph = {name: [taken[t.text] for t in s.targets] for name, s in task.states.items()}
        reached = {first} | reached_from(graph, first)
        yield [state for name, state in task.states.items() if name in reached]


def _board_states(state: StatePlan) -> int:
    restarts = any(state.name in target.kind.words for target in state.targets)
    return max(map(len, state.messages.values()), default=1) + state.interruptible + restarts


def _too_many(task: Task, wiring: Wiring) -> Mistakes:
    hardware = wiring.hardware
    sync = bool(task.box.file.sync)
    yield from _beyond(_places("timers", task), hardware.timers, sync, "timers", "for sync pulses")
    yield from _beyond(_places("counters", task), hardware.counters, 0, "counters", "")
    found: dict[str, tuple[Location, str]] = {}
    for states in _branches(task):
        levels: dict[str, Location] = {}
        for state in states:
            for each in state.on:
                if each.event.level is not None:
                    levels.setdefault(each.text, (*state.where, "on", each.text))
        what = "conditions (levels, such as left.empty)"
        for misfit in _beyond(list(levels.values()), hardware.conditions, 1, what, "to end trials"):
            found.setdefault("conditions", misfit)
        places = [state.where for state in states for _ in range(_board_states(state))]
        own, why = 1 + len(wiring.drops), "for the handover and free drops"
        for misfit in _beyond(places, state_limit(hardware), own, "states", why):
            found.setdefault("states", misfit)
    yield from found.values()


def _places(section: str, task: Task) -> list[Location]:
    return [(section, name) for name in getattr(task, section)]


def _beyond(places: list[Location], limit: int, own: int, what: str, why: str) -> Mistakes:
    if len(places) + own > limit:
        included = f", {own} of them {why}" if own else ""
        message = f"a trial needs {len(places) + own} {what}{included}, and the board has {limit}"
        yield places[max(limit - own, 0)] if places else (), message


def _state_misfits(task: Task, state: StatePlan, wiring: Wiring) -> Mistakes:
    hardware = wiring.hardware
    for each in state.on:
        for source in each.event.source.kind.words & task.box.file.modules.keys():
            if not _reports(hardware, each.event.verb):
                yield (*state.where, "on", each.text), _NO_MODULE_EVENT.format(each.text, source)
    zero = zero_message(hardware)
    for module, message in state.messages.items():
        if any(byte.kind.span and byte.kind.span[1] >= zero for byte in message):
            yield (
                (*state.where, "send", module),
                f"on this board a state sends bytes 0 to {zero - 1}",
            )
    at_once = (
        sum(each.event.level is not None for each in state.on)
        + len(state.start)
        + len(state.cancel)
        + len(task.timers)
        + bool(task.box.file.sync)
        + len(task.counters)
        + bool(state.following)
        + _EDGES_AT_ONCE
        + 1  # a soft code
    )
    if at_once > hardware.events_per_cycle:
        yield (
            state.where,
            (
                f"up to {at_once} events could fall in one cycle here, and more than "
                f"{hardware.events_per_cycle} corrupt this board's memory; use fewer timers"
            ),
        )


_NO_MODULE_EVENT = "this board cannot report {} from the module '{}'"


def _reports(hardware: Hardware, verb: str) -> bool:
    return hardware.can_queue and verb.isdigit() and int(verb) <= hardware.share
