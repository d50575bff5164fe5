"""Building one trial's state machine from a task and that trial's values.

To the author's states it adds the handover, free drops, pauses, a state for each extra byte of
a module message, and a one-cycle detour where a state leads to itself.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from rig.boards.bpod.encode import EncodedLayout
from rig.boards.machine import BACK, EXIT, Condition, Counter, Machine, State, Timer
from rig.errors import InputError
from rig.task.box import zero_message
from rig.task.expressions.scope import END, EventRef
from rig.task.expressions.values import Expr, ProtocolFault, Run, TrialValues, constant, keyed_draw
from rig.task.graph import all_ahead, most_to_come, reached_from
from rig.task.states import ENDLESS_PULSES, Reward, StatePlan, Switch, TimerPlan
from rig.task.task import HANDOVER, Task
from rig.task.valves import Opening, Valves
from rig.task.wiring import Wiring
from rig.yamlfile import Location

SYNC_PULSE_S = 0.025
_SYNC_DELAY_S = (0.01, 0.5)
_SYNC_INTERVAL_S = (0.5, 1.5)
_CONFIRMATIONS = 200  # soft code values from 1, clear of the driver's echo
_NO_LOOP = 0
_LOOP_FOR_EVER = 1


@dataclass(frozen=True, slots=True)
class Step:
    """What it means to the session when the board enters one state."""

    name: str  # the author's, or one that Rig adds, such as `drop/left`
    during: str  # the author's state that events count towards
    outputs: dict[str, int]  # the levels of all that is on, by the box's names
    role: Literal["own", "handover", "drop", "paused"] = "own"
    entered: str = ""  # the event that its entry counts as, if an expression asks for that
    records: tuple[tuple[str, Run], ...] = ()  # the values saved on entry, with their names
    opening: Opening | None = None  # the valve that is open for as long as it lasts
    takes_requests: bool = False  # whether the board listens for a free drop here
    decided: bool = False  # nothing after it can change the outcome
    to_come_ul: float = 0.0  # the most water on any path after it


@dataclass(frozen=True)
class Variant:
    """All the trials that differ from one another only in their times."""

    layout: EncodedLayout  # the machine in the board's bytes
    steps: list[Step]  # by the board's number for each state
    drawn_times: list[tuple[int, Callable[[TrialValues], int]]]  # by place in `layout.times`
    most_ul: float  # the most water on any path, free drops apart


@dataclass
class _Node:
    """A state of the board's machine while it is being built."""

    step: Step
    time: Expr = field(default=constant(0.0, "s"))
    transitions: dict[str, str] = field(default_factory=dict)
    sends: dict[str, int] = field(default_factory=dict)
    plan: StatePlan | None = None  # whose timers and counter it works


