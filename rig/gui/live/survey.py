"""How the lab stands: what is in each box, and what each subject has had today."""

import os
import re
import time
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
from rig.lab.records import claims, subjects, weights
from rig.lab.records.claims import Claim
from rig.lab.welfare import water
from rig.lab.welfare.overview import Standing, overview

_ANEW_S = 60.0  # for a file system whose times of change are coarse


@dataclass(frozen=True)
class Animal:
    standing: Standing
    today: water.WaterDay | None  # None once it is retired
    light: Concern | None  # what is to be said of its last weight

    @property
    def id(self) -> str:
        return self.standing.subject.id

    @property
    def running(self) -> bool:
        return bool(self.today and self.today.running)

    @property
    def due_ul(self) -> float:
        """Nothing while it runs, since it is still earning."""
        return self.today.due_ul if self.today and not self.running else 0.0

    @property
    def has_run(self) -> bool:
        last = self.standing.last
        return bool(last and self.today and last.started.date() == self.today.day)

    @property
    def waiting(self) -> bool:
        return self.standing.status == subjects.RESTRICTED and not (self.running or self.has_run)


@dataclass(frozen=True)
class Place:
    """A box, and the session or job that is in it or was last."""

    key: str
    box: str
    claim: Claim | None = None
    folder: Path | None = None
    is_box: bool = True  # false for a second session under one box's name, or one in no lab box

    @property
    def running(self) -> bool:
        return bool(self.claim and self.claim.state == "running")


@dataclass(frozen=True)
class Survey:
    today: date
    places: dict[str, Place] = field(default_factory=dict)
    animals: dict[str, Animal] = field(default_factory=dict)
    boxes: tuple[str, ...] = ()
    problem: str = ""
    revision: int = 0  # it grows whenever the records may have changed

    def next_for(self, box: str) -> Animal | None:
        """Of those that have yet to run today, the one that was earliest in this box last time."""
        times = {
            animal.id: last.started.time()
            for animal in self.animals.values()
            if animal.waiting and (last := animal.standing.last) and last.box == box
        }
        return self.animals[min(times, key=times.__getitem__)] if times else None


class Surveyor:
    """It reads the records again only when their files have changed."""

    def __init__(self, lab: Lab) -> None:
        self.stale = True
        self._lab, self._survey = lab, Survey(lab.today())
        self._claims: list[Claim] = []
        self._signature: object = None
        self._records_problem = ""
        self._last_in: dict[str, Claim] = {}  # by box; a test's session is on no record

    def survey(self) -> Survey:
        lab, survey, problem = self._lab, self._survey, ""
        if lab.today() != survey.today:
            self._last_in = {}
        try:
            # One with no place runs in virtual time, and is in no box.
            self._claims = [each for each in claims.open_sessions(lab) if each.place]
            survey = replace(survey, today=lab.today(), boxes=_in_order(boxes.names(lab)))
        except (RigError, OSError) as error:
            problem = str(explained(error))
        files = _changed_at([lab.folder.database, lab.folder.settings])
        signature = (files, self._claims, survey.today, time.monotonic() // _ANEW_S)
        if self.stale or signature != self._signature:
            self.stale, self._signature, self._records_problem = False, signature, ""
            try:  # sessions that run stay in view, whatever is wrong with the records
                survey = replace(survey, animals=_animals(lab), revision=survey.revision + 1)
            except (RigError, OSError) as error:
                self._records_problem = str(explained(error))
        problem = problem or self._records_problem
        self._survey = replace(survey, places=self._places(survey), problem=problem)
        return self._survey

    def _places(self, survey: Survey) -> dict[str, Place]:
        self._last_in |= {each.box: each for each in self._claims if each.kind == claims.SESSION}
        places = {
            name: Place(name, name, None, self._last_folder(survey, name)) for name in survey.boxes
        }
        for claim in sorted(self._claims, key=lambda each: each.state != "running"):
            is_box = claim.box in survey.boxes and not places[claim.box].claim
            key = claim.box if is_box else claim.id
            places[key] = Place(key, claim.box, claim, claim.folder, is_box)
        for box, claim in self._last_in.items():
            if box not in survey.boxes:  # its tile stays, to say how it ended
                places.setdefault(claim.id, Place(claim.id, box, None, claim.folder, False))
        return places

    def _last_folder(self, survey: Survey, box: str) -> Path | None:
        found = [(claim.since, claim.folder)] if (claim := self._last_in.get(box)) else []
        for animal in survey.animals.values():
            if animal.has_run and (last := animal.standing.last) and last.box == box:
                found.append((last.started, last.folder))
        newest_first = (folder for _, folder in sorted(found, reverse=True))
        return next((each for each in newest_first if os.path.isfile(each / JOURNAL)), None)  # noqa: PTH113


def _in_order(names: list[str]) -> tuple[str, ...]:
    """box2 before box10."""
    return tuple(sorted(names, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(9), name)))


def _animals(lab: Lab) -> dict[str, Animal]:
    standings, rules = overview(lab, retired=True), lab.settings().weight
    days = {each.subject.id: each for each in water.ledger(lab)}
    return {
        (name := each.subject.id): Animal(
            each,
            days.get(name),
            weights.too_light(name, each.weight, rules) if each.weight else None,
        )
        for each in standings
    }


def _changed_at(paths: Iterable[Path]) -> list[int]:
    found = []
    for path in paths:
        with suppress(OSError):
            found.append(path.stat().st_mtime_ns)
    return found
