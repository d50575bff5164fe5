"""The shape of a protocol file.

Only structure is checked here. What the expressions mean is checked when the task is built. Editors
show each class's docstring and each field's description as help, so write both for a protocol's
author.
"""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from rig.task.reading import fields
from rig.task.reading.fields import Expression, Lights, Names, bare, described, entries
from rig.task.reading.sound_schema import SoundEntry
from rig.yamlfile import Section, Text

FORMAT = 1
MAX_ENTRIES = fields.MAX_ENTRIES
MAX_TIMERS = 32  # and counters; no board has more
SCHEDULES = ("blocks", "bait", "staircase", "running", "plugin")


class ParameterEntry(Section):
    """A setting that an experimenter may change, with its default and what is allowed."""

    default: Expression = described("The value unless the experimenter sets another.", ...)
    min: Expression = described("The least value allowed; for a list, of each item.")
    max: Expression = described("The greatest value allowed; for a list, of each item.")
    choices: list[Expression] | None = described("The only values allowed.", max_length=MAX_ENTRIES)
    about: Text = described("What it means, shown beside it in the GUI.", "")


class BlocksEntry(Section):
    """Values that stay the same for a run of trials, and are then drawn again."""

    length: Expression = described("Trials in a block: a number, or [least, most].", ...)
    draw: Expression = described("A list; each block takes one item.")
    into: Names = described("The names that the item's values get.", [])
    order: Literal["random", "different", "cycle", "shuffled"] = described(
        "How items are taken; 'different' never repeats the last.", "random"
    )
    until: Expression = described(
        "Once `length` trials are done, the block goes on until this holds."
    )
    extra: Expression = described("Trials more, once `until` has held; written like `length`.", 0)
    cut: Expression = described("The block ends after any trial in which this holds.")
    first: Expression = described("The length of the first block, if it differs.")
    avoid: Expression = described("An item for which this holds is not taken, if another can be.")

    @model_validator(mode="after")
    def _whole(self) -> "BlocksEntry":
        if self.draw is not None and not self.into:
            raise ValueError("'into' is missing: the name that each block's item gets")
        if self.draw is None and (self.into or self.model_fields_set & {"order", "avoid"}):
            raise ValueError("'draw' is missing: the list from which each block takes an item")
        if self.avoid is not None and self.order in ("cycle", "shuffled"):
            raise ValueError(
                f"'order: {self.order}' takes every item in turn, so none can be avoided"
            )
        return self


class Bait(Section):
    """A reward that is set by chance, and waits until it is collected."""

    probability: Expression = described("The chance of baiting before each trial, if empty.", ...)
    collected: Expression = described("Whether the trial emptied it.", ...)


class Staircase(Section):
    """A value that steps down after correct trials and up after errors."""

    start: Expression = described("The first value.", ...)
    correct: Expression = described("True steps down, false steps up, none stays.", ...)
    down: Expression = described("The step after `run` correct trials in a row.", ...)
    up: Expression = described("The step after an error.", ...)
    min: Expression = described("The lowest value.", ...)
    max: Expression = described("The highest value.", ...)
    run: Expression = described("Correct trials in a row for each step down.", 1)
    scale: Literal["linear", "log"] = described("With 'log', steps are in log10 units.", "linear")


class Running(Section):
    """A value that lasts from trial to trial, and changes by your own rule."""

    start: Expression = described("The first value.", ...)
    next: Expression = described("Its value in the next trial, once this one is decided.", ...)
    when: Expression = described("It changes only after trials in which this holds.", True)
    min: Expression = described("The lowest value.")
    max: Expression = described("The highest value.")


class Plugin(Section):
    """A value drawn by a schedule that your lab has installed."""

    name: Text = described("An entry point in the group rig.schedules.", ...)
    settings: dict[str, Expression] = entries("Passed to its draw() by name.")


class TrialValue(Section):
    """A value worked out before each trial, from an expression or from one schedule."""

    value: Expression = described("An expression, worked out before each trial.")
    blocks: BlocksEntry | None = described("The block's number, from 1.")
    bait: Bait | None = described("A reward that waits until it is collected.")
    staircase: Staircase | None = described("A value that follows performance.")
    running: Running | None = described("A value that each trial changes by your own rule.")
    plugin: Plugin | None = described("A schedule that your lab has installed.")

    @model_validator(mode="after")
    def _only_one(self) -> "TrialValue":
        if sum(getattr(self, key) is not None for key in ("value", *SCHEDULES)) != 1:
            raise ValueError(f"give an expression or exactly one of {', '.join(SCHEDULES)}")
        return self


class TimerEntry(Section):
    """A timer or a train of pulses. A state starts it, and it runs on across states."""

    duration: Expression = described("How long it is on, for each pulse.", ...)
    delay: Expression = described("From being started to coming on.", "0 s")
    pulses: Expression = described("1 to 255, or 'forever'.", 1)
    rate: Expression = described("Pulses a second, such as 20 Hz.")
    output: Lights = described("An output that is on while the timer is.")
    light: Lights = described("A port's light that is on while the timer is.")


class CounterEntry(Section):
    """A count of one event across states. When it is full, NAME.reached happens."""

    event: Names = described("What is counted, such as left.in, or a list of events.", ...)
    count: Expression = described("How many it takes.", ...)


