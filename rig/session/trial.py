"""One trial, from being sent to its end: what it has done, and the records that say so."""

from collections.abc import Callable

from rig.journal.file import Record
from rig.task.compiling.variant import Step, Variant
from rig.task.expressions.values import TrialValues
from rig.task.task import Task

_POKES = (".in", ".rise")


class Trial:
    def __init__(
        self, task: Task, frame: TrialValues, variant: Variant, emit: Callable[[Record], None]
    ) -> None:
        self.task, self.frame, self.variant = task, frame, variant
        self.number = frame.number
        self.step = variant.steps[0]
        self.decided = False
        self.held = False  # its follower was kept back on purpose, for a pause or a free drop
        self.to_come_ul = variant.most_ul
        self.given_ul = 0.0
        self._emit = emit
        self._recorded: dict[str, object] = {}
        self._start_s = self._entered_s = self._waited_s = self._cycle_s = 0.0
        self._ignored_pokes = 0

    @property
    def unseen_ul(self) -> float:
        """The most that it can give if nobody watches from now on."""
        return self.to_come_ul if self.decided else max(self.variant.most_ul - self.given_ul, 0.0)

    def start(self, time_s: float, gap_s: float, cycle_s: float) -> None:
        self._start_s = self._entered_s = time_s
        self._cycle_s = cycle_s
        gap_ms = round(gap_s * 1000, 1)
        self._emit({"type": "start", "t": time_s, "trial": self.number, "gap_ms": gap_ms})

    def event(self, name: str, time_s: float) -> None:
        self._emit({"type": "event", "t": time_s, "trial": self.number, "event": name})
        if name in self.task.watched:
            self._note(name, time_s)
        if self.step.role == "handover" and name.endswith(_POKES) and self._waiting_s(time_s):
            self._ignored_pokes += 1

    def enter(self, state: int, time_s: float, cause: str | None) -> Step:
        """Raises `ProtocolFault`, but only after any water is on record."""
        if self.step.role == "handover":
            self._waited_s += self._waiting_s(time_s)
        step = self.step = self.variant.steps[state]
        self._entered_s = time_s
        self._emit(
            {
                "type": "state",
                "t": time_s,
                "trial": self.number,
                "state": step.name,
                "cause": cause,
                "outputs": step.outputs,
            }
        )
        if step.opening:
            self._water(time_s, 1.0)
        if step.role in ("own", "handover"):
            self.to_come_ul = step.to_come_ul
        if step.entered:
            self._note(step.entered, time_s)
        for name, run in step.records:
            self._recorded[name] = self.frame.values[name] = run(self.frame)
        return step

    def decide(self, time_s: float, engaged: bool) -> None:
        self.decided = True
        self._emit(
            {
                "type": "outcome",
                "t": time_s,
                "trial": self.number,
                "values": dict(self._recorded),
                "engaged": engaged,
                "to_come_ul": self.to_come_ul,
            }
        )

    def cut_water(self, time_s: float) -> None:
        """Take back what a valve had yet to give when the trial was stopped."""
        if opening := self.step.opening:
            # The board does not count the cycle in which it takes a stop.
            missed_s = opening.open_time_s - (time_s + self._cycle_s - self._entered_s)
            if missed_s > self._cycle_s / 2:
                self._water(time_s, -missed_s / opening.open_time_s)

    def finish(self, time_s: float) -> None:
        """Raises `ProtocolFault`, but only after the trial's end is on record."""
        if self.step.role == "handover":
            self._waited_s += self._waiting_s(time_s)
        measured = {}
        try:
            for name, expr in self.task.measures.items() if self.decided else ():
                measured[name] = self.frame.values[name] = expr.run(self.frame)
        finally:
            self._emit(
                {
                    "type": "finish",
                    "t": time_s,
                    "trial": self.number,
                    "values": measured,
                    "waited_ms": round(self._waited_s * 1000, 1),
                    "ignored_pokes": self._ignored_pokes,
                }
            )

    def _waiting_s(self, time_s: float) -> float:
        """Time in the handover state beyond the one cycle that it always takes."""
        waited_s = time_s - self._entered_s - self._cycle_s
        return waited_s if waited_s > self._cycle_s / 2 and not self.held else 0.0

    def _note(self, event: str, time_s: float) -> None:
        since_start_s = time_s - self._start_s
        if row := self.frame.seen.get((event, self.step.during)):
            row[1] = since_start_s
            row[2] += 1
        else:
            self.frame.seen[event, self.step.during] = [since_start_s, since_start_s, 1]

    def _water(self, time_s: float, share: float) -> None:
        opening, free = self.step.opening, self.step.role == "drop"
        assert opening
        self.given_ul += 0 if free else opening.counts_ul * share
        self._emit(
            {
                "type": "water",
                "t": time_s,
                "trial": self.number,
                "port": opening.port,
                "free": free,
                "volume_ul": opening.volume_ul and round(opening.volume_ul * share, 6),
                "open_time_s": round(opening.open_time_s * share, 4),
                "counts_ul": round(opening.counts_ul * share, 6),
            }
        )
