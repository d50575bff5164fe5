"""How the lab stands: what is in each box, and what each subject has had today."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from rig.errors import RigError, explained
from rig.journal.file import JOURNAL
from rig.lab import boxes
from rig.lab.concerns import Concern
from rig.lab.lab import Lab
from rig.lab.monitor import alert_report
from rig.lab.records import claims, columns, history, people, subjects, weights
from rig.lab.records.claims import Claim
from rig.lab.records.colony_state import ColonyState, colony_state
from rig.lab.welfare import standing, water
from rig.lab.welfare.colony_checks import about_sharing
from rig.lab.welfare.overview import Standing, overview
from rig.text import natural

_ANEW_S = 60.0  # for the evening deadline, and a file system whose times of change are coarse


@dataclass(frozen=True)
class SurveyedSubject:
    """A subject, with its stage, its weight and its water today."""

    standing: Standing
    today: water.WaterDay | None  # None once it is retired
    light: Concern | None  # what is to be said of its last weight
    concerns: tuple[Concern, ...] = ()  # all that stand about it
    columns: dict[str, str] = field(default_factory=dict)  # the colony's own

    @property
    def id(self) -> str:
        """The subject's id."""
        return self.standing.subject.id

    @property
    def running(self) -> bool:
        """Whether it is in a session now."""
        return bool(self.today and self.today.running)

    @property
    def due_ul(self) -> float:
        """The top-up that it needs: nothing while it runs, since it is still earning."""
        return self.today.due_ul if self.today and not self.running else 0.0

    @property
    def bottle_came_off(self) -> bool:
        """Whether it is restricted, but is due nothing because it had a bottle earlier today."""
        day = self.today
        return bool(day and day.had_bottle and day.status == subjects.RESTRICTED)

    @property
    def has_run(self) -> bool:
        """Whether it has a session on record today."""
        last = self.standing.last
        return bool(last and self.today and last.started.date() == self.today.day)

    @property
    def waiting(self) -> bool:
        """Whether it has yet to work for today's water."""
        return self.standing.status == subjects.RESTRICTED and not (self.running or self.has_run)


@dataclass(frozen=True)
class SurveyedBox:
    """A box, and the session or job that is in it or was last."""

    key: str
    box: str
    claim: Claim | None = None
    folder: Path | None = None
    is_box: bool = True  # false for a second session under one box's name, or one in no lab box

    @property
    def running(self) -> bool:
        """Whether a living process has the box."""
        return bool(self.claim and self.claim.state == "running")


@dataclass(frozen=True)
class Survey:
    """The lab at one moment, by its records and claims."""

    today: date
    places: dict[str, SurveyedBox] = field(default_factory=dict)
    animals: dict[str, SurveyedSubject] = field(default_factory=dict)
    boxes: tuple[str, ...] = ()
    people: tuple[str, ...] = ()
    in_virtual_time: tuple[SurveyedBox, ...] = ()  # simulations, which take up no box
    elsewhere: tuple[Claim, ...] = ()  # sessions that run on the colony's other computers
    concerns: tuple[Concern, ...] = ()  # about animals, records and alerts; alarms first
    problem: Concern | None = None  # why some of this is unknown
    revision: int = 0  # it grows whenever the records may have changed

    @property
    def due(self) -> list[str]:
        """The ids of those that need a top-up today, and are not earning it now."""
        return [each.id for each in self.animals.values() if each.due_ul]

    @property
    def missed_at_weighing(self) -> list[str]:
        """The ids of the restricted animals with no weight today, once most of them have one."""
        days = [e.today for e in self.animals.values() if e.today]
        restricted = [each for each in days if each.status == subjects.RESTRICTED]
        missed = [each.subject.id for each in restricted if not each.weights]
        return missed if len(missed) < len(restricted) / 2 else []

    def claim_on(self, name: str) -> Claim | None:
        """The session in which this subject is running, here or on another computer."""
        here = [each.claim for each in self.places.values() if each.claim and each.running]
        return next((e for e in (*here, *self.elsewhere) if e.subject == name), None)

    @property
    def out_of_touch(self) -> list[Concern]:
        """Why this computer and the colony's others may not agree on what is due."""
        return [each for each in self.concerns if each.kind in ("colony_stale", "colony_unsent")]

    def next_for(self, box: str) -> SurveyedSubject | None:
        """Who to offer for a box: of those still waiting, the earliest to use it last time."""
        times = {
            animal.id: last.started.time()
            for animal in self.animals.values()
            if animal.waiting and (last := animal.standing.last) and last.where == box
        }
        return self.animals[min(times, key=times.__getitem__)] if times else None


