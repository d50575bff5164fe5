"""Picking up a session that was cut off, by replaying its journal."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

from rig.errors import InputError
from rig.journal import records
from rig.journal.file import read_header
from rig.journal.tables import read_summary
from rig.session.requests import most_drop_ul
from rig.session.rules import Ending, by_outcome
from rig.session.setup import Progress, Setup
from rig.task.check import checked_task
from rig.task.compiling.compiler import most_ul_of_any_trial
from rig.task.expressions.values import TrialValues
from rig.task.trial_sequence import TrialSequence

UNKNOWN_TRIALS = 2  # the one that was running, and the one that may have been sent


class _Replay:
    def __init__(self, setup: Setup) -> None:
        self.schedule = TrialSequence(setup.task, setup.seed)
        self.frames: dict[int, TrialValues] = {}
        self.first_unknown = self.next_number = 1
        self.away_s = self.drop_ul = 0.0
        self.decided_ul = 0.0  # what the last decided trial may still give
        self.sent_with = setup.task  # an edit does not reach the trial that is already sent
        self.drops_waiting = 0
        self.ending: Ending | None = None

    def add(self, record: records.Record) -> None:
        schedule = self.schedule
        if isinstance(record, records.SentRecord):
            frame = self.frames[record.trial] = schedule.draw(record.trial)
            frame.values |= record.values
            self.next_number, self.sent_with = record.trial + 1, schedule.task
        elif isinstance(record, records.OutcomeRecord) and record.trial in self.frames:
            frame = self.frames.pop(record.trial)
            frame.values |= record.values
            schedule.settle(frame)
            self.ending = by_outcome(schedule.task.stop, frame)
            self.first_unknown, self.decided_ul = record.trial + 1, record.to_come_ul
        elif isinstance(record, records.WaterRecord):
            if record.free:
                self.drops_waiting = max(self.drops_waiting - 1, 0)
            elif record.trial < self.first_unknown:
                self.decided_ul = max(self.decided_ul - record.counts_ul, 0.0)
        elif isinstance(record, records.FinishRecord):
            self.decided_ul = 0.0
        elif isinstance(record, records.DropAskedRecord):
            self.drops_waiting += 1
            self.drop_ul = max(self.drop_ul, record.counts_ul)
        elif isinstance(record, records.EditRecord):
            task = schedule.task
            schedule.edit(checked_task(task.protocol, task.box, record.overrides), record.changes)
        elif isinstance(record, records.BreakRecord):
            schedule.forget()
            self.first_unknown = self.next_number = record.next_trial
            self.decided_ul = 0.0
        elif isinstance(record, records.ResumeRecord):
            self.away_s += record.away_s
            self.drops_waiting = 0


def recall(folder: Path, wall_time: datetime) -> tuple[Setup, Progress]:
    """Raises `InputError` if the session cannot be continued."""
    if not (header := read_header(folder)):
        raise InputError(f"{folder} was cut off before it began; start a new session")
    if fields := ", ".join(header.damaged):
        raise InputError(f"{folder} cannot be resumed: its header is damaged, at: {fields}")
    setup = Setup.from_header(header)
    replay = _Replay(setup)
    summary = read_summary(folder, replay.add)
    if summary.end and summary.end.reason != "fault":
        raise InputError(f"{folder} was not cut off; it ended because {summary.end.message}")

    last_s = summary.time_s
    # The computer's clock may have been set back, and a virtual session outruns it.
    elapsed_s = round(max((wall_time - setup.started).total_seconds(), last_s + 0.001), 4)
    opening: list[records.Record] = []
    if not summary.end:  # even in a break, since the record of a reconnection can be lost
        tasks = (replay.sent_with, replay.schedule.task)
        most_ul = max(most_ul_of_any_trial(task, setup.valves) for task in tasks)
        unseen_ul = replay.decided_ul + UNKNOWN_TRIALS * most_ul
        if replay.drops_waiting:
            edited_ul = (most_drop_ul(port, tasks, setup.valves) for port in tasks[0].drop_ports)
            unseen_ul += replay.drops_waiting * max(replay.drop_ul, *edited_ul)
        cut = records.BreakRecord(
            t=last_s,
            reason="the session was cut off",
            unconfirmed_ul=round(unseen_ul, 6),
            next_trial=max(replay.first_unknown + UNKNOWN_TRIALS, replay.next_number),
        )
        opening.append(cut)
        replay.add(cut)
        summary.add(cut)
    replay.schedule.forget()
    used_s = last_s - replay.away_s
    opening.append(records.ResumeRecord(elapsed_s, away_s=round(elapsed_s - last_s, 4)))
    progress = Progress(
        sequence=replay.schedule,
        opening=opening,
        next_number=replay.next_number,
        counted_ul=summary.water.counted_ul,
        used_s=used_s,
        elapsed_s=elapsed_s,
        last_end_s=summary.heard_s,
        ending=replay.ending,
    )
    return replace(setup, subject=summary.subject), progress
