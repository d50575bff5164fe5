"""Whether every trial that a task can produce fits a board and its calibration."""

import math
from collections.abc import Iterator
from itertools import product

from rig.boards.bpod.encode import state_limit
from rig.boards.profiles import Hardware
from rig.errors import InputError
from rig.task.box import zero_message
from rig.task.checks import devices
from rig.task.checks.paths import Mistakes
from rig.task.graph import reached_from
from rig.task.states import StatePlan, Way
from rig.task.task import Task
from rig.task.valves import Valves
from rig.task.wiring import SYNC, Wiring, own_timers
from rig.yamlfile import Location

_MOST_WAYS_TRIED = 50_000
_EDGES_AT_ONCE = 2  # an animal's, within one 100 µs cycle


def misfits(task: Task, wiring: Wiring, valves: Valves) -> Mistakes:
    """Each way in which some trial would ask more than this board or these valves can give."""
    yield from _too_many(task, wiring)
    yield from devices.misfits(task, wiring)
    yield from _module_events(task, wiring.hardware)
    yield from _crowded_cycle(task, wiring.hardware)
    for state in task.states.values():
        yield from _bytes_misfits(state, wiring.hardware)
    yield from valve_misfits(task, valves)


def valve_misfits(task: Task, valves: Valves) -> Mistakes:
    """Rewards and free drops that the valves' calibration does not cover. It needs no board."""
    valves = valves.with_pumps(task.box.file.pumps)
    unpayable = dict(_water_misfits(task, valves))
    yield from unpayable.items()
    if task.free_drop and task.free_drop.constant and not unpayable:
        for port in task.drop_ports:
            try:
                valves.for_volume(port, task.free_drop.value)
            except InputError as error:
                yield ("free_drop",), f"no free drop can be given ('free_drop'): {error}"


def _water_misfits(task: Task, valves: Valves) -> Mistakes:
    for state in task.states.values():
        if not (reward := state.reward):
            continue
        where = (*state.where, "water", "time" if reward.by_time else "volume")
        for port, amount in product(sorted(reward.port.kind.words), reward.amount.kind.span or ()):
            try:
                if amount:
                    valves.for_amount(port, amount, by_time=reward.by_time)
            except InputError as error:
                yield where, str(error)
        if not reward.by_time and not reward.amount.kind.span and valves.fixed_time_s is None:
            for port in sorted(reward.port.kind.words - {*valves.curves, *task.box.file.pumps}):
                yield where, f"the {port} valve is not calibrated; calibrate it first"


def _branches(task: Task) -> Iterator[list[StatePlan]]:
    """The states of each kind of trial: all of them, if there are too many kinds to try."""
    ways = [way for state in task.states.values() for way in state.ways]
    targets = {way.target.text: sorted(way.target.kind.words) for way in ways}
    if not ways or math.prod(map(len, targets.values())) * len(ways) > _MOST_WAYS_TRIED:
        yield list(task.states.values())
        return
    first = next(iter(task.states))
    for choice in product(*targets.values()):
        taken = dict(zip(targets, choice, strict=True))
        graph = {name: [taken[w.target.text] for w in s.ways] for name, s in task.states.items()}
        reached = {first} | reached_from(graph, first)
        yield [state for name, state in task.states.items() if name in reached]


def _restarts(state: StatePlan) -> bool:
    return any(state.name in way.target.kind.words for way in state.ways)


def _board_states(state: StatePlan, task: Task, wiring: Wiring) -> int:
    """The most states that one of the author's takes on the board; see `compiling.sending`."""
    most_cycles = wiring.library.most_cycles
    cycles = max([most_cycles.get(state.name, 1), *map(len, state.messages.values())])
    if not task.acts_at_start:
        return cycles + state.interruptible + _restarts(state)
    events = [way for way in state.ways if way.event and way.event.level is None]
    targets = {way.target.text for way in events} if task.box.module_ports else set()
    states = cycles + (cycles - 1) * len(targets) + _restarts(state)
    asides = state.interruptible * (1 + 2 * len(wiring.drops)) * most_cycles.get("", 1)
    return states * (2 if state.name == next(iter(task.states)) else 1) + asides


def _transitions(state: StatePlan, drops: int) -> int:
    """How many transitions a state takes on the board, with those of its detour and its pause."""
    events = sum(bool(way.event) for way in state.ways)
    return events * (1 + _restarts(state)) + state.interruptible * 2 * (1 + drops)


