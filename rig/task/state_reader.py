"""Reading a protocol's states into plans, with each mistake reported at its line."""

import ast
import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import TYPE_CHECKING

from msgspec.structs import replace

from rig.errors import suggest
from rig.task.box import Box
from rig.task.devices.cues import CueReader
from rig.task.expressions import operators, syntax
from rig.task.expressions.events import EventRef, read_events
from rig.task.expressions.scope import END, Scope
from rig.task.expressions.sights import FIXED, RECORDING, SENDING, Sight
from rig.task.expressions.values import (
    ANY,
    CONDITION,
    NOTHING,
    PROBABILITY,
    TIME,
    VOLUME,
    WORD,
    Expr,
    Mistake,
    Unknown,
    Want,
    constant,
)
from rig.task.reading import schema
from rig.task.reading.salvage import LIKELY_SLIP
from rig.task.states import MAX_PELLETS, BitCode, Reward, StatePlan, Switch, Way
from rig.task.valves import LONGEST_OPENING_S, LONGEST_PUMPING_S
from rig.yamlfile import Location

if TYPE_CHECKING:
    from rig.task.devices.sounds import SoundPlan

MAX_MESSAGE_BYTES = 16
MAX_SWITCHES = 32
_BYTE = Want("number", low=0, high=255, whole=True)
_OPENING = replace(TIME, high=LONGEST_OPENING_S)
_PUMPING = replace(TIME, high=LONGEST_PUMPING_S)
_CODE_PULSE = replace(TIME, low=0.0002, high=1)
_PELLETS = Want("number", low=0, high=MAX_PELLETS, whole=True)
_Level = tuple[object, object, Location]  # a name, its level, and where they are written
_EXITS = ("out", "empty", "fall", "low")


