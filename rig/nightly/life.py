"""One mouse's whole life, a session a day, in a lab of its own. This is what a worker runs."""

import csv
import shutil
import tempfile
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import fmean

from rig.errors import RigError
from rig.journal.file import JournalReader
from rig.journal.header import Notes
from rig.lab import running
from rig.lab.connection import to_simulation
from rig.lab.lab import Lab
from rig.lab.planning import Request
from rig.lab.records import subjects
from rig.lab.storage.curriculum import Curriculum
from rig.lab.storage.folder import LabFolder
from rig.lab.welfare import water
from rig.nightly.cohorts import Cohort, Course, rig_digest
from rig.nightly.foraging import Foraging, Row
from rig.nightly.pins import Account, EdgeCount, EdgeRecorder, ValveWater
from rig.session.commands import Inbox
from rig.sim.animals.catalogue import animal_of, animal_record
from rig.sim.animals.mouse import MouseFile, Skills
from rig.sim.animals.rat import RatFile
from rig.sim.faults import FaultyLink
from rig.sim.simulate import Simulation, prepare
from rig.sim.world import Behaviour, Surroundings
from rig.task.expressions.values import keyed_draw
from rig.task.reading.protocol import Protocol
from rig.task.task import Task

CURVE_TRIALS = 50  # in each point of a learning curve
_WEIGHED = {"weight", "baseline"}  # what a protocol can ask of a subject that nobody weighs here
_WEIGHT = "25 g"
_FIRST_MORNING = datetime(2001, 1, 1, 9, tzinfo=UTC)


@dataclass(frozen=True)
class LifeDay:
    number: int
    stage: str
    trials: int
    duration_s: float
    end_reason: str
    end_message: str
    decision: str
    edges: EdgeCount
    valves: dict[str, ValveWater]
    ledger_ul: float | None  # None for a test animal, which is in no ledger
    unconfirmed_ul: float
    faults: int  # injected
    breaks: int
    skills: dict[str, float]  # by the evening; empty for an animal that does not learn
    hazards: list[str] = field(default_factory=list)  # that its devices' twins reported
    rewards: int = 0  # of water or food
    unable_because: str = ""  # the sign that the animal could not do the task
    unreached: list[str] | None = None  # an explorer's states and transitions
    untaken: list[str] | None = None

    @property
    def booked_ul(self) -> float:
        """Its water by the ledger, or for a test animal by the journal."""
        journal_ul = sum(valve.recorded_ul for valve in self.valves.values())
        return journal_ul if self.ledger_ul is None else self.ledger_ul


@dataclass
class Life:
    """It holds no path, date or id, so the same seed gives the same life anywhere."""

    name: str
    days: list[LifeDay] = field(default_factory=list)
    training_days: int | None = None  # None if it never reached the goal
    curves: dict[str, list[float]] = field(default_factory=dict)  # by stage
    foraging: Foraging = field(default_factory=Foraging)  # in the goal stage
    error: str = ""  # what cut it short


@dataclass(frozen=True)
class Birth:
    cohort: Cohort
    name: str
    seed: int  # the whole run's
    rig: str  # the digest of the code that is being tested
    scratch: Path | None = None  # by default, the worker's own temporary folder
    keep: bool = False


def judged_value(curriculum: Curriculum, stage: str) -> str | None:
    """The value whose mean moves a mouse on from a stage, which is the one to draw."""
    rule = curriculum.stages[stage].move_on
    return next(iter(rule.mean), None) if rule else None


def live(birth: Birth) -> tuple[Life, Path | None]:
    """Also returns its lab folder, if that is kept."""
    if birth.scratch is None and birth.rig != rig_digest():
        raise RigError(
            f"a Dask worker has other code ({rig_digest()}) than this Rig ({birth.rig}); install "
            "the same on every worker, and restart them"
        )
    folder, life = Path(tempfile.mkdtemp("", "rig-nightly-", birth.scratch)), Life(birth.name)
    try:
        _Keeper(birth, folder, life).run()
    except (OSError, MemoryError):  # the computer's fault: the next run takes this mouse again
        raise
    except Exception as error:  # one mouse's failure must not hide what the others find
        told = str(error) if isinstance(error, RigError) else traceback.format_exc().rstrip()
        life.error = f"day {len(life.days) + 1}: {told}"
    finally:
        if not birth.keep:
            shutil.rmtree(folder, ignore_errors=True)
    return life, folder if birth.keep else None


class _Carried(Curriculum, frozen=True):
    """A curriculum whose protocols came with it."""

    protocols: dict[str, Protocol]

    def protocol(self, name: str, folders: Sequence[Path]) -> Protocol:
        return self.protocols[name]


@dataclass(frozen=True, kw_only=True)
class _OwnLab(Lab):
    course: Course

    def curriculum(self, name: str = "") -> Curriculum:
        main = self.course.curriculum
        return _Carried(main.document, main.stages, self.course.protocols)