class WaterEntry(Section):
    """A reward at one port, given as a volume or as the valve's open time."""

    port: Expression = described("Where it is given.", ...)
    volume: Expression = described("How much, such as 2 uL.")
    time: Expression = described("How long the valve opens, in place of a volume.")
    if_: Expression = described("It is given only if this holds.", True, alias="if")

    @model_validator(mode="after")
    def _one_amount(self) -> "WaterEntry":
        if (self.volume is None) == (self.time is None):
            raise ValueError("give either a volume, such as 'volume: 2 uL', or a time")
        return self


class FoodEntry(Section):
    """A reward of pellets from a feeder."""

    feeder: Expression = described("A feeder that the box file names.", ...)
    pellets: Expression = described("How many.", 1)
    if_: Expression = described("They are given only if this holds.", True, alias="if")


class CodeEntry(Section):
    """A number that is sent to another recorder as a row of short and long pulses."""

    output: Expression = described("An output that the box file names.", ...)
    value: Expression = described("A whole number, from 0.", ...)
    bits: int = described("How many pulses it takes; the highest bit goes first.", 12, ge=1, le=32)
    pulse: Expression = described("The pulse for a 0. That for a 1 is twice as long.", "5 ms")


class OutputsEntry(Section):
    """The lights and outputs that are on."""

    light: Lights = described("Ports to light: [left, right], or {left: 50 %}.", [])
    output: Lights = described("Outputs to switch on, named in the box file.", [])


class AlwaysEntry(OutputsEntry):
    """What is on through every trial."""

    start: Names = described("Timers that start with each trial, and stop with it.", [])


class StateEntry(OutputsEntry):
    """One step of a trial: what the box does in it, and what leads to the next."""

    on: dict[str, Expression] = entries("Event or level: the state that it leads to.")
    after: dict[str, Expression] = entries("A time: the state that follows it.", 1)
    grace: Expression = described("An exit under `on` counts only once it has lasted this long.")
    then: Expression = described("The state that follows at once, or after the water.")
    water: WaterEntry | None = described("A reward; the state lasts as long as the valve is open.")
    food: FoodEntry | None = described("Pellets; the state lasts until they are given.")
    code: CodeEntry | None = described("A bit code; the state lasts until it has been sent.")
    record: dict[str, Expression] = entries("Values saved on entry. They decide the trial.")
    send: dict[str, Expression] = entries("Module: the bytes sent to it on entry.")
    play: Expression = described("A sound that starts on entry, or one for each player.", [])
    stop: Names = described("Players that fall silent on entry, such as speaker.", [])
    zero: Names = described("Wheels whose position counts from here.", [])
    tell: dict[str, dict[str, Expression]] = entries("Program: the values sent to it on entry.")
    start: Names = described("Timers started on entry.", [])
    cancel: Names = described("Timers cancelled on entry.", [])
    reset: Text | None = described("A counter set to zero on entry.")
    interruptible: bool = described("Whether a free drop or a pause may happen here.", False)


class Stop(Section):
    """When the session ends. The first rule that is met ends it."""

    idle: Expression = described("End after this long without a trial.")
    engaged: Expression = described("Only trials in which this holds restart the idle clock.", True)
    trials: Expression = described("End after this many trials.")
    when: Expression = described("End after a trial in which this holds.", False)
    duration: Expression = described("End after this long.", "2 h")
    water: Expression = described("Never give more than this.", "2 mL")
    food: Expression = described("Never give more pellets than this.", 300)
    send: dict[str, Expression] = entries("Module: the bytes sent to it at the end.")


class Defaults(Section):
    """The box and the virtual subject that are used when none is named."""

    box: Text = described("The box file used when none is named.", "default")
    mouse: Text = described("The virtual subject used when none is named.", "dt")


class ProtocolFile(Section):
    """A Rig protocol: a task's parameters, its trials' states, and when a session ends."""

    format: Literal[1] = described("The version of the protocol language.", ...)
    extends: Text | None = described("The protocol that this one changes.")
    about: Text = described("What the task is.", "")
    defaults: Defaults = Field(default_factory=Defaults, description="The box and the subject.")
    labels: Names = described("Words used as values, besides the names of ports and states.", [])
    groups: dict[str, Names] = entries("Name: the ports, inputs or outputs that it stands for.")
    parameters: dict[str, Annotated[ParameterEntry, bare("default")]] = entries(
        "What an experimenter may change."
    )
    session: dict[str, Expression] = entries("Drawn once for a session; each becomes a column.")
    trial: dict[str, Annotated[TrialValue, bare("value")]] = entries(
        "Worked out in order before each trial; each becomes a column."
    )
    sounds: dict[str, SoundEntry] = entries("Sounds and waveforms, which states play.")
    watch: Names = described("Analog thresholds to record, though no state waits for them.", [])
    timers: dict[str, TimerEntry] = entries(
        "Timers and pulse trains that run across states.", MAX_TIMERS
    )
    counters: dict[str, CounterEntry] = entries("Counts of events across states.", MAX_TIMERS)
    always: AlwaysEntry = Field(
        default_factory=AlwaysEntry, description="On for the whole session."
    )
    free_drop: Expression = described("A free drop's volume; by default the first reward's.")
    first_state: Text | None = described("The state that starts a trial; by default the first.")
    states: dict[str, StateEntry] = entries("The trial's states. The target `end` ends the trial.")
    measure: dict[str, Expression] = entries("Worked out once a trial is over; each is a column.")
    carry: dict[str, Expression] = entries("Parameter: its value in the subject's next session.")
    stop: Stop = Field(default_factory=Stop, description="When the session ends.")
