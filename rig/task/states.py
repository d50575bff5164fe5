"""A protocol's states, timers and counters, with every expression in them checked."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches

from rig.errors import suggest
from rig.task import operators, schema, syntax
from rig.task.box import Box
from rig.task.scope import RECORDING, SENDING, EventRef, Scope, Sight
from rig.task.values import (
    CONDITION,
    COUNT,
    NOTHING,
    PROBABILITY,
    TIME,
    VOLUME,
    Expr,
    Mistake,
    Want,
    constant,
    derived,
)
from rig.task.valves import LONGEST_OPENING_S
from rig.yamlfile import Location

END = "end"
MAX_MESSAGE_BYTES = 16
_BYTE = Want("number", low=0, high=255, whole=True)
_PULSE = replace(TIME, low=0.0001)


@dataclass(frozen=True)
class Switch:
    """A light or an output that is on."""

    name: Expr
    part: str  # `.light` after a port's name, or nothing after an output's
    level: Expr  # 0 to 1


@dataclass(frozen=True)
class Transition:
    event: EventRef
    text: str
    target: Expr


@dataclass(frozen=True)
class Reward:
    port: Expr
    amount: Expr
    by_time: bool
    condition: Expr


@dataclass(frozen=True)
class StatePlan:
    name: str
    switches: list[Switch]
    on: list[Transition]
    delay: Expr | None  # with no delay and no reward, `following` comes after one cycle
    following: Expr | None
    reward: Reward | None
    records: dict[str, Expr]
    messages: dict[str, list[Expr]]
    start: list[str]
    cancel: list[str]
    reset: str | None
    interruptible: bool

    @property
    def targets(self) -> list[Expr]:
        return [each.target for each in self.on] + ([self.following] if self.following else [])

    @property
    def where(self) -> Location:
        return ("states", self.name)


@dataclass(frozen=True)
class TimerPlan:
    duration: Expr
    delay: Expr
    interval: Expr  # from the end of one pulse to the start of the next
    pulses: Expr  # 0 for ever
    switch: Switch | None


@dataclass(frozen=True)
class CounterPlan:
    event: EventRef
    count: Expr


class StateReader:
    def __init__(self, scope: Scope, box: Box) -> None:
        self.shape: list[Expr] = []  # all that decides a trial's machine, apart from its times
        self.guessed = False  # whether some target is unknown, so that paths cannot be judged
        self._scope = scope
        self._box = box.file

    def _shaping(self, source: object, where: Location, want: Want) -> Expr:
        self.shape.append(self._scope.expression(source, where, SENDING, want))
        return self.shape[-1]

    def _named(self, source: object, where: Location, role: str, known: list[str]) -> Expr:
        with self._scope.at(where):
            expr = self._scope.named(source, SENDING, role, known)
            self.shape.append(self._scope.guarded(expr, where))
            return self.shape[-1]
        return NOTHING

    def _listed(self, names: list[str], where: Location, role: str) -> list[str]:
        known = [name for name, its_role in self._scope.sources.items() if its_role == role]
        for name in names:
            if name not in known:
                self._scope.report(where, f"unknown {role} '{name}'{suggest(name, known)}")
        return [name for name in names if name in known]

    def _event(self, text: str, where: Location, *, levels: bool) -> EventRef:
        with self._scope.at(where):
            event = self._scope.event(text, SENDING, levels=levels)
            self.shape.append(self._scope.guarded(event.source, where))
            return event
        return EventRef(NOTHING, "", None)

    def switches(self, spec: schema.Outputs | schema.Timer, where: Location) -> list[Switch]:
        return [
            Switch(
                self._named(name, place, role, list(known)),
                part,
                self._shaping(level, place, PROBABILITY),
            )
            for key, role, known, part in (
                ("light", "port", self._box.ports, ".light"),
                ("output", "output", self._box.outputs, ""),
            )
            for name, level, place in _levels(getattr(spec, key), (*where, key))
        ]

    def messages(
        self, given: dict[str, object], where: Location, sight: Sight
    ) -> dict[str, list[Expr]]:
        messages = {}
        for module, source in given.items():
            place, items = (*where, module), source if isinstance(source, list) else [source]
            if not 1 <= len(items) <= MAX_MESSAGE_BYTES:
                self._scope.report(place, f"a message has 1 to {MAX_MESSAGE_BYTES} bytes")
            elif self._listed([module], place, "module"):
                messages[module] = [
                    self._scope.expression(item, (*place, n), sight, _BYTE)
                    for n, item in enumerate(items)
                ]
                self.shape += messages[module]
        return messages

    def _target(self, source: object, where: Location) -> Expr:
        def branch(node: ast.expr) -> Expr:
            if isinstance(node, ast.IfExp):
                test = self._scope.wanted(node.test, SENDING, CONDITION)
                # A branch that these parameters rule out is checked all the same.
                test = replace(test, constant=False)
                return operators.conditional(test, branch(node.body), branch(node.orelse))
            name, known = syntax.text_of(node), [*sorted(self._scope.states), END]
            if name not in known:
                self._scope.report(where, f"unknown state '{name}'{suggest(name, known)}")
                likely = get_close_matches(name.lower(), known, n=1)
                self.guessed |= not likely
                name = (*likely, END)[0]
            return constant(name)

        with self._scope.at(where):
            tree = syntax.tree_of(source)
            target = replace(branch(tree), text=ast.unparse(tree))
            self.shape.append(self._scope.guarded(target, where))
            return self.shape[-1]
        self.guessed = True
        return constant(END)

    def _reward(self, spec: schema.Water, where: Location) -> Reward:
        by_time = spec.time is not None
        key, want = (
            ("time", replace(TIME, high=LONGEST_OPENING_S)) if by_time else ("volume", VOLUME)
        )
        return Reward(
            self._named(spec.port, (*where, "port"), "port", list(self._box.ports)),
            self._shaping(getattr(spec, key), (*where, key), want),
            by_time,
            self._shaping(spec.if_, (*where, "if"), CONDITION),
        )

    def state(self, name: str, spec: schema.State) -> StatePlan:
        scope, where = self._scope, ("states", name)
        for key, message in _conflicts(spec):
            scope.report((*where, key), message)
        on = [
            Transition(
                self._event(text, (*where, "on", text), levels=True),
                text,
                self._target(target, (*where, "on", text)),
            )
            for text, target in spec.on.items()
        ]
        delay = following = None
        if spec.then is not None:
            following = self._target(spec.then, (*where, "then"))
        for text, target in spec.after.items():
            delay = scope.expression(text, (*where, "after", text), SENDING, TIME)
            following = self._target(target, (*where, "after", text))
        reset = self._listed([spec.reset] if spec.reset else [], (*where, "reset"), "counter")
        return StatePlan(
            name,
            self.switches(spec, where),
            on,
            delay,
            following,
            self._reward(spec.water, (*where, "water")) if spec.water else None,
            {
                key: scope.expression(source, (*where, "record", key), RECORDING)
                for key, source in spec.record.items()
            },
            self.messages(spec.send, (*where, "send"), SENDING),
            self._listed(spec.start, (*where, "start"), "timer"),
            self._listed(spec.cancel, (*where, "cancel"), "timer"),
            reset[0] if reset else None,
            spec.interruptible,
        )

    def timer(self, name: str, spec: schema.Timer) -> TimerPlan:
        scope, where = self._scope, ("timers", name)
        duration = scope.expression(spec.duration, (*where, "duration"), SENDING, _PULSE)
        pulses = constant(0)
        if spec.pulses != "forever":
            pulses = self._shaping(spec.pulses, (*where, "pulses"), replace(COUNT, high=255))
        interval = constant(0.0, "s")
        if spec.rate is not None:
            rate = scope.expression(
                spec.rate, (*where, "rate"), SENDING, Want("number", "hz", 1e-4)
            )
            interval = self._interval(duration, rate, (*where, "rate"))
        elif spec.pulses != 1:
            scope.report((*where, "pulses"), "a train of pulses needs a rate, such as 20 Hz")
        switches = self.switches(spec, where)
        if len(switches) > 1:
            scope.report(where, "a timer drives one light or one output")
        delay = scope.expression(spec.delay, (*where, "delay"), SENDING, TIME)
        return TimerPlan(duration, delay, interval, pulses, switches[0] if switches else None)

    def _interval(self, duration: Expr, rate: Expr, where: Location) -> Expr:
        with self._scope.at(where):
            period = operators.arithmetic(ast.Div(), constant(1), rate)
            rest = operators.arithmetic(ast.Sub(), period, duration)

            def positive(seconds: float) -> float:
                if seconds < _PULSE.low:
                    raise Mistake(f"at '{rate.text}', pulses of '{duration.text}' run together")
                return seconds

            checked = derived(rest.kind, lambda f: positive(rest.run(f)), rest)
            return self._scope.guarded(checked, where)
        return NOTHING

    def counter(self, name: str, spec: schema.Counter) -> CounterPlan:
        where = ("counters", name)
        event = self._event(spec.event, (*where, "event"), levels=False)
        if event.verb == "reached":
            self._scope.report((*where, "event"), "a counter cannot count another counter")
        return CounterPlan(
            event, self._scope.expression(spec.count, (*where, "count"), SENDING, COUNT)
        )


def _levels(given: object, where: Location) -> Iterator[tuple[object, object, Location]]:
    """`left`, `[left, right]` and `{left: 50 %}` as (name, level, place)."""
    if isinstance(given, dict):
        yield from ((name, level, (*where, name)) for name, level in given.items())
    elif isinstance(given, list):
        yield from ((name, 1, (*where, n)) for n, name in enumerate(given))
    elif given is not None:
        yield given, 1, where


def _conflicts(spec: schema.State) -> Iterator[tuple[str, str]]:
    if spec.water:
        for key in ("on", "after"):
            if getattr(spec, key):
                yield (
                    key,
                    f"a state with water lasts while the valve is open; use 'then', not '{key}'",
                )
    elif spec.then is not None and (spec.on or spec.after):
        yield "then", "'then' moves on at once, so it cannot go with 'on' or 'after'"
    if spec.interruptible:
        for key in ("after", "then", "water", "record", "send", "start", "reset"):
            if getattr(spec, key):
                yield (
                    "interruptible",
                    (
                        f"an interruptible state starts again after a free drop or a pause, so it "
                        f"cannot have '{key}'; move that to a state of its own"
                    ),
                )
