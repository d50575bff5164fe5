"""A protocol's states, timers and counters, with every expression in them checked."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches

from rig.errors import suggest
from rig.task.box import Box
from rig.task.devices.cues import CueReader, Cues
from rig.task.devices.sounds import SoundPlan
from rig.task.expressions import operators, syntax
from rig.task.expressions.events import EventRef, read_event
from rig.task.expressions.scope import END, Scope
from rig.task.expressions.sights import RECORDING, SENDING, Sight
from rig.task.expressions.values import (
    ANY,
    CONDITION,
    COUNT,
    NOTHING,
    PROBABILITY,
    TIME,
    VOLUME,
    WORD,
    Expr,
    Kind,
    Mistake,
    Unknown,
    Want,
    constant,
    derived,
)
from rig.task.reading import schema
from rig.task.reading.salvage import LIKELY_SLIP
from rig.task.valves import LONGEST_OPENING_S, LONGEST_PUMPING_S
from rig.yamlfile import Location

MAX_MESSAGE_BYTES = 16
MAX_SWITCHES = 32
MAX_PELLETS = 20  # in one reward
ENDLESS_PULSES = 0  # what `pulses: forever` is read as
_BYTE = Want("number", low=0, high=255, whole=True)
_PULSE = replace(TIME, low=0.0001)
_OPENING = replace(TIME, high=LONGEST_OPENING_S)
_PUMPING = replace(TIME, high=LONGEST_PUMPING_S)
_PELLETS = Want("number", low=0, high=MAX_PELLETS, whole=True)
_RATE = Want("number", "hz", low=1e-4)


@dataclass(frozen=True)
class Switch:
    """A light or an output that a state, a timer or `always` sets to a level."""

    name: Expr  # gives the name of a port or an output
    part: str  # `.light` after a port's name, or nothing after an output's
    level: Expr  # 0 to 1

    def is_same(self, other: "Switch") -> bool:
        """Whether both are written for the same light or output, whatever their levels."""
        return (self.name.text, self.part) == (other.name.text, other.part)


@dataclass(frozen=True)
class Way:
    """A way out of a state. With no event, it is taken when the state's time is up."""

    where: Location  # its entry under `on`, `after` or `then`
    text: str  # the event or the time, as written
    target: Expr  # gives the next state's name, or `end`
    branches: list[tuple[str, str]]  # each state that it can lead to, and on what condition
    event: EventRef | None = None
    least_s: float = 0.0  # the shortest stay before a way with no event is taken
    most_s: float | None = 0.0  # None after a volume of water, whose time is the valve's affair


@dataclass(frozen=True)
class Reward:
    """The water that a state gives, from its `water` entry."""

    port: Expr  # gives the port's name
    amount: Expr  # in µL, or in seconds if `by_time`; at 0 the valve stays shut
    by_time: bool  # whether the author gave an open time in place of a volume
    condition: Expr  # the water is given only in trials where this holds


@dataclass(frozen=True)
class StatePlan:
    """One of the author's states, before a trial's values are put into its expressions."""

    name: str
    switches: list[Switch]  # set for as long as the state lasts
    ways: list[Way]  # those under `on` first
    delay: Expr | None  # with no delay and no reward, the state's time is one cycle
    reward: Reward | None
    food: Reward | None  # its port is a feeder, and its amount a number of pellets
    cues: Cues  # for devices, on entry
    records: dict[str, Expr]  # values saved on entry, by name
    messages: dict[str, list[Expr]]  # the bytes that each module is sent on entry
    start: list[str]  # timers started on entry
    cancel: list[str]  # timers cancelled on entry
    reset: str | None  # the counter set to zero on entry
    interruptible: bool  # whether a free drop or a pause may happen here

    @property
    def payment(self) -> Reward | None:
        """Its water or its food, for the rules that hold for both."""
        return self.reward or self.food

    @property
    def payment_key(self) -> str:
        """The key that its payment is written under."""
        return "food" if self.food else "water"

    @property
    def where(self) -> Location:
        """The state's place in the protocol, for reporting a mistake at its line."""
        return ("states", self.name)


@dataclass(frozen=True)
class TimerPlan:
    """A timer or pulse train that runs across states, before a trial's values are put in."""

    duration: Expr  # of each pulse
    delay: Expr  # from being started to the first pulse
    interval: Expr  # from the end of one pulse to the start of the next
    pulses: Expr  # how many, or `ENDLESS_PULSES`
    switch: Switch | None  # what is on during each pulse

    @property
    def is_plain(self) -> bool:
        """Whether it is on from being started until it is done."""
        return self.pulses.span == (1, 1) and self.delay.span == (0, 0)


