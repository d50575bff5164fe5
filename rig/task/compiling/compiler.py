"""From a trial's values to the program that is sent, on one board."""

from collections.abc import Mapping

from rig.boards.bpod.tracker import Program
from rig.boards.profiles import Hardware
from rig.devices.needs import Actions, TrialNeeds
from rig.errors import InputError
from rig.task.checks import valve_times
from rig.task.checks.capacity import misfits
from rig.task.checks.paths import all_branches
from rig.task.compiling.steps import Variant
from rig.task.compiling.variant import VariantBuilder
from rig.task.equipment.needs import needs_of
from rig.task.expressions.values import ProtocolFault, TrialValues
from rig.task.graph import all_ahead, most_to_come
from rig.task.states import MAX_PELLETS
from rig.task.task import Task
from rig.task.valves import Valves
from rig.task.wiring import Wiring
from rig.yamlfile import FileProblems

_VARIANTS_KEPT = 256

Key = tuple[object, ...]
Needs = Mapping[str, TrialNeeds]


class Compiler:
    """Makes each trial's program for one task on one board.

    Trials that differ only in their times share a `Variant`, so most trials cost a look-up and a
    few numbers.
    """

    def __init__(
        self,
        task: Task,
        hardware: Hardware,
        valves: Valves,
        sync_seed: int = 0,
        follows: "Compiler | None" = None,
    ) -> None:
        """`follows` is the compiler from before an edit, for which the board is already set up.

        Raises `FileProblems` if some trial of the task would not fit, and `InputError` if the edit
        needs the board set up anew.
        """
        loaded = follows.wiring.library if follows else None
        self.wiring: Wiring = Wiring(task, hardware, loaded)
        if problems := [task.document.problem(*m) for m in misfits(task, self.wiring, valves)]:
            raise FileProblems(problems)
        self._task = task
        self._valves = valves.with_pumps(task.box.file.pumps)
        self._sync_seed = sync_seed
        self._shape = [expr.run for expr in task.shape if not expr.constant]
        self._has_limited_outputs = bool(valve_times.limited_outputs(task))
        self._variants: dict[Key, Variant] = {}
        self._asked: dict[Key, list[tuple[str, Actions]]] = {}  # of the modules, by shape
        self._last_needs: tuple[TrialValues, dict[str, TrialNeeds]] | None = None

    def needs(self, frame: TrialValues) -> dict[str, TrialNeeds]:
        """What a drawn trial needs of each device. Raises `ProtocolFault`."""
        if not self._task.box.devices:
            return {}
        if not self._last_needs or self._last_needs[0] is not frame:
            self._last_needs = (frame, needs_of(self._task, frame))
        return self._last_needs[1]

    def compile(self, frame: TrialValues) -> tuple[Variant, Program]:
        """The program for a drawn trial, with the variant that says what its states mean.

        Raises `ProtocolFault` if an expression fails or the trial does not fit the board.
        """
        task = self._task
        for mistake in valve_times.in_trial(task, frame) if self._has_limited_outputs else ():
            raise ProtocolFault(task.document.problem(*mistake), frame)
        try:
            shape = tuple([run(frame) for run in self._shape])
        except ProtocolFault:
            shape = task.shape_within_reach(frame)
        needs = self.needs(frame)
        variant = self._variants.get(self._key(shape, needs)) or self._build(shape, frame, needs)
        times = list(variant.layout.times)
        for place, cycles in variant.drawn_times:
            times[place] = cycles(frame)
        return variant, Program(variant.layout, times)

    def _key(self, shape: Key, needs: Needs) -> Key:
        """Trials of one shape can still differ in their devices' bytes and events."""
        if not needs:
            return shape
        kinds = self._task.box.devices
        sent = (
            kinds[name].line_bytes(each, needs[name]) for name, each in self._asked.get(shape, ())
        )
        heard = (tuple(kind.events(needs[name]).items()) for name, kind in kinds.items())
        return (shape, *sent, *heard)

    def _build(self, shape: Key, frame: TrialValues, needs: Needs) -> Variant:
        for kept in (self._variants, self._asked):
            if len(kept) == _VARIANTS_KEPT:
                del kept[next(iter(kept))]
        task = self._task
        builder = VariantBuilder(task, self.wiring, self._valves, self._sync_seed, frame, needs)
        try:
            variant = builder.build()
        except InputError as error:
            message = f"the states do not fit the board: {error}"
            raise ProtocolFault(task.document.problem(("states",), message), frame) from None
        asked = self._asked[shape] = []
        for step in variant.steps:
            for each in step.actions.items():
                if each[0] in task.box.module_ports and each not in asked:
                    asked.append(each)
        self._variants[self._key(shape, needs)] = variant
        return variant


def most_ul_of_any_trial(task: Task, valves: Valves) -> float:
    """The most that a trial can count for, whatever is drawn for it."""
    water = {}
    valves = valves.with_pumps(task.box.file.pumps)
    for name, state in task.states.items():
        if reward := state.reward:
            span = reward.amount.kind.span
            water[name] = max(
                valves.most_ul(port, span and span[1], by_time=reward.by_time)
                for port in reward.port.kind.words
            )
    graph = {"": {next(iter(task.states))}, **all_branches(task.states)}
    return most_to_come(all_ahead(graph), water)[""]


def most_pellets_of_any_trial(task: Task) -> int:
    """The most food that a trial can give, whatever is drawn for it."""
    meals = {name: state.food.amount for name, state in task.states.items() if state.food}
    food = {name: min(amount.span[1], MAX_PELLETS) for name, amount in meals.items()}
    graph = {"": {next(iter(task.states))}, **all_branches(task.states)}
    return round(most_to_come(all_ahead(graph), food)[""])
