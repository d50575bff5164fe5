"""Mistakes in how a protocol's states lead to one another, looked for along every branch."""

import heapq
import math
from collections.abc import Iterator, Mapping

from rig.task.graph import reached_from
from rig.task.states import END, StatePlan, TimerPlan
from rig.task.values import Expr
from rig.yamlfile import Location

Mistakes = Iterator[tuple[Location, str]]


def all_branches(states: Mapping[str, StatePlan]) -> dict[str, set[str]]:
    return {
        name: {word for target in state.targets for word in target.kind.words}
        for name, state in states.items()
    }


def mistakes(
    states: Mapping[str, StatePlan], timers: Mapping[str, TimerPlan], *, whole: bool
) -> Mistakes:
    """`whole` is false if some transition could not be read, so that a path may be missing."""
    graph = all_branches(states)
    ahead = {name: reached_from(graph, name) for name in states}
    first = next(iter(states), END)
    stuck = {name for name in states if END not in ahead[name]}
    for name, state in states.items():
        if state.reward and name in ahead[name]:
            message = f"a loop leads back to '{name}', so one trial could give water without limit"
            yield (*state.where, "water"), message
        for transition in state.on:
            if transition.event.level is not None and name in transition.target.kind.words:
                message = f"while {transition.text} holds, '{name}' would restart in every cycle"
                yield (*state.where, "on", transition.text), f"{message}; wait in another state"
        if not whole:
            continue
        if name != first and name not in ahead[first]:
            yield state.where, f"no state leads to '{name}', so it can never be reached"
        # Of the states that are stuck, name those where the path dies or goes round.
        if name in stuck and all(name in ahead[each] for each in ahead[name]):
            yield state.where, f"there is no way from '{name}' to the end of the trial"
        for timer in state.start:
            if timer in timers and _can_outlive(timer, timers[timer], state, states):
                message = (
                    f"the trial can end while the timer '{timer}' runs, and its end stops all "
                    "timers; on every path, wait until it has finished or cancel it"
                )
                yield (*state.where, "start"), message


def _longest(expr: Expr) -> float:
    return expr.kind.span[1] if expr.kind.span else math.inf


def _can_outlive(
    name: str, timer: TimerPlan, start: StatePlan, states: Mapping[str, StatePlan]
) -> bool:
    """Whether the quickest way to the end that leaves the timer running is quicker than it."""
    pulses = _longest(timer.pulses) if timer.pulses.kind.span != (0, 0) else math.inf
    rests = (pulses - 1) * _longest(timer.interval) if pulses > 1 else 0
    lasts_s = _longest(timer.delay) + pulses * _longest(timer.duration) + rests
    # Between pulses and during its delay, a timer is stopped but not finished.
    finished = {f"{name}.end"} if pulses == 1 else set()
    if pulses == 1 and _longest(timer.delay) == 0:
        finished.add(f"{name}.stopped")
    frontier, visited = [(0.0, start.name)], set[str]()
    while frontier:
        elapsed_s, here = heapq.heappop(frontier)
        if here == END:
            return not elapsed_s >= lasts_s - 1e-9
        if here in visited or here not in states or (name in states[here].cancel and visited):
            continue
        visited.add(here)
        state = states[here]
        ways = [(0.0, each.target) for each in state.on if each.text not in finished]
        if state.following:
            span = state.delay and state.delay.kind.span
            ways.append((span[0] if span else 0.0, state.following))
        for seconds, target in ways:
            for following in target.kind.words:
                heapq.heappush(frontier, (elapsed_s + seconds, following))
    return False
