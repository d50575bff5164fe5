"""Watching a simulated session from within, to show test animals the trial and to judge any animal.

An ordinary virtual animal learns nothing from this. It is only asked, at the end, how it is.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from rig.journal.records import AnimalRecord, Record
from rig.session.trial import Trial
from rig.task.wiring import Wiring
from rig.units import counted

if TYPE_CHECKING:
    from rig.sim.animals.testers.coverage import Coverage
    from rig.sim.animals.testers.session_chart import SessionCharts
    from rig.sim.animals.testers.view import View
    from rig.sim.world import World

_FEWEST_TO_JUDGE = 10  # trials with a reward on offer
_POOR_SHARE = 0.25  # of those, rewarded
_STUCK_S = 60.0


class Onlooker:
    """Follows the sessions of one world."""

    def __init__(self, world: "World") -> None:
        self.ask_animal: Callable[[], str] | None = None  # why it has quit, if it has
        self._world = world
        self._view: View | None = None
        self._charts: SessionCharts | None = None
        self._coverage: Coverage | None = None
        self._unshown: list[tuple[Trial, Wiring, int, int | None]] = []
        self._trial: Trial | None = None
        self._offers = 0  # trials that had a reward on some path
        self._paid = 0  # and those that gave one
        self._is_paid = False
        self._has_decided = False

    def show(self, *, with_coverage: bool) -> "View":
        """Begin to keep a view of the trial, for a test animal that has just been put in."""
        from rig.sim.animals.testers.coverage import Coverage
        from rig.sim.animals.testers.view import View

        self.ask_animal = lambda: ""  # it never quits
        self._view = View()
        self._coverage = Coverage() if with_coverage else None
        for each in self._unshown:
            self._update(self._view, *each)
        return self._view

    def state_entered(self, trial: Trial, wiring: Wiring, state: int, cause: int | None) -> None:
        """Take in a state, before the trial is decided by it."""
        if trial is not self._trial:
            self._has_decided = self._has_decided or bool(self._trial and self._trial.decided)
            self._offers += bool(trial.variant.most_ul or trial.variant.most_pellets)
            self._trial, self._is_paid, cause = trial, False, None
        step = trial.step
        if (step.opening or step.feeding) and step.role == "own" and not self._is_paid:
            self._is_paid = True
            self._paid += 1
        if self._view:
            self._update(self._view, trial, wiring, state, cause)
            self._world.rouse_animal()
        elif not self._world.animal_has_acted:
            self._unshown.append((trial, wiring, state, cause))

    def last_words(self, time_s: float) -> list[Record]:
        """What is to be said of the animal as its session ends, if anything."""
        if not self.ask_animal:
            return []
        if coverage := self._coverage:
            unreached = coverage.unreached()
            never_offered = [name for name in unreached if name not in coverage.offered]
            return [AnimalRecord(time_s, "", "", unreached, never_offered, coverage.untaken())]
        quit_because = self.ask_animal()
        trouble = self._trouble(time_s, has_quit=bool(quit_because))
        return [AnimalRecord(time_s, quit_because, trouble)] if quit_because or trouble else []

    def _update(
        self, view: "View", trial: Trial, wiring: Wiring, state: int, cause: int | None
    ) -> None:
        now_s = self._world.surroundings.now_s()
        if self._coverage:
            self._coverage.add(trial, wiring, state, cause)
        if cause is not None and view.chart:
            view.enter(state, now_s)
            return
        if not self._charts or self._charts.task is not trial.task:
            from rig.sim.animals.testers.session_chart import SessionCharts

            self._charts = SessionCharts(trial.task, wiring.hardware)
        view.begin(self._charts.chart(trial), now_s)

    def _trouble(self, time_s: float, *, has_quit: bool) -> str:
        trial = self._trial
        if not trial:
            return ""
        offers = self._offers - (not trial.decided and bool(trial.variant.most_ul))
        state = trial.task.states.get(trial.step.during)
        events = [way.text for way in state.ways if way.event] if state else []
        where = f"'{trial.step.during}', which waits for {' or '.join(events)}"
        if offers >= _FEWEST_TO_JUDGE and self._paid < _POOR_SHARE * offers:
            on_offer = counted(offers, "trial")
            paid = f"only {self._paid:,}" if self._paid else "none"
            return f"it earned in {paid} of the {on_offer} with a reward on offer"
        if trial.decided or not events or time_s - trial.entered_s < _STUCK_S:
            return ""
        if not self._has_decided:
            return f"it finished no trial, and was left in {where}"
        return "" if has_quit else f"it got no further than trial {trial.number}'s state {where}"
