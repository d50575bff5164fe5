"""The lab at one moment, as the watch sees it. Alerts and the web page both come from this."""

from dataclasses import dataclass
from datetime import datetime

from rig.lab.concerns import Concern
from rig.lab.monitor.status import BoxStatus
from rig.lab.monitor.survey import Survey, SurveyedSubject
from rig.lab.records.colony_state import ColonyState
from rig.lab.watch.settings import AlertSettings
from rig.lab.welfare.water import WaterDay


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

    @property
    def days_due(self) -> list[WaterDay]:
        """Today's water of each of those."""
        return [each.today for each in self.due if each.today]