class StateReader:
    """Makes plans from a protocol's entries for states, timers and counters.

    A mistake is reported to the scope and reading goes on. The reader notes what each mistake
    leaves in doubt, so that later checks do not report its consequences too.
    """

    def __init__(self, scope: Scope, box: Box) -> None:
        self.shape: list[Expr] = []  # all that decides a trial's machine, apart from its times
        self.shape_owners: dict[int, str] = {}  # by place in `shape`, the state that asks for it
        # What mistakes that are already reported leave in doubt.
        self.maybe_reached: set[str] = set()
        self.muddled: set[str] = set()  # states with keys that do not go together
        self.lost_track = False  # whether any state at all may be reached
        self.unsure = False  # whether some event, time or timer is unknown
        self.scope = scope
        self._box = box.file
        self._water_ports = box.water_ports
        self.sounds: dict[str, SoundPlan] = {}  # to be filled in before any state is read
        self._cues = CueReader(scope, box, self.sounds)

    def _shaping(self, source: object, where: Location, want: Want) -> Expr:
        """Read an expression on which the trial's machine depends."""
        self.shape.append(self.scope.expression(source, where, SENDING, want))
        return self.shape[-1]

    def timing(self, source: object, where: Location, want: Want) -> Expr:
        """Read a time or a count, which can change without a new machine."""
        expr = self.scope.expression(source, where, SENDING, want)
        self.unsure |= expr.kind == ANY
        return expr

    def _named(self, source: object, where: Location, role: str, known: list[str]) -> Expr:
        with self.scope.at(where):
            expr = self.scope.named(source, SENDING, role, known)
            self.shape.append(self.scope.guarded(expr, where))
            return self.shape[-1]
        return NOTHING

    def listed(self, names: list[str], where: Location, role: str) -> list[str]:
        """Those of the names that have this role. The others are reported."""
        known = [name for name, its_role in self.scope.sources.items() if its_role == role]
        for name in names:
            if name not in known:
                home = "the box file names" if role == "module" else "the protocol has"
                hint = suggest(name, known) if known else f"; {home} no {role}s"
                self.scope.mistake(where, Unknown(role, name, hint))
                self.unsure = True
        return [name for name in names if name in known]

    def events(self, text: str, where: Location, *, levels: bool) -> list[EventRef]:
        """Read an event, which for a group is one for each of its members."""
        with self.scope.at(where):
            events = read_events(self.scope, text, SENDING, levels=levels)
            self.shape += (self.scope.guarded(event.source, where) for event in events)
            self.unsure |= any(event.source.kind == ANY for event in events)
            if events:
                return events
        self.unsure = True
        return [EventRef(NOTHING, "", None)]

    def switches(
        self, spec: schema.OutputsEntry | schema.TimerEntry, where: Location
    ) -> list[Switch]:
        """Read the `light` and `output` keys of a state, a timer or `always`."""
        switches: list[Switch] = []
        for key, role, known, part in (
            ("light", "port", self._box.ports, ".light"),
            ("output", "output", self._box.outputs, ""),
        ):
            for name, level, place in self._members(_levels(getattr(spec, key), (*where, key))):
                if len(switches) == MAX_SWITCHES:
                    self.scope.report(place, f"at most {MAX_SWITCHES} things can be switched here")
                    break
                named = self._named(name, place, role, list(known))
                switches.append(Switch(named, part, self._shaping(level, place, PROBABILITY)))
                self._check_dimming(switches[-1], place)
                if named.text and sum(map(switches[-1].is_same, switches)) > 1:
                    self.scope.report(place, f"'{named.text}' is listed twice")
        return switches

    def _members(self, levels: Iterator[_Level]) -> Iterator[_Level]:
        """The same, with each group's members in its place."""
        for name, level, place in levels:
            if isinstance(name, str) and name in self.scope.groups:
                self.scope.note_use(name)
                yield from ((member, level, place) for member in self.scope.groups[name])
            else:
                yield name, level, place

    def _check_dimming(self, switch: Switch, where: Location) -> None:
        level = switch.level
        may_dim = level.kind.shape == "number" and level.span not in ((0, 0), (1, 1))
        if switch.part or not may_dim:  # a port's light can always be dimmed
            return
        for name in sorted(switch.name.kind.words):
            if "PWM" not in self._box.outputs[name].channel:
                self.scope.report(where, f"'{name}' is either on or off; give it true or false")

    def messages(
        self, given: dict[str, object], where: Location, sight: Sight
    ) -> dict[str, list[Expr]]:
        """Read a `send` entry into the bytes for each module."""
        messages = {}
        for module, source in given.items():
            place = (*where, module)
            given_items = source if isinstance(source, list) else [source]
            items = [(n, b) for n, item in enumerate(given_items) for b in self._bytes(item)]
            if not 1 <= len(items) <= MAX_MESSAGE_BYTES:
                self.scope.report(place, f"a message has 1 to {MAX_MESSAGE_BYTES} bytes")
            elif self.listed([module], place, "module"):
                messages[module] = [
                    self.scope.expression(item, (*place, n), sight, _BYTE) for n, item in items
                ]
                self.shape += messages[module]
        return messages

    def _bytes(self, item: object) -> list[object]:
        """Text in quotes, or a lone letter that names nothing, stands for its ASCII codes."""
        if isinstance(item, str) and item.isascii():
            if re.fullmatch(r"'[^']+'|\"[^\"]+\"", item):
                return list(item[1:-1].encode())
            if re.fullmatch("[A-Za-z]", item) and item not in self.scope.stages:
                return [ord(item)]
        return [item]

    def _ways_on(self, spec: schema.StateEntry, where: Location) -> list[Way]:
        """The ways under `on`. A group is empty only when all of it is, as under a grace."""
        ways = []
        graced = []
        for text, target in spec.on.items():
            events = self.events(text, (*where, "on", text), levels=True)
            way = self._way(target, (*where, "on", text), text)
            is_of_all = len(events) > 1 and events[0].level == 0
            if events[0].verb in _EXITS and (spec.grace is not None or is_of_all):
                way = replace(way, is_graced=True)
                graced.append(text)
            for event in events:
                own_text = f"{event.source.text}.{event.verb}" if len(events) > 1 else text
                ways.append(replace(way, event=event, text=own_text))
        if len(graced) > 1:
            hint = "put the ports in one group, or give each a state"
            message = f"a state can watch one exit, and this has {' and '.join(graced)}; {hint}"
            self.scope.report((*where, "on" if spec.grace is None else "grace"), message)
        elif spec.grace is not None and not graced and all(w.event and w.event.verb for w in ways):
            hint = "such as left.out or left.empty"
            self.scope.report((*where, "grace"), f"a grace needs an exit under 'on', {hint}")
        return ways

    def _way(self, source: object, where: Location, text: str) -> Way:
        scope = self.scope
        branches: list[tuple[str, str]] = []

        def branch(node: ast.expr, condition: str) -> Expr:
            if not isinstance(node, ast.IfExp):
                target = self._target(node, where)
                for word in sorted(target.kind.words):
                    named = "" if target.constant else f"if {syntax.text_of(node)} == {word}"
                    branches.append((word, f"{condition} {named}".strip()))
                return target
            # A branch that these parameters rule out is checked all the same.
            test = replace(scope.wanted(node.test, SENDING, CONDITION), constant=False)
            then = branch(node.body, f"{condition} if {test.text}".strip())
            plain = isinstance(node.test, ast.Name) and not condition
            otherwise = branch(node.orelse, f"if not {test.text}" if plain else "otherwise")
            return operators.conditional(test, then, otherwise)

        with scope.at(where):
            tree = syntax.tree_of(source)
            target = scope.guarded(replace(branch(tree, ""), text=ast.unparse(tree)), where)
            self.shape.append(target)
            return Way(where, text, target, branches)
        self.lost_track = True
        return Way(where, text, constant(END), [])

    def _target(self, node: ast.expr, where: Location) -> Expr:
        """A state's name, or a value that holds one. An unknown one is taken to end the trial."""
        scope = self.scope
        name = syntax.text_of(node)
        known = [*sorted(scope.states), END]
        if name in known:
            return constant(name)
        if name in scope.stages or not isinstance(node, ast.Name):
            target = scope.wanted(node, SENDING, WORD)
            for word in sorted(target.kind.words - set(known)):
                raise Mistake(f"'{name}' can be '{word}', which is not a state")
            self.lost_track |= target.kind == ANY
            return constant(END) if target.kind == ANY else replace(target, constant=False)
        scope.mistake(where, Unknown("state", name, suggest(name, known)))
        spellings = {each.casefold(): each for each in known}
        likely = get_close_matches(name.casefold(), spellings, 2, LIKELY_SLIP)
        self.maybe_reached.update(spellings[each] for each in likely)
        self.unsure = True
        return constant(END)

    def _reward(self, spec: schema.WaterEntry, where: Location) -> Reward:
        port = self._named(spec.port, (*where, "port"), "port", list(self._box.ports))
        for name in sorted(port.kind.words - self._water_ports.keys()):
            message = f"the box file says that the valve at '{name}' gives no water"
            self.scope.report((*where, "port"), message)
            port = NOTHING
        by_time = spec.time is not None
        is_pumped = port.kind.words and port.kind.words <= self._box.pumps.keys()
        key, want = "volume", VOLUME
        if by_time:
            key, want = "time", _PUMPING if is_pumped else _OPENING
        return Reward(
            port=port,
            amount=self._shaping(getattr(spec, key), (*where, key), want),
            by_time=by_time,
            condition=self._shaping(spec.if_, (*where, "if"), CONDITION),
        )

    def _food(self, spec: schema.FoodEntry, where: Location) -> Reward:
        return Reward(
            port=self._named(spec.feeder, (*where, "feeder"), "feeder", list(self._box.feeders)),
            amount=self._shaping(spec.pellets, (*where, "pellets"), _PELLETS),
            by_time=False,
            condition=self._shaping(spec.if_, (*where, "if"), CONDITION),
        )

    def _code(self, spec: schema.CodeEntry, where: Location) -> BitCode | None:
        output = self._named(spec.output, (*where, "output"), "output", list(self._box.outputs))
        fits = Want("number", low=0, high=2**spec.bits - 1, whole=True)
        value = self.timing(spec.value, (*where, "value"), fits)
        pulse = self.scope.expression(spec.pulse, (*where, "pulse"), FIXED, _CODE_PULSE)
        if not pulse.constant:
            self.unsure = True
            return None
        return BitCode(Switch(output, "", constant(1)), value, spec.bits, round(pulse.value, 4))

    def state(self, name: str, spec: schema.StateEntry) -> StatePlan:
        """Read one entry under `states`."""
        before = len(self.shape)
        plan = self._state(name, spec)
        self.shape_owners |= dict.fromkeys(range(before, len(self.shape)), name)
        return plan

    def _state(self, name: str, spec: schema.StateEntry) -> StatePlan:
        scope = self.scope
        where = ("states", name)
        for key, message in _conflicts(spec):
            scope.report((*where, key), message)
            self.muddled.add(name)
        reward = self._reward(spec.water, (*where, "water")) if spec.water else None
        food = self._food(spec.food, (*where, "food")) if spec.food else None
        cues = self._cues.cues(spec, where)
        self.shape += cues.plays
        ways = self._ways_on(spec, where)
        delay = grace = None
        if spec.grace is not None:
            grace = self.timing(spec.grace, (*where, "grace"), TIME)
        if spec.then is not None:
            most_s = reward.amount.span[1] if reward and reward.by_time else None
            way = self._way(spec.then, (*where, "then"), "")
            ways.append(replace(way, most_s=most_s if reward or food else 0.0))
        for text, target in spec.after.items():
            delay = self.timing(text, (*where, "after", text), TIME)
            way = self._way(target, (*where, "after", text), delay.text)
            ways.append(replace(way, least_s=delay.span[0], most_s=delay.span[1]))
        reset = self.listed([spec.reset] if spec.reset else [], (*where, "reset"), "counter")
        return StatePlan(
            name=name,
            switches=self.switches(spec, where),
            ways=ways,
            delay=delay,
            reward=reward,
            food=food,
            cues=cues,
            records={
                key: scope.expression(source, (*where, "record", key), RECORDING)
                for key, source in spec.record.items()
            },
            messages=self.messages(spec.send, (*where, "send"), SENDING),
            start=self.listed(spec.start, (*where, "start"), "timer"),
            cancel=self.listed(spec.cancel, (*where, "cancel"), "timer"),
            reset=reset[0] if reset else None,
            interruptible=spec.interruptible,
            grace=grace,
            code=self._code(spec.code, (*where, "code")) if spec.code else None,
        )


