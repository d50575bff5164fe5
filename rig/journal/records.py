"""Every kind of record in a journal, but for those of `rig.devices.records`. See docs/data.md.

To add a kind, derive a class from `Record` here and give it a `tag`, which is its `type` in the
file. That is all that writing and reading need. A field added to an existing kind needs a default;
any other change needs a step in `migrations.py`.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct, convert

from rig.boards.profiles import Hardware
from rig.journal.header import Limits, Notes
from rig.record import Record as Record
from rig.record import Seconds, TrialNumber
from rig.task.valves import Valves

FORMAT = 1

Microlitres = Annotated[float, Meta(ge=-1e9, le=1e9)]
Values = dict[str, object]  # by the protocol's names: numbers, flags, words, lists or None
EndReason = Literal["idle", "trials", "duration", "water", "food", "stopped", "fault"]


# Timed by the board.


class StartRecord(Record, frozen=True, tag="start"):
    """A trial began."""

    trial: TrialNumber
    gap_ms: float  # for which the board was not listening before it


class EventRecord(Record, frozen=True, tag="event"):
    """An input, a timer or a module did something."""

    trial: TrialNumber
    event: str  # Rig's name for it, such as left.in


class StateRecord(Record, frozen=True, tag="state"):
    """A state was entered."""

    trial: TrialNumber
    state: str
    cause: str | None  # the board's name for the event that did it; None for a trial's first
    outputs: dict[str, int]  # the level of each output that the state holds on


class WaterRecord(Record, frozen=True, tag="water"):
    """A valve opened. Negative amounts take back what a stop cut off the last opening."""

    trial: TrialNumber
    port: str
    free: bool  # a free drop, and not a reward
    volume_ul: Microlitres | None  # None without a calibration
    open_time_s: Seconds
    counts_ul: Microlitres  # against the session's cap


class FoodRecord(Record, frozen=True, tag="food"):
    """A feeder began to give pellets. A negative number takes back those that a stop cut off."""

    trial: TrialNumber
    feeder: str
    pellets: int
    pellet_g: float


class OutcomeRecord(Record, frozen=True, tag="outcome"):
    """A trial was decided: no state that records lies ahead."""

    trial: TrialNumber
    values: Values  # what its states recorded
    engaged: bool  # whether it restarts the idle clock
    to_come_ul: Microlitres  # the most water that it can still give


class WithheldRecord(Record, frozen=True, tag="withheld"):
    """A reward was worked out to be less than its dispenser can give, and none was given."""

    trial: TrialNumber
    port: str


class CarryRecord(Record, frozen=True, tag="carry"):
    """What the subject's next session would start from, now that this trial is decided."""

    trial: TrialNumber
    parameters: dict[str, str]  # as text with the unit


class FinishRecord(Record, frozen=True, tag="finish"):
    """A trial ended, or was last heard."""

    trial: TrialNumber
    values: Values  # its measures
    waited_ms: float  # the board waited this long for the computer after it
    ignored_pokes: int  # in that wait


class BeatRecord(Record, frozen=True, tag="beat"):
    """The board answered a heartbeat, so all is recorded up to here."""


class EndRecord(Record, frozen=True, tag="end"):
    """The session ended. If the board was away, the computer timed this."""

    reason: EndReason
    message: str


# Timed by the computer.


class HeaderRecord(Record, frozen=True, tag="header"):
    """The first record: all that the session started from."""

    format: int
    rig: str  # Rig's version
    id: str
    started: str  # local time with its offset from UTC, in ISO 8601
    subject: str  # as given at the start
    simulated: bool  # true unless a real animal or person made the choices
    seed: int  # of the protocol's draws
    sync_seed: int  # of the sync pulses
    protocol: str
    about: str
    sources: tuple[tuple[str, str], ...]  # the path and text of the protocol and all it extends
    columns: dict[str, str]  # each value's column in the trials table
    overrides: dict[str, str]  # the parameters that were set for this session
    parameters: dict[str, str]  # all of them, as text with the unit
    limits: Limits
    box: str
    box_text: str
    valves: Valves
    notes: Notes
    # The digest of the protocol's logic. Use `summary.protocol_version`, as old journals lack it.
    protocol_version: str = ""
    gives_food: bool = False  # whether the trials table has a column of pellets
    session_values: tuple[str, ...] = ()  # the names of those drawn once for the session
    # Never written. The reader names here the fields that were damaged, and so are stand-ins.
    damaged: tuple[str, ...] = ()


