"""Mistakes in how a protocol's states lead to one another, looked for along every branch."""

from collections.abc import Collection, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise, product

from rig import units
from rig.task.expressions.scope import END
from rig.task.graph import all_ahead, reached_from, shortest_loop
from rig.task.states import StatePlan, Way
from rig.yamlfile import Location

Mistakes = Iterator[tuple[Location, str]]
States = Mapping[str, StatePlan]
Ways = Mapping[str, list[Way]]

QUICKEST_TRIAL_S = 0.1  # a session takes a run of quicker ones for a faulty beam, and stops
_QUICKEST_LOOP_S = 0.001
_VALVE_REST_S = 0.01
_MOST_LEVELS_COMBINED = 6


def graph_of(ways: Ways) -> dict[str, set[str]]:
    """The states that each state can lead to by these ways, whatever is drawn."""
    return {
        name: {to for way in each for to in way.target.kind.words} for name, each in ways.items()
    }


def all_branches(states: States) -> dict[str, set[str]]:
    """The states that each state can lead to by any of its ways, whatever is drawn."""
    return graph_of({name: state.ways for name, state in states.items()})


def unreachable(states: States, maybe_reached: Collection[str]) -> Mistakes:
    """States that no path leads to. Of a chain of such states, only its head is named."""
    graph = all_branches(states)
    roots = {next(iter(states)), *maybe_reached}
    lost = states.keys() - roots - reached_from(graph, *roots)
    for name, ahead in all_ahead(graph).items():
        if name in lost:
            lost -= ahead
            yield states[name].where, f"no state leads to '{name}', so it can never be reached"


def dead_ends(states: States, unreadable: Collection[str]) -> Mistakes:
    """Names the states where a path dies or goes round. `unreadable` ones may have a way out."""
    graph = all_branches(states) | {name: {END} for name in unreadable}
    ahead = all_ahead(graph)
    for name, state in states.items():
        if END not in ahead[name] and all(name in ahead[each] for each in ahead[name]):
            message = f"there is no way from '{state.owner}' to the end of the trial"
            if not state.ways:
                yield state.where, f"{message}; give it 'on', 'after' or 'then'"
            elif name == max(ahead[name], key=list(states).index):
                yield state.ways[0].where, f"{message}; lead to 'end'"


def water_loops(states: States) -> Mistakes:
    """Loops through a reward, by which one trial could give water without limit."""
    ways = {name: state.ways for name, state in states.items()}
    graph = graph_of(ways)
    found: dict[Location, str] = {}
    for name, state in states.items():
        if state.payment and (loop := shortest_loop(graph, name)):
            found.setdefault(
                _closing(loop, ways).where,
                f"this closes a loop through the {state.payment_key} in '{name}' "
                f"({' > '.join(loop)}), so one "
                f"trial could give {state.payment_key} without limit; lead to 'end'",
            )
    yield from found.items()


def _closing(loop: list[str], ways: Ways) -> Way:
    """The step of a loop that leads furthest back in the file."""
    place = {name: number for number, name in enumerate(ways)}
    here, there = max(pairwise(loop), key=lambda step: place[step[0]] - place[step[1]])
    return next(way for way in ways[here] if there in way.target.kind.words)


def merged_rewards(states: States) -> Mistakes:
    """Rewards at one port with no time between them for the valve to close.

    Together they would give more than the calibration says.
    """
    graph = graph_of(
        {
            name: [way for way in state.ways if not way.event and way.least_s < _VALVE_REST_S]
            for name, state in states.items()
        }
    ) | {END: {next(iter(states))}}
    ports = {name: state.reward.port for name, state in states.items() if state.reward}
    for name, port in ports.items():
        for other in sorted(reached_from(graph, name) & ports.keys() - {name}):
            fixed = port.constant or ports[other].constant
            may_coincide = fixed and port.kind.words & ports[other].kind.words
            if port.text == ports[other].text or may_coincide:
                yield (
                    (*states[other].where, "water"),
                    f"the valve has no time to close after the water in '{name}', so both would "
                    "give more than they say; put 10 ms or more between them, or make them one",
                )


def blinks(states: States) -> Mistakes:
    """Lights and outputs that are on for one cycle, since their state has no time."""
    for state in states.values():
        for way in state.ways if not (state.delay or state.payment) else ():
            following = (states[to] for to in way.target.kind.words - {END})
            kept = [switch for each in following for switch in each.switches]
            for switch in state.switches if not way.event else ():
                if not any(map(switch.is_same, kept)):
                    yield (
                        way.where,
                        f"'then' moves on at once, so '{switch.name.text}' would be on for only "
                        "0.1 ms; use 'after' to say how long",
                    )


