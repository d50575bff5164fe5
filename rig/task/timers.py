"""Reading a protocol's timers and counters, which run across states."""

from msgspec.structs import replace

from rig.task.expressions.events import EventRef
from rig.task.expressions.values import (
    ANY,
    COUNT,
    NOTHING,
    TIME,
    Expr,
    Kind,
    Mistake,
    Want,
    constant,
    derived,
)
from rig.task.reading import schema
from rig.task.reading.box_parts import CYCLE_S
from rig.task.state_reader import StateReader
from rig.task.states import ENDLESS_PULSES, CounterPlan, Switch, TimerPlan
from rig.yamlfile import Location

_PULSE = replace(TIME, low=CYCLE_S)
_RATE = Want("number", "hz", low=1e-4)


def plain_timer(duration: Expr) -> TimerPlan:
    """A timer that only keeps a time."""
    at_once = constant(0.0, "s")
    return TimerPlan(_a_cycle_or_more(duration), at_once, at_once, constant(1), None)


def own_event(timer: str, verb: str, level: int | None = None) -> EventRef:
    """An event or a level of a timer that Rig adds."""
    return EventRef(replace(constant(timer), text=timer), verb, level)


def _a_cycle_or_more(duration: Expr) -> Expr:
    """As for a state, a time of 0 s takes one cycle."""
    if duration.kind == ANY or duration.span[0] >= CYCLE_S:
        return duration
    span = duration.kind.span and (CYCLE_S, max(duration.span[1], CYCLE_S))
    kind = replace(duration.kind, span=span)
    longer = derived(kind, lambda f: max(duration.run(f), CYCLE_S), duration)
    return replace(longer, text=duration.text)


def _off_at_zero(reader: StateReader, switch: Switch, duration: Expr) -> Switch:
    """A timer of 0 s switches nothing on."""
    if duration.kind == ANY or duration.span[0] >= CYCLE_S:
        return switch
    level = switch.level
    kind = Kind("number", span=(0, level.span[1]))
    level_or_off = derived(kind, lambda f: level.run(f) if duration.run(f) else 0, level, duration)
    reader.shape.append(level_or_off)
    return replace(switch, level=level_or_off)


def read_timer(reader: StateReader, name: str, spec: schema.TimerEntry) -> TimerPlan:
    """Read one entry under `timers`."""
    scope = reader.scope
    where = ("timers", name)
    duration = reader.timing(
        spec.duration, (*where, "duration"), TIME if spec.rate is None else _PULSE
    )
    pulses = constant(ENDLESS_PULSES)
    if spec.pulses != "forever":
        pulses = reader.timing(spec.pulses, (*where, "pulses"), replace(COUNT, high=255))
        reader.shape.append(pulses)
    interval = constant(0.0, "s")
    if spec.rate is not None:
        rate = reader.timing(spec.rate, (*where, "rate"), _RATE)
        interval = _interval(reader, duration, rate, (*where, "rate"))
        if "pulses" not in spec.model_fields_set:
            scope.report((*where, "rate"), "a rate needs 'pulses': a number, or forever")
    elif spec.pulses != 1 and pulses.kind != ANY:
        scope.report((*where, "pulses"), "a train of pulses needs a rate, such as 20 Hz")
        reader.unsure = True
    switches = reader.switches(spec, where)
    if len(switches) > 1:
        scope.report(where, "a timer drives one light or one output")
    delay = reader.timing(spec.delay, (*where, "delay"), TIME)
    switch = _off_at_zero(reader, switches[0], duration) if switches else None
    return TimerPlan(_a_cycle_or_more(duration), delay, interval, pulses, switch)


def _interval(reader: StateReader, duration: Expr, rate: Expr, where: Location) -> Expr:
    with reader.scope.at(where):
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
        return reader.scope.guarded(rest, where)
    reader.unsure = True
    return NOTHING


def read_counter(reader: StateReader, name: str, spec: schema.CounterEntry) -> CounterPlan:
    """Read one entry under `counters`."""
    where = ("counters", name, "event")
    events = [each for text in spec.event for each in reader.events(text, where, levels=False)]
    if any(event.verb == "reached" for event in events):
        reader.scope.report(where, "a counter cannot count another counter")
    count = reader.timing(spec.count, ("counters", name, "count"), COUNT)
    if len(events) == 1:
        return CounterPlan(events[0], count)
    if not events:
        reader.scope.report(where, "name an event to count, such as left.in")
    # A board's counter takes one event, so each of these sets off a timer, and that is counted.
    return CounterPlan(own_event(f"{name}/count", "end"), count, tuple(events))
