"""Building one trial's state machine from a task and that trial's values.

To the author's states it adds the handover, free drops and pauses. `sending` then adds a state for
each cycle of bytes that must go before a state, and a detour where a state leads to itself.
"""

from collections.abc import Callable, Iterable, Mapping

from msgspec.structs import replace

from rig.boards.bpod.encode import EncodedLayout
from rig.boards.machine import BACK, EXIT, Condition, Counter, Machine, Message, State, Timer
from rig.devices.needs import TrialNeeds
from rig.errors import InputError
from rig.task.box import zero_message
from rig.task.checks.paths import all_branches
from rig.task.compiling.sending import TIME_UP, with_sending
from rig.task.compiling.steps import Feeding, Node, Step, Variant
from rig.task.compiling.timers import LOOP_FOR_EVER, NO_LOOP, own_timer
from rig.task.equipment.actions import actions_of, pin_level
from rig.task.expressions.events import EventRef
from rig.task.expressions.scope import END
from rig.task.expressions.values import ProtocolFault, Run, TrialValues, constant
from rig.task.graph import all_ahead, most_to_come, reached_from
from rig.task.reading.box_parts import CYCLE_S, on_device
from rig.task.states import ENDLESS_PULSES, Reward, StatePlan, Switch, TimerPlan
from rig.task.task import HANDOVER, Task
from rig.task.valves import Opening, Valves
from rig.task.wiring import CAMERA, SYNC, Wiring, own_timers
from rig.yamlfile import Location

__all__ = ["Step", "Variant", "VariantBuilder"]

_CONFIRMATIONS = 200  # soft code values from 1, clear of the driver's echo
_BEGINNING = "/begin"  # the key of the first state as a trial enters it, if it can come again
_LAST_FRAME = f"{HANDOVER}/frame"
_CYCLES_TO_NEXT_TRIAL = 2  # one in the handover, and one between trials


