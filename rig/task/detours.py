"""States that one line of a protocol stands for: a grace, a count of several events, a bit code.

Each shows what the author's state shows. After a grace or a count, the animal comes back to
`NAME/back`, which does nothing anew. A timer keeps the state's own time through all of them.
"""

from msgspec import Struct
from msgspec.structs import replace

from rig.task.devices.cues import Cues
from rig.task.expressions.events import EventRef
from rig.task.expressions.values import NOTHING, Expr, Kind, constant
from rig.task.reading.box_parts import CYCLE_S
from rig.task.states import BitCode, CounterPlan, StatePlan, TimerPlan, Way
from rig.task.timers import own_event, plain_timer

_CLOCK = "state/time"  # and a number
_COUNTING_S = 4 * CYCLE_S  # until the counter has answered, so that no poke can hide its answer
# The verb of a way out: the event that says the same, and the level of being back.
_LEAVING = {"out": ("out", "occupied"), "fall": ("fall", "high")}
_LEAVING |= {"empty": _LEAVING["out"], "low": _LEAVING["fall"]}


class Detoured(Struct, frozen=True):
    """A protocol's states and timers, with those that its detours need."""

    states: dict[str, StatePlan]
    timers: dict[str, TimerPlan]


def with_detours(
    states: dict[str, StatePlan], timers: dict[str, TimerPlan], counters: dict[str, CounterPlan]
) -> Detoured:
    """Spell out each grace, and each wait for a counter of several events."""
    result = Detoured({}, dict(timers))
    for state in states.values():
        awaited = {way.event.source.text for way in state.ways if way.event}
        counted = {
            name: each for name, each in counters.items() if name in awaited and each.several
        }
        for each in _spelt_out(state, counted, result.timers):
            result.states[each.name] = each
    for counter in counters.values():
        if counter.several:
            result.timers[counter.event.source.text] = plain_timer(constant(CYCLE_S, "s"))
    return result


def _spelt_out(
    state: StatePlan, counted: dict[str, CounterPlan], timers: dict[str, TimerPlan]
) -> list[StatePlan]:
    if state.code and state.ways:
        return _coded(state, state.code)
    exits = [way for way in state.ways if way.is_graced]
    if not exits and not counted:
        return [state]
    back = f"{state.name}/back"
    start = state.start
    staying = [way for way in state.ways if not way.is_graced]
    onward = [way for way in staying if way.event]
    if state.delay:
        clock = _clock(state.delay, timers)
        start = [*start, clock]
        time_up = (way for way in staying if not way.event)
        onward += (_on(own_event(clock, "stopped", 0), way) for way in time_up)

    parts = []
    counting: list[Way] = []
    for name, counter in counted.items():
        key = f"{state.name}/{name}"
        where = ("counters", name, "event")
        done = _way_to(back, Way(where, "", NOTHING, [], None, _COUNTING_S, _COUNTING_S))
        counting += (
            _on(event, _way_to(key, replace(done, least_s=0.0))) for event in counter.several
        )
        left = [_way_to(f"{state.name}/grace", way) for way in exits]
        part = _part(state, key, [*onward, *left, done], constant(_COUNTING_S, "s"))
        parts.append(replace(part, start=[counter.event.source.text]))

    leaving = []
    leaving_again = []
    if exits:
        key = f"{state.name}/grace"
        grace = state.grace or constant(0.0, "s")
        returning = []
        for way in exits:
            assert way.event
            edge, level = _LEAVING[way.event.verb]
            # All are empty only if the first is, and the grace looks at the rest.
            if way.event.level is None or way is exits[0]:
                leaving.append(_way_to(key, way))
            again = EventRef(way.event.source, edge, None)
            leaving_again.append(_on(again, _way_to(key, way)))
            returning.append(_on(EventRef(way.event.source, level, 1), _way_to(back, way)))
        gone = replace(exits[0], event=None, is_graced=False, text=grace.text)
        gone = replace(gone, least_s=grace.span[0], most_s=grace.span[1])
        parts.append(_part(state, key, [*onward, *returning, gone], grace))

    returned = _part(state, back, [*onward, *leaving_again, *counting], None)
    return [
        replace(state, ways=[*staying, *leaving, *counting], start=start),
        *parts,
        replace(returned, interruptible=state.interruptible),
    ]


def _coded(state: StatePlan, code: BitCode) -> list[StatePlan]:
    """A pulse and a rest for each bit. Only their times differ, so all trials share a machine."""
    kind = Kind("number", "s", (code.pulse_s, 2 * code.pulse_s))

    def lasts(shift: int, long_if: int) -> Expr:
        run = code.value.run
        return Expr(kind, lambda f: code.pulse_s * (1 + ((run(f) >> shift & 1) == long_if)))

    steps = []
    for place in range(1, code.bits + 1):
        shift = code.bits - place
        steps.append((f"{state.name}/bit{place}", lasts(shift, 1), [*state.switches, code.switch]))
        steps.append((f"{state.name}/rest{place}", lasts(shift, 0), state.switches))
    last_way = replace(state.ways[-1], least_s=code.pulse_s, most_s=2 * code.pulse_s)
    ways = [*(_way_to(name, last_way) for name, _, _ in steps[1:]), last_way]
    first, *rest = (
        replace(_part(state, name, [way], time), switches=switches)
        for (name, time, switches), way in zip(steps, ways, strict=True)
    )
    return [replace(state, ways=first.ways, delay=first.delay, switches=first.switches), *rest]


def _clock(time: Expr, timers: dict[str, TimerPlan]) -> str:
    """The name of a timer that keeps this time. States that have the same time share one."""
    clocks = [name for name in timers if name.startswith(_CLOCK)]
    for name in clocks:
        if timers[name].duration.text == time.text:
            return name
    name = f"{_CLOCK}{len(clocks) + 1}"
    timers[name] = plain_timer(time)
    return name


def _on(event: EventRef, way: Way) -> Way:
    """The same way, taken on this event."""
    text = f"{event.source.text}.{event.verb}"
    return replace(way, event=event, text=text, most_s=0.0)


def _way_to(target: str, way: Way) -> Way:
    """The same way, leading to this state."""
    goal = replace(constant(target), text=target)
    return replace(way, target=goal, branches=[(target, "")], is_graced=False)


def _part(state: StatePlan, name: str, ways: list[Way], delay: Expr | None) -> StatePlan:
    """A state that shows what this one shows, and does nothing on entry."""
    return StatePlan(
        name=name,
        switches=state.switches,
        ways=ways,
        delay=delay,
        reward=None,
        food=None,
        cues=Cues(),
        records={},
        messages={},
        start=[],
        cancel=[],
        reset=None,
        interruptible=False,
        part_of=state.name,
    )
