"""A curriculum file: stages, their protocols and parameters, and the rules for leaving them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from msgspec import Struct
from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from rig import units
from rig.errors import InputError, suggest
from rig.task.box import Box, load_box
from rig.task.check import checked_task
from rig.task.expressions.values import FLAG, NUMBER, Kind
from rig.task.reading.protocol import Protocol, load_protocol
from rig.task.task import Task
from rig.yamlfile import Document, FileProblems, Location, Problem, Section, Text, read_yaml

MAX_STAGES = 100
MAX_WINDOW = 10_000
MAX_SESSIONS = 100
READY = "ready"  # where a rule can lead without a stage of that name: the subject stays, marked
# What `each` can ask of any session, beside the mean of what its trials record.
SESSION_MEASURES = {
    "trials": NUMBER,
    "rewards": NUMBER,
    "side_bias": FLAG,  # like the mean of a flag, these are shares
    "rich_side": FLAG,
    "weight": Kind("number", span=(0, 1.5)),  # of the baseline
}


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


class Bounds(Section):
    """Limits on a value."""

    above: Threshold | None = None
    at_least: Threshold | None = None
    below: Threshold | None = None

    @property
    def limits(self) -> dict[str, units.Quantity]:
        """Those that are given, by their key."""
        given = {"above": self.above, "at_least": self.at_least, "below": self.below}
        return {key: limit for key, limit in given.items() if limit is not None}

    def hold(self, value: float) -> bool:
        """Whether the value is within them."""
        return (
            (not self.above or value > self.above.value)
            and (not self.at_least or value >= self.at_least.value)
            and (not self.below or value < self.below.value)
        )

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if not self.limits:
            raise ValueError("give 'above' or 'below', or 'at_least'")
        lows = [limit.value for limit in (self.above, self.at_least) if limit]
        if lows and self.below and max(lows) >= self.below.value:
            raise ValueError("no value is both above the one limit and below the other")
        return self


class Mean(Bounds):
    """Limits on the mean of one of the protocol's values, over the stage's last trials."""

    window: int = Field(ge=1, le=MAX_WINDOW)


class Each(Bounds):
    """Limits on a measure of a session, which each of the stage's last sessions must meet."""

    sessions: int = Field(ge=1, le=MAX_SESSIONS)


class StageRule(Section):
    """All that it names must hold. Counts are the least, since the subject entered the stage."""

    trials: int | None = Field(None, ge=1)
    sessions: int | None = Field(None, ge=1)
    days: int | None = Field(None, ge=1)
    mean: dict[str, Mean] = {}
    each: dict[str, Each] = {}
    to: Text | None = None

    @model_validator(mode="after")
    def _asks_something(self) -> "StageRule":
        if not (self.trials or self.sessions or self.days or self.mean or self.each):
            raise ValueError("a rule needs one of trials, sessions, days, mean or each")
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


class Curriculum(Struct, frozen=True):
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
        drawn = {value for rule in task.rules for value in rule.kinds}
        of_sessions = {key: kind for key, kind in kinds.items() if key not in drawn}
        for key, rule, _ in self.rules(name):
            for value, mean in rule.mean.items():
                if mistake := _mistake_in(value, mean, kinds, task):
                    yield (name, key, "mean", value), mistake
            for value, each in rule.each.items():
                mistake = _mistake_in(value, each, of_sessions | SESSION_MEASURES, task)
                if value in drawn - SESSION_MEASURES.keys():
                    mistake = f"'{value}' is drawn; 'each' is for what trials record or measure"
                if mistake := mistake or _lack_of_sides(value, task):
                    yield (name, key, "each", value), mistake


def _mistake_in(value: str, bounds: Bounds, kinds: dict[str, Kind], task: Task) -> str | None:
    if value not in kinds:
        hint = "; put it under 'each'" if value in SESSION_MEASURES else suggest(value, kinds)
        return f"{task.protocol.name} has no flag or number '{value}'{hint}"
    kind = kinds[value]
    is_flag = kind.shape == "flag"
    if any(limit.unit != kind.unit for limit in bounds.limits.values()):
        example = "80 %" if is_flag else units.KINDS[kind.unit][2]
        return f"'{value}' is {kind}, so give a limit such as {example}"
    if kind is SESSION_MEASURES["weight"] and kind.span:
        too_high = any(limit.value > kind.span[1] for limit in bounds.limits.values())
        return "'weight' is a share of the baseline, such as 85 %" if too_high else None
    if is_flag and not Bounds.model_construct(above=bounds.above, at_least=bounds.at_least).hold(1):
        return f"this can never be met: '{value}' cannot be above 100 %"
    if is_flag and bounds.below and not 0 < bounds.below.value <= 1:
        return f"for '{value}', give a limit over 0 % and up to 100 %"
    return None


def _lack_of_sides(value: str, task: Task) -> str | None:
    if value not in ("side_bias", "rich_side"):
        return None
    choice = task.kinds.get("choice")
    if not choice or not {"left", "right"} <= choice.words:
        return f"'{value}' needs a 'choice' of left or right, and {task.protocol.name} records none"
    if value == "rich_side" and not (
        {"p_left", "p_right"} <= {*task.kinds} or "correct" in task.kinds
    ):
        return f"'rich_side' needs p_left and p_right, or correct; {task.protocol.name} has neither"
    return None


def load_curriculum(path: Path) -> Curriculum:
    """Raises `FileProblems` for mistakes that show without reading its protocols."""
    document = read_yaml(path)
    curriculum = Curriculum(document, document.validate(CurriculumFile).stages)
    problems = []
    for name in curriculum.stages:
        for key, _, target in curriculum.rules(name):
            if target is None:
                message = f"{key} has no stage to lead to; name one with 'to'"
                message += f", or write 'to: {READY}'" if key == "move_on" else ""
            elif target == READY and key == "move_on" and name != READY:
                continue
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