# What happens while nothing moves


def _level_sources(states: States) -> dict[str, frozenset[str]]:
    events = (way.event for state in states.values() for way in state.ways if way.event)
    return {each.source.text: each.source.kind.words for each in events if each.level is not None}


def _unprompted(states: States, held: Collection[str], timers: Collection[str]) -> Ways:
    """The ways that are taken with no event, while these sources are on and the others off."""

    def taken(state: StatePlan) -> list[Way]:
        holding = [
            way
            for way in state.ways
            if way.event
            and way.event.level == (way.event.source.text in {*held} - {*state.cancel})
            and way.event.source.text not in timers
        ]
        return holding or [way for way in state.ways if not way.event]

    return {name: taken(state) for name, state in states.items()}


def _settings(sources: list[str]) -> Iterator[list[str]]:
    """Sets of sources that are on together, fewest first."""
    if len(sources) > _MOST_LEVELS_COMBINED:
        return iter([[], *([source] for source in sources), sources])
    flags = sorted(product((0, 1), repeat=len(sources)), key=sum)
    return ([name for name, on in zip(sources, each, strict=True) if on] for each in flags)


def _while(held: list[str]) -> str:
    return f"while {' and '.join(held)} stay{'s' * (len(held) == 1)} on" if held else "by itself"


def spins(states: States) -> Mistakes:
    """Loops in which no time passes. They would flood the link and the journal."""
    # Within such a loop a timer's level is fixed, unless the loop itself starts the timer.
    worked = {name for name, state in states.items() if state.start}
    timers = {timer for state in states.values() for timer in state.start}
    for held in _settings(list(_level_sources(states))):
        for ignored, left_out in ((timers, ()), ((), worked)):
            ways = {
                name: [way for way in each if way.event or way.least_s < _QUICKEST_LOOP_S]
                for name, each in _unprompted(states, held, ignored).items()
                if name not in left_out and not states[name].payment
            }
            try:
                TopologicalSorter({n: sorted(to) for n, to in graph_of(ways).items()}).prepare()
            except CycleError as cycle:
                loop = cycle.args[1][::-1]
                yield (
                    _closing(loop, ways).where,
                    f"{_while(held)}, the trial would go round {' > '.join(loop)} with no time "
                    "passing; wait for an event, such as left.in, or for a time",
                )
                return


def free_running(states: States, ports: Collection[str], timers: Collection[str]) -> Mistakes:
    """Trials that follow one another with no new poke: too fast, or paying for a stuck beam."""
    first = next(iter(states))
    sources = _level_sources(states)
    paid_at_rest: set[str] = set()
    for held in ([], *([source] for source in sources if source not in timers)):
        ways = _unprompted(states, held, timers)
        graph = graph_of(ways)
        reached = {first} | reached_from(graph, first)
        if END not in reached:
            continue
        taken = [way for name in states if name in reached for way in ways[name]]
        levels = [way for way in taken if way.event and way.event.level]
        paid = {
            name
            for name in reached - {END}
            if states[name].payment and END in reached_from(graph, name)
        }
        if not held:
            paid_at_rest = paid
        elif paid - paid_at_rest and levels and sources[held[0]] <= set(ports):
            yield (
                levels[0].where,
                f"a nose or a stuck beam in '{held[0]}' would be paid trial after trial with no "
                f"new poke; wait for {held[0]}.in here, or for {held[0]}.empty before every end",
            )
            continue
        if (lasts_s := _longest_s(ways, first, {})) < QUICKEST_TRIAL_S:
            last = [way for way in taken if END in way.target.kind.words]
            yield (
                (levels or last)[0].where,
                f"{_while(held)}, trial would follow trial every {units.show(lasts_s, 's')} or so"
                f"{', with water' * bool(paid)}; wait for an event, such as left.in, or for "
                f"{QUICKEST_TRIAL_S:g} s or more",
            )
            return


def _longest_s(ways: Ways, name: str, known: dict[str, float]) -> float:
    """To the end, by the slowest branch."""
    if name != END and name not in known:
        known[name] = float("inf")  # which is right if a loop leads back here
        steps = [(way.most_s, to) for way in ways[name] for to in way.target.kind.words]
        times = [(0 if s is None else s) + _longest_s(ways, to, known) for s, to in steps]
        known[name] = max(times, default=float("inf"))
    return known.get(name, 0.0)
