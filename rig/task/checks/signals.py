"""Mistakes with timers and counters, which run across states and signal only once."""

import heapq
import math
from collections.abc import Collection, Iterator

from msgspec import Struct

from rig.task.checks.paths import Mistakes, States, all_branches, graph_of
from rig.task.expressions.scope import END
from rig.task.graph import all_ahead, reached_from
from rig.task.reading.box_parts import CYCLE_S
from rig.task.states import StatePlan, TimerPlan, Way
from rig.task.task import Task
from rig.task.valves import LONGEST_OPENING_S
from rig.yamlfile import Problem


def mistakes(task: Task) -> Mistakes:
    """Timers that are never started or are cut short, and signals that a wait could miss."""
    for name, timer in task.timers.items():
        if "/" not in name:  # Rig's own need no looking after
            yield from _timer_mistakes(task, name, timer)
    for name, counter in task.counters.items():
        if counter.several:
            continue  # it counts only while a state waits for it
        resets = [state.name for state in task.states.values() if state.reset == name]
        signal = _Signal(f"{name}.reached", {next(iter(task.states)), *resets}, resets, 1e-6)
        yield from _missed(task.states, signal, f"wait for it there too, or use 'reset: {name}'")


def notes(task: Task) -> Iterator[Problem]:
    """States in which a counter of several events stands still, though a count follows them."""
    states = task.written_states
    for name, counter in task.counters.items():
        if not counter.several:
            continue
        waiting = {each for each, state in states.items() if _waits(state, f"{name}.reached")}
        resets = {each for each, state in states.items() if state.reset == name}
        onward = {each: to - {END, *resets} for each, to in all_branches(states).items()}
        deaf = [
            each
            for each, state in states.items()
            if each not in waiting
            and _longest_stay_s(state) > CYCLE_S
            and waiting.intersection(reached_from(onward, each))
        ]
        if deaf:
            text = (
                f"'{name}' has several events, so it does not count in {', '.join(deaf)}; "
                f"wait for {name}.reached wherever it should count, or use 'reset: {name}' "
                "where the count begins"
            )
            yield task.document.problem(("counters", name), text)


def _timer_mistakes(task: Task, name: str, timer: TimerPlan) -> Mistakes:
    states = task.states
    starts = [state.name for state in states.values() if name in state.start]
    lasts_the_trial = name in task.trial_timers
    starts += [next(iter(states))] if lasts_the_trial else []
    if not starts:
        yield ("timers", name), f"no state starts the timer '{name}'; add 'start: {name}' to one"
        return
    started = {*starts, *reached_from(all_branches(states), *starts)}
    for state in states.values():
        for way in state.ways if state.name not in started else ():
            if way.event and way.event.source.text == name:
                yield way.where, f"the timer '{name}' has not been started on any path to here"

    running = dict(_while_running(states, name, timer, starts))
    if END in running and not lasts_the_trial:
        yield (
            (*states[running[END]].where, "start"),
            f"the trial can end while the timer '{name}' runs, and its end stops all timers; "
            "on every path, wait until it has finished or cancel it",
        )
    places = {("always",): task.always} | {
        states[each].where: states[each].switches for each in running.keys() - {END}
    }
    for where, switches in places.items():
        if (driven := timer.switch) and any(map(driven.is_same, switches)):
            yield (
                (*where, "light" if driven.part else "output"),
                f"the timer '{name}' drives '{driven.name.text}' too, and would switch it off here",
            )

    if timer.pulses.span == (1, 1):
        fresh = [*starts, *(state.name for state in states.values() if name in state.cancel)]
        level = f"{name}.stopped" if timer.is_plain else ""
        advice = f"write {level}, which holds from then on" if level else "wait for it there too"
        soonest_s = timer.delay.span[0]
        yield from _missed(states, _Signal(f"{name}.start", starts, fresh, soonest_s), "")
        ending = _Signal(f"{name}.end", starts, fresh, soonest_s + timer.duration.span[0], level)
        yield from _missed(states, ending, advice)


def _while_running(
    states: States, name: str, timer: TimerPlan, starts: list[str]
) -> Iterator[tuple[str, str]]:
    """Each state that can be entered before the timer is done, and the state that started it."""
    pulses = timer.pulses.span[1] or math.inf
    rests_s = (pulses - 1) * timer.interval.span[1] if pulses > 1 else 0
    lasts_s = timer.delay.span[1] + pulses * timer.duration.span[1] + rests_s
    # Between pulses and during its delay, a timer is stopped but not finished.
    finished = {f"{name}.end"} if pulses == 1 else set()
    finished |= {f"{name}.stopped", timer.duration.text} if timer.is_plain else set()
    frontier = [(0.0, 0, start, start) for start in starts]
    visited: set[str] = set()
    while frontier:
        elapsed_s, steps, here, start = heapq.heappop(frontier)
        cancelled = here != END and steps and name in states[here].cancel
        if here in visited or cancelled or elapsed_s >= lasts_s - 1e-9:
            continue
        visited.add(here)
        yield here, start
        for way in states[here].ways if here != END else ():
            for target in way.target.kind.words if way.text not in finished else ():
                heapq.heappush(frontier, (elapsed_s + way.least_s, steps + 1, target, start))


class _Signal(Struct, frozen=True):
    """An event that a timer or a counter raises only once."""

    event: str
    armed_in: Collection[str]  # states that set it going
    afresh_in: Collection[str]  # states whose entry makes what went before irrelevant
    soonest_s: float  # from then until it can come
    level: str = ""  # that can stand in for the event


def _missed(states: States, signal: _Signal, advice: str) -> Mistakes:
    """Waits for an event that may have come and gone in a state that paid it no heed."""
    heard = (signal.event, signal.level or signal.event)
    onward = {
        n: [way for way in state.ways if way.text not in heard] for n, state in states.items()
    }
    graph = {n: to - {END, *signal.afresh_in} for n, to in graph_of(onward).items()}
    latest_s = dict.fromkeys(signal.armed_in, 0.0)  # at which each state can be entered
    lost_in: dict[str, str] = {}
    for name, ahead in all_ahead(graph).items():
        if name not in latest_s:
            continue
        state = states[name]
        leaves_s = math.inf if name in ahead else latest_s[name] + _longest_stay_s(state)
        for target in graph[name] if name not in ahead else ahead:
            latest_s[target] = max(latest_s.get(target, 0.0), leaves_s)
        if leaves_s >= signal.soonest_s:
            if state.interruptible:
                why = f"during a pause or a free drop in '{name}'"
                lost_in = dict.fromkeys({name, *ahead}, why) | lost_in
            elif len(onward[name]) == len(state.ways):
                lost_in = dict.fromkeys(ahead, f"in '{name}', which does not wait for it") | lost_in
            elif signal.level:
                lost_in = dict.fromkeys(ahead, f"just as '{name}' is left") | lost_in
    for name, why in lost_in.items():
        for way in _waits(states[name], signal.event):
            message = f"{signal.event} comes once, and could come and go {why}"
            yield way.where, f"{message}; {advice or 'wait for it there too'}"


def _waits(state: StatePlan, event: str) -> list[Way]:
    return [way for way in state.ways if way.text == event]


def _longest_stay_s(state: StatePlan) -> float:
    longest_payment_s = math.inf if state.food else LONGEST_OPENING_S
    for way in state.ways:
        if not way.event:
            return longest_payment_s if way.most_s is None else way.most_s
    return math.inf
