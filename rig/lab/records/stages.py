"""Which stage a subject is in, and why. Every decision is kept, and the last one stands."""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import orjson

from rig import units
from rig.errors import InputError
from rig.journal.summary import Summary
from rig.journal.tables import read_summary
from rig.journal.trials import RecordedTrial
from rig.lab.lab import Lab
from rig.lab.records import history, subjects
from rig.lab.records.history import PastSession
from rig.lab.storage.curriculum import Mean, StageRule
from rig.lab.storage.database import insert

Clause = tuple[bool, str]  # whether it holds, and in words


@dataclass(frozen=True)
class Decision:
    at: datetime
    who: str
    kind: str  # start, rule, manual, unjudged or undone
    was: str | None
    stage: str  # from now on
    since_s: float  # sessions that start from this time count in the stage
    words: str
    numbers: dict[str, Any]
    session: str | None  # the id of the one that led to it

    @property
    def moved(self) -> bool:
        return self.was not in (None, self.stage)


def decisions(lab: Lab, subject: str, most: int = -1) -> list[Decision]:
    """Newest first."""
    query = "SELECT * FROM decisions WHERE subject = ? ORDER BY id DESC LIMIT ?"
    with lab.reading() as db:
        return [_decision(row) for row in db.execute(query, (subject, most))]


def current(lab: Lab, name: str) -> Decision:
    """The decision that stands."""
    with lab.reading():
        return decisions(lab, subjects.get(lab, name).id, 1)[0]


def move(lab: Lab, name: str, stage: str, reason: str) -> Decision:
    """Move a subject by hand. The stage's counts start again."""
    subject = subjects.get(lab, name)
    lab.curriculum(subject.curriculum).stage(stage)
    if not reason.strip():
        raise InputError("a move by hand needs a reason, which goes on record")
    with lab.writing():
        was, now = current(lab, name).stage, lab.now()
        words = f"Moved by hand from {was} to {stage}: {reason.strip()}"
        moved = Decision(now, lab.user, "manual", was, stage, now.timestamp(), words, {}, None)
        return _keep(lab, subject.id, moved)


def decide(lab: Lab, subject: str, session: str) -> Decision | None:
    """Judge the stage's rules after a session, if that one counts in the stage."""
    with lab.writing():
        standing = current(lab, subject)
        past = history.in_stage(lab, subject, standing.stage, standing.since_s)
        if all(each.id != session for each in past):
            return None
        return _keep(lab, subject, replace(_judge(lab, subject, standing, past), session=session))


def reconsider(lab: Lab, subject: str, gone: PastSession) -> Decision | None:
    """Judge again a stage that counted a session which has proved to be another animal's."""
    with lab.writing():
        started_s, made = gone.started.timestamp(), decisions(lab, subject)
        then = next((d for d in made if d.stage == gone.stage and d.since_s <= started_s), None)
        if not then:
            return None
        standing, since = made[0], made[: made.index(then)]
        # A move by hand stands, and so does one that the subject has since been trained on.
        if since and (
            any(each.kind == "manual" for each in since)
            or len({each.since_s for each in since}) > 1
            or history.in_stage(lab, subject, standing.stage, standing.since_s)
        ):
            return None
        past = history.in_stage(lab, subject, then.stage, then.since_s)
        anew = _judge(lab, subject, then, past)
        if anew.stage == standing.stage:
            anew = replace(anew, since_s=standing.since_s)
        words = f"Judged again without a session that was another animal's. {anew.words}"
        return _keep(lab, subject, replace(anew, kind="undone", was=standing.stage, words=words))


def recover(lab: Lab, subject: str, first: PastSession) -> None:
    """Put a subject in the stage that its journals show it to be in, since that session."""
    assert first.stage
    words = f"In {first.stage} since {first.started.date()}, as its journals show."
    since_s = first.started.timestamp()
    _keep(
        lab,
        subject,
        Decision(lab.now(), lab.user, "start", None, first.stage, since_s, words, {}, None),
    )


