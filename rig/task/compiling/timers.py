"""The timers that Rig adds to a protocol's own: sync pulses, a camera's, and dispensers'."""

from rig.boards.machine import Timer
from rig.task.box import Box
from rig.task.expressions.values import Expr, TrialValues, constant, keyed_draw
from rig.task.reading.box_parts import CYCLE_S
from rig.task.states import ENDLESS_PULSES, TimerPlan
from rig.task.wiring import CAMERA, SYNC

SYNC_PULSE_S = 0.025
NO_LOOP = 0
LOOP_FOR_EVER = 1
_SYNC_DELAY_S = (0.01, 0.5)
_SYNC_INTERVAL_S = (0.5, 1.5)


def own_timer(name: str, box: Box, sync_seed: int, handover_cycles: int) -> tuple[TimerPlan, Timer]:
    """The times of one of `wiring.own_timers`, and the board's timer that takes them.

    `handover_cycles` pass between the end of a camera's last pulse and the next trial's start.
    """
    file = box.file
    if name == SYNC:
        # Each trial has its own delay and period, so no stretch of the train recurs.
        delay = _drawn(sync_seed, "sync.delay", *_SYNC_DELAY_S)
        rest = _drawn(sync_seed, "sync.rest", *_SYNC_INTERVAL_S)
        return _train(SYNC_PULSE_S, delay, rest), _timer(file.sync, is_heard=True)
    if name == CAMERA:
        assert file.camera
        rest_s = file.camera.period_s - file.camera.pulse
        delay = constant(max(rest_s - handover_cycles * CYCLE_S, CYCLE_S), "s")
        plan = _train(file.camera.pulse, delay, constant(rest_s, "s"))
        return plan, _timer(file.camera.output, is_heard=True)
    dispenser, _, part = name.partition(".")
    if part == "pump":
        period_s = file.pumps[dispenser].period_s
        pulse_s = round(period_s / CYCLE_S) // 2 * CYCLE_S
    else:
        period_s = round(file.feeders[dispenser].interval, 4)
        pulse_s = round(file.feeders[dispenser].pulse, 4)
    plan = _train(pulse_s, constant(0.0, "s"), constant(period_s - pulse_s, "s"))
    return plan, _timer(box.outputs[name], is_heard=False)


def sync_delay_s(sync_seed: int, trial: int) -> float:
    """The time from a trial's first state to its first sync pulse."""
    delay: float = _drawn(sync_seed, "sync.delay", *_SYNC_DELAY_S).run(TrialValues(number=trial))
    return delay


def _drawn(seed: int, name: str, low: float, high: float) -> Expr:
    kind = constant(low, "s").kind
    return Expr(kind, lambda f: low + (high - low) * keyed_draw(seed, name, f.number))


def _train(pulse_s: float, delay: Expr, rest: Expr) -> TimerPlan:
    return TimerPlan(constant(pulse_s, "s"), delay, rest, constant(ENDLESS_PULSES), switch=None)


def _timer(channel: str | None, *, is_heard: bool) -> Timer:
    return Timer(0, channel=channel, off_value=0, loop=LOOP_FOR_EVER, send_events=is_heard)