class VariantBuilder:
    """Builds the variant that one trial's values call for. Use a new builder for each."""

    def __init__(
        self,
        task: Task,
        wiring: Wiring,
        valves: Valves,
        sync_seed: int,
        frame: TrialValues,
        needs: Mapping[str, TrialNeeds],
    ) -> None:
        self._task = task
        self._wiring = wiring
        self._valves = valves
        self._frame = frame
        self._needs = needs
        self._sync_seed = sync_seed
        self._hardware = hardware = wiring.hardware
        self._nodes: dict[str, Node] = {}
        self._brought: list[Message] = []
        latch = wiring.settings.latch
        self._conditions = [Condition(hardware.input_names[latch], hardware.pin_level(latch, 1))]
        self._always = self._levels(task.always)
        self._own_timers = own_timers(task)
        self._end = _LAST_FRAME if task.box.file.camera else HANDOVER
        self._device_events = {
            event: name
            for device, its_needs in needs.items()
            for event, name in wiring.device_events(device, its_needs).items()
        }

    def build(self) -> Variant:
        """Encode the states that this trial can reach, with those that Rig adds.

        Raises `ProtocolFault` for a value that cannot be used, and `InputError` if the machine does
        not fit the board.
        """
        self._add_states()
        self._add_requests()
        self._shorten_module_openings()
        wiring = self._wiring
        requests = (wiring.pause, wiring.resume, *wiring.drops.values())
        nodes = with_sending(
            self._nodes,
            unheard=frozenset(map(wiring.soft_event, requests)),
            listens=bool(self._task.box.module_ports),
        )
        self._mark_outcome(nodes)
        return self._encoded(nodes)

    def _encoded(self, nodes: Mapping[str, Node]) -> Variant:
        task = self._task
        handover_cycles = len(self._nodes[HANDOVER].bytes_before) + _CYCLES_TO_NEXT_TRIAL
        timers = [(plan, self._timer(plan)) for plan in task.timers.values()]
        timers += (
            own_timer(n, task.box, self._sync_seed, handover_cycles) for n in self._own_timers
        )
        machine = Machine(
            states=[self._state(n, key, node) for n, (key, node) in enumerate(nodes.items())],
            timers=[timer for _, timer in timers],
            counters=[Counter(self._events(each.event)[0], 0) for each in task.counters.values()],
            conditions=self._conditions,
            # Bringing any empties the libraries, so what the box had stored goes along.
            messages=[*self._brought, *self._wiring.settings.messages] if self._brought else [],
            uses_flex=any(kind.kind == "flex" for kind in task.box.devices.values()),
        )
        layout = EncodedLayout(machine, self._hardware)
        times = [
            *(node.time for node in nodes.values()),
            *(getattr(t, part) for part in ("duration", "delay", "interval") for t, _ in timers),
        ]
        slots = [(each, self._in_cycles(each.run)) for each in times]
        slots += [(each.count, each.count.run) for each in task.counters.values()]
        layout.times = tuple(run(self._frame) if expr.constant else 0 for expr, run in slots)
        start = next(iter(nodes.values())).step
        codes = self._hardware.event_codes
        return Variant(
            layout=layout,
            steps=[node.step for node in nodes.values()],
            drawn_times=[(at, run) for at, (expr, run) in enumerate(slots) if not expr.constant],
            most_ul=start.to_come_ul + (start.opening.counts_ul if start.opening else 0),
            most_pellets=start.to_come_pellets + (start.feeding.pellets if start.feeding else 0),
            device_events={codes[event]: name for event, name in self._device_events.items()},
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
            levels[name] = pin_level(self._wiring.outputs[name], switch.level.run(self._frame))
        return {name: level for name, level in levels.items() if level}

    def _events(self, event: EventRef) -> list[str]:
        """The board's events for one of the protocol's. A wheel can be `beyond` in two ways."""
        source = event.source.run(self._frame)
        name = f"{source}.{event.verb}"
        if name in self._wiring.events:
            return [self._wiring.events[name]]
        if event.level is None:
            found = [each for each, ours in self._device_events.items() if ours == name]
            if not found:
                raise InputError(f"it cannot report {name}")
            return found
        channel = self._wiring.channels[source]
        index = self._hardware.condition_inputs.index(channel)
        condition = Condition(channel, self._hardware.pin_level(index, event.level))
        if condition not in self._conditions:
            self._conditions.append(condition)
        return [f"Condition{self._conditions.index(condition) + 1}"]

    def _add_states(self) -> None:
        """Add the author's states that this trial can reach, and the handover."""
        task = self._task
        first = next(iter(task.states))
        ahead = reached_from(task.branches(self._frame), first)
        comes_again = first in ahead or task.states[first].interruptible
        begins_apart = comes_again and task.acts_at_start
        if begins_apart:
            self._add_state(_BEGINNING, task.states[first], begins_trial=True)
        for name, plan in task.states.items():
            if name == first or name in ahead:
                self._add_state(name, plan, begins_trial=name == first and not begins_apart)
        if self._end == _LAST_FRAME:
            # A trial's end stops every timer. Ending just after a pulse keeps the camera's beat.
            pulse_ends = f"GlobalTimer{self._wiring.timers[CAMERA]}_End"
            step = Step(_LAST_FRAME, HANDOVER, self._always)
            self._add(_LAST_FRAME, Node(step, transitions={pulse_ends: HANDOVER}))
        handover = Step(HANDOVER, HANDOVER, self._always, "handover", takes_requests=True)
        self._add(HANDOVER, Node(handover, transitions={"Condition1": EXIT}))

    def _add_state(self, key: str, plan: StatePlan, *, begins_trial: bool) -> None:
        frame = self._frame
        entered = f"{plan.name}.entered"
        step = Step(
            name=plan.name,
            during=plan.owner,
            outputs=self._levels([*self._task.always, *plan.switches]),
            entered=entered if entered in self._task.watched else "",
            records=tuple((name, expr.run) for name, expr in plan.records.items()),
            takes_requests=plan.interruptible,
            tells=tuple(
                (device, tuple((name, expr.run) for name, expr in told.items()))
                for device, told in plan.cues.tells.items()
            ),
        )
        node = Node(step, plan=plan)
        if plan.delay:
            node.time = plan.delay
        paid = plan.payment
        if paid and paid.condition.run(frame) and paid.amount.run(frame):
            if plan.food:
                self._feed(node, paid.port.run(frame), paid.amount.run(frame))
            elif self._is_too_little(paid):
                node.step = replace(node.step, withheld=paid.port.run(frame))
            else:
                self._open(node, self._opening(paid, plan.where))
        for way in plan.ways:
            target = way.target.run(frame)
            # Two entries can name one event, when a port is drawn. The first one counts.
            for event in self._events(way.event) if way.event else [TIME_UP]:
                node.transitions.setdefault(event, self._end if target == END else target)
        self._add(key, node, begins_trial=begins_trial)

    def _add(self, key: str, node: Node, *, begins_trial: bool = False) -> None:
        """Add a node, with what it sends to modules and devices."""
        plan = node.plan
        sounds = filter(None, (play.run(self._frame) for play in plan.cues.plays)) if plan else ()
        actions = actions_of(self._task, plan, node.step.outputs, sounds, begins_trial=begins_trial)
        node.step = replace(node.step, actions=actions)
        lines = self._plain_bytes(plan) if plan else {}
        library = self._wiring.library
        for device, port in self._task.box.module_ports.items():
            if device in actions:
                lines[f"Serial{port}"] = [
                    library.number_of(device, data, self._brought) if data else 0
                    for data in library.split(device, actions[device], self._needs[device])
                ]
        # All that the modules are sent ends together, as the state is entered.
        *node.bytes_before, node.sends = (
            {port: line[-back] for port, line in lines.items() if back <= len(line)}
            for back in range(max([1, *map(len, lines.values())]), 0, -1)
        )
        node.stale = frozenset(self._stale_events(node))
        self._nodes[key] = node

    def _stale_events(self, node: Node) -> Iterable[str]:
        """Events from before a node zeroes a wheel, starts a timer or resets a counter."""
        wiring = self._wiring
        anew = [name for name, each in node.step.actions.items() if each.zero or each.begins_trial]
        for event, name in self._device_events.items():
            if name.partition(".")[0] in anew:
                yield event
        for name in filter(None, (*node.plan.start, node.plan.reset)) if node.plan else ():
            yield from (
                event for ours, event in wiring.events.items() if ours.startswith(f"{name}.")
            )

    def _plain_bytes(self, plan: StatePlan) -> dict[str, list[int]]:
        """The library message for each byte under `send`, by the module's port."""
        zero = zero_message(self._hardware)
        lines = {}
        for module, message in plan.messages.items():
            values = [expr.run(self._frame) for expr in message]
            if max(values) >= zero:
                where = (*plan.where, "send", module)
                raise self._fault(where, f"byte {max(values)} is above this board's {zero - 1}")
            lines[self._wiring.channels[module]] = [byte or zero for byte in values]
        return lines

    def _is_too_little(self, reward: Reward) -> bool:
        """Whether an amount that is worked out has shrunk below what its dispenser can give."""
        port, amount = reward.port.run(self._frame), reward.amount.run(self._frame)
        least = self._valves.least(port, by_time=reward.by_time)
        return not reward.amount.constant and amount < least

    def _opening(self, reward: Reward, where: Location) -> Opening:
        port, amount = reward.port.run(self._frame), reward.amount.run(self._frame)
        try:
            return self._valves.for_amount(port, amount, by_time=reward.by_time)
        except InputError as error:
            raise self._fault((*where, "water"), error) from None

    def _open(self, node: Node, opening: Opening) -> None:
        pump = self._task.box.file.pumps.get(opening.port)
        outputs = node.step.outputs | {f"{opening.port}.{'pump' if pump else 'valve'}": 1}
        node.step = replace(node.step, opening=opening, outputs=outputs)
        # A stepper's state ends in the cycle before one more step would begin.
        node.time = constant(opening.open_time_s - (CYCLE_S if pump and pump.step else 0), "s")

    def _feed(self, node: Node, name: str, pellets: int) -> None:
        feeder = self._task.box.file.feeders[name]
        outputs = node.step.outputs | {f"{name}.feeder": 1}
        feeding = Feeding(name, pellets, feeder.pellet)
        node.step = replace(node.step, feeding=feeding, outputs=outputs)
        node.time = constant(pellets * round(feeder.interval, 4) - CYCLE_S, "s")

    def _add_requests(self) -> None:
        """Add the states for free drops and pauses, and the soft codes that lead to them."""
        wiring = self._wiring
        for key, node in list(self._nodes.items()):
            if not node.step.takes_requests:
                continue
            home = node.step.name
            node.transitions |= self._drops(home)
            if home != HANDOVER:
                # Each has its own pause, since "back" from a drop would forget the way.
                paused = f"{home}/paused"
                node.transitions[wiring.soft_event(wiring.pause)] = paused
                if key == home:
                    step = Step(paused, "", self._always, "paused", takes_requests=True)
                    resume = {wiring.soft_event(wiring.resume): home}
                    self._add(paused, Node(step, transitions=resume | self._drops(paused)))

    def _drops(self, home: str) -> dict[str, str]:
        """The transitions to free drops from a state, whose nodes are added if need be.

        "Back" would skip the bytes that go before a state, so with devices each has its own.
        """
        task = self._task
        shared = not task.acts_at_start
        transitions = {}
        for port, code in self._wiring.drops.items():
            key = f"drop/{port}" if shared else f"drop/{port}/{home}"
            transitions[self._wiring.soft_event(code)] = key
            if key not in self._nodes:
                assert task.free_drop
                step = Step(f"drop/{port}", "", self._always, "drop")
                node = Node(step, transitions={TIME_UP: BACK if shared else home})
                self._open(node, self._valves.for_volume(port, task.free_drop.value))
                self._add(key, node)
        return transitions

    def _shorten_module_openings(self) -> None:
        """A valve on a module shuts only with the last of the next state's bytes."""
        for node in self._nodes.values():
            opening = node.step.opening
            if opening and on_device(self._wiring.outputs.get(f"{opening.port}.valve", ""))[0]:
                late_s = len(self._nodes[node.transitions[TIME_UP]].bytes_before) * CYCLE_S
                node.time = constant(max(opening.open_time_s - late_s, 0.0), "s")

    def _mark_outcome(self, nodes: Mapping[str, Node]) -> None:
        """A trial is decided by its records, or failing those by its rewards, or by its end."""
        steps = {key: node.step for key, node in nodes.items()}
        asides = {key for key, step in steps.items() if not step.during}  # drops and pauses
        graph = {key: set(node.transitions.values()) for key, node in nodes.items()}
        graph = {key: onward if key in asides else onward - asides for key, onward in graph.items()}
        deciders = {key for key, step in steps.items() if step.records} or {
            key for key, node in nodes.items() if node.plan and node.plan.payment
        }
        settled = () if deciders else self._settled_states()
        ahead = all_ahead(graph)
        water = {k: s.opening.counts_ul for k, s in steps.items() if s.opening and s.during}
        to_come_ul = most_to_come(ahead, water)
        food = most_to_come(ahead, {k: s.feeding.pellets for k, s in steps.items() if s.feeding})
        playing = {(k, name) for k, s in steps.items() for name, a in s.actions.items() if a.play}
        for key, node in nodes.items():
            is_decided = deciders.isdisjoint(ahead[key])
            if not deciders:
                is_decided = self._end not in ahead[key] or node.step.name in settled
            node.step = replace(
                node.step,
                decided=key not in asides and is_decided,
                to_come_ul=to_come_ul[key],
                to_come_pellets=round(food[key]),
                acts_ahead=frozenset(player for at, player in playing if at in ahead[key]),
            )

    def _settled_states(self) -> set[str]:
        """Where a trial is decided before its end, if its own branch records and gives nothing.

        Those are the states after all that other branches decide by, and a last one that only
        waits for its time. Any sooner, a trial that the animal never began would count.
        """
        states = self._task.states
        deciders = {name for name, state in states.items() if state.records or state.payment}
        last = {
            name
            for name, targets in self._task.branches(self._frame).items()
            if targets == {END} and not any(way.event for way in states[name].ways)
        }
        if not deciders:
            return last - {next(iter(states))}
        ahead = all_ahead(all_branches(states))
        return last | {name for name in states if deciders.isdisjoint(ahead[name])}

    def _state(self, number: int, key: str, node: Node) -> State:
        wiring = self._wiring
        step, plan = node.step, node.plan
        channels = {
            wiring.outputs[name]: level
            for name, level in step.outputs.items()
            if name not in self._own_timers and not on_device(wiring.outputs[name])[0]
        }
        if step.records or step.opening or step.feeding:
            # The board confirms these states, so a damaged event cannot fake a choice or a reward.
            channels["SoftCode"] = 1 + number % _CONFIRMATIONS
        starts = list(plan.start) if plan else []
        starts += self._task.trial_timers if number == 0 else ()
        cancels = list(plan.cancel) if plan else []
        for name in self._own_timers:
            is_dispenser = name not in (SYNC, CAMERA)
            if name in step.outputs if is_dispenser else number == 0:
                starts.append(name)
            if is_dispenser:  # whichever state comes next stops it
                cancels.append(name)
        return State(
            key,
            transitions=node.transitions,
            outputs=channels | node.sends,
            trigger_timers=[wiring.timers[name] for name in starts],
            cancel_timers=[wiring.timers[name] for name in cancels],
            reset_counter=wiring.counters[plan.reset] if plan and plan.reset else 0,
        )

    def _timer(self, plan: TimerPlan) -> Timer:
        pulses: int = plan.pulses.run(self._frame)
        loop = pulses  # from 2 up, the board's loop mode is the number of pulses
        if pulses == ENDLESS_PULSES:
            loop = LOOP_FOR_EVER
        elif pulses == 1:
            loop = NO_LOOP
        for name, level in self._levels([plan.switch] if plan.switch else []).items():
            return Timer(
                0, channel=self._wiring.outputs[name], on_value=level, off_value=0, loop=loop
            )
        return Timer(0, loop=loop)
