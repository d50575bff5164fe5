"""The events and levels that a protocol can name, such as `left.in` and `wheel.past(35 deg)`."""

import ast
import re
from typing import TYPE_CHECKING, Literal

from msgspec import Struct
from msgspec.structs import replace

from rig import units
from rig.errors import suggest
from rig.task.expressions import syntax
from rig.task.expressions.sights import SENDING, Sight
from rig.task.expressions.values import TIME, Expr, Mistake, Want, constant
from rig.yamlfile import Location

if TYPE_CHECKING:
    from rig.task.expressions.scope import Scope

EVENTS = {
    "port": ("in", "out"),
    "input": ("rise", "fall"),
    "timer": ("start", "end"),
    "counter": ("reached",),
    "device": (),  # each has its own, in `Scope.device_events`
    "wheel": (),
    "channel": (),
    "module": tuple(str(byte) for byte in range(1, 16)),
}
# verb: the logical level that it waits for
LEVELS = {
    "port": {"occupied": 1, "empty": 0},
    "input": {"high": 1, "low": 0},
    "timer": {"running": 1, "stopped": 0},
}
Test = Literal["past", "beyond", "still", "faster", "slower", "above", "below"]
# Events that take a value, and what that must be.
THRESHOLDS: dict[str, dict[Test, Want]] = {
    "wheel": {
        "past": Want("number", "deg"),
        "beyond": Want("number", "deg", low=0),
        "still": Want("number", "deg", low=0),
        "faster": Want("number", "deg/s", low=0),
        "slower": Want("number", "deg/s", low=0),
    },
    "channel": {"above": Want("number", "v"), "below": Want("number", "v")},
}


class EventRef(Struct, frozen=True):
    """An event or a level that a protocol names.

    `left.in`, or `lit.in` where the port differs from trial to trial.
    """

    source: Expr  # gives the name before the dot
    verb: str  # the word after the dot
    level: int | None  # for a level; None for an event


class ThresholdPlan(Struct, frozen=True):
    """An event such as `wheel.past(35 deg)`, before a trial's values are put into it."""

    source: str  # a wheel, or an analog channel
    test: Test
    value: Expr
    time: Expr  # for which a wheel must be `still`; otherwise 0
    where: Location  # of its first use

    @property
    def verb(self) -> str:
        """Its name after the dot."""
        given = (self.value, self.time) if self.test == "still" else (self.value,)
        return f"{self.test}({', '.join(each.text for each in given)})"

    @property
    def each_trial(self) -> bool:
        """Whether it uses a trial's values."""
        return not (self.value.constant and self.time.constant)

    @property
    def event(self) -> str:
        """Its whole name, as the tables have it."""
        return f"{self.source}.{self.verb}"


def read_events(scope: "Scope", text: str, sight: Sight, *, levels: bool) -> list[EventRef]:
    """Read an event, which for a group is one for each of its members."""
    name, _, verb = text.partition(".")
    if name in scope.groups and not verb:
        role = scope.sources.get(next(iter(scope.groups[name]), ""), "port")
        example = f"{name}.{EVENTS[role][0]}"
        raise Mistake(f"'{name}' is a group, and an event is needed, such as {example}")
    if name not in scope.groups:
        return [read_event(scope, text, sight, levels=levels)]
    scope.note_use(name)
    if outputs := [each for each in scope.groups[name] if each not in scope.sources]:
        raise Mistake(f"'{name}' holds the output '{outputs[0]}', and an output has no events")
    try:
        return [read_event(scope, f"{n}.{verb}", sight, levels=levels) for n in scope.groups[name]]
    except Mistake as mistake:
        raise Mistake(re.sub(rf"'\w+\.{re.escape(verb)}'", f"'{text}'", str(mistake))) from None


def read_event(scope: "Scope", text: str, sight: Sight, *, levels: bool) -> EventRef:
    """Read an event such as `left.in`, or with `levels` also a level such as `left.empty`."""
    name, _, verb = text.partition(".")
    if not re.fullmatch(syntax.NAME, name) or not verb:
        known = [f"{n}.{v}" for n, role in scope.sources.items() for v in EVENTS[role][:2]]
        raise Mistake(f"'{text}' is not an event, such as left.in{suggest(text, known)}")
    if scope.sources.get(name) in THRESHOLDS:
        return _threshold(scope, name, verb)
    source = scope.named(name, sight, "port, input, timer or counter", list(scope.sources))
    for word in source.kind.words:
        scope.note_use(word)
    level = None
    for word in sorted(source.kind.words, key=scope.sources.__getitem__):
        role = scope.sources[word]
        role_levels = LEVELS.get(role, {})
        if verb in role_levels and not levels:
            raise Mistake(f"'{text}' is a level, and an event is needed here")
        if verb not in (verbs := (*EVENTS[role], *scope.device_events.get(word, ()), *role_levels)):
            raise Mistake(f"a {role} has no event '{verb}'{suggest(verb, verbs)}")
        level = role_levels.get(verb)
    return EventRef(source, verb, level)


def _threshold(scope: "Scope", source: str, verb: str) -> EventRef:
    role = scope.sources[source]
    tests = THRESHOLDS[role]
    word = verb.partition("(")[0].strip()
    test = next((each for each in tests if each == word), None)
    if not test:
        raise Mistake(f"a {role} has no event '{word}'{suggest(word, tests)}")
    call = syntax.parse(verb)
    wants = [tests[test], TIME] if test == "still" else [tests[test]]
    if not isinstance(call, ast.Call) or len(call.args) != len(wants) or call.keywords:
        example = f"{source}.{test}({units.KINDS[tests[test].unit][2]})"
        example = f'"{source}.still(2 deg, 0.5 s)"' if test == "still" else example
        raise Mistake(f"write '{test}' like {example}")
    if role == "wheel" and scope.location[:3:2] != ("states", "on"):
        hint = "lead it to a state, and use STATE.entered"
        raise Mistake(f"the wheel is watched only by a state that waits for it; {hint}")
    value, *times = (
        scope.guarded(scope.wanted(node, SENDING, want), scope.location)
        for node, want in zip(call.args, wants, strict=True)
    )
    time = times[0] if times else constant(0.0, "s")
    plan = ThresholdPlan(source, test, value, time, scope.location)
    scope.thresholds.setdefault(plan.event, plan)
    return EventRef(replace(constant(source), text=source), plan.verb, None)
