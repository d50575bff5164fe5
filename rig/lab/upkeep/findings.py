"""What one of the self-test's checks found."""

from dataclasses import dataclass, field
from typing import Any, Literal

from rig.errors import Remedy, advised

Status = Literal["ok", "warn", "fail", "skipped"]


@dataclass(frozen=True)
class Finding:
    """The result of one of the doctor's checks."""

    box: str  # empty for the lab as a whole
    check: str
    status: Status
    fact: str
    numbers: dict[str, Any] = field(default_factory=dict)
    remedy: Remedy | None = None

    @property
    def text(self) -> str:
        """The fact and its remedy, as a terminal or a report shows them."""
        return advised(self.fact, self.remedy)


def witnessed(box: str, check: str, seen: bool | None) -> Finding:
    """What a person said of something that was switched. `seen` is None if nobody said."""
    if seen is None:
        return Finding(box, check, "skipped", "it was switched, and nobody said what happened")
    return Finding(box, check, "ok" if seen else "fail", f"seen {'' if seen else 'not '}to work")
