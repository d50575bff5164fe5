"""Trials from being sent to their end: what they have done, and the records that say so."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from rig.journal import records
from rig.task.compiling.variant import Variant
from rig.task.expressions.values import TrialValues
from rig.task.task import Task

if TYPE_CHECKING:
    from rig.devices.needs import TrialNeeds

_POKES = (".in", ".rise")


class Trial:
    """Follows one trial through its states, and emits its records."""

    def __init__(
        self,
        task: Task,
        frame: TrialValues,
        variant: Variant,
        needs: Mapping[str, "TrialNeeds"],
        emit: Callable[[records.Record], None],
    ) -> None:
        self.task = task  # as it was when this was sent
        self.frame = frame
        self.variant = variant
        self.needs = needs  # by device
        self.number = frame.number
        self.step = variant.steps[0]
        self.decided = False
        self.held = False  # its follower was kept back on purpose, for a pause or a free drop
        self.to_come_ul = variant.most_ul
        self.to_come_pellets = variant.most_pellets
        self.given_ul = 0.0
        self._emit = emit
        self._recorded: dict[str, object] = {}
        self._start_s = 0.0
        self.entered_s = 0.0  # the present state
        self._waited_s = 0.0  # for the host, in the handover
        self._cycle_s = 0.0
        self._ignored_pokes = 0

    @property
    def unseen_ul(self) -> float:
        """The most that it can give if nobody watches from now on."""
        return self.to_come_ul if self.decided else max(self.variant.most_ul - self.given_ul, 0.0)

    def start(self, time_s: float, gap_s: float, cycle_s: float) -> None:
        """Record the start, which came `gap_s` after the last trial ended."""
        self._start_s = self.entered_s = time_s
        self._cycle_s = cycle_s
        self._emit(records.StartRecord(time_s, self.number, gap_ms=round(gap_s * 1000, 1)))

    def event(self, name: str, time_s: float) -> None:
        """Record an event, and keep it for the task's expressions."""
        self._emit(records.EventRecord(time_s, self.number, name))
        if name in self.task.watched:
            self._note(name, time_s)
        if self.step.role == "handover" and name.endswith(_POKES) and self._waiting_s(time_s):
            self._ignored_pokes += 1

    def enter(self, state: int, time_s: float, cause: str | None) -> None:
        """Record a state and its water, then its values, which can raise `ProtocolFault`."""
        if self.step.role == "handover":
            self._waited_s += self._waiting_s(time_s)
        step = self.step = self.variant.steps[state]
        self.entered_s = time_s
        self._emit(records.StateRecord(time_s, self.number, step.name, cause, step.outputs))
        if step.opening:
            self._water(time_s, 1.0)
        if step.role in ("own", "handover"):
            self.to_come_ul = step.to_come_ul
            self.to_come_pellets = step.to_come_pellets
        if step.feeding:
            self._emit(records.FoodRecord(time_s, self.number, *step.feeding))
        if step.withheld:
            self._emit(records.WithheldRecord(time_s, self.number, step.withheld))
        if step.entered:
            self._note(step.entered, time_s)
        for name, run in step.records:
            self.frame.time_s = round(time_s, 4)
            self._recorded[name] = self.frame.values[name] = run(self.frame)

    def decide(self, time_s: float, engaged: bool) -> None:
        """Record the outcome."""
        self.decided = True
        values = dict(self._recorded)
        self._emit(records.OutcomeRecord(time_s, self.number, values, engaged, self.to_come_ul))

    def cut_water(self, time_s: float) -> None:
        """Take back what a valve or a feeder had yet to give when the trial was stopped."""
        if feeding := self.step.feeding:
            interval_s = self.task.box.file.feeders[feeding.feeder].interval
            begun = 1 + int((time_s - self.entered_s) / interval_s)
            if begun < feeding.pellets:
                missed = feeding._replace(pellets=begun - feeding.pellets)
                self._emit(records.FoodRecord(time_s, self.number, *missed))
        if opening := self.step.opening:
            # The board does not count the cycle in which it takes a stop.
            missed_s = opening.open_time_s - (time_s + self._cycle_s - self.entered_s)
            if missed_s > self._cycle_s / 2:
                self._water(time_s, -missed_s / opening.open_time_s)

    def finish(self, time_s: float) -> None:
        """Record the end with its measures. One that fails raises `ProtocolFault` afterwards."""
        if self.step.role == "handover":
            self._waited_s += self._waiting_s(time_s)
        measured: dict[str, object] = {}
        try:
            for name, expr in self.task.measures.items() if self.decided else ():
                measured[name] = self.frame.values[name] = expr.run(self.frame)
        finally:
            waited_ms = round(self._waited_s * 1000, 1)
            self._emit(
                records.FinishRecord(time_s, self.number, measured, waited_ms, self._ignored_pokes)
            )

    def _waiting_s(self, time_s: float) -> float:
        """Time in the handover state beyond the one cycle that it always takes."""
        waited_s = time_s - self.entered_s - self._cycle_s
        return waited_s if waited_s > self._cycle_s / 2 and not self.held else 0.0

    def _note(self, event: str, time_s: float) -> None:
        since_start_s = time_s - self._start_s
        if row := self.frame.seen.get((event, self.step.during)):
            row[1] = since_start_s
            row[2] += 1
        else:
            self.frame.seen[event, self.step.during] = [since_start_s, since_start_s, 1]

    def _water(self, time_s: float, share: float) -> None:
        opening = self.step.opening
        free = self.step.role == "drop"
        assert opening
        self.given_ul += 0 if free else opening.counts_ul * share
        self._emit(
            records.WaterRecord(
                t=time_s,
                trial=self.number,
                port=opening.port,
                free=free,
                volume_ul=opening.volume_ul and round(opening.volume_ul * share, 6),
                open_time_s=round(opening.open_time_s * share, 4),
                counts_ul=round(opening.counts_ul * share, 6),
            )
        )


