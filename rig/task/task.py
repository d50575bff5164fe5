"""A task: a protocol read for one box and one set of parameter values, and found sound."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from rig.errors import InputError, suggest
from rig.task import paths, schema, syntax
from rig.task.box import Box
from rig.task.functions import FUNCTIONS
from rig.task.parameters import Parameter, declare_choices, read_parameter
from rig.task.protocol import Protocol
from rig.task.schedules import Rule, read_rule
from rig.task.scope import DECIDED, FIXED, MEASURING, Scope, check_name
from rig.task.states import END, CounterPlan, StatePlan, StateReader, Switch, TimerPlan
from rig.task.values import (
    ANY,
    CONDITION,
    COUNT,
    VOLUME,
    Expr,
    Kind,
    Mistake,
    Want,
    constant,
    either,
    innermost,
)
from rig.yamlfile import Document, Location

HANDOVER = "handover"
# The columns of trials.csv that every protocol has, before and after its own.
LEADING_COLUMNS = ("trial", "start_s", "end_s", "water_ul", "gap_ms", "waited_ms")
TRAILING_COLUMNS = ("free_drops", "ignored_pokes", "after_break")
_LONG_TIME = Want("number", "s", low=0.001, high=30 * 86400)
# The stop rules that can be set like parameters, as `stop.water`.
LIMITS = {
    "idle": _LONG_TIME,
    "trials": COUNT,
    "duration": _LONG_TIME,
    "water": Want("number", "ul", low=0, high=1e7),
}
_MOST_READINGS = 6


@dataclass(frozen=True)
class StopRules:
    idle_s: float | None
    trials: int | None
    duration_s: float
    water_ul: float
    engaged: Expr
    when: Expr
    messages: dict[str, list[Expr]]


@dataclass(frozen=True)
class Task:
    protocol: Protocol
    box: Box
    overrides: Mapping[str, str]
    document: Document  # for pointing at lines
    about: str
    parameters: dict[str, Parameter]
    rules: list[Rule]
    tracks: dict[tuple[str, ...], Expr]
    timers: dict[str, TimerPlan]
    counters: dict[str, CounterPlan]
    always: list[Switch]
    states: dict[str, StatePlan]  # the first starts a trial
    shape: list[Expr]
    measures: dict[str, Expr]
    watched: set[str]  # the events that expressions look at
    kinds: dict[str, Kind]  # of the trial's values, in column order
    free_drop: Expr | None
    stop: StopRules

    @property
    def columns(self) -> dict[str, str]:
        """Each value's column in trials.csv, which ends with its unit."""
        return {name: _column(name, kind) for name, kind in self.kinds.items()}


def read_task(protocol: Protocol, box: Box, overrides: Mapping[str, str] | None = None) -> Task:
    """As much as can be read, with mistakes in `document.problems`; see `checked_task`.

    Raises `InputError` for a bad override.
    """
    document = protocol.document()
    spec, dropped = _salvage(document)
    before = list(document.problems)
    kinds: dict[str, Kind] = {}
    for _ in range(_MOST_READINGS):
        document.problems = list(before)
        reading = _Reading(protocol, box, dict(overrides or {}), document, spec, kinds)
        task = reading.task()
        if task.kinds == kinds:
            break
        kinds = task.kinds
    whole = not reading.states.guessed and not any(where[0] == "states" for where in dropped)
    problems = [*_unused(document, spec), *paths.mistakes(task.states, task.timers, whole=whole)]
    document.problems += [document.problem(*problem) for problem in problems]
    return task


def _salvage(document: Document) -> tuple[schema.ProtocolFile, list[Location]]:
    """The file with its malformed parts reported and left out, so that the rest can be checked."""
    data = deepcopy(document.data)
    spec = document.section(schema.ProtocolFile, data, ())
    dropped: list[Location] = []
    while spec is None:
        data["format"] = schema.FORMAT
        try:
            spec = schema.ProtocolFile.model_validate(data)
        except ValidationError as failure:
            kept = deepcopy(data)
            dropped += [_drop(data, kept, error["loc"]) for error in failure.errors()]
    return spec, dropped


def _drop(data: dict[str, Any], before: dict[str, Any], location: Location) -> Location:
    """Remove the deepest key on the way to a location."""
    path: list[str] = []
    node: Any = before
    for part in location:
        if not isinstance(node, dict) or part not in node:
            break
        path.append(str(part))
        node = node[part]
    for key in path[:-1]:
        data = data.get(key, {})
    data.pop(path[-1], None)
    return tuple(path)