def _levels(given: object, where: Location) -> Iterator[_Level]:
    """`left`, `[left, right]` and `{left: 50 %}` as (name, level, place)."""
    if isinstance(given, dict):
        yield from ((name, level, (*where, name)) for name, level in given.items())
    elif isinstance(given, list):
        yield from ((name, 1, (*where, n)) for n, name in enumerate(given))
    elif given is not None:
        yield given, 1, where


def _conflicts(spec: schema.StateEntry) -> Iterator[tuple[str, str]]:
    """The keys of a state that cannot go with its others, each with what to tell the author."""
    if spec.water and spec.food:
        yield "food", "a state gives water or food; give each a state of its own"
    if spec.water or spec.food:
        for key in ("on", "after"):
            if getattr(spec, key):
                why = "a state with water lasts while the valve is open"
                why = why if spec.water else "a state with food lasts while the feeder runs"
                yield key, f"{why}; use 'then', not '{key}'"
    elif spec.then is not None and (spec.on or spec.after):
        yield "then", "'then' moves on at once, so it cannot go with 'on' or 'after'"
    for key in ("on", "after", "water", "food") if spec.code else ():
        if getattr(spec, key):
            yield key, f"a state with a code lasts until that is sent; use 'then', not '{key}'"
    if spec.interruptible:
        for key in ("after", "then", "water", "food", "record", "send", "start", "reset", "grace"):
            if getattr(spec, key):
                why = "an interruptible state starts again after a free drop or a pause"
                advice = "move that to a state of its own"
                yield "interruptible", f"{why}, so it cannot have '{key}'; {advice}"
                break
