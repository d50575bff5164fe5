"""What a fact can say. Each class is one kind, stored as JSON under its `tag`.

To add a kind, derive a class from `Statement`, here or beside the code that reads it. No table
changes. A field added to a released kind needs a default, since stored facts are never rewritten.
"""

from datetime import date, datetime
from typing import Any, Literal

import msgspec

from rig.journal.sides import SideChoices

DecisionCause = Literal["start", "manual", "rule", "unjudged", "undone"]


class Statement(msgspec.Struct, frozen=True, omit_defaults=True, tag_field="type"):
    """The part of a fact that depends on its kind."""

    @property
    def topic(self) -> str:
        """A word that the fact can be looked up by, such as a session's id."""
        return ""

    def last_day(self, day: date) -> date:
        """The last day that it bears on, if it is about a moment in `day`."""
        return day

    def contest(self, day: date) -> str:
        """What it settles, if two people who did not know of each other should not both do so."""
        return ""


class StruckOut(Statement, frozen=True, tag="struck_out"):
    """The fact that this one replaces was a mistake, and nothing takes its place."""


class SubjectAdded(Statement, frozen=True, tag="subject"):
    """An animal joined the lab's records."""

    folded: str  # its id without letter case
    details: dict[str, Any]  # as `Subject.record` gives them
    recovered: bool = False  # from journals, after the database was lost

    @property
    def topic(self) -> str:
        return self.folded


class DetailsChanged(Statement, frozen=True, tag="details"):
    """Some of a subject's details have new values, from this day on."""

    details: dict[str, Any]

    def contest(self, day: date) -> str:
        return "details"


class StatusSet(Statement, frozen=True, tag="status"):
    """From this moment the subject is `restricted`, `free` (it has a bottle) or `retired`."""

    status: str

    def contest(self, day: date) -> str:
        return f"status {day}"


class WeightTaken(Statement, frozen=True, tag="weight"):
    """What the scale showed."""

    grams: float
    session: str | None = None  # the one that it was typed with
    # Format 1 kept these with each weight, and no history of a subject's details.
    baseline_g: float | None = None
    implant_g: float | None = None

    @property
    def topic(self) -> str:
        return self.session or ""


class TopUpGiven(Statement, frozen=True, tag="top_up"):
    """Water was given by hand."""

    volume_ul: float
    gel_g: float | None = None  # if it was gel, which held that much water

    def contest(self, day: date) -> str:
        return f"top_up {day}"


class TopUpPlanned(Statement, frozen=True, tag="planned_top_up"):
    """Water is to be given on this day. It counts as nothing until a top-up replaces it."""

    volume_ul: float
    gel_g: float | None = None