class Surveyor:
    """Surveys a lab again and again, reading its records only when their files have changed."""

    def __init__(self, lab: Lab, *, with_animals: bool = True) -> None:
        """Without animals its surveys still have their concerns, and are quicker."""
        self._with_animals = with_animals
        self._last_on_record: dict[str, history.PastSession | None] = {}  # today, by box
        self.stale = True
        self.colony: ColonyState | None = None  # as of the last survey, if the lab has joined one
        self._lab, self._survey = lab, Survey(lab.today())
        self._claims: list[Claim] = []
        self._signature: object = None
        self._records_problem: Concern | None = None
        self._of_records: tuple[Concern, ...] = ()
        self._last_in: dict[str, Claim] = {}  # by box; a test's session is on no record

    def survey(self) -> Survey:
        """The lab as it stands. What cannot be read becomes the survey's `problem`."""
        lab, survey = self._lab, self._survey
        problem = None
        if lab.today() != survey.today:
            self._last_in = {}
        try:
            listed = claims.open_sessions(lab)
            self._claims = [each for each in listed if each.place]
            unboxed = [
                SurveyedBox(e.id, e.box, e, e.folder, is_box=False) for e in listed if not e.place
            ]
            survey = replace(survey, in_virtual_time=tuple(unboxed))
            survey = replace(survey, today=lab.today(), boxes=_in_order(boxes.names(lab)))
        except (RigError, OSError) as error:
            problem = unreadable(error)
        files = _changed_at([lab.folder.database, lab.folder.settings, lab.folder.alerts])
        minute = lab.now().timestamp() // _ANEW_S
        signature = (files, self._claims, self._heard_of_the_colony(), survey.today, minute)
        if self.stale or signature != self._signature:
            self.stale, self._signature, self._records_problem = False, signature, None
            try:  # sessions that run stay in view, whatever is wrong with the records
                with lab.reading():
                    found = standing.welfare(lab)
                    animals = _animals(lab, found) if self._with_animals else {}
                    self._last_on_record = {
                        box: history.with_id(lab, each) for box, each in found.last_today.items()
                    }
                    survey = replace(survey, people=tuple(people.everyone(lab)))
                survey = replace(survey, animals=animals, revision=survey.revision + 1)
                self._of_records = tuple(found.concerns)
            except (RigError, OSError) as error:
                self._records_problem = unreadable(error)
        problem = problem or self._records_problem
        concerns = [*self._of_records, *alert_report.concerns(lab)]
        survey = replace(survey, concerns=tuple(sorted(concerns, key=lambda e: e.level != "alarm")))
        elsewhere = tuple(self.colony.sessions_elsewhere()) if self.colony else ()
        places = self._places(survey)
        self._survey = replace(survey, places=places, elsewhere=elsewhere, problem=problem)
        return self._survey

    def _heard_of_the_colony(self) -> object:
        """What of that bears on the records' concerns, and so not the age of the last exchange."""
        if not (self.colony or os.path.isdir(self._lab.folder.sharing)):  # noqa: PTH112
            return None
        try:
            self.colony = colony = colony_state(self._lab)
        except (RigError, OSError):
            return "unreadable"  # reading the records will say why
        concerns = [(e.level, e.kind, e.subject) for e in about_sharing(self._lab, colony)]
        return colony and (concerns, colony.sessions_elsewhere())

    def _places(self, survey: Survey) -> dict[str, SurveyedBox]:
        self._last_in |= {each.box: each for each in self._claims if each.kind == claims.SESSION}
        places = {
            name: SurveyedBox(name, name, None, self._last_folder(name)) for name in survey.boxes
        }
        for claim in sorted(self._claims, key=lambda each: each.state != "running"):
            is_box = claim.box in survey.boxes and not places[claim.box].claim
            key = claim.box if is_box else claim.id
            places[key] = SurveyedBox(key, claim.box, claim, claim.folder, is_box)
        for box, claim in self._last_in.items():
            if box not in survey.boxes:  # its tile stays, to say how it ended
                places.setdefault(claim.id, SurveyedBox(claim.id, box, None, claim.folder, False))
        return places

    def _last_folder(self, box: str) -> Path | None:
        found = [(claim.since, claim.folder)] if (claim := self._last_in.get(box)) else []
        if last := self._last_on_record.get(box):
            found.append((last.started, last.folder))
        newest_first = (folder for _, folder in sorted(found, reverse=True))
        return next((each for each in newest_first if os.path.isfile(each / JOURNAL)), None)  # noqa: PTH113


def unreadable(error: Exception) -> Concern:
    """The alarm for a lab that cannot be watched, which must not pass for an all-clear."""
    return Concern.from_error("alarm", "lab_unreadable", explained(error))


def _in_order(names: list[str]) -> tuple[str, ...]:
    """box2 before box10."""
    return tuple(sorted(names, key=natural))


def _animals(lab: Lab, found: standing.Welfare) -> dict[str, SurveyedSubject]:
    days = {each.subject.id: each for each in found.today}
    concerns: dict[str | None, list[Concern]] = defaultdict(list)
    for concern in found.concerns:
        concerns[concern.subject].append(concern)
    animals, own = {}, columns.columns_of(lab)
    for each in overview(lab, retired=True):
        name, light = each.subject.id, None
        if each.weight and (day := days.get(name)):
            weight = weights.by_todays_baseline(each.weight, each.subject)
            light = weights.too_light(name, weight, day.limits)
        animals[name] = SurveyedSubject(
            each, days.get(name), light, tuple(concerns[name]), own.get(name, {})
        )
    return animals


def _changed_at(paths: Iterable[Path]) -> list[int]:
    found = []
    for path in paths:
        with suppress(OSError):
            found.append(path.stat().st_mtime_ns)
    return found