@dataclass(frozen=True)
class CounterPlan:
    """A count of one event across states, which raises `NAME.reached` when it is full."""

    event: EventRef
    count: Expr  # how many events it takes


class StateReader:
    """Makes plans from a protocol's entries for states, timers and counters.

    A mistake is reported to the scope and reading goes on. The reader notes what each mistake
    leaves in doubt, so that later checks do not report its consequences too.
    """

    def __init__(self, scope: Scope, box: Box) -> None:
        self.shape: list[Expr] = []  # all that decides a trial's machine, apart from its times
        # What mistakes that are already reported leave in doubt.
        self.maybe_reached: set[str] = set()
        self.muddled: set[str] = set()  # states with keys that do not go together
        self.lost_track = False  # whether any state at all may be reached
        self.unsure = False  # whether some event, time or timer is unknown
        self._scope = scope
        self._box = box.file
        self._water_ports = box.water_ports
        self.sounds: dict[str, SoundPlan] = {}  # to be filled in before any state is read
        self._cues = CueReader(scope, box, self.sounds)

    def _shaping(self, source: object, where: Location, want: Want) -> Expr:
        """Read an expression on which the trial's machine depends."""
        self.shape.append(self._scope.expression(source, where, SENDING, want))
        return self.shape[-1]

    def _timing(self, source: object, where: Location, want: Want) -> Expr:
        """Read a time or a count, which can change without a new machine."""
        expr = self._scope.expression(source, where, SENDING, want)
        self.unsure |= expr.kind == ANY
        return expr

    def _named(self, source: object, where: Location, role: str, known: list[str]) -> Expr:
        with self._scope.at(where):
            expr = self._scope.named(source, SENDING, role, known)
            self.shape.append(self._scope.guarded(expr, where))
            return self.shape[-1]
        return NOTHING

    def _listed(self, names: list[str], where: Location, role: str) -> list[str]:
        """Those of the names that have this role. The others are reported."""
        known = [name for name, its_role in self._scope.sources.items() if its_role == role]
        for name in names:
            if name not in known:
                home = "the box file names" if role == "module" else "the protocol has"
                hint = suggest(name, known) if known else f"; {home} no {role}s"
                self._scope.mistake(where, Unknown(role, name, hint))
                self.unsure = True
        return [name for name in names if name in known]

    def _event(self, text: str, where: Location, *, levels: bool) -> EventRef:
        with self._scope.at(where):
            event = read_event(self._scope, text, SENDING, levels=levels)
            self.shape.append(self._scope.guarded(event.source, where))
            self.unsure |= event.source.kind == ANY
            return event
        self.unsure = True
        return EventRef(NOTHING, "", None)

    def switches(
        self, spec: schema.OutputsEntry | schema.TimerEntry, where: Location
    ) -> list[Switch]:
        """Read the `light` and `output` keys of a state, a timer or `always`."""
        switches: list[Switch] = []
        for key, role, known, part in (
            ("light", "port", self._box.ports, ".light"),
            ("output", "output", self._box.outputs, ""),
        ):
            for name, level, place in _levels(getattr(spec, key), (*where, key)):
                if len(switches) == MAX_SWITCHES:
                    self._scope.report(place, f"at most {MAX_SWITCHES} things can be switched here")
                    break
                named = self._named(name, place, role, list(known))
                switches.append(Switch(named, part, self._shaping(level, place, PROBABILITY)))
                self._check_dimming(switches[-1], place)
                if named.text and sum(map(switches[-1].is_same, switches)) > 1:
                    self._scope.report(place, f"'{named.text}' is listed twice")
        return switches

    def _check_dimming(self, switch: Switch, where: Location) -> None:
        level = switch.level
        may_dim = level.kind.shape == "number" and level.span not in ((0, 0), (1, 1))
        if switch.part or not may_dim:  # a port's light can always be dimmed
            return
        for name in sorted(switch.name.kind.words):
            if "PWM" not in self._box.outputs[name].channel:
                self._scope.report(where, f"'{name}' is either on or off; give it true or false")

    def messages(
        self, given: dict[str, object], where: Location, sight: Sight
    ) -> dict[str, list[Expr]]:
        """Read a `send` entry into the bytes for each module."""
        messages = {}
        for module, source in given.items():
            place = (*where, module)
            items = source if isinstance(source, list) else [source]
            if not 1 <= len(items) <= MAX_MESSAGE_BYTES:
                self._scope.report(place, f"a message has 1 to {MAX_MESSAGE_BYTES} bytes")
            elif self._listed([module], place, "module"):
                messages[module] = [
                    self._scope.expression(item, (*place, n), sight, _BYTE)
                    for n, item in enumerate(items)
                ]
                self.shape += messages[module]
        return messages

    def _way(self, source: object, where: Location, text: str) -> Way:
        scope = self._scope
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
        scope = self._scope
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
            self._scope.report((*where, "port"), message)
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

    def state(self, name: str, spec: schema.StateEntry) -> StatePlan:
        """Read one entry under `states`."""
        scope = self._scope
        where = ("states", name)
        for key, message in _conflicts(spec):
            scope.report((*where, key), message)
            self.muddled.add(name)
        reward = self._reward(spec.water, (*where, "water")) if spec.water else None
        food = self._food(spec.food, (*where, "food")) if spec.food else None
        cues = self._cues.cues(spec, where)
        self.shape += cues.plays
        ways = []
        delay = None
        for text, target in spec.on.items():
            event = self._event(text, (*where, "on", text), levels=True)
            ways.append(replace(self._way(target, (*where, "on", text), text), event=event))
        if spec.then is not None:
            most_s = reward.amount.span[1] if reward and reward.by_time else None
            way = self._way(spec.then, (*where, "then"), "")
            ways.append(replace(way, most_s=most_s if reward or food else 0.0))
        for text, target in spec.after.items():
            delay = self._timing(text, (*where, "after", text), TIME)
            way = self._way(target, (*where, "after", text), delay.text)
            ways.append(replace(way, least_s=delay.span[0], most_s=delay.span[1]))
        reset = self._listed([spec.reset] if spec.reset else [], (*where, "reset"), "counter")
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
            start=self._listed(spec.start, (*where, "start"), "timer"),
            cancel=self._listed(spec.cancel, (*where, "cancel"), "timer"),
            reset=reset[0] if reset else None,
            interruptible=spec.interruptible,
        )

    def timer(self, name: str, spec: schema.TimerEntry) -> TimerPlan:
        """Read one entry under `timers`."""
        scope = self._scope
        where = ("timers", name)
        duration = self._timing(spec.duration, (*where, "duration"), _PULSE)
        pulses = constant(ENDLESS_PULSES)
        if spec.pulses != "forever":
            pulses = self._timing(spec.pulses, (*where, "pulses"), replace(COUNT, high=255))
            self.shape.append(pulses)
        interval = constant(0.0, "s")
        if spec.rate is not None:
            rate = self._timing(spec.rate, (*where, "rate"), _RATE)
            interval = self._interval(duration, rate, (*where, "rate"))
            if "pulses" not in spec.model_fields_set:
                scope.report((*where, "rate"), "a rate needs 'pulses': a number, or forever")
        elif spec.pulses != 1 and pulses.kind != ANY:
            scope.report((*where, "pulses"), "a train of pulses needs a rate, such as 20 Hz")
            self.unsure = True
        switches = self.switches(spec, where)
        if len(switches) > 1:
            scope.report(where, "a timer drives one light or one output")
        delay = self._timing(spec.delay, (*where, "delay"), TIME)
        return TimerPlan(duration, delay, interval, pulses, switches[0] if switches else None)

    def _interval(self, duration: Expr, rate: Expr, where: Location) -> Expr:
        with self._scope.at(where):
            if ANY in (duration.kind, rate.kind):
                return NOTHING

            def rest_s(rate_hz: float, duration_s: float) -> float:
                if (seconds := round(1 / rate_hz - duration_s, 9)) < _PULSE.low:
                    raise Mistake(f"at '{rate.text}', pulses of '{duration.text}' run together")
                return seconds

            span = None
            if rate.kind.span and duration.kind.span:
                longest = 1 / rate.span[0] - duration.span[0]
                one_drawn = rate.constant or duration.constant  # so that both ends really occur
                span = (rest_s(rate.span[1], duration.span[1]) if one_drawn else 0, longest)
            kind = Kind("number", "s", span)
            rest = derived(kind, lambda f: rest_s(rate.run(f), duration.run(f)), rate, duration)
            return self._scope.guarded(rest, where)
        self.unsure = True
        return NOTHING

    def counter(self, name: str, spec: schema.CounterEntry) -> CounterPlan:
        """Read one entry under `counters`."""
        where = ("counters", name)
        event = self._event(spec.event, (*where, "event"), levels=False)
        if event.verb == "reached":
            self._scope.report((*where, "event"), "a counter cannot count another counter")
        return CounterPlan(event, self._timing(spec.count, (*where, "count"), COUNT))


def _levels(given: object, where: Location) -> Iterator[tuple[object, object, Location]]:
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
    if spec.interruptible:
        for key in ("after", "then", "water", "food", "record", "send", "start", "reset"):
            if getattr(spec, key):
                why = "an interruptible state starts again after a free drop or a pause"
                advice = "move that to a state of its own"
                yield "interruptible", f"{why}, so it cannot have '{key}'; {advice}"
                break
