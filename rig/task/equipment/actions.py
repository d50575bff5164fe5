"""What a state does to each device as it is entered, once its sounds and levels are known."""

from collections.abc import Iterable, Mapping

from rig.devices.needs import Actions
from rig.task.reading.box_parts import on_device
from rig.task.states import StatePlan
from rig.task.task import Task

_NOTHING = Actions()


def pin_level(channel: str, share: float) -> int:
    """What an output is set to for a level from 0 to 1. The faintest light is still on."""
    if not share:
        return 0
    return max(round(255 * share), 1) if on_device(channel)[1].startswith("PWM") else 1


def actions_of(
    task: Task,
    state: StatePlan | None,
    levels: Mapping[str, int],
    sounds: Iterable[str],
    *,
    begins_trial: bool,
) -> dict[str, Actions]:
    """The actions of one of the author's states, or with None of one that Rig adds.

    `levels` are by the box's names. Every state sets all the outputs of a device that the task
    switches, as the board does with its own, so what is on never depends on the way there.
    """
    on: dict[str, dict[str, int]] = {device: {} for device in task.switched_devices}
    for name, level in levels.items():
        device, channel = on_device(task.box.outputs[name])
        if device and level:
            on.setdefault(device, {})[channel] = level
    plays = {task.sounds[name].player: name for name in sounds}
    events = [way.event for way in state.ways if way.event] if state else []
    heard = [task.thresholds.get(f"{event.source.text}.{event.verb}") for event in events]
    found = {
        device: Actions(
            begins_trial=begins_trial,
            play=plays.get(device),
            stop=bool(state and device in state.cues.stops),
            zero=bool(state and device in state.cues.zeroes),
            watch=tuple(
                plan.verb if plan.source == device else plan.event
                for plan in heard
                if plan and task.device_of(plan) == device
            ),
            levels=on.get(device),
        )
        for device in task.box.devices
    }
    return {device: actions for device, actions in found.items() if actions != _NOTHING}
