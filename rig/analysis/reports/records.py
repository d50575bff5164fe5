"""What a lab's records can tell a report, beyond what its sessions hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date


@dataclass(frozen=True)
class Weighing:
    """A day's first weight, without the implant."""

    day: date
    body_g: float
    baseline_g: float | None

    @property
    def percent(self) -> float | None:
        """Of the baseline."""
        return 100 * self.body_g / self.baseline_g if self.baseline_g else None


@dataclass(frozen=True)
class TimeInStage:
    """How long a subject took to meet a stage's criterion, or has trained without meeting it."""

    stage: str
    criterion: str  # in words; empty if the stage has none
    days: int  # on which it had a session that counts
    met_on: date | None


@dataclass(frozen=True)
class DatedNote:
    """Something that a person wrote about a subject."""

    day: date
    by: str
    text: str


@dataclass(frozen=True)
class ReportedSubject:
    """One subject, up to a report's last day. Its columns and limits are as they stand today."""

    columns: Mapping[str, str] = field(default_factory=dict)  # with species, sex and strain
    born: date | None = None
    baseline_g: float | None = None
    weights: Sequence[Weighing] = ()  # oldest first
    stages: Sequence[TimeInStage] = ()  # in the order in which it first ran them
    held: bool = False  # no rule may move it
    restriction: str = ""  # its limits on water and weight, in words
    notes: Sequence[DatedNote] = ()


AnimalRecords = Mapping[str, ReportedSubject]  # by the subject's name in the sessions
