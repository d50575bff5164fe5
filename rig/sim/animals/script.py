"""A script of timed pokes, turns, voltages and module events, in place of an animal."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from rig import units
from rig.errors import suggest
from rig.sim.world import Animal, Behaviour, Surroundings
from rig.task.box import Box
from rig.yamlfile import FileProblems, Location, Seconds, Section, Text, quantity, read_yaml

MAX_POKES = 2000  # and as many of each other kind
_AFTERMATH_S = 5.0
_FASTEST_DEG_PER_S = 20_000


class Poke(Section):
    """A beam is broken, or an input is high, for a while."""

    at: Seconds  # from the start of the first trial
    port: Text  # or an input
    duration: Seconds = Field(0.1, alias="for", ge=0.0002)


class Turn(Section):
    """A wheel is turned steadily."""

    at: Seconds
    by: Annotated[float, quantity("deg", signed=True)]
    duration: Seconds = Field(0.1, alias="for", ge=0.0002)
    wheel: Text | None = None  # needed only if the box has several

    @model_validator(mode="after")
    def _not_too_fast(self) -> Self:
        if abs(self.by) > _FASTEST_DEG_PER_S * self.duration:
            raise ValueError(f"no wheel turns at over {_FASTEST_DEG_PER_S} deg/s; give more 'for'")
        return self


class Voltage(Section):
    """An analog channel goes to a voltage, and stays there."""

    at: Seconds
    channel: Text
    to: Annotated[float, quantity("v", signed=True)]


class ModuleEvent(Section):
    """One of the box's plain modules sends the board a byte."""

    at: Seconds
    module: Text
    event: int = Field(ge=1, le=255, strict=True)


Act = Poke | Turn | Voltage | ModuleEvent
_NOUNS = {Poke: "poke", Turn: "turn", Voltage: "voltage", ModuleEvent: "event"}


class ScriptFile(Section):
    """The keys of a poke script."""

    format: Literal[1] = 1
    pokes: list[Poke] = Field([], max_length=MAX_POKES)
    turns: list[Turn] = Field([], max_length=MAX_POKES)
    volts: list[Voltage] = Field([], max_length=MAX_POKES)
    events: list[ModuleEvent] = Field([], max_length=MAX_POKES)
    until: Seconds | None = None

    @property
    def acts(self) -> dict[Location, Act]:
        """All that it does, by place in the file and in order of time."""
        keys = ("pokes", "turns", "volts", "events")
        acts = [((key, n), act) for key in keys for n, act in enumerate(getattr(self, key))]
        return dict(sorted(acts, key=lambda each: each[1].at))

    @property
    def end_s(self) -> float:
        """When the session is stopped."""
        last_s = max(map(_end_s, self.acts.values()), default=0)
        return last_s + _AFTERMATH_S if self.until is None else self.until


def load_script(path: Path, box: Box | None) -> ScriptFile:
    """Read and check a script, against a box if one is given. Raises `FileProblems`."""
    document = read_yaml(path)
    script = document.validate(ScriptFile)
    mistakes = [*(_name_mistakes(script, box) if box else ()), *_time_mistakes(script, box)]
    if mistakes:
        raise FileProblems([document.problem(*each) for each in mistakes])
    return script


def scripted(acts: Sequence[Act]) -> Animal:
    """An animal that does just these things."""
    moments = [(round(act.at, 4), act, True) for act in acts]
    moments += [(round(_end_s(act), 4), act, False) for act in acts if isinstance(act, Poke)]
    moments.sort(key=lambda moment: moment[0])

    def behave(senses: Surroundings) -> Behaviour:
        now_s = 0.0
        for time_s, act, begins in moments:
            if time_s > now_s:
                yield time_s - now_s, False
                now_s = time_s
            match act:
                case Poke():
                    senses.touch(act.port, int(begins))
                case Turn():
                    senses.turn(act.by, act.duration, act.wheel)
                case Voltage():
                    senses.set_volts(act.channel, act.to)
                case ModuleEvent():
                    senses.raise_event(act.module, act.event)

    return behave


def remarks_on(script: ScriptFile) -> Iterator[tuple[float, str]]:
    """For the timeline: the acts that a journal shows only if they raise an event."""
    for turn in script.turns:
        words = f"turns by {turn.by:g} deg in {units.show(turn.duration, 's')}"
        yield turn.at, f"  ({turn.wheel or 'the wheel'} {words})"
    for voltage in script.volts:
        yield voltage.at, f"  ({voltage.channel} goes to {voltage.to:g} V)"


def _end_s(act: Act) -> float:
    return act.at + (act.duration if isinstance(act, Poke | Turn) else 0)


def _wheels(box: Box) -> list[str]:
    return [name for name, role in box.sources.items() if role == "wheel"]


def _name_mistakes(script: ScriptFile, box: Box) -> Iterator[tuple[Location, str]]:
    wheels = _wheels(box)
    for where, act in script.acts.items():
        match act:
            case Poke():
                key, name, known = "port", act.port, list(box.inputs)
            case Turn(wheel=None):
                if len(wheels) != 1:
                    how_many = "several wheels; say which with 'wheel'" if wheels else "no wheel"
                    yield where, f"the box '{box.name}' has {how_many}"
                continue
            case Turn():
                key, name, known = "wheel", str(act.wheel), wheels
            case Voltage():
                key, name, known = "channel", act.channel, list(box.analog_channels)
            case ModuleEvent():
                key, name, known = "module", act.module, list(box.file.modules)
        if key == "module" and name in box.devices:
            message = f"'{name}' raises its own events; use 'pokes', 'turns' or 'volts' to make it"
            yield (*where, key), message
        elif name not in known:
            yield (*where, key), f"unknown {key} '{name}'{suggest(name, known)}"


def _time_mistakes(script: ScriptFile, box: Box | None) -> Iterator[tuple[Location, str]]:
    free_from: dict[str, float] = {}
    usual_wheel = next(iter(_wheels(box) if box else ()), "")
    for where, act in script.acts.items():
        noun = _NOUNS[type(act)]
        at = (*where, "at")
        if script.until is not None and act.at >= script.until:
            yield at, f"this {noun} comes after 'until', which is {units.show(script.until, 's')}"
        if isinstance(act, Poke):
            if round(act.at, 4) <= round(free_from.get(act.port, -1), 4):
                yield at, f"this poke begins before the last one in '{act.port}' is over"
            free_from[act.port] = _end_s(act)
        elif isinstance(act, Turn):
            wheel = act.wheel or usual_wheel
            if round(act.at, 4) < round(free_from.get(wheel, -1), 4):
                yield at, "this turn begins before the last one is over"
            free_from[wheel] = _end_s(act)