def _judge(lab: Lab, subject: str, standing: Decision, past: list[PastSession]) -> Decision:
    stage, now = standing.stage, lab.now()
    stay = replace(standing, at=now, who=lab.user, kind="rule", was=stage, session=None)
    numbers: dict[str, Any] = {}
    words = f"Stays in {stage}, which has no rule for leaving."
    try:
        curriculum = lab.curriculum(subjects.get(lab, subject).curriculum)
        curriculum.stage(stage)
        for key, rule, target in curriculum.rules(stage):
            clauses = list(_clauses(rule, past, numbers.setdefault(key, {})))
            reasons = "; ".join(text for _, text in clauses)
            if target and all(holds for holds, _ in clauses):
                words = f"Moves {key[5:]} from {stage} to {target}: {reasons}."
                moved = replace(stay, stage=target, since_s=now.timestamp())
                return replace(moved, words=words, numbers=numbers)
            if len(numbers) == 1:
                words = f"Stays in {stage}" + (f": {reasons}." if key == "move_on" else ".")
    except InputError as error:
        words = f"Stays in {stage}, because its rules could not be judged: {error}"
        return replace(stay, kind="unjudged", words=words, numbers=numbers)
    return replace(stay, words=words, numbers=numbers)


def _clauses(rule: StageRule, past: list[PastSession], numbers: dict[str, Any]) -> Iterator[Clause]:
    worked = [each for each in past if each.trials]
    counts = {
        "trials": sum(each.trials for each in worked),
        "sessions": len(worked),
        "days": len({each.started.date() for each in worked}),
    }
    for name, count in counts.items():
        if least := getattr(rule, name):
            numbers[name] = {"found": count, "least": least}
            yield count >= least, f"{count} {name[: -1 if count == 1 else None]} ({least} needed)"
    for name, mean in rule.mean.items():
        yield _mean_clause(name, mean, _last_values(name, mean.window, worked), numbers)


def _mean_clause(name: str, mean: Mean, values: list[float], numbers: dict[str, Any]) -> Clause:
    found = round(sum(values) / len(values), 9) if values else None
    limits = {side: limit for side in ("above", "below") if (limit := getattr(mean, side))}
    numbers.setdefault("mean", {})[name] = {
        "found": found,
        "trials": len(values),
        "window": mean.window,
        **{side: limit.value for side, limit in limits.items()},
    }
    unit = next(iter(limits.values())).unit

    def shown(value: float) -> str:
        if not unit and all(type(each) is bool for each in values):
            return f"{value * 100:.4g} %"
        return units.show(float(f"{value:.4g}"), unit)

    needed = " and ".join(f"{side} {shown(limit.value)}" for side, limit in limits.items())
    if found is None or len(values) < mean.window:
        return False, f"{name} has {len(values)} of the {mean.window} trials that it is judged on"
    holds = (not mean.above or found > mean.above.value) and (
        not mean.below or found < mean.below.value
    )
    return holds, f"{name} is {shown(found)} over the last {mean.window} trials ({needed} needed)"


def _last_values(name: str, window: int, past: Sequence[PastSession]) -> list[float]:
    """From the journals, as far back as the window needs. A trial with no value is left out."""
    values: list[float] = []
    for session in past:
        if len(values) >= window:
            break
        trials: list[RecordedTrial] = []
        summary = Summary()
        summary.on_trial = trials.append
        with history.readable(session.folder):
            read_summary(session.folder, into=summary)
        if len(trials) + summary.quality.damaged_lines < session.trials:
            raise InputError(
                f"the journal in {session.folder} has {len(trials)} of its {session.trials} trials"
            )
        values[:0] = [v for trial in trials if isinstance(v := trial.values.get(name), int | float)]
    return values[-window:]


def _keep(lab: Lab, subject: str, decision: Decision) -> Decision:
    row = {**vars(decision), **lab.stamp(), "numbers": history.as_json(decision.numbers)}
    with lab.writing() as db:
        insert(db, "decisions", subject=subject, **row)
    return decision


def _decision(row: sqlite3.Row) -> Decision:
    fields = {name: row[name] for name in Decision.__dataclass_fields__}
    fields |= {"at": datetime.fromisoformat(row["at"]), "numbers": orjson.loads(row["numbers"])}
    return Decision(**fields)
