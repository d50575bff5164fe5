"""From a protocol's text to a task, with every mistake that needs no board reported."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from rig.errors import InputError, suggest
from rig.task.box import Box
from rig.task.checks import devices, dispensers, paths, signals, usage, valve_times
from rig.task.detours import with_detours
from rig.task.expressions.events import read_event
from rig.task.expressions.functions import FUNCTIONS
from rig.task.expressions.scope import END, Scope, check_name
from rig.task.expressions.sights import FIXED, MEASURING, SENDING
from rig.task.expressions.subject import SUBJECT
from rig.task.expressions.values import ANY, VOLUME, Expr, Kind, Mistake, constant, either
from rig.task.parameters import (
    TaskParameter,
    declare_choices,
    read_follower,
    read_parameter,
    read_subject,
    settle_followers,
)
from rig.task.reading import schema
from rig.task.reading.followers import followers
from rig.task.reading.groups import declare_groups
from rig.task.reading.protocol import Protocol
from rig.task.reading.salvage import salvage, value_at
from rig.task.reading.sound_schema import SIDES
from rig.task.schedules.carry import read_carry
from rig.task.schedules.entries import read_rule, read_session_value
from rig.task.schedules.rule import TrialRule
from rig.task.state_reader import StateReader
from rig.task.states import StatePlan
from rig.task.stop_rules import LIMITS, read_stop
from rig.task.task import HANDOVER, LEADING_COLUMNS, PELLETS_COLUMN, TRAILING_COLUMNS, Task, column
from rig.task.timers import read_counter, read_timer
from rig.yamlfile import MAX_PROBLEMS, Document, Location

_MOST_READINGS = 8
_FLOW_KEYS = ("on", "after", "then")


def read_task(protocol: Protocol, box: Box, overrides: Mapping[str, str] | None = None) -> Task:
    """Make a task of as much of a protocol as can be read, with its mistakes noted.

    They are in the task's `document.problems`; `check.checked_task` raises them. Raises
    `InputError` for a bad override.
    """
    document = protocol.document()
    spec, dropped = salvage(document)
    before = list(document.problems)
    kinds: dict[str, Kind] = {}
    for _ in range(_MOST_READINGS):
        document.problems = list(before)
        reading = _Reading(protocol, box, dict(overrides or {}), document, spec, kinds)
        task = reading.task()
        unsettled = [name for name, kind in task.kinds.items() if kind != kinds.get(name)]
        if not unsettled:
            break
        kinds = task.kinds
    if unsettled and not document.problems:
        name = unsettled[0]
        message = f"'{name}' depends on the past through too long a chain of other values"
        reading.scope.report(reading.places[name], message)
    found = [*_in_names(reading, dropped), *_in_paths(task, reading, dropped)]
    found += [*devices.mistakes(task, is_whole=not document.problems), *dispensers.mistakes(task)]
    document.problems += [document.problem(*each) for each in found[:MAX_PROBLEMS]]
    return task


def _in_names(reading: "_Reading", dropped: list[Location]) -> paths.Mistakes:
    """Names that are never used. Also takes back reports that an unreadable part explains."""
    scope = reading.scope
    document = scope.document
    if not document.problems:
        yield from usage.unused(scope, {use.name for use in scope.uses})
        return
    # What could not be read may use names, and define them.
    lost = [usage.all_names(value_at(document.data, where)) for where in dropped]
    sections = [names for where, names in zip(dropped, lost, strict=True) if len(where) == 1]
    unreadable = any(
        (section,) in dropped for section in ("parameters", "session", "trial", "labels", "groups")
    )
    for problem, word in list(scope.unknown.items()):
        may_be_defined = unreadable and "unknown name" in problem.message
        if may_be_defined or any(word in names for names in sections):
            document.problems = [each for each in document.problems if each != problem]
            del scope.unknown[problem]
    mentioned = usage.mentions({**document.data, "parameters": None})
    yield from usage.unused(scope, set(mentioned).union(*lost))


def _in_paths(task: Task, reading: "_Reading", dropped: list[Location]) -> paths.Mistakes:
    """Mistakes in how the states lead to one another.

    A check is left out if a mistake that is already reported would mislead it.
    """
    states = task.states
    scope = reading.scope
    reader = reading.states
    if not states:
        return
    lost = [where for where in dropped if where[0] == "states"]
    known = {*schema.StateEntry.model_fields} - {*_FLOW_KEYS}
    unreadable = {str(where[1]) for where in lost if len(where) < 3 or where[2] not in known}
    unreadable |= scope.states - states.keys()
    written = _entries(scope.document.data, "states")
    misnamed = {name for name, state in states.items() if state.owner not in scope.definitions}
    maybe_reached = reader.maybe_reached | unreadable | misnamed
    maybe_reached |= usage.all_names([written[name] for name in unreadable & written.keys()])
    if next(iter(written)) in states and not reader.lost_track:
        yield from paths.unreachable(states, maybe_reached)
    yield from paths.dead_ends(states, unreadable)
    yield from usage.twin_records(states)
    loops = list(paths.water_loops({n: s for n, s in states.items() if n not in reader.muddled}))
    yield from loops
    in_doubt = reader.muddled or reader.lost_track or reader.unsure
    if loops or lost or unreadable or in_doubt:
        return
    yield from usage.read_too_soon(scope, states)
    yield from usage.unmatched_water(states)
    yield from signals.mistakes(task)
    yield from valve_times.mistakes(task)
    yield from paths.merged_rewards(states)
    yield from paths.blinks(states)
    yield from paths.spins(states)
    yield from paths.free_running(states, task.box.file.ports, task.timers)


def _entries(data: object, key: str) -> dict[str, Any]:
    found = data.get(key) if isinstance(data, dict) else None
    return dict(list(found.items())[: schema.MAX_ENTRIES]) if isinstance(found, dict) else {}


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
        self.protocol = protocol
        self.box = box
        self.overrides = overrides
        self.spec = spec
        self.scope = Scope(document, FUNCTIONS)
        self.scope.kinds = dict(kinds)
        self.scope.missing_is_false = protocol.missing_is_false
        self.states = StateReader(self.scope, box)
        self.kinds: dict[str, Kind] = {}
        self.places: dict[str, Location] = {}

    def task(self) -> Task:
        """Read every section, in the order in which their names become known."""
        spec = self.spec
        reader = self.states
        self._declare()
        read_subject(self.scope, self.overrides)
        parameters = self._parameters()
        rules = self._rules()
        self._sounds()
        states = self._states()
        measures = self._measures()
        carry = read_carry(self.scope, spec.carry, parameters)
        timers = {name: read_timer(reader, name, each) for name, each in spec.timers.items()}
        counters = {name: read_counter(reader, name, each) for name, each in spec.counters.items()}
        detoured = with_detours(states, timers, counters)
        self._check_columns()
        settle_followers(self.scope, parameters)
        return Task(
            protocol=self.protocol,
            box=self.box,
            overrides=self._overrides_in_use(),
            subject_reads=frozenset(self.scope.subject_reads),
            document=self.scope.document,
            about=spec.about,
            parameters=parameters,
            rules=rules,
            draw_names=self.scope.draw_names,
            tracks=self.scope.tracks,
            carry=carry,
            session_values=list(spec.session),
            sounds=reader.sounds,
            thresholds=self.scope.thresholds,
            timers=detoured.timers,
            counters=counters,
            always=reader.switches(spec.always, ("always",)),
            trial_timers=reader.listed(spec.always.start, ("always", "start"), "timer"),
            states=detoured.states,
            written_states=states,
            shape=reader.shape,
            shape_owners=reader.shape_owners,
            measures=measures,
            watched=self.scope.watched,
            uses=self.scope.uses,
            kinds=self.kinds,
            free_drop=self._free_drop(states),
            stop=read_stop(self.scope, reader, spec.stop, self.overrides),
        )

    def _overrides_in_use(self) -> dict[str, str]:
        """All but what is told of the subject and never asked for."""
        idle = {f"subject.{name}" for name in SUBJECT.keys() - set(self.scope.subject_reads)}
        return {name: text for name, text in self.overrides.items() if name not in idle}

    def _declare(self) -> None:
        """Names come from the file as written, so one malformed entry causes no more reports."""
        scope = self.scope
        data = scope.document.data
        scope.sources = self.box.sources
        scope.device_events = self.box.device_events
        scope.words = set(self.spec.labels)
        scope.definitions = dict.fromkeys(self.spec.labels, ("label", ("labels",)))
        for parameter in self.spec.parameters.values():
            declare_choices(scope, parameter)
        for role in ("timer", "counter"):
            for name in _entries(data, f"{role}s"):
                with scope.at((f"{role}s", name)):
                    check_name(name)
                    if name in scope.sources or name == "sync":
                        raise Mistake(f"the name '{name}' is taken; choose another")
                    scope.sources[name] = role
                    scope.definitions[name] = (role, (f"{role}s", name))
        scope.box_roles = dict.fromkeys(self.box.file.outputs, "output") | self.box.sources
        declare_groups(scope, self.spec.groups)
        for name in _entries(data, "parameters"):
            scope.declare(name, "parameter", ("parameters", name))
        for name in _entries(data, "session"):
            scope.declare(name, "session", ("session", name))
        for name, entry in _entries(data, "trial").items():
            scope.declare(name, "trial", ("trial", name))
            into = _entries(entry, "blocks").get("into", [])
            for each in into[: schema.MAX_ENTRIES] if isinstance(into, list) else [into]:
                scope.declare(str(each), "trial", ("trial", name, "blocks", "into"))
        for name, state in _entries(data, "states").items():
            scope.states.add(name)
            with scope.at(("states", name)):
                check_name(name)
                if name in (END, HANDOVER):
                    raise Mistake(f"'{name}' is Rig's own state; choose another name")
                scope.definitions.setdefault(name, ("state", ("states", name)))
            for key in _entries(state, "record"):
                scope.declare(key, "record", ("states", name, "record", key))
        for name in _entries(data, "measure"):
            scope.declare(name, "measure", ("measure", name))
        for name in _entries(data, "sounds"):
            scope.sounds.add(name)
            scope.words.update(SIDES)
            with scope.at(("sounds", name)):
                check_name(name)
                if name in scope.stages:
                    raise Mistake(f"'{name}' is already a {scope.stages[name]} value")

    def _parameters(self) -> dict[str, TaskParameter]:
        known = [*_entries(self.scope.document.data, "parameters"), *LIMITS]
        of_subject = [f"subject.{name}" for name in SUBJECT]
        for name in sorted(self.overrides.keys() - {*known, *of_subject}):
            if self.scope.document.problems:
                break  # the parameter may be in the part that cannot be read
            known = of_subject if name.startswith("subject.") else known
            raise InputError(
                f"{self.protocol.name} has no parameter '{name}'{suggest(name, known)}"
            )
        leaders = followers(self.scope.document.data)
        read: dict[str, TaskParameter] = {}
        for name, spec in self.spec.parameters.items():
            override = self.overrides.get(name)
            if name not in leaders:
                parameter = read_parameter(self.scope, name, spec, override)
            elif leaders[name] in self.scope.parameters:
                parameter = read_follower(self.scope, name, spec, override, read[leaders[name]])
            else:
                continue  # the mistake in its leader is reported
            if parameter:
                read[name] = parameter
        return read

    def _found(self, name: str, kind: Kind, where: Location) -> None:
        self.places.setdefault(name, where)
        with self.scope.at(where):
            self.kinds[name] = either([self.kinds.get(name, ANY), kind])

    def _rules(self) -> list[TrialRule]:
        rules = []
        well_formed = {
            name
            for entry, spec in self.spec.trial.items()
            for name in (entry, *(spec.blocks.into if spec.blocks else ()))
        }
        in_order = {n for n, stage in self.scope.stages.items() if stage in ("session", "trial")}
        self.scope.drawn = in_order - well_formed - self.spec.session.keys()
        for name, source in self.spec.session.items():
            rules.append(read_session_value(self.scope, name, source))
            self._set_by(rules[-1], ("session", name))
        for name, spec in self.spec.trial.items():
            rules.append(read_rule(self.scope, name, spec))
            self._set_by(rules[-1], ("trial", name))
            if spec.value is None and not spec.running:
                self.scope.random |= set(spec.blocks.into if spec.blocks else [name])
            if spec.blocks:
                self.scope.random.discard(name)  # the block's number is there as a column
        return rules

    def _set_by(self, rule: TrialRule, where: Location) -> None:
        for name, kind in rule.kinds.items():
            self._found(name, kind, where)
        self.scope.kinds |= rule.kinds
        self.scope.drawn |= rule.kinds.keys()

    def _sounds(self) -> None:
        """Read the sounds, and the thresholds that are only watched."""
        scope = self.scope
        for name, spec in self.spec.sounds.items():
            from rig.task.devices.sounds import SoundReader  # most protocols have no sounds

            self.states.sounds[name] = SoundReader(scope, self.box, name, spec).plan()
        for place, text in enumerate(self.spec.watch):
            with scope.at(("watch", place)):
                if (
                    read_event(scope, text, SENDING, levels=False).source.text
                    not in self.box.analog_channels
                ):
                    raise Mistake(f"'{text}' is always recorded; 'watch' is for analog thresholds")

    def _states(self) -> dict[str, StatePlan]:
        specs = {name: spec for name, spec in self.spec.states.items() if name != END}
        states = {name: self.states.state(name, spec) for name, spec in specs.items()}
        for state in states.values():
            for name, expr in state.records.items():
                # What a state records is known only as one of the values that can be recorded.
                self._found(name, expr.kind.unbounded(), (*state.where, "record", name))
        first = self.spec.first_state
        if first in states:
            return {first: states[first]} | states
        if first:
            self.states.lost_track = True
        if first and first not in self.scope.states:
            self.scope.report(("first_state",), f"unknown state '{first}'{suggest(first, states)}")
        return states

    def _measures(self) -> dict[str, Expr]:
        measures = {}
        for name, source in self.spec.measure.items():
            measures[name] = self.scope.expression(source, ("measure", name), MEASURING)
            if measures[name].constant and name in schema.Stop.model_fields:
                message = f"'{name}' measures nothing; as a stop rule, it belongs under 'stop'"
                self.scope.report(("measure", name), message)
            self._found(name, measures[name].kind, ("measure", name))
            self.scope.kinds[name] = measures[name].kind
            self.scope.drawn.add(name)
        return measures

    def _check_columns(self) -> None:
        taken = {*LEADING_COLUMNS, *TRAILING_COLUMNS}
        if self.box.file.feeders:
            taken.add(PELLETS_COLUMN)
        for name, kind in self.kinds.items():
            if (heading := column(name, kind)) in taken and name != "trial":
                message = f"trials.csv already has a column '{heading}'; choose another name"
                self.scope.report(self.places[name], message)
            taken.add(heading)

    def _free_drop(self, states: dict[str, StatePlan]) -> Expr | None:
        if self.spec.free_drop is not None:
            some = replace(VOLUME, low=0.01)
            return self.scope.expression(self.spec.free_drop, ("free_drop",), FIXED, some)
        amounts = (s.reward.amount for s in states.values() if s.reward and not s.reward.by_time)
        volumes = (end for amount in amounts for end in amount.kind.span or () if end)
        return next((constant(volume, "ul") for volume in volumes), None)
