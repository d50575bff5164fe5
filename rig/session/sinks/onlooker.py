"""What a simulated world is told of its session, beyond the bytes on the link."""

from typing import Protocol, runtime_checkable

from rig.journal.records import Record
from rig.session.trial import Trial
from rig.task.wiring import Wiring


class TrialFollower(Protocol):
    """Is shown each state as the session hears of it, and can change nothing."""

    def state_entered(self, trial: Trial, wiring: Wiring, state: int, cause: int | None) -> None:
        """Take in a state, with the code of the event that led to it."""

    def last_words(self, time_s: float) -> list[Record]:
        """What is to go on record just before the end."""


@runtime_checkable
class FollowedLink(Protocol):
    """A link to a world that follows its session."""

    @property
    def onlooker(self) -> TrialFollower:
        """What is to be shown the states."""
