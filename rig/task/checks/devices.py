"""Mistakes in what a protocol asks of devices: what none can do, and what this box's cannot."""

import re
from collections.abc import Iterator
from dataclasses import replace

from rig.devices.needs import TrialNeeds
from rig.task.checks.paths import Mistakes
from rig.task.equipment.needs import thresholds_on
from rig.task.expressions.events import EventRef
from rig.task.reading.box_parts import on_device
from rig.task.task import Task
from rig.task.wiring import Wiring
from rig.yamlfile import Location


def mistakes(task: Task, *, is_whole: bool) -> Mistakes:
    """Those that need no board. `is_whole` says that every part of the protocol could be read."""
    box = task.box
    for where, event in _waits(task):
        for name in sorted(event.source.kind.words) if event.level is not None else ():
            if device := on_device(box.inputs.get(name, ""))[0]:
                yield (
                    where,
                    f"'{name}' is on '{device}', which tells the board of changes but not of "
                    f"levels; wait for an event, such as {name}.in, or use a port of the board",
                )
    for name, timer in task.timers.items():
        switch = timer.switch
        for word in sorted(switch.name.kind.words) if switch else ():
            if switch and (device := on_device(box.outputs[word + switch.part])[0]):
                message = f"'{word}' is on '{device}', and a timer drives only the board's own"
                yield ("timers", name), f"{message} outputs; switch it on in states"
    for plan in task.thresholds.values():
        kind = box.devices[task.device_of(plan)]
        if plan.test not in kind.can:
            yield plan.where, f"a {kind.title} cannot tell '{plan.test}'"
    if is_whole:
        yield from _never_played(task)
        yield from _never_zeroed(task)


def _waits(task: Task) -> Iterator[tuple[Location, EventRef]]:
    for state in task.states.values():
        yield from ((way.where, way.event) for way in state.ways if way.event)
    yield from ((("counters", name, "event"), each.event) for name, each in task.counters.items())


def _never_played(task: Task) -> Mistakes:
    plays = (play for state in task.states.values() for play in state.cues.plays)
    played = {name for play in plays for name in play.kind.words}
    for name, sound in task.sounds.items():
        is_inherited = task.document.problem(("sounds", name), "").file != task.document.name
        if name not in played and not sound.background and not is_inherited:
            yield ("sounds", name), f"no state plays '{name}'; add 'play: {name}' to one"


def _never_zeroed(task: Task) -> Mistakes:
    zeroed = {wheel for state in task.states.values() for wheel in state.cues.zeroes}
    for plan in task.thresholds.values():
        if plan.test in ("past", "beyond") and plan.source not in zeroed:
            yield (
                plan.where,
                f"no state zeroes '{plan.source}', so this angle would count from the session's "
                f"start; add 'zero: {plan.source}' to the state from which it should count",
            )


def unmet_needs(task: Task, device: str, needs: TrialNeeds) -> Mistakes:
    """What a device says that it cannot do, each at the line that asks for it."""
    plans = thresholds_on(task, device)
    for text in task.box.devices[device].problems(needs):
        where: Location = ("sounds",) if needs.sounds else ("states",)
        if sound := re.match(r"sound '(.+?)'", text):
            where = ("sounds", sound[1], *_part_at_fault(task, device, needs, sound[1], text))
        elif plans:
            where = next((plan.where for plan in plans if plan.verb in text), plans[-1].where)
        yield where, text


def _part_at_fault(task: Task, device: str, needs: TrialNeeds, name: str, text: str) -> Location:
    """The place in a sequence of the part that has this problem by itself, if one does."""
    parts = [part for sound in needs.sounds if sound.name == name for part in sound.parts()]
    for place, part in enumerate(parts if len(parts) > 1 else ()):
        if text in task.box.devices[device].problems(replace(needs, sounds=(part,))):
            return ("sequence", place)
    return ()


def misfits(task: Task, wiring: Wiring) -> Mistakes:
    """What this board cannot hear from the devices, or cannot send them."""
    box = task.box
    heard = [(where, n, e.verb) for where, e in _waits(task) for n in e.source.kind.words]
    heard += [(where, *text.partition(".")[::2]) for text, where in task.watched.items()]
    for where, name, verb in heard:
        is_on_device = on_device(box.inputs.get(name, ""))[0]
        is_edge = verb in ("in", "out", "rise", "fall")
        if is_on_device and is_edge and f"{name}.{verb}" not in wiring.events:
            share = wiring.hardware.share
            yield (
                where,
                f"this board hears only {share} events from a module, and not {name}.{verb}",
            )
    free_codes = min(wiring.drops.values(), default=wiring.resume)
    if len(wiring.device_codes) > free_codes:
        yield (
            ("states",),
            f"the computer would raise {len(wiring.device_codes)} events, such as a wheel's "
            f"speeds, and this board has room for {free_codes}",
        )
    for device in sorted(wiring.library.overflowing):
        yield ("states",), f"firmware 22 has no room for all that '{device}' could be sent"
    if not wiring.library.trials_bring_messages:
        yield from _unforeseeable_levels(task)


def _unforeseeable_levels(task: Task) -> Mistakes:
    places = [(("always",), task.always), *((s.where, s.switches) for s in task.states.values())]
    for where, switches in places:
        for switch in switches:
            channels = (task.box.outputs[word + switch.part] for word in switch.name.kind.words)
            is_drawn = switch.level.kind.shape == "number" and not switch.level.constant
            if is_drawn and any(on_device(channel)[0] for channel in channels):
                yield (
                    (*where, "light" if switch.part else "output"),
                    f"on a module, '{switch.level.text}' must be a fixed brightness, or true or "
                    "false; a brightness that changes between trials needs firmware 23",
                )
