"""The lab at one moment, as the watch sees it. Alerts and the web page both come from this."""

from dataclasses import dataclass
from datetime import datetime

from rig.lab.concerns import Concern
from rig.lab.lab import Lab
from rig.lab.monitor.status import BoxStatus
from rig.lab.monitor.survey import Survey, SurveyedSubject
from rig.lab.records.colony_state import ColonyState
from rig.lab.watch.settings import AlertSettings
from rig.lab.welfare.water import millilitres
from rig.units import counted

STILL_DUE = "still_due"
_MOST_NAMED = 40


@dataclass(frozen=True)
class LabView:
    """One look at the lab."""

    at: datetime
    settings: AlertSettings
    survey: Survey
    boxes: tuple[BoxStatus, ...] = ()
    concerns: tuple[Concern, ...] = ()  # all of them, alarms first
    colony: ColonyState | None = None
    caught_up: bool = True  # false until the first exchange since the start has been tried

    @property
    def blind(self) -> bool:
        """Whether some of the lab could not be read, so that no news is not good news."""
        return self.survey.problem is not None

    @property
    def shared(self) -> bool:
        """Whether the lab is in a colony, and in touch with it."""
        return bool(self.colony and self.colony.fresh)

    @property
    def apart(self) -> bool:
        """Whether the lab is in a colony, and may lack what the other computers have entered."""
        return bool(self.colony) and not self.shared

    @property
    def due(self) -> list[SurveyedSubject]:
        """Those that need a top-up today, and are not earning it now."""
        return [each for each in self.survey.animals.values() if each.due_ul]


def due_in_words(animals: list[SurveyedSubject]) -> str:
    """Such as `m1 (0.40 mL), m2 (1.00 mL)`."""
    named = [f"{each.id} ({millilitres(each.due_ul)})" for each in animals[:_MOST_NAMED]]
    more = len(animals) - len(named)
    return ", ".join(named) + (f" and {more} more" if more else "")


def past_the_deadline(lab: Lab, view: LabView) -> list[Concern]:
    """The alarm for animals that are still due water in the evening."""
    deadline = view.settings.water_deadline
    if deadline is None or view.at.time() < deadline or view.blind or not (due := view.due):
        return []
    who = counted(len(due), "animal is", "animals are")
    fact = f"{who} still due water after {deadline:%H:%M}: {due_in_words(due)}"
    since = lab.local(datetime.combine(view.at.date(), deadline))
    return [Concern("alarm", STILL_DUE, fact, since=since)]
