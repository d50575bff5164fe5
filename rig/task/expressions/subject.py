"""What a protocol can know of its subject, such as `subject.weight`.

These are set as parameters are, so a journal has them and a resumed session sees the same.
"""

from typing import NamedTuple

from rig.task.expressions.values import Want


class SubjectValue(NamedTuple):
    """One thing about the subject."""

    want: Want
    stand_in: float  # when there is no subject, as in a check or a simulation


_WEIGHT = Want("number", "g", low=1, high=200_000)
_TALLY = Want("number", low=0, high=10**6, whole=True)
SUBJECT = {
    "weight": SubjectValue(_WEIGHT, 25.0),
    "baseline": SubjectValue(_WEIGHT, 25.0),
    "days": SubjectValue(_TALLY, 0),
    "sessions": SubjectValue(_TALLY, 0),
}
