"""Rates and times that the board's 0.1 ms cycle changes enough for an author to want to know."""

from collections.abc import Iterator

from rig.task.checks.paths import Mistakes
from rig.task.expressions.values import Expr
from rig.task.reading.box_parts import CYCLE_S
from rig.task.task import Task
from rig.yamlfile import Location, Problem

_RATE_TOLERANCE = 1e-4  # a rate's error adds up over a session
_TIME_TOLERANCE = 0.01
_WHY = "as the board counts in steps of 0.1 ms"


def notes(task: Task) -> Iterator[Problem]:
    """None of these is a mistake, and the session runs with the rounded values."""
    for where, text in dict(_in_protocol(task)).items():
        yield task.document.problem(where, text)
    file = task.box.file
    if file.camera and (text := _rate(file.camera.rate, file.camera.period_s)):
        yield task.box.document.problem(("camera", "rate"), text)
    for port, pump in file.pumps.items():
        if pump.rate and (text := _rate(pump.rate, pump.period_s)):
            yield task.box.document.problem(("pumps", port, "rate"), text)


def _in_protocol(task: Task) -> Mistakes:
    for name, timer in task.timers.items():
        if "/" in name:
            continue  # Rig's own
        yield from _time(timer.duration, ("timers", name, "duration"))
        yield from _time(timer.delay, ("timers", name, "delay"))
        if timer.duration.kind.span and timer.interval.kind.span and timer.interval.span[0]:
            # The longest pulse leaves the shortest rest, so this is the fastest rate.
            parts_s = (timer.duration.span[1], timer.interval.span[0])
            if text := _rate(1 / sum(parts_s), sum(map(_rounded_s, parts_s))):
                yield ("timers", name, "rate"), text
    for state in task.states.values():
        if state.delay and not state.part_of:
            yield from _time(state.delay, (*state.where, "after"))
        if state.reward and state.reward.by_time:
            yield from _time(state.reward.amount, (*state.where, "water", "time"))


def _rounded_s(time_s: float) -> float:
    return round(time_s * (1 / CYCLE_S)) * CYCLE_S


def _rate(asked_hz: float, period_s: float) -> str:
    if abs(asked_hz * period_s - 1) <= _RATE_TOLERANCE:
        return ""
    return f"{asked_hz:.5g} Hz runs at {1 / period_s:.5g} Hz, {_WHY}"


def _time(time: Expr, where: Location) -> Mistakes:
    if time.constant and time.value:
        real_s = max(_rounded_s(time.value), CYCLE_S)
        if abs(real_s / time.value - 1) > _TIME_TOLERANCE:
            yield where, f"{time.value * 1000:.4g} ms lasts {real_s * 1000:.4g} ms, {_WHY}"
