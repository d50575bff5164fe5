"""The shape of a protocol file.

Only structure is checked here. What the expressions mean is checked when the task is built. Editors
show each class's docstring and each field's description as help, so write both for a protocol's
author.
"""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from rig.yamlfile import Section, Text

FORMAT = 1
MAX_ENTRIES = 200
MAX_TIMERS = 32  # and counters; no board has more
SCHEDULES = ("blocks", "bait", "staircase", "plugin")


def _present(given: object) -> object:
    if given is None:
        raise ValueError("a value is missing")
    return given


def _listed(given: object) -> object:
    return given if isinstance(given, list) else [_present(given)]


def _bare(key: str) -> BeforeValidator:
    """Lets a value stand for `{key: value}`."""
    return BeforeValidator(lambda v: v if isinstance(v, dict) else {key: _present(v)})


_SCALAR = ["string", "number", "boolean"]
Expression = Annotated[
    Any, BeforeValidator(_present), WithJsonSchema({"type": [*_SCALAR, "array"]})
]
Names = Annotated[
    list[Text],
    Field(max_length=MAX_ENTRIES),
    BeforeValidator(_listed),
    WithJsonSchema({"type": ["string", "array"], "items": {"type": ["string", "integer"]}}),
]
Lights = Annotated[
    Any, BeforeValidator(_present), WithJsonSchema({"type": ["string", "array", "object"]})
]


def _help(text: str, default: Any = None, **more: Any) -> Any:
    return Field(default, description=text, **more)


def _entries(text: str, most: int = MAX_ENTRIES) -> Any:
    return Field(default_factory=dict, description=text, max_length=most)


class ParameterEntry(Section):
    """A setting that an experimenter may change, with its default and what is allowed."""

    default: Expression = _help("The value unless the experimenter sets another.", ...)
    min: Expression = _help("The least value allowed; for a list, of each item.")
    max: Expression = _help("The greatest value allowed; for a list, of each item.")
    choices: list[Expression] | None = _help("The only values allowed.", max_length=MAX_ENTRIES)
    about: Text = _help("What it means, shown beside it in the GUI.", "")


class BlocksEntry(Section):
    """Values that stay the same for a run of trials, and are then drawn again."""

    length: Expression = _help("Trials in a block: a number, or [least, most].", ...)
    draw: Expression = _help("A list; each block takes one item.", ...)
    into: Names = _help("The names that the item's values get.", ...)
    order: Literal["random", "different", "cycle", "shuffled"] = _help(
        "How items are taken; 'different' never repeats the last.", "random"
    )
    until: Expression = _help("Once `length` trials are done, the block goes on until this holds.")


class Bait(Section):
    """A reward that is set by chance, and waits until it is collected."""

    probability: Expression = _help("The chance of baiting before each trial, if empty.", ...)
    collected: Expression = _help("Whether the trial emptied it.", ...)


class Staircase(Section):
    """A value that steps down after correct trials and up after errors."""

    start: Expression = _help("The first value.", ...)
    correct: Expression = _help("True steps down, false steps up, none stays.", ...)
    down: Expression = _help("The step after `run` correct trials in a row.", ...)
    up: Expression = _help("The step after an error.", ...)
    min: Expression = _help("The lowest value.", ...)
    max: Expression = _help("The highest value.", ...)
    run: Expression = _help("Correct trials in a row for each step down.", 1)
    scale: Literal["linear", "log"] = _help("With 'log', steps are in log10 units.", "linear")


class Plugin(Section):
    """A value drawn by a schedule that your lab has installed."""

    name: Text = _help("An entry point in the group rig.schedules.", ...)
    settings: dict[str, Expression] = _entries("Passed to its draw() by name.")


class TrialValue(Section):
    """A value worked out before each trial, from an expression or from one schedule."""

    value: Expression = _help("An expression, worked out before each trial.")
    blocks: BlocksEntry | None = _help("The block's number, from 1.")
    bait: Bait | None = _help("A reward that waits until it is collected.")
    staircase: Staircase | None = _help("A value that follows performance.")
    plugin: Plugin | None = _help("A schedule that your lab has installed.")

    @model_validator(mode="after")
    def _only_one(self) -> "TrialValue":
        if sum(getattr(self, key) is not None for key in ("value", *SCHEDULES)) != 1:
            raise ValueError(f"give an expression or exactly one of {', '.join(SCHEDULES)}")
        return self


