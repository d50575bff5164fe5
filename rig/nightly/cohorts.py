"""From a nightly config to cohorts that carry all their files, and so can run on any computer."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import rig
from rig import shipped
from rig.boards.profiles import board_named
from rig.errors import InputError, suggest
from rig.lab.lab import Lab
from rig.lab.records.subjects import MAX_NAME, checked_name, folded
from rig.lab.storage.curriculum import Curriculum, CurriculumFile, load_curriculum
from rig.lab.storage.folder import LabFolder
from rig.named_files import find_file, yaml_files
from rig.nightly.config import CohortEntry, NightlyFile
from rig.nightly.foraging import COLUMNS, weights_of
from rig.sim.animals.body import BodyFile
from rig.sim.animals.catalogue import AnimalFile, load_animal
from rig.sim.animals.rat import RatFile, check_box
from rig.sim.animals.testers.explorer import ExplorerFile
from rig.sim.simulate import true_valves
from rig.task.box import Box
from rig.task.check import box_for, checked_task
from rig.task.reading.protocol import Protocol
from rig.task.task import Task
from rig.yamlfile import Document, FileProblems, Location, Problem, parse_yaml, read_yaml

DEFAULT = shipped.CONFIGS / "nightly.yaml"
EXAMPLES = shipped.CONFIGS / "nightly"
_LONGEST_NAME = MAX_NAME - len("_10000")


@dataclass(frozen=True)
class Course:
    """A curriculum with each stage's protocol and box, and the animal that takes it."""

    curriculum: Curriculum
    protocols: dict[str, Protocol]
    boxes: dict[str, Box]
    animal: AnimalFile
    start: str
    goal: str


@dataclass(frozen=True)
class Cohort:
    name: str
    entry: CohortEntry
    course: Course | None  # None if its files have mistakes
    problems: list[Problem]  # those mistakes
    written_as: str = ""  # its name in the config, which it shares if that lists protocols

    @property
    def mice(self) -> list[str]:
        return [f"{self.name}_{number:03}" for number in range(1, self.entry.mice + 1)]

    def essence(self) -> object:
        """All that decides its results: not comments, layout or where the files are."""
        if not (course := self.course):
            return self.name
        return [
            self.name,
            self.entry.model_dump(exclude={"about", "curriculum", "protocols", "mouse", "box"}),
            course.curriculum.document.data,
            [protocol.document().data for protocol in course.protocols.values()],
            [box.document.data for box in course.boxes.values()],
            course.animal.model_dump(),
        ]


@dataclass(frozen=True)
class Config:
    path: Path
    file: NightlyFile
    cohorts: list[Cohort]


def is_nightly_config(document: Document) -> bool:
    keys = {key.casefold() for key in document.data}
    return bool(keys & {"cohorts", "expect"}) and not keys & {"states", "stages", "extends"}


def load_config(name: str | Path | None, lab: LabFolder) -> Config:
    """Raises `FileProblems` for mistakes in the config itself.

    The files that it names are what is under test, so their mistakes go with their cohorts.
    """
    path = find_file(str(name), [EXAMPLES], "nightly config") if name else DEFAULT
    document = read_yaml(path)
    file = document.validate(NightlyFile)
    cohorts = [one for each in file.cohorts for one in _Reader(document, file, each, lab).cohorts()]
    if document.problems:
        raise FileProblems(dict.fromkeys(document.problems))
    return Config(path, file, cohorts)


def check_config(path: Path, lab: LabFolder) -> None:
    """Raises `FileProblems` for mistakes in the config or in any file that it names."""
    if problems := [each for cohort in load_config(path, lab).cohorts for each in cohort.problems]:
        raise FileProblems(problems)


@cache
def rig_digest() -> str:
    """Tells one state of Rig's code from another, which a version number does not."""
    package, digest = Path(rig.__file__).parent, hashlib.sha256()
    for name in sorted(path.relative_to(package).as_posix() for path in package.rglob("[!.]*.py")):
        digest.update((package / name).read_text(encoding="utf-8").encode())
    return digest.hexdigest()[:12]


