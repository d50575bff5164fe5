"""Outputs that could stay on for longer than the box file allows, such as a valve for air."""

import math
from collections.abc import Callable, Iterator, Mapping

from rig import units
from rig.task.checks.paths import Mistakes, all_branches
from rig.task.expressions.values import Expr, TrialValues
from rig.task.graph import longest_paths, reached_from
from rig.task.states import StatePlan, Switch
from rig.task.task import Task
from rig.task.valves import LONGEST_OPENING_S, LONGEST_PUMPING_S
from rig.yamlfile import Location

Graph = Mapping[str, set[str]]


def limited_outputs(task: Task) -> dict[str, float]:
    """The longest time of each output that has one, and that the protocol uses."""
    outputs = task.box.file.outputs
    used = (name for name in outputs if name in task.outputs_used)
    return {name: outputs[name].longest_s for name in used if outputs[name].longest_s < math.inf}


def mistakes(task: Task) -> Mistakes:
    """What can be told without a trial's values. `in_trial` judges the rest."""
    graph = all_branches(task.states)

    def at_most_s(expr: Expr) -> float:
        return expr.kind.span[1] if expr.kind.span else 0.0

    for name, longest_s in limited_outputs(task).items():

        def can_open(switch: Switch | None, name: str = name) -> bool:
            is_named = switch and not switch.part and name in switch.name.kind.words
            return bool(switch and is_named and switch.level.span != (0, 0))

        if any(map(can_open, task.always)):
            hint = "if it may stay on, give it 'longest: forever' in the box file"
            yield ("always", "output"), f"{_limit(name, longest_s)}; {hint}"
        # Switches that are written alike are on together, whatever is drawn.
        alike: dict[tuple[str, str], list[StatePlan]] = {}
        for state in task.states.values():
            for switch in filter(can_open, state.switches):
                level = "" if switch.level.constant else switch.level.text
                alike.setdefault((switch.name.text, level), []).append(state)
        for states in alike.values():
            yield from _stretch(task, name, graph, states, at_most_s)
        timers = [each for each, timer in task.timers.items() if can_open(timer.switch)]
        for timer in timers:
            yield from _pulse(task, name, timer, at_most_s)
            if alike or len(timers) > 1:
                rule = "so one timer alone may drive it, or else only states"
                yield ("timers", timer, "output"), f"{_limit(name, longest_s)}, {rule}"
            starts = {each for each, state in task.states.items() if timer in state.start}
            for again in sorted(starts & reached_from(graph, *starts)):
                rule = f"and starting '{timer}' again within a trial could keep it on"
                yield ("states", again, "start"), f"{_limit(name, longest_s)}, {rule}"


def in_trial(task: Task, frame: TrialValues) -> Mistakes:
    """The same for one trial, by its own values."""

    def value(expr: Expr) -> float:
        found: float = expr.run(frame)
        return found

    graph = task.branches(frame)
    reached = [state for name, state in task.states.items() if name in graph]
    for name in limited_outputs(task):

        def opens(switch: Switch | None, name: str = name) -> bool:
            return bool(switch and switch.name.run(frame) == name and switch.level.run(frame))

        states = [state for state in reached if any(map(opens, state.switches))]
        yield from _stretch(task, name, graph, states, value)
        for timer, plan in task.timers.items():
            yield from _pulse(task, name, timer, value) if opens(plan.switch) else ()


def _limit(name: str, longest_s: float) -> str:
    return f"the box file lets '{name}' be on for {units.show(longest_s, 's')} at most"


def _stretch(
    task: Task, name: str, graph: Graph, states: list[StatePlan], time_s: Callable[[Expr], float]
) -> Iterator[tuple[Location, str]]:
    """The longest run through these states, in each of which the output is on."""
    longest_s = task.box.file.outputs[name].longest_s
    runs = longest_paths(graph, {state.name: _stay_s(task, state, time_s) for state in states})
    for state in sorted(states, key=lambda each: -runs[each.name])[:1]:
        found_s = round(runs[state.name], 6)
        if found_s == math.inf:
            hint = "give its states an 'after' and no way round, or drive it with a timer"
            found = f"and from here it could stay on without limit; {hint}"
        else:
            found = f"and from here it can be on for {units.show(found_s, 's')}"
        if found_s > longest_s:
            yield (*state.where, "output"), f"{_limit(name, longest_s)}, {found}"


def _pulse(task: Task, name: str, timer: str, time_s: Callable[[Expr], float]) -> Mistakes:
    longest_s = task.box.file.outputs[name].longest_s
    if (found_s := time_s(task.timers[timer].duration)) > longest_s:
        found = f"and this can be {units.show(found_s, 's')}"
        yield ("timers", timer, "duration"), f"{_limit(name, longest_s)}, {found}"


def _stay_s(task: Task, state: StatePlan, time_s: Callable[[Expr], float]) -> float:
    """The longest that a state can last. A volume counts for the most that it could take."""
    file = task.box.file
    if state.food:
        intervals = (file.feeders[name].interval for name in state.food.port.kind.words)
        return time_s(state.food.amount) * max(intervals, default=0)
    if state.reward and state.reward.by_time:
        return time_s(state.reward.amount)
    if state.reward:
        is_pumped = state.reward.port.kind.words & file.pumps.keys()
        return LONGEST_PUMPING_S if is_pumped else LONGEST_OPENING_S
    if all(way.event for way in state.ways):
        return math.inf
    return time_s(state.delay) if state.delay else 0.0
