"""A curriculum file: stages, their protocols and parameters, and the rules for leaving them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from rig import units
from rig.errors import InputError, suggest
from rig.task.box import Box, load_box
from rig.task.check import checked_task
from rig.task.reading.protocol import Protocol, load_protocol
from rig.task.task import Task
from rig.yamlfile import Document, FileProblems, Location, Problem, Section, Text, read_yaml

MAX_STAGES = 100
MAX_WINDOW = 10_000


def _as_typed(given: object) -> str:
    """A parameter's value as it would follow `--set NAME=`."""
    if isinstance(given, list):
        return f"[{', '.join(map(_as_typed, given))}]"
    if given is None or isinstance(given, dict):
        raise ValueError("give a plain value, such as 2 uL")
    return str(given).lower() if isinstance(given, bool) else str(given)


def _quantity(given: object) -> units.Quantity:
    try:
        return units.parse(str(given))
    except InputError as error:
        raise ValueError(str(error)) from None


Typed = Annotated[str, BeforeValidator(_as_typed)]
Threshold = Annotated[units.Quantity, PlainValidator(_quantity)]


class Mean(Section):
    """A bound on the mean of one of the protocol's values, over the stage's last trials."""

    above: Threshold | None = None
    below: Threshold | None = None
    window: int = Field(ge=1, le=MAX_WINDOW)

    @model_validator(mode="after")
    def _has_room(self) -> "Mean":
        if not (self.above or self.below):
            raise ValueError("give 'above' or 'below'")
        if self.above and self.below and self.above.value >= self.below.value:
            raise ValueError("no mean is both above the one limit and below the other")
        return self


class StageRule(Section):
    """All that it names must hold. Counts are the least, since the subject entered the stage."""

    trials: int | None = Field(None, ge=1)
    sessions: int | None = Field(None, ge=1)
    days: int | None = Field(None, ge=1)
    mean: dict[str, Mean] = {}
    to: Text | None = None

    @model_validator(mode="after")
    def _asks_something(self) -> "StageRule":
        if not (self.trials or self.sessions or self.days or self.mean):
            raise ValueError("a rule needs one of trials, sessions, days or mean")
        return self


class Stage(Section):
    about: Text = ""
    protocol: Text
    parameters: dict[str, Typed] = {}
    move_on: StageRule | None = None
    move_back: StageRule | None = None


class CurriculumFile(Section):
    format: Literal[1]
    about: Text = ""
    stages: dict[str, Stage] = Field(min_length=1, max_length=MAX_STAGES)


@dataclass(frozen=True)
class Curriculum:
    document: Document
    stages: dict[str, Stage]

    @property
    def first(self) -> str:
        return next(iter(self.stages))

    def stage(self, name: str) -> Stage:
        if name not in self.stages:
            raise InputError(
                f"{self.document.name} has no stage '{name}'{suggest(name, self.stages)}"
            )
        return self.stages[name]

    def rules(self, name: str) -> Iterator[tuple[str, StageRule, str | None]]:
        """(key, rule, the stage that it leads to), in the order in which they are judged."""
        names = list(self.stages)
        for key, step in (("move_on", 1), ("move_back", -1)):
            if rule := getattr(self.stages[name], key):
                place = names.index(name) + step
                yield key, rule, rule.to or (names[place] if 0 <= place < len(names) else None)

    def protocol(self, name: str, folders: Sequence[Path]) -> Protocol:
        """A stage's protocol. A path is taken from the curriculum's own folder."""
        given = self.stage(name).protocol
        path = Path(self.document.name).parent / given
        try:
            return load_protocol(path if path.suffix and path.is_file() else given, folders)
        except FileProblems:
            raise
        except InputError as error:
            raise FileProblems([self._problem((name, "protocol"), error)]) from None

    def task(self, name: str, protocol: Protocol, box: Box, overrides: Mapping[str, str]) -> Task:
        """A stage ready to run, with `overrides` on top of its own parameters."""
        parameters = self.stages[name].parameters
        try:
            task = checked_task(protocol, box, {**parameters, **overrides})
        except FileProblems:
            raise
        except InputError:
            if problems := list(self._bad_parameters(name, protocol, box)):
                raise FileProblems(problems) from None
            raise
        if problems := [self._problem(*mistake) for mistake in self._bad_means(name, task)]:
            raise FileProblems(problems)
        return task

    def check(self, protocol_folders: Sequence[Path], box_folders: Sequence[Path]) -> None:
        """Hold every stage against its protocol; raises `FileProblems`."""
        problems = []
        for name in self.stages:
            try:
                protocol = self.protocol(name, protocol_folders)
                box = load_box(protocol.default("box", "default"), box_folders)
                self.task(name, protocol, box, {})
            except FileProblems as error:
                problems += error.problems
            except InputError as error:
                problems.append(self._problem((name,), error))
        if problems:
            raise FileProblems(problems)

    def _problem(self, where: Location, message: object) -> Problem:
        return self.document.problem(("stages", *where), str(message))

    def _bad_parameters(self, name: str, protocol: Protocol, box: Box) -> Iterator[Problem]:
        for key, value in self.stages[name].parameters.items():
            try:
                checked_task(protocol, box, {key: value})
            except FileProblems:
                continue  # it may be sound beside the stage's other parameters
            except InputError as error:
                yield self._problem((name, "parameters", key), error)

    def _bad_means(self, name: str, task: Task) -> Iterator[tuple[Location, str]]:
        kinds = {key: kind for key, kind in task.kinds.items() if kind.shape in ("flag", "number")}
        for key, rule, _ in self.rules(name):
            for value, mean in rule.mean.items():
                where = (name, key, "mean", value)
                if value not in kinds:
                    what = f"{task.protocol.name} has no flag or number '{value}'"
                    yield where, what + suggest(value, kinds)
                    continue
                kind = kinds[value]
                low, high = (0, 1) if kind.shape == "flag" else (-math.inf, math.inf)
                if any(limit and limit.unit != kind.unit for limit in (mean.above, mean.below)):
                    example = "80 %" if kind.shape == "flag" else units.KINDS[kind.unit][2]
                    yield where, f"'{value}' is {kind}, so give a limit such as {example}"
                elif mean.above and mean.above.value >= high:
                    yield where, f"this can never be met: '{value}' cannot be above 100 %"
                elif mean.below and not low < mean.below.value <= high:
                    yield where, f"for '{value}', give a limit over 0 % and up to 100 %"


def load_curriculum(path: Path) -> Curriculum:
    """Raises `FileProblems` for mistakes that show without reading its protocols."""
    document = read_yaml(path)
    curriculum = Curriculum(document, document.validate(CurriculumFile).stages)
    problems = []
    for name in curriculum.stages:
        for key, _, target in curriculum.rules(name):
            if target is None:
                message = f"{key} has no stage to lead to; name one with 'to'"
            elif target not in curriculum.stages:
                message = f"unknown stage '{target}'{suggest(target, curriculum.stages)}"
            elif target == name:
                message = f"{key} leads to its own stage"
            else:
                continue
            problems.append(document.problem(("stages", name, key, "to"), message))
    if problems:
        raise FileProblems(problems)
    return curriculum