def _only_stage(protocol: Path) -> Curriculum:
    """A curriculum of one protocol, as if it lay beside that."""
    stages = {protocol.stem: {"protocol": protocol.name}}
    document = parse_yaml(json.dumps({"format": 1, "stages": stages}), str(protocol))
    return Curriculum(document, document.validate(CurriculumFile).stages)


class _Reader:
    """Reads one cohort. Mistakes in the config go to the document's problems."""

    def __init__(self, document: Document, file: NightlyFile, name: str, lab: LabFolder) -> None:
        self.document, self.file, self.name, self.lab = document, file, name, lab
        self.entry = file.entry(name)
        self.here = Path(document.name).resolve().parent
        self.problems: list[Problem] = []

    def cohorts(self) -> Iterator[Cohort]:
        """The cohort, or one for each of its protocols, named after both."""
        self._check_entry()
        if not self.entry.protocols:
            yield self._cohort(self.name, None)
            return
        files = self._protocol_files()
        for stage in self.entry.parameters.keys() - files.keys():
            message = f"{self.name} runs no protocol '{stage}'{suggest(stage, files)}"
            self._report(("parameters", stage), message)
        for stem, path in files.items():
            name = f"{self.name}_{stem}"
            with self._at("protocols"):
                self._check_name(name)
            yield self._cohort(name, path)

    def _cohort(self, name: str, protocol: Path | None) -> Cohort:
        self.problems = []
        course = self._course(protocol)
        sound = None if self.problems else course
        return Cohort(name, self.entry, sound, sorted(set(self.problems)), self.name)

    def _protocol_files(self) -> dict[str, Path]:
        for key in {"curriculum", "start", "goal"} & self.file.cohorts[self.name].model_fields_set:
            self._report((key,), f"{self.name} runs 'protocols', so it has no '{key}'")
        folders = [self.here / "protocols", self.lab.protocols, *shipped.PROTOCOL_FOLDERS]
        files: dict[str, Path] = {}
        for name in self.entry.protocols:
            folder = shipped.LIBRARY if name.casefold() == "library" else self.here / name
            with self._at("protocols"):
                if not folder.is_dir():
                    path = find_file(self._beside(name), folders, "protocol")
                    files[path.stem] = path
                elif found := yaml_files([folder]):
                    files |= found
                else:
                    raise InputError(f"the folder {folder} has no protocols")
        return files

    def _check_name(self, name: str) -> None:
        if checked_name(name, "a cohort's name") != name or len(name) > _LONGEST_NAME:
            raise InputError(
                f"a cohort's name has up to {_LONGEST_NAME} characters, and no space at an end"
                + f"; with its protocol's, this one is '{name}'" * (name != self.name)
            )
        others = (other for other in self.file.cohorts if other != self.name)
        if name != self.name and folded(name) in map(folded, others):
            raise InputError(f"another cohort is called '{name}' too")

    def _report(self, where: Location, message: object) -> None:
        """At the cohort's own line, or at the top of the file if it has the setting from there."""
        own = ("cohorts", self.name)
        setting = where[: 2 if where[:1] == ("expect",) else 1]
        inherited = setting in self.document.places and (*own, *setting) not in self.document.places
        place = where if inherited else (*own, *where)
        self.document.problems.append(self.document.problem(place, str(message)))

    @contextmanager
    def _at(self, *where: str) -> Iterator[None]:
        try:
            yield
        except FileProblems as error:
            self.problems += error.problems
        except InputError as error:
            self._report(where, error)

    def _beside(self, name: str) -> str:
        """A path is taken from the config's own folder."""
        return str(self.here / name) if Path(name).suffix else name

    def _check_entry(self) -> None:
        name, entry = self.name, self.entry
        with self._at():
            self._check_name(name)
            twin = next(other for other in self.file.cohorts if folded(other) == folded(name))
            if twin != name:
                raise InputError(f"'{name}' and '{twin}' differ only in letter case")
        if not any(settings for _, settings in entry.expect):
            self._report((), f"nothing is expected of {name}; say what under 'expect'")
        days = entry.expect.graduation and entry.expect.graduation.days
        if days and days[1] > entry.training_days:
            self._report(
                ("expect", "graduation"),
                f"a mouse is given up after {entry.training_days} days, before the {days[1]} "
                "that it is allowed; raise 'training_days'",
            )

    def _course(self, protocol: Path | None) -> Course | None:
        entry, animal, curriculum = self.entry, None, None
        with self._at("mouse"):
            animal = load_animal(self._beside(entry.mouse), [self.here / "mice", self.lab.mice])
        with self._at("curriculum"):
            curriculum = _only_stage(protocol) if protocol else self._curriculum()
        if not curriculum or not animal:
            return None
        if not (protocol or isinstance(animal, BodyFile)):
            self._report(("mouse",), "a test animal takes no curriculum; give it 'protocols'")
            return None
        start = goal = curriculum.first
        if not protocol:
            start, goal = entry.start or start, entry.goal or [*curriculum.stages][-1]
            named: dict[tuple[str, ...], str] = {("start",): start, ("goal",): goal}
            for where, stage in (named | {("parameters", s): s for s in entry.parameters}).items():
                with self._at(*where):
                    curriculum.stage(stage)
        tasks = {
            stage: task for stage in curriculum.stages if (task := self._task(curriculum, stage))
        }
        if len(tasks) < len(curriculum.stages) or goal not in tasks:
            return None
        self._check_hardware([task.box for task in tasks.values()], animal)
        self._check_expectations(tasks[goal], animal, trains=start != goal)
        protocols = {stage: task.protocol for stage, task in tasks.items()}
        boxes = {stage: task.box for stage, task in tasks.items()}
        return Course(curriculum, protocols, boxes, animal, start, goal)

    def _curriculum(self) -> Curriculum:
        if not (name := self.entry.curriculum):
            return Lab(self.lab).curriculum()
        return load_curriculum(find_file(self._beside(name), [self.lab.curricula], "curriculum"))

    def _task(self, curriculum: Curriculum, stage: str) -> Task | None:
        entry, protocol, box = self.entry, None, None
        home = Path(curriculum.document.name).resolve().parent
        labs = [LabFolder(home.parent if home.name == "curricula" else home), self.lab]
        with self._at("curriculum"):
            protocol = curriculum.protocol(stage, [lab.protocols for lab in labs])
        with self._at("box"):
            named = entry.box and self._beside(entry.box)
            box = protocol and box_for(protocol, named, [lab.boxes for lab in labs])
        if protocol and box:
            with self._at(*(("parameters", stage) if stage in entry.parameters else ("stop",))):
                task = curriculum.task(stage, protocol, box, entry.overrides(stage))
                hardware = board_named(entry.board or box.file.board)
                return checked_task(protocol, box, task.overrides, hardware, true_valves(box))
        return None

    def _check_hardware(self, boxes: list[Box], animal: AnimalFile) -> None:
        ports = dict.fromkeys(port for box in boxes for port in box.file.ports)
        for key in ("dead_lights", "valve_flow"):
            for port in getattr(self.entry, key):
                if port not in ports:
                    self._report((key, port), f"there is no port '{port}'{suggest(port, ports)}")
        with self._at("mouse"):
            for box in boxes if isinstance(animal, RatFile) else ():
                assert isinstance(animal, RatFile)
                check_box(animal, box.file.ports, box.file.inputs)

    def _check_expectations(self, goal: Task, animal: AnimalFile, *, trains: bool) -> None:
        expect, name = self.entry.expect, self.name
        never = expect.graduation and expect.graduation.never
        off = "; set it to false for this cohort"
        if expect.graduation and not trains:
            self._report(("expect", "graduation"), f"{name} starts in its goal stage{off}")
        if not trains and not self.entry.sessions:
            self._report(("sessions",), f"{name} starts in its goal stage, and has no sessions")
        for key, columns in COLUMNS.items():
            if not getattr(expect, key):
                continue
            if never or not self.entry.sessions:
                message = f"{key} is judged in the goal stage, where {name} has no sessions"
                self._report(("expect", key), message + off)
            elif missing := [each for each in columns if each not in goal.columns.values()]:
                message = f"{key} needs columns that {goal.protocol.name} lacks"
                self._report(("expect", key), f"{message}: {', '.join(missing)}")
        if expect.lag_weights:
            with self._at("expect", "lag_weights"):
                weights_of(animal)
        if expect.reached and not isinstance(animal, ExplorerFile):
            self._report(("expect", "reached"), f"only the mouse 'explorer' can be judged so{off}")
