"""What Rig has to tell a person: before it acts, and for as long as something is wrong."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from rig.errors import InputError, Remedy, RigError, advised

Level = Literal[
    # Before an action:
    "note",  # for information
    "confirm",  # needs a yes
    "override",  # needs a reason, which goes on record
    "refuse",
    # Standing until the cause is gone, as `rig.lab.monitor` lists them:
    "warning",  # worth a look
    "alarm",  # someone has to act
]


@dataclass(frozen=True)
class Concern:
    """One thing that a person should know. With no subject and no box, it is about the lab."""

    level: Level
    kind: str  # a fixed word for programs, such as `repeat` or `link_lost`
    fact: str  # what was found; it names no command and no button
    remedy: Remedy | None = None
    subject: str | None = None
    box: str | None = None
    since: datetime | None = None  # when a standing one began

    @classmethod
    def from_error(cls, level: Level, kind: str, error: RigError) -> "Concern":
        """The error as a concern, with its remedy."""
        return cls(level, kind, error.fact, error.remedy)

    @property
    def key(self) -> str:
        """The word that answers it in `Answers`, as in `--confirm repeat`."""
        return self.kind

    @property
    def text(self) -> str:
        """The fact and its remedy, as a terminal or a log shows them."""
        return advised(self.fact, self.remedy)


@dataclass(frozen=True)
class Answers:
    """What a person has agreed to, so that an action can go on despite its concerns."""

    confirmed: Collection[str] = ()  # keys
    yes_to_all: bool = False  # confirms, but never overrides
    override: str = ""  # the reason

    def settles(self, concern: Concern) -> bool:
        """Whether this concern no longer stands in the way."""
        if concern.level == "confirm":
            return self.yes_to_all or concern.key in self.confirmed
        if concern.level == "override":
            return bool(self.override.strip())
        return concern.level == "note"


NO_ANSWERS = Answers()
YES = Answers(yes_to_all=True)


class Unsettled(InputError):
    """Nothing was done. Unless it is `refused`, call again with answers to `concerns`."""

    def __init__(self, concerns: Iterable[Concern]) -> None:
        self.concerns = list(concerns)
        super().__init__(self.concerns)
        if all(each.kind == "board" for each in self.concerns):
            self.exit_status = 1  # the input was sound

    @property
    def refused(self) -> bool:
        """Whether no answer would help."""
        return any(each.level == "refuse" for each in self.concerns)

    def __str__(self) -> str:
        return "\n".join(each.text for each in self.concerns)


def settle(concerns: Iterable[Concern], answers: Answers) -> None:
    """Stop an action that is not agreed: raises `Unsettled` with the refusals, else questions."""
    left = [each for each in concerns if not answers.settles(each)]
    if left:
        raise Unsettled([each for each in left if each.level == "refuse"] or left)
