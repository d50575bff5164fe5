"""Which of a protocol's states and transitions a session has been through."""

from rig.boards.bpod.encode import EncodedLayout
from rig.session.trial import Trial
from rig.task.expressions.scope import END
from rig.task.states import Way
from rig.task.task import Task
from rig.task.wiring import Wiring
from rig.yamlfile import Location

Transition = tuple[Location, str]  # where a way is written, and the state that it led to


class Coverage:
    """Follows a session's states, passing over those that Rig adds."""

    def __init__(self) -> None:
        self.entered: set[str] = set()
        self.offered: set[str] = set()  # the states that were part of some trial
        self._taken: set[Transition] = set()
        self._layouts: set[EncodedLayout] = set()
        self._known: set[tuple[object, ...]] = set()
        self._task: Task | None = None
        self._state = ""  # the author's that was last entered
        self._causes: list[int] = []  # of all the states since

    def add(self, trial: Trial, wiring: Wiring, state: int, cause: int | None) -> None:
        """Take in a state that a trial has entered. The first has no cause."""
        self._task = trial.task
        step, layout = trial.variant.steps[state], trial.variant.layout
        if cause is None:
            self._state = ""
            if layout not in self._layouts:
                self._layouts.add(layout)
                self.offered.update(each.name for each in trial.variant.steps)
        else:
            self._causes.append(cause)
        is_own = step.name in trial.task.states
        if not is_own and step.role == "own":
            return
        target = step.name if is_own else END
        key = (layout, self._state, target, *self._causes)
        if self._state and key not in self._known and step.role in ("own", "handover"):
            self._known.add(key)
            self._note_way(trial, wiring, target)
        self._causes.clear()
        self._state = step.name if is_own else ""
        self.entered.add(target)

    def unreached(self) -> list[str]:
        """The author's states that were never entered, in the protocol's order."""
        states = self._task.written_states if self._task else ()
        return [name for name in states if name not in self.entered]

    def untaken(self) -> list[str]:
        """The transitions that were never taken, each as `state: event -> target`."""
        states = self._task.written_states if self._task else {}
        missed = (
            f"{name}: {_trigger(way)} -> {target}"
            for name, state in states.items()
            for way in state.ways
            for target, _ in way.branches
            if (way.where, target) not in self._taken
        )
        return list(dict.fromkeys(missed))

    def _note_way(self, trial: Trial, wiring: Wiring, target: str) -> None:
        heard = _event_name(self._causes[0], trial, wiring)
        for way in trial.task.states[self._state].ways:
            event = way.event and f"{way.event.source.run(trial.frame)}.{way.event.verb}"
            if way.event and way.event.level is not None:
                event = f"{wiring.channels[way.event.source.run(trial.frame)]}={way.event.level}"
            if event == heard and any(target == each for each, _ in way.branches):
                self._taken.add((way.where, target))
                return


def _event_name(code: int, trial: Trial, wiring: Wiring) -> str | None:
    """Rig's name for an event, `channel=level` for a condition, and None if a time was up."""
    hardware = wiring.hardware
    if hardware.first_condition <= code < hardware.tup:
        condition = trial.variant.layout.machine.conditions[code - hardware.first_condition]
        place = hardware.condition_inputs.index(condition.channel)
        return f"{condition.channel}={hardware.pin_level(place, condition.value)}"
    return trial.variant.device_events.get(code) or wiring.names_by_code()[code]


def _trigger(way: Way) -> str:
    if way.event:
        return way.text
    return f"after {way.text}" if way.text else "then"