class VariantBuilder:
    """Builds the variant that one trial's values call for. Use a new builder for each."""

    def __init__(
        self, task: Task, wiring: Wiring, valves: Valves, sync_seed: int, frame: TrialValues
    ) -> None:
        self._task = task
        self._wiring = wiring
        self._valves = valves
        self._frame = frame
        self._sync_seed = sync_seed
        self._hardware = hardware = wiring.hardware
        self._nodes: dict[str, _Node] = {}
        latch = wiring.settings.latch
        self._conditions = [Condition(hardware.input_names[latch], hardware.pin_level(latch, 1))]
        self._always = self._levels(task.always)

    def build(self) -> Variant:
        """Encode the states that this trial can reach, with those that Rig adds.

        Raises `ProtocolFault` for a value that cannot be used, and `InputError` if the machine does
        not fit the board.
        """
        task = self._task
        frame = self._frame
        first = next(iter(task.states))
        branches = {n: [w.target.run(frame) for w in s.ways] for n, s in task.states.items()}
        reached = {first} | reached_from(branches, first)
        for name, plan in task.states.items():
            if name in reached:
                self._add_state(plan)
        handover = Step(HANDOVER, HANDOVER, self._always, "handover", takes_requests=True)
        self._nodes[HANDOVER] = _Node(handover, transitions={"Condition1": EXIT})
        self._mark_outcome()
        start = next(iter(self._nodes.values())).step
        self._add_requests()

        timers = [*task.timers.values(), *self._sync_timers()]
        machine = Machine(
            states=[self._state(number, node) for number, node in enumerate(self._nodes.values())],
            timers=[self._timer(timer) for timer in timers],
            counters=[Counter(self._event(each.event), 0) for each in task.counters.values()],
            conditions=self._conditions,
        )
        layout = EncodedLayout(machine, self._hardware)
        times = [
            *(node.time for node in self._nodes.values()),
            *(getattr(t, part) for part in ("duration", "delay", "interval") for t in timers),
        ]
        slots = [(each, self._in_cycles(each.run)) for each in times]
        slots += [(each.count, each.count.run) for each in task.counters.values()]
        layout.times = tuple(run(frame) if expr.constant else 0 for expr, run in slots)
        return Variant(
            layout=layout,
            steps=[node.step for node in self._nodes.values()],
            drawn_times=[(at, run) for at, (expr, run) in enumerate(slots) if not expr.constant],
            most_ul=start.to_come_ul + (start.opening.counts_ul if start.opening else 0),
        )

    def _in_cycles(self, run: Run) -> Callable[[TrialValues], int]:
        cycles_per_s = 1e6 / self._hardware.cycle_us
        return lambda frame: round(run(frame) * cycles_per_s)

    def _fault(self, where: Location, message: object) -> ProtocolFault:
        return ProtocolFault(self._task.document.problem(where, str(message)), self._frame)

    def _levels(self, switches: list[Switch]) -> dict[str, int]:
        """A later switch has the last word, so a state can turn off what is always on."""
        levels = {}
        for switch in switches:
            name = switch.name.run(self._frame) + switch.part
            level = switch.level.run(self._frame)
            dimmable = self._wiring.outputs[name].startswith("PWM")
            levels[name] = level and (max(round(255 * level), 1) if dimmable else 1)
        return {name: level for name, level in levels.items() if level}

    def _event(self, event: EventRef) -> str:
        source = event.source.run(self._frame)
        if event.level is None:
            return self._wiring.events[f"{source}.{event.verb}"]
        channel = self._wiring.channels[source]
        index = self._hardware.condition_inputs.index(channel)
        condition = Condition(channel, self._hardware.pin_level(index, event.level))
        if condition not in self._conditions:
            self._conditions.append(condition)
        return f"Condition{self._conditions.index(condition) + 1}"

    def _entry(self, name: str) -> str:
        """Where the board goes to enter one of the author's states."""
        if name == END:
            return HANDOVER
        several_bytes = any(len(each) > 1 for each in self._task.states[name].messages.values())
        return f"{name}/send1" if several_bytes else name

    def _target(self, plan: StatePlan, target: Expr) -> str:
        entry = self._entry(target.run(self._frame))
        return f"{entry}/again" if entry == plan.name else entry

    def _add_state(self, plan: StatePlan) -> None:
        """Add one of the author's states, with those that send its bytes and its detour."""
        name = plan.name
        frame = self._frame
        outputs = self._levels([*self._task.always, *plan.switches])
        passing = Step(name, during=name, outputs=outputs)
        *earlier_bytes, last_bytes = self._message_bytes(plan)
        for n, sends in enumerate(earlier_bytes, 1):
            following = f"{name}/send{n + 1}" if n < len(earlier_bytes) else name
            step = replace(passing, name=f"{name}/send{n}")
            self._nodes[step.name] = _Node(step, transitions={"Tup": following}, sends=sends)

        records = tuple((key, expr.run) for key, expr in plan.records.items())
        entered = f"{name}.entered" if f"{name}.entered" in self._task.watched else ""
        step = replace(passing, entered=entered, records=records, takes_requests=plan.interruptible)
        node = self._nodes[name] = _Node(step, sends=last_bytes, plan=plan)
        if plan.delay:
            node.time = plan.delay
        if plan.reward and plan.reward.condition.run(frame) and plan.reward.amount.run(frame):
            _open_valve(node, self._opening(plan.reward, plan.where))
        for way in plan.ways:
            # Two entries can name one event, when a port is drawn. The first one counts.
            event = self._event(way.event) if way.event else "Tup"
            node.transitions.setdefault(event, self._target(plan, way.target))
        if (again := f"{name}/again") in node.transitions.values():  # a board ignores its own name
            # The detour listens too: a counter is reached in the very cycle after its event.
            heard = {e: to for e, to in node.transitions.items() if to != again and e != "Tup"}
            heard = {event: to for event, to in heard.items() if not event.startswith("Condition")}
            self._nodes[again] = _Node(
                replace(passing, name=again), transitions=heard | {"Tup": name}
            )

    def _opening(self, reward: Reward, where: Location) -> Opening:
        port, amount = reward.port.run(self._frame), reward.amount.run(self._frame)
        try:
            return self._valves.for_amount(port, amount, by_time=reward.by_time)
        except InputError as error:
            raise self._fault((*where, "water"), error) from None

    def _message_bytes(self, plan: StatePlan) -> list[dict[str, int]]:
        """The library message that each module gets in each cycle, ending together."""
        length = max(map(len, plan.messages.values()), default=1)
        cycles: list[dict[str, int]] = [{} for _ in range(length)]
        zero = zero_message(self._hardware)
        for module, message in plan.messages.items():
            for sends, expr in zip(cycles[length - len(message) :], message, strict=True):
                if (byte := expr.run(self._frame)) >= zero:
                    where = (*plan.where, "send", module)
                    raise self._fault(where, f"byte {byte} is above this board's {zero - 1}")
                sends[self._wiring.channels[module]] = byte or zero
        return cycles

    def _mark_outcome(self) -> None:
        """A trial is decided by its records, or failing those by its water, or by its end."""
        nodes = self._nodes
        graph = {name: node.transitions.values() for name, node in nodes.items()}
        water = {name: n.step.opening.counts_ul for name, n in nodes.items() if n.step.opening}
        deciders = (
            {name for name, node in nodes.items() if node.step.records}
            or {name for name, node in nodes.items() if node.plan and node.plan.reward}
            or {HANDOVER}
        )
        ahead = all_ahead(graph)
        to_come = most_to_come(ahead, water)
        for name, node in nodes.items():
            decided = deciders.isdisjoint(ahead[name])
            node.step = replace(node.step, decided=decided, to_come_ul=to_come[name])

    def _add_requests(self) -> None:
        """Add the states for free drops and pauses, and the soft codes that lead to them."""
        wiring = self._wiring
        soft = wiring.soft_event
        drops = {soft(code): f"drop/{port}" for port, code in wiring.drops.items()}
        for name, node in list(self._nodes.items()):
            if node.step.takes_requests:
                node.transitions |= drops
            if node.step.takes_requests and name != HANDOVER:
                # Each has its own pause, since "back" from a drop would forget the way.
                step = Step(f"{name}/paused", "", self._always, "paused", takes_requests=True)
                node.transitions[soft(wiring.pause)] = step.name
                self._nodes[step.name] = _Node(
                    step, transitions={soft(wiring.resume): name} | drops
                )
        for port in wiring.drops:
            assert self._task.free_drop
            node = _Node(Step(f"drop/{port}", "", self._always, "drop"), transitions={"Tup": BACK})
            _open_valve(node, self._valves.for_volume(port, self._task.free_drop.value))
            self._nodes[node.step.name] = node

    def _state(self, number: int, node: _Node) -> State:
        wiring = self._wiring
        step, plan = node.step, node.plan
        outputs = {wiring.outputs[name]: level for name, level in step.outputs.items()} | node.sends
        if step.records or step.opening:
            # The board confirms these states, so a damaged event cannot fake a choice or a reward.
            outputs["SoftCode"] = 1 + number % _CONFIRMATIONS
        starts = [wiring.timers[name] for name in plan.start] if plan else []
        if number == 0 and self._task.box.file.sync:
            starts.append(len(wiring.timers) + 1)
        return State(
            step.name,
            transitions=node.transitions,
            outputs=outputs,
            trigger_timers=starts,
            cancel_timers=[wiring.timers[name] for name in plan.cancel] if plan else [],
            reset_counter=wiring.counters[plan.reset] if plan and plan.reset else 0,
        )

    def _timer(self, plan: TimerPlan) -> Timer:
        pulses: int = plan.pulses.run(self._frame)
        loop = pulses  # from 2 up, the board's loop mode is the number of pulses
        if pulses == ENDLESS_PULSES:
            loop = _LOOP_FOR_EVER
        elif pulses == 1:
            loop = _NO_LOOP
        if plan.switch is _SYNC:
            return Timer(0, channel=self._task.box.file.sync, off_value=0, loop=loop)
        for name, level in self._levels([plan.switch] if plan.switch else []).items():
            return Timer(
                0, channel=self._wiring.outputs[name], on_value=level, off_value=0, loop=loop
            )
        return Timer(0, loop=loop)

    def _sync_timers(self) -> list[TimerPlan]:
        """Each trial has its own delay and period, so no stretch of the train recurs."""
        seed = self._sync_seed

        def drawn(name: str, low: float, high: float) -> Expr:
            kind = constant(low, "s").kind
            return Expr(kind, lambda f: low + (high - low) * keyed_draw(seed, name, f.number))

        timer = TimerPlan(
            duration=constant(SYNC_PULSE_S, "s"),
            delay=drawn("sync.delay", *_SYNC_DELAY_S),
            interval=drawn("sync.rest", *_SYNC_INTERVAL_S),
            pulses=constant(ENDLESS_PULSES),
            switch=_SYNC,
        )
        return [timer] if self._task.box.file.sync else []


_SYNC = Switch(constant("sync"), part="", level=constant(1))


def _open_valve(node: _Node, opening: Opening) -> None:
    outputs = node.step.outputs | {f"{opening.port}.valve": 1}
    node.step = replace(node.step, opening=opening, outputs=outputs)
    node.time = constant(opening.open_time_s, "s")
