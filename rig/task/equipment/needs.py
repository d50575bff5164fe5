"""What a task's trials need of each device: sounds and thresholds, with their values."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from rig.devices.needs import Threshold, TrialNeeds
from rig.task.expressions.events import ThresholdPlan
from rig.task.expressions.values import Expr, TrialValues
from rig.task.task import Task
from rig.task.trial_sequence import TrialSequence

if TYPE_CHECKING:
    from rig.task.devices.sounds import Lookup

_SAMPLES = 32

T = TypeVar("T")


def needs_of(task: Task, frame: TrialValues) -> dict[str, TrialNeeds]:
    """What must be in place for one trial, on every device. Raises `ProtocolFault`."""
    return {
        device: TrialNeeds(
            number=frame.number,
            sounds=tuple(s.sound(frame) for s in task.sounds.values() if s.player == device),
            thresholds=_thresholds(task, device, lambda expr: expr.run(frame)),
        )
        for device in task.box.devices
    }


def outline_of(task: Task, device: str) -> TrialNeeds:
    """A device's needs by name and in order, as in every trial, but with made-up values."""
    from rig.devices.sound.description import Silence, Sound  # only a box with devices needs them

    sounds = (
        Sound(name=name, source=Silence(), background=each.background, each_trial=each.each_trial)
        for name, each in task.sounds.items()
        if each.player == device
    )
    thresholds = _thresholds(task, device, lambda expr: expr.value if expr.constant else 1.0)
    return TrialNeeds(sounds=tuple(sounds), thresholds=thresholds)


def sample_needs(task: Task) -> Iterator[tuple[str, TrialNeeds]]:
    """Each device's needs in some first trials, and at the ends of the ranges that are known.

    Raises `ProtocolFault` if a first trial cannot be drawn.
    """
    if not task.box.devices:
        return
    varies = any(plan.varying for plan in task.sounds.values())
    varies |= any(plan.each_trial for plan in task.thresholds.values())
    for seed in range(_SAMPLES if varies else 1):
        frame = TrialSequence(task, seed).draw(1)
        for device, needs in needs_of(task, frame).items():
            yield device, needs
            if seed == 0:
                yield from ((device, each) for each in _extremes(task, device, needs))


def _extremes(task: Task, device: str, needs: TrialNeeds) -> Iterator[TrialNeeds]:
    """The needs with one value at an end of its range.

    Where several values that vary bear on one another, their ends may never coincide. So that
    leaves out a sound with more than one, and a voltage's thresholds if more than one varies.
    """
    for place, sound in enumerate(needs.sounds):
        plan = task.sounds[sound.name]
        for end in plan.varying[0].kind.span or () if len(plan.varying) == 1 else ():
            extreme = replace(plan.make(partial(_at_end, end)), each_trial=True)
            yield replace(needs, sounds=_with(needs.sounds, place, extreme))
    plans = thresholds_on(task, device)
    for place, (each, threshold) in enumerate(zip(plans, needs.thresholds, strict=True)):
        if threshold.channel and sum(other.each_trial for other in plans) > 1:
            continue
        for field, expr in (("value", each.value), ("time_s", each.time)):
            for end in () if expr.constant else expr.kind.span or ():
                changed: dict[str, Any] = {field: end}
                thresholds = _with(needs.thresholds, place, replace(threshold, **changed))
                yield replace(needs, thresholds=thresholds)


def _at_end(end: float, expr: Expr) -> object:
    return expr.value if expr.constant else end


def _with(items: tuple[T, ...], place: int, item: T) -> tuple[T, ...]:
    return (*items[:place], item, *items[place + 1 :])


def thresholds_on(task: Task, device: str) -> list[ThresholdPlan]:
    """The thresholds that one device watches for, in the order in which it is given them."""
    return [plan for plan in task.thresholds.values() if task.device_of(plan) == device]


def _thresholds(task: Task, device: str, lookup: "Lookup") -> tuple[Threshold, ...]:
    return tuple(
        Threshold(
            name=plan.verb if plan.source == device else plan.event,
            test=plan.test,
            value=lookup(plan.value),
            channel="" if plan.source == device else plan.source,
            time_s=lookup(plan.time),
            each_trial=plan.each_trial,
        )
        for plan in thresholds_on(task, device)
    )


def event_name(device: str, own_name: str) -> str:
    """A protocol's name for what a device calls an event. An analog channel has its own."""
    names_its_source = "." in own_name.partition("(")[0]
    return own_name if names_its_source else f"{device}.{own_name}"
