"""Which stage a subject is in, and why.

The stage follows from the facts alone, in whatever order they came. Take the stage that a person
last put the subject in, and the sessions since. The last of those ran in some stage, whose rules
are judged over the unbroken run of sessions in it. So a promotion that has been trained on stands,
and one that has not is judged anew whenever its sessions change.

`rejudge` works that out and records the result with its numbers. Whatever changes a subject's
sessions calls it in the same transaction, so the last decision on record is the one that stands.
"""

import hashlib
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import dropwhile, takewhile
from typing import Any

from rig.errors import InputError
from rig.lab.lab import Lab
from rig.lab.records import history, stage_rules, subjects
from rig.lab.records.history import PastSession
from rig.lab.storage.curriculum import READY
from rig.lab.storage.fact_kinds import Clause, DecisionCause, StageDecided, StageHeld
from rig.lab.storage.facts import Fact


@dataclass(frozen=True)
class Decision:
    at: datetime
    who: str
    kind: DecisionCause
    was: str | None
    stage: str  # from now on
    since_s: float  # sessions that start from this time count in the stage
    words: str
    numbers: dict[str, Any]
    session: str | None  # the id of the one that led to it
    progress: list[Clause] = field(default_factory=list)  # against the rule for moving on
    ready: bool = False  # it meets a rule that leads to `ready`, and stays in its stage

    @property
    def moved(self) -> bool:
        return self.was not in (None, self.stage)


def decisions(lab: Lab, subject: str, most: int = -1) -> list[Decision]:
    """Newest first."""
    found = lab.facts(StageDecided, subject, most=most, by_entry=True)
    return [_decision(each) for each in reversed(found)]


def milestones(lab: Lab, subject: str) -> list[Decision]:
    """A subject's real history, newest first: its starts and moves, and where it stands now.

    Each session also leaves a decision to stay, which `decisions` has. They would bury the rest.
    """
    found = decisions(lab, subject)

    def tells(decision: Decision, before: Decision | None) -> bool:
        if decision.kind != "rule" or decision.moved or not before:
            return True
        is_now = decision is found[0] and bool(decision.numbers)  # with no rule there are none
        return is_now or decision.ready != before.ready

    pairs = zip(found, [*found[1:], None], strict=False)
    return [decision for decision, before in pairs if tells(decision, before)]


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
        was = current(lab, name).stage
        words = f"Moved by hand from {was} to {stage}: {reason.strip()}"
        moved = StageDecided("manual", was, stage, lab.now().timestamp(), words)
        return _decision(lab.record(subject.id, moved))


def hold_on(lab: Lab, subject: str) -> Fact[StageHeld] | None:
    """The hold that keeps a subject in its stage, if there is one."""
    last = lab.facts(StageHeld, subject, most=1, by_entry=True)
    return last[0] if last and last[0].says.held else None


def decide(lab: Lab, subject: str, session: str) -> Decision | None:
    """Judge the stage's rules after a session. None if that one does not count in the stage."""
    with lab.writing():
        made = rejudge(lab, subject)
        standing = current(lab, subject)
    return made or (standing if standing.session == session else None)


def rejudge(lab: Lab, subject: str) -> Decision | None:
    """Bring a subject's stage in line with the facts. None if the standing decision still holds."""
    with lab.writing():
        (standing,) = lab.facts(StageDecided, subject, most=1, by_entry=True)
        placings = lab.facts(StageDecided, subject, topic="placed", by_entry=True)
        # An animal that was added on two computers has two starts, and neither undoes a move.
        placed = ([each for each in placings if each.says.cause == "manual"] or placings)[-1]
        since_s, run = _last_run(lab, subject, placed.says)
        hold = hold_on(lab, subject)
        judged = (
            placed.id,
            hold and hold.id,
            since_s,
            [(e.id, e.counted_trials, e.whole) for e in run],
        )
        basis = hashlib.sha256(repr(judged).encode()).hexdigest()[:16]
        if standing.says.basis == basis and standing.says.cause != "unjudged":
            return None
        if run:
            verdict = _verdict(lab, subject, replace(_decision(placed), since_s=since_s), run, hold)
        elif standing.id == placed.id:
            return None
        else:
            words = f"In {placed.says.stage}, with no session that counts in it."
            verdict = replace(
                _decision(placed), kind="undone", was=standing.says.stage, words=words
            )
        if run and standing.says.stage not in (verdict.was, verdict.stage):
            words = f"Judged again, as its sessions have changed. {verdict.words}"
            verdict = replace(verdict, kind="undone", was=standing.says.stage, words=words)
        says = StageDecided(
            verdict.kind,
            verdict.was,
            verdict.stage,
            verdict.since_s,
            verdict.words,
            verdict.numbers,
            verdict.session,
            basis,
            verdict.progress,
            verdict.ready,
        )
        # Two computers that cannot judge give different reasons, and would answer each other.
        neither_can = standing.received and says.cause == standing.says.cause == "unjudged"
        if says == standing.says or (neither_can and basis == standing.says.basis):
            return None
        return _decision(lab.record(subject, says))


