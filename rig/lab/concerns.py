"""What Rig has to say or ask before it acts. The terminal and the GUI both answer through this."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

from rig.errors import InputError

# note: for information. confirm: needs a yes. override: needs a reason, which goes on record.
Level = Literal["note", "confirm", "override", "refuse"]


@dataclass(frozen=True)
class Concern:
    level: Level
    key: str  # names the question, as in `--confirm repeat`
    text: str


@dataclass(frozen=True)
class Answers:
    confirmed: Collection[str] = ()  # keys
    yes_to_all: bool = False  # confirms, but never overrides
    override: str = ""  # the reason

    def settles(self, concern: Concern) -> bool:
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
        if all(each.key == "board" for each in self.concerns):
            self.exit_status = 1  # the input was sound

    @property
    def refused(self) -> bool:
        return any(each.level == "refuse" for each in self.concerns)

    def __str__(self) -> str:
        return "\n".join(each.text for each in self.concerns)


def settle(concerns: Iterable[Concern], answers: Answers) -> None:
    """Raises `Unsettled`: with the refusals if there are any, else with the open questions."""
    left = [each for each in concerns if not answers.settles(each)]
    if left:
        raise Unsettled([each for each in left if each.level == "refuse"] or left)