class DayOfWater(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a session gave on one local day."""

    days_on: int = 0  # from the day that it started
    earned_ul: float = 0.0
    free_ul: float = 0.0
    doubtful_ul: float = 0.0  # the part of what was earned that may not have been drunk
    unconfirmed_ul: float = 0.0
    unmeasured: int = 0


class SessionBooked(Statement, frozen=True, tag="session"):
    """What a journal says of its session. The fact is about the moment that the session began."""

    session: str
    folder: str  # as `LabFolder.stored` gives it, on the fact's computer
    by: str
    box: str
    protocol: str
    stage: str | None
    trials: int
    rewards: int
    water_ul: float | None
    duration_s: float
    finished: bool
    end_reason: str
    drink_s: float | None
    parameters: dict[str, str]
    means: dict[str, float]
    warnings: list[str]
    water: list[DayOfWater]
    quit_early: bool = False
    discounted_trials: int = 0  # no animal was seen to do them, or a valve seemed dry
    # The first release put none of these on record.
    protocol_version: str | None = None
    sides: SideChoices | None = None
    weight_share: float | None = None  # of its baseline, as weighed before the session
    carried: dict[str, str] = {}  # parameters for the subject's next session
    borrowed: dict[str, str] = {}  # if it began as another animal's, what those started from

    @property
    def topic(self) -> str:
        return self.session

    def last_day(self, day: date) -> date:
        days_on = max((each.days_on for each in self.water), default=0)
        return date.fromordinal(day.toordinal() + days_on)


class SessionReassigned(Statement, frozen=True, tag="reassigned"):
    """A session, perhaps still running, is this fact's subject's, whatever its journal says."""

    session: str
    was: str
    stage: str | None  # that it counts in
    reason: str

    @property
    def topic(self) -> str:
        return self.session


class Clause(msgspec.Struct, frozen=True, array_like=True):
    """One thing that a stage's rule asks."""

    holds: bool
    words: str  # what was found, and what is needed


class StageDecided(Statement, frozen=True, tag="stage"):
    """A person put the subject in a stage, or its rules were judged."""

    cause: DecisionCause
    was: str | None
    stage: str
    since_s: float
    words: str
    numbers: dict[str, Any] = {}
    session: str | None = None
    basis: str = ""  # a digest of the facts that were judged
    progress: list[Clause] = []  # against the rule for moving on, if the subject stays
    ready: bool = False  # it meets a rule that leads to `ready`

    @property
    def topic(self) -> str:
        return "placed" if self.cause in ("start", "manual") else ""

    def contest(self, day: date) -> str:
        return "stage" if self.cause == "manual" else ""


class TraceLeft(Statement, frozen=True, tag="trace"):
    """A line for people to read in a subject's history. Nothing is derived from it."""

    heading: str
    words: str


class ColumnSet(Statement, frozen=True, tag="column"):
    """One of the colony's own columns, such as the cage, has a new value for the subject."""

    name: str
    value: str  # empty to clear it

    def contest(self, day: date) -> str:
        return f"column {self.name}"


class NoteAdded(Statement, frozen=True, tag="note"):
    """A person's note on the subject, or on one of its sessions."""

    text: str
    session: str | None = None

    @property
    def topic(self) -> str:
        return self.session or ""


class SessionExcluded(Statement, frozen=True, tag="excluded"):
    """A session's trials count for nothing. Its water still does. Strike this out to undo it."""

    session: str
    reason: str

    @property
    def topic(self) -> str:
        return self.session


class ParameterSet(Statement, frozen=True, tag="parameter"):
    """A protocol's parameter has a value of its own for the subject."""

    name: str
    value: str | None  # as typed; None ends it
    reason: str

    def contest(self, day: date) -> str:
        return f"parameter {self.name}"


class StageHeld(Statement, frozen=True, tag="hold"):
    """No rule moves the subject, or from now on they do again."""

    held: bool
    reason: str
    stage: str = ""  # that it was in

    def contest(self, day: date) -> str:
        return "hold"


class LimitsSet(Statement, frozen=True, tag="limits"):
    """The subject has welfare limits of its own, from the fact's day to `until`."""

    limits: dict[str, str]  # as lab.yaml would have them
    until: date
    reason: str

    def last_day(self, day: date) -> date:
        return self.until

    def contest(self, day: date) -> str:
        return "limits"


class ConcernAcknowledged(Statement, frozen=True, tag="acknowledged"):
    """A person has seen to a concern about the subject."""

    concern: str  # its kind
    causes: list[str]  # the days or facts that it stood on; another cause raises it anew
    text: str  # as they read it
    reason: str


class TakenOutOfBox(Statement, frozen=True, tag="taken_out"):
    """The subject is back in its cage."""


class PersonListed(Statement, frozen=True, tag="person"):
    """Someone works in the lab, or no longer does."""

    name: str
    present: bool


class JournalRead(Statement, frozen=True, tag="journal_read"):
    """Figures that a stage's rule took from a journal, for the computers that do not have it."""

    session: str
    trials: int  # that the session had by then
    figure: str  # which they are
    values: list[bool | float]

    @property
    def topic(self) -> str:
        return self.session


class FileShared(Statement, frozen=True, tag="file"):
    """A version of one of the colony's files: its limits, a curriculum or a protocol."""

    name: str  # within the lab folder
    text: str | None  # None removes the file
    based_on: list[str]  # the ids of the versions that it takes the place of
    aside: bool = False  # another had reached the colony first

    @property
    def topic(self) -> str:
        return self.name.casefold()


class ClockWentBack(Statement, frozen=True, tag="clock_back"):
    """This was entered after a fact about the subject that seemed to come from the future."""

    newest: datetime


class ClockCorrected(Statement, frozen=True, tag="clock_corrected"):
    """A person has dealt with the wrong times of all that was entered before."""

    reason: str