def _too_many(task: Task, wiring: Wiring) -> Mistakes:
    """Timers, counters, conditions, states and transitions beyond what the board holds."""
    hardware = wiring.hardware
    pulses = own_timers(task)
    why = "for sync pulses" if pulses == [SYNC] else "for sync pulses, a camera and dispensers"
    yield from _beyond(_places("timers", task), hardware.timers, len(pulses), "timers", why)
    yield from _beyond(_places("counters", task), hardware.counters, 0, "counters", "")
    found: dict[str, tuple[Location, str]] = {}
    for states in _branches(task):
        levels: dict[str, Location] = {}
        for state in states:
            for way in _level_ways(state):
                levels.setdefault(way.text, way.where)
        what = "conditions (levels, such as left.empty)"
        for misfit in _beyond(list(levels.values()), hardware.conditions, 1, what, "to end trials"):
            found.setdefault("conditions", misfit)
        places = [
            state.where for state in states for _ in range(_board_states(state, task, wiring))
        ]
        own = 1 + len(wiring.drops) + bool(task.box.file.camera)
        own *= wiring.library.most_cycles.get("", 1)
        why = "for the handover and free drops"
        if max(wiring.library.most_cycles.values(), default=1) > 1:
            why += " (commands to modules take states of their own)"
        for misfit in _beyond(places, state_limit(hardware), own, "states", why):
            found.setdefault("states", misfit)
        if most := hardware.capabilities.max_transitions:
            places = [s.where for s in states for _ in range(_transitions(s, len(wiring.drops)))]
            what = "transitions (entries under 'on', free drops and pauses)"
            for misfit in _beyond(places, most, own, what, why):
                found.setdefault("transitions", misfit)
    yield from found.values()


def _places(section: str, task: Task) -> list[Location]:
    """Where each timer or counter is written, or else the state that makes Rig add it."""
    causes = {timer: state.where for state in task.states.values() for timer in state.start}
    return [
        causes.get(name, ("counters",)) if "/" in name else (section, name)
        for name in getattr(task, section)
    ]


def _beyond(places: list[Location], limit: int, own: int, what: str, why: str) -> Mistakes:
    """A mistake at the first place that does not fit, once Rig has taken its `own` for `why`."""
    if len(places) + own > limit:
        included = f", {own} of them {why}" if own else ""
        message = f"a trial needs {len(places) + own} {what}{included}, and the board has {limit}"
        yield places[max(limit - own, 0)] if places else (), message


def _level_ways(state: StatePlan) -> list[Way]:
    return [way for way in state.ways if way.event and way.event.level is not None]


def _module_events(task: Task, hardware: Hardware) -> Mistakes:
    waits = [(way.where, way.event) for state in task.states.values() for way in state.ways]
    waits += [(("counters", name, "event"), each.event) for name, each in task.counters.items()]
    heard = [(where, n, e.verb) for where, e in waits if e for n in e.source.kind.words]
    heard += [(where, *text.partition(".")[::2]) for text, where in task.watched.items()]
    for where, source, verb in heard:
        from_module = source in task.box.file.modules and verb.isdigit()
        reported = hardware.capabilities.reports_module_bytes
        if from_module and not (reported and int(verb) <= hardware.share):
            yield where, f"this board cannot report the byte {verb} from the module '{source}'"


def _bytes_misfits(state: StatePlan, hardware: Hardware) -> Mistakes:
    zero = zero_message(hardware)
    for module, message in state.messages.items():
        for place, byte in enumerate(message):
            if byte.kind.span and byte.kind.span[1] >= zero:
                where = (*state.where, "send", module, place)
                yield where, f"on this board a state sends bytes 0 to {zero - 1}"


def _crowded_cycle(task: Task, hardware: Hardware) -> Mistakes:
    """A state in which more events could fall in one cycle than the board has room for."""

    def own(state: StatePlan) -> int:
        timed = any(not way.event for way in state.ways)
        return len(_level_ways(state)) + len(state.start) + len(state.cancel) + timed

    if not task.states:
        return
    busiest = max(task.states.values(), key=own)
    box = task.box.file
    sources = len(task.timers) + len(task.counters) + len(own_timers(task))
    sources += len(box.modules) + len(task.box.module_ports)
    sources += sum(task.device_of(t) not in task.box.module_ports for t in task.thresholds.values())
    at_once = own(busiest) + sources + _EDGES_AT_ONCE + 1  # a soft code
    most = hardware.capabilities.events_per_cycle
    if at_once > most:
        yield (
            busiest.where,
            f"up to {at_once} events could fall in one cycle here, and more than "
            f"{most} corrupt this board's memory; use fewer timers or levels",
        )
