"""Picking up a session that was cut off, by replaying its journal."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

from rig.errors import InputError
from rig.journal import records
from rig.journal.file import read_header
from rig.journal.tables import read_summary
from rig.session.lost_lines import lost_records
from rig.session.requests import most_drop_ul
from rig.session.rules import Ending, by_outcome
from rig.session.setup import Progress, Setup
from rig.task.check import checked_task
from rig.task.compiling.compiler import most_pellets_of_any_trial, most_ul_of_any_trial
from rig.task.expressions.values import TrialValues
from rig.task.trial_sequence import TrialSequence

UNKNOWN_TRIALS = 2  # the one that was running, and the one that may have been sent


class _Replay:
    """Draws and settles a journal's trials again, which brings back their blocks and baits.

    It also follows what the board had been promised. What was given is the assembler's to count.
    """

    def __init__(self, setup: Setup) -> None:
        self.sequence = TrialSequence(setup.task, setup.seed)
        self.next_number = 1
        self.away_s = 0.0
        self.ending: Ending | None = None
        self.of_devices: list[records.Record] = []
        self._valves = setup.valves
        self._undecided: dict[int, TrialValues] = {}
        self._first_unknown = 1  # the first trial whose outcome is not on record
        self._to_come_ul = 0.0  # what the last decided trial may still give
        self._sent_with = setup.task  # an edit does not reach the trial that is already sent
        self._tasks = [setup.task]  # as it began, and after each edit
        self._drops_waiting = 0
        self._largest_drop_ul = 0.0

    def add(self, record: records.Record) -> None:
        sequence = self.sequence
        match record:
            case records.SentRecord():
                frame = self._undecided[record.trial] = sequence.draw(record.trial)
                frame.values |= record.values
                self.next_number = record.trial + 1
                self._sent_with = sequence.task
            case records.OutcomeRecord() if record.trial in self._undecided:
                frame = self._undecided.pop(record.trial)
                frame.values |= record.values
                sequence.settle(frame, record.t)
                self.ending = by_outcome(sequence.task.stop, frame)
                self._first_unknown = record.trial + 1
                self._to_come_ul = record.to_come_ul
            case records.WaterRecord() if record.free:
                self._drops_waiting = max(self._drops_waiting - 1, 0)
            case records.WaterRecord() if record.trial < self._first_unknown:
                self._to_come_ul = max(self._to_come_ul - record.counts_ul, 0.0)
            case records.FinishRecord():
                self._to_come_ul = 0.0
            case records.DropAskedRecord():
                self._drops_waiting += 1
                self._largest_drop_ul = max(self._largest_drop_ul, record.counts_ul)
            case records.EditRecord():
                edited = checked_task(sequence.task.protocol, sequence.task.box, record.overrides)
                sequence.edit(edited, record.changes)
                self._tasks.append(edited)
            case records.NextBlockRecord():
                sequence.next_block(record.blocks)
            case records.BreakRecord():
                sequence.forget()
                self._first_unknown = self.next_number = record.next_trial
                self._to_come_ul = 0.0
            case records.ResumeRecord():
                self.away_s += record.away_s
                self._drops_waiting = 0
            case _ if hasattr(record, "device"):
                self.of_devices.append(record)

    def most_ul_of_a_record(self) -> float:
        """The most water that one lost record can have stood for, which is that of a break."""
        trial_ul = max(most_ul_of_any_trial(task, self._valves) for task in self._tasks)
        ports = self._tasks[0].drop_ports
        drop_ul = max((most_drop_ul(port, self._tasks, self._valves) for port in ports), default=0)
        return (UNKNOWN_TRIALS + 1) * trial_ul + drop_ul

    def break_record(self, time_s: float) -> records.BreakRecord:
        """The break that a killed session could not record, with the most that went unseen."""
        tasks = (self._sent_with, self.sequence.task)
        most_ul = max(most_ul_of_any_trial(task, self._valves) for task in tasks)
        unseen_ul = self._to_come_ul + UNKNOWN_TRIALS * most_ul
        if self._drops_waiting:
            edited_ul = (most_drop_ul(port, tasks, self._valves) for port in tasks[0].drop_ports)
            unseen_ul += self._drops_waiting * max(self._largest_drop_ul, *edited_ul)
        return records.BreakRecord(
            t=time_s,
            reason="the session was cut off",
            unconfirmed_ul=round(unseen_ul, 6),
            next_trial=max(self._first_unknown + UNKNOWN_TRIALS, self.next_number),
            unconfirmed_pellets=self.most_pellets_of_a_break(),
        )

    def most_pellets_of_a_break(self) -> int:
        """The most food that the last decided trial and the unknown ones can have given."""
        return (UNKNOWN_TRIALS + 1) * max(map(most_pellets_of_any_trial, self._tasks))


def recall(folder: Path, wall_time: datetime) -> tuple[Setup, Progress]:
    """Work out where a session that was cut off stands; raises `InputError` if it cannot go on."""
    if not (header := read_header(folder)):
        raise InputError(f"{folder} was cut off before it began; start a new session")
    if fields := ", ".join(header.damaged):
        raise InputError(f"{folder} cannot be resumed: its header is damaged, at: {fields}")
    setup = Setup.from_header(header)
    replay = _Replay(setup)
    summary = read_summary(folder, replay.add)
    if summary.end and summary.end.reason != "fault":
        raise InputError(f"{folder} was not cut off; it ended because {summary.end.message}")

    lost_ul = 0.0
    lost_pellets = summary.quality.damaged_lines * replay.most_pellets_of_a_break()
    if summary.quality.damaged_lines:
        lost_ul = lost_records(folder) * replay.most_ul_of_a_record()

    last_s = summary.time_s
    # The computer's clock may have been set back, and a virtual session outruns it.
    elapsed_s = round(max((wall_time - setup.started).total_seconds(), last_s + 0.001), 4)
    opening: list[records.Record] = []
    if not summary.end:  # even in a break, since the record of a reconnection can be lost
        cut = replay.break_record(last_s)
        opening.append(cut)
        replay.add(cut)
        summary.add(cut)
    replay.sequence.forget()
    used_s = last_s - replay.away_s
    opening.append(records.ResumeRecord(elapsed_s, away_s=round(elapsed_s - last_s, 4)))
    progress = Progress(
        sequence=replay.sequence,
        opening=opening,
        next_number=replay.next_number,
        counted_ul=summary.water.counted_ul + lost_ul,
        counted_pellets=summary.food.pellets + summary.food.unconfirmed_pellets + lost_pellets,
        used_s=used_s,
        elapsed_s=elapsed_s,
        last_end_s=summary.heard_s,
        ending=replay.ending,
        of_devices=replay.of_devices,
    )
    return replace(setup, subject=summary.subject), progress