class BoardAccount(Struct, frozen=True):
    """What a board said of itself. docs/wire-protocol.md explains the fields."""

    version: int
    machine_type: int
    max_states: int
    serial_events: int
    message_bytes: int
    timers: int
    counters: int
    conditions: int
    inputs: str
    outputs: str
    cycle_us: int
    maker: str
    minor_version: int | None

    def hardware(self) -> Hardware:
        """The board as the rest of Rig knows it, with its event codes and capabilities."""
        return convert(self, Hardware, from_attributes=True)


class ConnectedRecord(Record, frozen=True, tag="connected"):
    """The board answered, at the start or after a break."""

    board: BoardAccount
    modules: dict[str, str]  # the name that each module port reported
    events: dict[str, str]  # the vendor's name for each of Rig's
    outputs: dict[str, str]  # likewise
    high: list[str]  # the rising events of inputs that were already high


class SentRecord(Record, frozen=True, tag="sent"):
    """A trial was drawn and sent. It may never have run."""

    trial: TrialNumber
    values: Values  # what was drawn


class PauseRecord(Record, frozen=True, tag="pause"):
    """A pause was asked for, or ended."""

    paused: bool
    by: str | None = None


class DropAskedRecord(Record, frozen=True, tag="drop_asked"):
    """A free drop was asked for. A `WaterRecord` follows if it was given."""

    port: str
    counts_ul: Microlitres  # the most that it can count against the cap
    by: str | None = None


class NoteRecord(Record, frozen=True, tag="note"):
    """Someone wrote a note."""

    text: str
    by: str | None = None


class EditRecord(Record, frozen=True, tag="edit"):
    """Parameters were changed. It has the settings from then on, as the header has the first."""

    changes: dict[str, str]  # as typed
    trial: TrialNumber  # the first that is drawn with them
    overrides: dict[str, str]
    parameters: dict[str, str]
    limits: Limits
    # Parameters that change nothing until a later trial, such as the next block's first.
    deferred: tuple[str, ...] = ()
    by: str | None = None


class TookEffectRecord(Record, frozen=True, tag="took_effect"):
    """Parameters that an edit deferred came into use, with their latest values."""

    trial: TrialNumber  # the first that they affect
    names: tuple[str, ...]


class NextBlockRecord(Record, frozen=True, tag="next_block"):
    """A block was ended early, on request."""

    blocks: str  # the name of its entry under `trial`
    trial: TrialNumber  # the first of the next block
    by: str | None = None


class AnimalRecord(Record, frozen=True, tag="animal"):
    """How a virtual animal fared, if there is anything to say. The lists are an explorer's."""

    quit_because: str = ""
    unable_because: str = ""  # the sign that it cannot do the task
    unreached: list[str] | None = None  # the protocol's states that were never entered
    never_offered: list[str] | None = None  # those of them that were part of no trial
    untaken: list[str] | None = None  # the transitions that were never taken


class MaySleepRecord(Record, frozen=True, tag="may_sleep"):
    """The computer would not promise to stay awake."""


class ClockFaultRecord(Record, frozen=True, tag="clock_fault"):
    """The board's clock, its cycle count and the computer's clock disagreed."""

    message: str


class BoardCountsRecord(Record, frozen=True, tag="board_counts"):
    """Rig's firmware counted more faults."""

    counts: dict[str, int]  # the increase in each


class BreakRecord(Record, frozen=True, tag="break"):
    """The link was lost, or the session was cut off."""

    reason: str
    unconfirmed_ul: Microlitres  # the most water that may have been given unseen
    next_trial: TrialNumber
    unconfirmed_pellets: int = 0  # and the most food


class ResumeRecord(Record, frozen=True, tag="resume"):
    """A session that was cut off was taken up again."""

    away_s: Seconds


class ReassignRecord(Record, frozen=True, tag="reassign"):
    """The session was given to another subject."""

    subject: str
    was: str
    by: str
    at: str  # local time, in ISO 8601
    reason: str
    stage: str | None  # the new subject's, if the session counts in it
