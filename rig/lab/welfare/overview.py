"""Where every subject stands, for a list."""

from dataclasses import dataclass
from datetime import date

from rig.lab.lab import Lab
from rig.lab.records import history, stages, subjects, weights


@dataclass(frozen=True)
class Standing:
    subject: subjects.Subject
    status: str | None
    status_since: date
    decision: stages.Decision  # has its stage, and why
    weight: weights.Weight | None  # the last
    last: history.PastSession | None


def overview(lab: Lab, *, retired: bool = False) -> list[Standing]:
    today = lab.today()
    with lab.reading():
        return [
            Standing(
                each,
                status,
                subjects.began(changes).day,
                stages.decisions(lab, each.id, 1)[0],
                weights.latest(lab, each.id, today),
                next(iter(history.sessions(lab, each.id, 1)), None),
            )
            for each in subjects.everyone(lab)
            for changes in [subjects.statuses(lab, each.id)]
            if (status := subjects.status_by(changes, today, today)) != subjects.RETIRED or retired
        ]