class TimerEntry(Section):
    """A timer or a train of pulses. A state starts it, and it runs on across states."""

    duration: Expression = _help("How long it is on, for each pulse.", ...)
    delay: Expression = _help("From being started to coming on.", "0 s")
    pulses: Expression = _help("1 to 255, or 'forever'.", 1)
    rate: Expression = _help("Pulses a second, such as 20 Hz.")
    output: Lights = _help("An output that is on while the timer is.")
    light: Lights = _help("A port's light that is on while the timer is.")


class CounterEntry(Section):
    """A count of one event across states. When it is full, NAME.reached happens."""

    event: Text = _help("What is counted, such as left.in.", ...)
    count: Expression = _help("How many it takes.", ...)


class WaterEntry(Section):
    """A reward at one port, given as a volume or as the valve's open time."""

    port: Expression = _help("Where it is given.", ...)
    volume: Expression = _help("How much, such as 2 uL.")
    time: Expression = _help("How long the valve opens, in place of a volume.")
    if_: Expression = _help("It is given only if this holds.", True, alias="if")

    @model_validator(mode="after")
    def _one_amount(self) -> "WaterEntry":
        if (self.volume is None) == (self.time is None):
            raise ValueError("give either a volume, such as 'volume: 2 uL', or a time")
        return self


class OutputsEntry(Section):
    """The lights and outputs that are on."""

    light: Lights = _help("Ports to light: [left, right], or {left: 50 %}.", [])
    output: Lights = _help("Outputs to switch on, named in the box file.", [])


class StateEntry(OutputsEntry):
    """One step of a trial: what the box does in it, and what leads to the next."""

    on: dict[str, Expression] = _entries("Event or level: the state that it leads to.")
    after: dict[str, Expression] = _entries("A time: the state that follows it.", 1)
    then: Expression = _help("The state that follows at once, or after the water.")
    water: WaterEntry | None = _help("A reward; the state lasts as long as the valve is open.")
    record: dict[str, Expression] = _entries("Values saved on entry. They decide the trial.")
    send: dict[str, Expression] = _entries("Module: the bytes sent to it on entry.")
    start: Names = _help("Timers started on entry.", [])
    cancel: Names = _help("Timers cancelled on entry.", [])
    reset: Text | None = _help("A counter set to zero on entry.")
    interruptible: bool = _help("Whether a free drop or a pause may happen here.", False)


class Stop(Section):
    """When the session ends. The first rule that is met ends it."""

    idle: Expression = _help("End after this long without a trial.")
    engaged: Expression = _help("Only trials in which this holds restart the idle clock.", True)
    trials: Expression = _help("End after this many trials.")
    when: Expression = _help("End after a trial in which this holds.", False)
    duration: Expression = _help("End after this long.", "2 h")
    water: Expression = _help("Never give more than this.", "2 mL")
    send: dict[str, Expression] = _entries("Module: the bytes sent to it at the end.")


class Defaults(Section):
    """The box and the virtual subject that are used when none is named."""

    box: Text = _help("The box file used when none is named.", "default")
    mouse: Text = _help("The virtual subject used when none is named.", "dt")


class ProtocolFile(Section):
    """A Rig protocol: a task's parameters, its trials' states, and when a session ends."""

    format: Literal[1] = _help("The version of the protocol language.", ...)
    extends: Text | None = _help("The protocol that this one changes.")
    about: Text = _help("What the task is.", "")
    defaults: Defaults = Field(default_factory=Defaults, description="The box and the subject.")
    labels: Names = _help("Words used as values, besides the names of ports and states.", [])
    parameters: dict[str, Annotated[ParameterEntry, _bare("default")]] = _entries(
        "What an experimenter may change."
    )
    trial: dict[str, Annotated[TrialValue, _bare("value")]] = _entries(
        "Worked out in order before each trial; each becomes a column."
    )
    timers: dict[str, TimerEntry] = _entries(
        "Timers and pulse trains that run across states.", MAX_TIMERS
    )
    counters: dict[str, CounterEntry] = _entries("Counts of events across states.", MAX_TIMERS)
    always: OutputsEntry = Field(
        default_factory=OutputsEntry, description="On for the whole session."
    )
    free_drop: Expression = _help("A free drop's volume; by default the first reward's.")
    first_state: Text | None = _help("The state that starts a trial; by default the first.")
    states: dict[str, StateEntry] = _entries("The trial's states. The target `end` ends the trial.")
    measure: dict[str, Expression] = _entries("Worked out once a trial is over; each is a column.")
    stop: Stop = Field(default_factory=Stop, description="When the session ends.")