class SentTrials:
    """The handover's two places on the board: the trial that runs, and the one that follows."""

    def __init__(self, last_end_s: float | None) -> None:
        self.running: Trial | None = None
        self.queued: Trial | None = None
        self.released = False  # the running trial is the last, and may end with no follower
        self.last_end_s = last_end_s

    @property
    def trials(self) -> list[Trial]:
        """Those that the board has."""
        return [trial for trial in (self.running, self.queued) if trial]

    @property
    def to_come_ul(self) -> float:
        """The most water that they may yet give."""
        running, queued = self.running, self.queued
        return (running.to_come_ul if running else 0) + (queued.to_come_ul if queued else 0)

    @property
    def to_come_pellets(self) -> int:
        """The most food that they may yet give."""
        running, queued = self.running, self.queued
        running_pellets = running.to_come_pellets if running else 0
        return running_pellets + (queued.to_come_pellets if queued else 0)

    @property
    def may_send_next(self) -> bool:
        """Whether the board has room for a trial, and all that its draw depends on is known."""
        if self.queued or self.released:
            return False
        return self.running is None or self.running.decided

    @property
    def owes_water(self) -> bool:
        """Whether a dispenser runs, or the animal has earned a reward that is still to come."""
        trial = self.running
        if not trial:
            return False
        has_earned = trial.decided and (trial.to_come_ul > 0 or trial.to_come_pellets > 0)
        return bool(trial.step.opening or trial.step.feeding) or has_earned

    def start_next(self, time_s: float, cycle_s: float) -> None:
        """Make the queued trial the running one."""
        assert self.queued
        self.running, self.queued = self.queued, None
        gap_s = 0.0 if self.last_end_s is None else time_s - self.last_end_s
        self.running.start(time_s, gap_s, cycle_s)

    def finish_running(self, time_s: float) -> None:
        """Close the running trial. Raises `ProtocolFault`, but only after that."""
        assert self.running
        trial, self.running = self.running, None
        self.last_end_s = time_s
        trial.finish(time_s)

    def forget(self) -> None:
        """Give up what was to follow, after a break."""
        self.queued = None
        self.released = False
