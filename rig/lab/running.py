"""Running a session for the lab: settle the plan, claim subject and board, run, and record."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from rig.errors import RigError
from rig.journal.header import LabNotes
from rig.journal.summary import Summary
from rig.lab.concerns import NO_ANSWERS, Answers, Concern, settle
from rig.lab.connection import Connection
from rig.lab.lab import Lab
from rig.lab.planning import Plan, Request, plan
from rig.lab.records import claims, filing, history, subjects, weights
from rig.lab.records.history import Tally
from rig.lab.records.stages import Decision
from rig.lab.sharing import keeper
from rig.lab.storage.folder import TEST
from rig.session.commands import Inbox
from rig.session.runner import run_session
from rig.session.setup import Setup, new_seed


@dataclass(frozen=True)
class Result:
    folder: Path
    summary: Summary
    recorded: bool
    decision: Decision | None  # None if the session does not count in a stage
    warnings: list[str]


@dataclass(frozen=True)
class Ready:
    """A session that nothing stands in the way of."""

    lab: Lab
    plan: Plan
    setup: Setup
    folder: Path
    answers: Answers
    weighed: bool  # whether the plan's weight is a new one

    def run(self, inbox: Inbox | None = None) -> Result:
        lab, made, setup = self.lab, self.plan, self.setup
        to = made.connection
        assert to

        def session(tally: Tally) -> Summary:
            if made.recorded:
                with lab.writing():
                    if self.weighed:
                        _keep_weight(lab, made, setup.id)
                    note_answers(lab, setup.subject, made.concerns, self.answers)
            link = to.link()
            return run_session(setup, link, self.folder, live=to.live, inbox=inbox, also=tally.add)

        return on_record(lab, setup, to, self.folder, made.recorded, session)


def start(
    lab: Lab,
    request: Request,
    answers: Answers = NO_ANSWERS,
    to: Connection | None = None,
    inbox: Inbox | None = None,
) -> Result:
    """Run a session to its end in this thread. Raises `Unsettled` if it may not start."""
    return prepare(lab, request, answers, to).run(inbox)


def prepare(
    lab: Lab, request: Request, answers: Answers = NO_ANSWERS, to: Connection | None = None
) -> Ready:
    """It plans afresh, since the records may have changed while the user read an earlier plan."""
    claims.book_dead_sessions(lab)
    seed = new_seed() if request.seed is None else request.seed
    made, weighed = plan(lab, replace(request, seed=seed), to), request.weight_g is not None
    unsettled = {each.key for each in made.concerns if not answers.settles(each)}
    if weighed and "underweight" in unsettled and "weight" not in unsettled:
        _keep_weight(lab, made, None)  # the vet needs it most when it stops the session
    settle(made.concerns, answers)
    assert made.connection
    about = LabNotes(path=str(lab.folder.path), by=lab.user, stage=made.stage)
    if made.subject and made.recorded:
        today = made.weight if made.weight and made.weight.day == lab.today() else None
        about = msgspec.structs.replace(
            about,
            subject=made.subject.note(),
            weight_g=today.grams if today else None,
            answered=[text for _, text in _answered(made.concerns, answers)],
        )
    notes = msgspec.structs.replace(
        made.connection.notes, calibrations=made.calibrations, watch=made.watch, lab=about
    )
    name, simulated = made.subject.id if made.subject else TEST, made.connection.simulated
    setup = Setup(made.task, made.valves, name, simulated, seed, notes=notes, started=lab.now())
    if not made.connection.live:
        setup = replace(setup, sync_seed=seed)  # the same seed gives the same simulation
    if not (request.out or lab.begun):
        lab.create()
    folder = request.out or lab.folder.session_folder(setup, recorded=made.recorded)
    return Ready(lab, made, setup, folder, answers, weighed)


def on_record(
    lab: Lab,
    setup: Setup,
    to: Connection,
    folder: Path,
    recorded: bool,
    session: Callable[[Tally], Summary],
) -> Result:
    """Run a new or resumed session under a claim, so that it is recorded even if this dies."""
    where = (to.box.name, to.place, setup.task.protocol.name, folder, lab.now())
    claim = claims.Claim(setup.id, claims.SESSION, setup.subject, recorded, *where)
    tally, decision = Tally(), None
    with claims.holding(lab, claim) as holder:
        if recorded and to.live:
            keeper.start(lab)
        summary = session(tally)
        warnings = tally.watch.warnings(summary)
        try:
            decision = holder.conclude(summary, tally)
        except RigError as error:
            warnings.append(f"the data are safe, but not yet in the lab's records: {error}")
    if recorded and holder.booked:
        try:
            if holder.claim.state == "running":  # and so it is over, and cannot be resumed
                folder = filing.file_away(lab, folder, setup.id)
            if holder.claim.subject != setup.subject:  # it was swapped as it ran
                summary, _ = history.read(folder)
        except (RigError, OSError) as error:
            warnings.append(f"it counts for {holder.claim.subject}, but its files lag: {error}")
    return Result(folder, summary, recorded and holder.booked, decision, warnings)


def note_answers(lab: Lab, subject: str, concerns: list[Concern], answers: Answers) -> None:
    for kind, text in _answered(concerns, answers):
        subjects.leave_trace(lab, subject, kind, text)


def _answered(concerns: list[Concern], answers: Answers) -> list[tuple[str, str]]:
    said = {"confirm": "confirmed: {}", "override": "override: {}; reason: {}"}
    return [
        (each.level, said[each.level].format(each.text, answers.override.strip()))
        for each in concerns
        if each.level in said
    ]


def _keep_weight(lab: Lab, made: Plan, session: str | None) -> None:
    assert made.subject and made.weight
    last = weights.latest(lab, made.subject.id, made.weight.day)
    if not last or (last.day, last.grams) != (made.weight.day, made.weight.grams):
        weights.record(lab, made.subject.id, made.weight, session)