class _Keeper:
    """Does what an experimenter does: names the mouse and a box, and leaves the rest to the lab."""

    def __init__(self, birth: Birth, folder: Path, life: Life) -> None:
        assert birth.cohort.course
        self.birth, self.life = birth, life
        self.entry, self.course = birth.cohort.entry, birth.cohort.course
        self.now = _FIRST_MORNING
        self.lab = _OwnLab(LabFolder(folder.resolve()), "nightly", self._clock, course=self.course)
        animal = self.course.animal
        self.learning = animal.learning if isinstance(animal, MouseFile) else None
        self.skills = Skills.at_birth(self.learning, self._seed(0))
        self.stage = self.course.start
        self._link_s: Callable[[], float] = lambda: 0.0
        self._tasks: dict[str, Task] = {}
        self._judged: dict[str, list[float]] = {}

    def run(self) -> None:
        life, course = self.life, self.course
        self.lab.create()
        self.lab.folder.curriculum.write_text(course.curriculum.document.text, encoding="utf-8")
        species = "rat" if isinstance(course.animal, RatFile) else "mouse"
        subjects.add(self.lab, subjects.Subject(life.name, species, virtual=True), course.start)
        while self.stage != course.goal:
            if len(life.days) == self.entry.training_days:
                return
            self._day()
        life.training_days = len(life.days)
        for _ in range(self.entry.sessions):
            self._day()

    def _clock(self) -> datetime:
        return self.now + timedelta(seconds=self._link_s())

    def _seed(self, day: int) -> int:
        """Keyed by name, so a mouse is the same whichever others are run."""
        return int(keyed_draw(self.birth.seed, self.life.name, day) * 2**48)

    def _day(self) -> None:
        life, lab, course, stage = self.life, self.lab, self.course, self.stage
        number, overrides = len(life.days) + 1, self.entry.overrides(stage)
        seed, box = self._seed(number), course.boxes[stage]
        if stage not in self._tasks:
            self._tasks[stage] = course.curriculum.task(
                stage, course.protocols[stage], box, overrides
            )
        task = self._tasks[stage]
        simulation, probe = self._simulation(task, seed)
        link, first, inbox = simulation.link, self.now.date(), Inbox()
        self._link_s = link.now
        to = to_simulation(box, link, notes=simulation.setup.notes)
        weights = {f"subject.{name}": _WEIGHT for name in _WEIGHED & set(task.subject_reads)}
        request = Request(life.name, overrides=weights | overrides, seed=seed)
        result = running.start(lab, request, to=to, inbox=inbox)
        end = result.summary.ending
        if inbox.waiting or end.reason == "stopped":  # a session takes signals for itself
            raise KeyboardInterrupt
        is_test = simulation.setup.notes.is_test_animal
        if not (is_test or (result.recorded and result.decision)):
            raise RigError(f"the lab did not record the session: {'; '.join(result.warnings)}")

        account = Account.of(JournalReader(result.folder).new_records())
        for port, delivered_ul in simulation.world.delivered_ul.items():
            account.valves[port].delivered_ul = delivered_ul
        ledger = water.ledger(lab, first, lab.today(), [life.name])
        with (result.folder / "trials.csv").open(encoding="utf-8", newline="") as file:
            self._add_trials(list(csv.DictReader(file)), task, number)
        edges = self.entry.expect.edges
        skills = {"follow": self.skills.follow, "hold": self.skills.hold}
        summary, fared = result.summary, result.summary.animal
        day = LifeDay(
            number,
            stage,
            trials=result.summary.trials,
            duration_s=end.t,
            end_reason=end.reason,
            end_message=end.message,
            decision=result.decision.words if result.decision else "",
            edges=probe.count_edges(account, self.entry.faults, edges.within)
            if edges
            else EdgeCount(),
            valves=dict(account.valves),
            ledger_ul=None if is_test else sum(each.earned_ul + each.free_ul for each in ledger),
            unconfirmed_ul=summary.water.unconfirmed_ul
            if is_test
            else sum(each.unconfirmed_ul for each in ledger),
            faults=len(link.injected) if isinstance(link, FaultyLink) else 0,
            breaks=len(account.outages),
            skills=skills if self.learning else {},
            hazards=simulation.world.hazards_in_words(),
            rewards=summary.rewards + summary.food.rewards,
            unable_because=fared.unable_because if fared else "",
            unreached=fared.unreached if fared else None,
            untaken=fared.untaken if fared else None,
        )
        life.days.append(day)
        self.stage = result.decision.stage if result.decision else stage
        self.now += lab.today() - first + timedelta(days=1)

    def _simulation(self, task: Task, seed: int) -> tuple[Simulation, EdgeRecorder]:
        entry, file = self.entry, self.course.animal

        def animal(senses: Surroundings) -> Behaviour:
            probe.first_trial_starts()  # which is when it first acts
            yield from animal_of(file, seed, self.skills)(senses)

        notes = Notes(animal=animal_record(file))
        simulation = prepare(
            task,
            animal,
            seed,
            board=entry.board,
            faults=entry.faults,
            timing=entry.timing,
            notes=notes,
        )
        world = simulation.world
        world.dead_lights = set(entry.dead_lights)
        for port, valve in world.valves.items():
            flow = valve.flow_ul_per_s * entry.valve_flow.get(port, 1)
            world.valves[port] = replace(valve, flow_ul_per_s=flow)
        probe = EdgeRecorder(world, task.box)
        return simulation, probe

    def _add_trials(self, rows: list[Row], task: Task, day: int) -> None:
        expect, foraging = self.entry.expect, self.life.foraging
        if name := judged_value(self.course.curriculum, self.stage):
            values, column = self._judged.setdefault(self.stage, []), task.columns[name]
            values += [float(row[column]) for row in rows if row[column]]
            ends = range(CURVE_TRIALS, len(values) + 1, CURVE_TRIALS)
            curve = [round(fmean(values[end - CURVE_TRIALS : end]), 6) for end in ends]
            self.life.curves[self.stage] = curve
        if self.stage == self.course.goal:
            if expect.baiting:
                foraging.add_baits(rows, day)
            if expect.blocks:
                foraging.add_blocks(rows, day)
            if expect.lag_weights:
                foraging.add_choices(rows)