def _last_run(lab: Lab, subject: str, placed: StageDecided) -> tuple[float, list[PastSession]]:
    """When the subject entered the stage that it last ran in, and its sessions, newest first."""
    oldest_first = history.staged(lab, subject, placed.since_s)[::-1]
    if placed.was != placed.stage:  # a computer that had not heard of the move cannot undo it
        oldest_first = list(dropwhile(lambda each: each.stage == placed.was, oldest_first))
    past = oldest_first[::-1]
    run = list(takewhile(lambda each: each.stage == past[0].stage, past))
    if len(run) < len(past):
        return past[len(run)].started.timestamp(), run
    if run and run[0].stage != placed.stage:
        return run[-1].started.timestamp(), run
    return placed.since_s, run


def _verdict(
    lab: Lab, subject: str, entered: Decision, run: list[PastSession], hold: Fact[StageHeld] | None
) -> Decision:
    """What the rules say of a run of sessions, unless something keeps the subject where it is."""
    last = run[0]
    assert last.stage
    verdict = _judge(lab, subject, replace(entered, stage=last.stage), run)
    verdict = replace(verdict, session=last.id)
    if not verdict.moved:
        return verdict
    # A hold that came after this very move keeps the subject in its new stage.
    if hold and not (hold.says.stage == verdict.stage and hold.at > last.started):
        why = f"is held there by {hold.who}: {hold.says.reason}"
    elif not last.whole:
        why = "is judged once its cut-off session is resumed, or after its next"
    else:
        return replace(verdict, since_s=last.started.timestamp(), progress=[])
    words = f"Stays in {last.stage}, and {why}."
    return replace(verdict, stage=last.stage, since_s=entered.since_s, words=words)


def _judge(lab: Lab, subject: str, standing: Decision, past: list[PastSession]) -> Decision:
    stage, now = standing.stage, lab.now()
    stay = replace(standing, at=now, who=lab.user, kind="rule", was=stage, session=None)
    numbers: dict[str, Any] = {}
    words = f"Stays in {stage}, which has no rule for leaving."
    try:
        curriculum = lab.curriculum(subjects.get(lab, subject).curriculum)
        curriculum.stage(stage)
        for key, rule, target in curriculum.rules(stage):
            clauses = list(stage_rules.clauses(lab, rule, past, numbers.setdefault(key, {})))
            reasons = "; ".join(each.words for each in clauses)
            if key == "move_on":
                stay = replace(stay, progress=clauses)
            if target and all(each.holds for each in clauses):
                if target not in curriculum.stages:
                    words = f"Is {READY}, and stays in {stage}: {reasons}."
                    return replace(stay, ready=True, words=words, numbers=numbers)
                words = f"Moves {key[5:]} from {stage} to {target}: {reasons}."
                moved = replace(stay, stage=target, since_s=now.timestamp())
                return replace(moved, words=words, numbers=numbers)
            if len(numbers) == 1:
                words = f"Stays in {stage}" + (f": {reasons}." if key == "move_on" else ".")
    except InputError as error:
        words = f"Stays in {stage}, because its rules could not be judged: {error}"
        return replace(stay, kind="unjudged", words=words, numbers=numbers)
    return replace(stay, words=words, numbers=numbers)


def _decision(fact: Fact[StageDecided]) -> Decision:
    says = fact.says
    return Decision(
        at=fact.entered,
        who=fact.who,
        kind=says.cause,
        was=says.was,
        stage=says.stage,
        since_s=says.since_s,
        words=says.words,
        numbers=says.numbers,
        session=says.session,
        progress=says.progress,
        ready=says.ready,
    )