def _entries(data: object, key: str) -> dict[str, Any]:
    found = data.get(key) if isinstance(data, dict) else None
    return dict(list(found.items())[: schema.MAX_ENTRIES]) if isinstance(found, dict) else {}


def _column(name: str, kind: Kind) -> str:
    unit = innermost(kind).unit
    return f"{name}_{unit}" if unit and not name.endswith(f"_{unit}") else name


def _names_used(data: object) -> Iterator[str]:
    if isinstance(data, dict):
        for key, value in data.items():
            if key in ("on", "after", "light", "output") and isinstance(value, dict):
                yield from _names_used(list(value))
            if key != "about":
                yield from _names_used(value)
    elif isinstance(data, list):
        for item in data:
            yield from _names_used(item)
    elif isinstance(data, str):
        yield from syntax.names_in(data)


def _unused(document: Document, spec: schema.ProtocolFile) -> Iterator[tuple[Location, str]]:
    used = set(_names_used({**document.data, "parameters": None}))
    said = " ".join(problem.message for problem in document.problems)
    for section in ("parameters", "timers", "counters"):
        for name in getattr(spec, section):
            if name not in used and f"did you mean '{name}'" not in said:
                yield (section, name), f"the {section[:-1]} '{name}' is never used"


class _Reading:
    """One pass over a protocol, given the kinds of its values as the last pass found them."""

    def __init__(
        self,
        protocol: Protocol,
        box: Box,
        overrides: dict[str, str],
        document: Document,
        spec: schema.ProtocolFile,
        kinds: dict[str, Kind],
    ) -> None:
        self.protocol, self.box, self.overrides, self.spec = protocol, box, overrides, spec
        self.scope = Scope(document, FUNCTIONS)
        self.scope.kinds = dict(kinds)
        self.states = StateReader(self.scope, box)
        self.kinds: dict[str, Kind] = {}
        self.places: dict[str, Location] = {}

    def task(self) -> Task:
        scope, spec, reader = self.scope, self.spec, self.states
        self._declare()
        parameters = self._parameters()
        rules = self._rules()
        states = self._states()
        measures = self._measures()
        self._check_columns()
        return Task(
            self.protocol,
            self.box,
            self.overrides,
            scope.document,
            spec.about,
            parameters,
            rules,
            scope.tracks,
            {name: reader.timer(name, each) for name, each in spec.timers.items()},
            {name: reader.counter(name, each) for name, each in spec.counters.items()},
            reader.switches(spec.always, ("always",)),
            states,
            reader.shape,
            measures,
            scope.watched,
            self.kinds,
            self._free_drop(states),
            self._stop(),
        )

    def _declare(self) -> None:
        """Names come from the file as written, so one malformed entry causes no more reports."""
        scope, data = self.scope, self.scope.document.data
        scope.sources = self.box.sources
        scope.words = set(self.spec.labels)
        for parameter in self.spec.parameters.values():
            declare_choices(scope, parameter)
        for role in ("timer", "counter"):
            for name in _entries(data, f"{role}s"):
                with scope.at((f"{role}s", name)):
                    check_name(name)
                    if name in scope.sources or name == "sync":
                        raise Mistake(f"the name '{name}' is taken; choose another")
                    scope.sources[name] = role
        for name in _entries(data, "parameters"):
            scope.declare(name, "parameter", ("parameters", name))
        for name, entry in _entries(data, "trial").items():
            scope.declare(name, "trial", ("trial", name))
            into = _entries(entry, "blocks").get("into", [])
            for each in into if isinstance(into, list) else [into]:
                scope.declare(str(each), "trial", ("trial", name, "blocks", "into"))
        for name, state in _entries(data, "states").items():
            scope.states.add(name)
            with scope.at(("states", name)):
                check_name(name)
                if name in (END, HANDOVER):
                    raise Mistake(f"'{name}' is Rig's own state; choose another name")
            for key in _entries(state, "record"):
                scope.declare(key, "record", ("states", name, "record", key))
        for name in _entries(data, "measure"):
            scope.declare(name, "measure", ("measure", name))

    def _parameters(self) -> dict[str, Parameter]:
        known = [*_entries(self.scope.document.data, "parameters"), *(f"stop.{k}" for k in LIMITS)]
        for name in self.overrides.keys() - set(known):
            raise InputError(
                f"{self.protocol.name} has no parameter '{name}'{suggest(name, known)}"
            )
        read = (
            read_parameter(self.scope, name, spec, self.overrides.get(name))
            for name, spec in self.spec.parameters.items()
        )
        return {parameter.name: parameter for parameter in read if parameter}

    def _found(self, name: str, kind: Kind, where: Location) -> None:
        self.places.setdefault(name, where)
        with self.scope.at(where):
            self.kinds[name] = either([self.kinds.get(name, ANY), kind])

    def _rules(self) -> list[Rule]:
        rules = []
        well_formed = {
            name
            for entry, spec in self.spec.trial.items()
            for name in (entry, *(spec.blocks.into if spec.blocks else ()))
        }
        self.scope.drawn = {n for n, s in self.scope.stages.items() if s == "trial"} - well_formed
        for name, spec in self.spec.trial.items():
            rules.append(read_rule(self.scope, name, spec))
            for each, kind in rules[-1].kinds.items():
                self._found(each, kind, ("trial", name))
            self.scope.kinds |= rules[-1].kinds
            self.scope.drawn |= rules[-1].kinds.keys()
        return rules

    def _states(self) -> dict[str, StatePlan]:
        states = {name: self.states.state(name, spec) for name, spec in self.spec.states.items()}
        for state in states.values():
            for name, expr in state.records.items():
                # What a state records is known only as one of the values that can be recorded.
                self._found(name, expr.kind.unbounded(), (*state.where, "record", name))
        if not self.scope.states and not self.scope.document.problems:
            self.scope.report(("states",), "a protocol needs 'states', with at least one state")
        first = self.spec.first_state
        if first in states:
            return {first: states[first]} | states
        if first and first not in self.scope.states:
            self.states.guessed = True
            self.scope.report(("first_state",), f"unknown state '{first}'{suggest(first, states)}")
        return states

    def _measures(self) -> dict[str, Expr]:
        measures = {}
        for name, source in self.spec.measure.items():
            measures[name] = self.scope.expression(source, ("measure", name), MEASURING)
            self._found(name, measures[name].kind, ("measure", name))
            self.scope.kinds[name] = measures[name].kind
            self.scope.drawn.add(name)
        return measures

    def _check_columns(self) -> None:
        taken = {*LEADING_COLUMNS, *TRAILING_COLUMNS}
        for name, kind in self.kinds.items():
            if (column := _column(name, kind)) in taken and name != "trial":
                message = f"trials.csv already has a column '{column}'; choose another name"
                self.scope.report(self.places[name], message)
            taken.add(column)

    def _free_drop(self, states: dict[str, StatePlan]) -> Expr | None:
        if self.spec.free_drop is not None:
            some = replace(VOLUME, low=0.01)
            return self.scope.expression(self.spec.free_drop, ("free_drop",), FIXED, some)
        amounts = (s.reward.amount for s in states.values() if s.reward and not s.reward.by_time)
        volumes = (end for amount in amounts for end in amount.kind.span or () if end)
        return next((constant(volume, "ul") for volume in volumes), None)

    def _limit(self, key: str) -> Any:
        name, source = f"stop.{key}", getattr(self.spec.stop, key)
        if source is not None:
            source = self.scope.expression(source, ("stop", key), FIXED, LIMITS[key]).value
        if name not in self.overrides:
            return source
        try:
            return self.scope.wanted(syntax.parse(self.overrides[name]), FIXED, LIMITS[key]).value
        except (Mistake, InputError, ArithmeticError, ValueError) as error:
            raise InputError(f"cannot set {name} to '{self.overrides[name]}': {error}") from None

    def _stop(self) -> StopRules:
        stop, scope = self.spec.stop, self.scope
        return StopRules(
            idle_s=self._limit("idle"),
            trials=self._limit("trials"),
            duration_s=self._limit("duration"),
            water_ul=self._limit("water"),
            engaged=scope.expression(stop.engaged, ("stop", "engaged"), DECIDED, CONDITION),
            when=scope.expression(stop.when, ("stop", "when"), DECIDED, CONDITION),
            messages=self.states.messages(stop.send, ("stop", "send"), FIXED),
        )
