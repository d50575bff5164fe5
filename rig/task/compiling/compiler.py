"""From a trial's values to the program that is sent, on one board."""

from rig.boards.bpod.tracker import Program
from rig.boards.profiles import Hardware
from rig.errors import InputError
from rig.task.checks.capacity import misfits
from rig.task.checks.paths import all_branches
from rig.task.compiling.variant import Variant, VariantBuilder
from rig.task.expressions.values import ProtocolFault, TrialValues
from rig.task.graph import all_ahead, most_to_come
from rig.task.task import Task
from rig.task.valves import Valves
from rig.task.wiring import Wiring
from rig.yamlfile import FileProblems

_VARIANTS_KEPT = 256


class Compiler:
    """Makes each trial's program for one task on one board.

    Trials that differ only in their times share a `Variant`, so most trials cost a look-up and a
    few numbers.
    """

    def __init__(self, task: Task, hardware: Hardware, valves: Valves, sync_seed: int = 0) -> None:
        """Raises `FileProblems` if some trial of the task would not fit."""
        self.wiring = Wiring(task, hardware)
        if problems := [task.document.problem(*m) for m in misfits(task, self.wiring, valves)]:
            raise FileProblems(problems)
        self._task = task
        self._valves = valves
        self._sync_seed = sync_seed
        self._shape = [expr.run for expr in task.shape if not expr.constant]
        self._variants: dict[tuple[object, ...], Variant] = {}

    def compile(self, frame: TrialValues) -> tuple[Variant, Program]:
        """The program for a drawn trial, with the variant that says what its states mean.

        Raises `ProtocolFault` if an expression fails or the trial does not fit the board.
        """
        key = tuple([run(frame) for run in self._shape])
        variant = self._variants.get(key) or self._build(key, frame)
        times = list(variant.layout.times)
        for place, cycles in variant.drawn_times:
            times[place] = cycles(frame)
        return variant, Program(variant.layout, times)

    def _build(self, key: tuple[object, ...], frame: TrialValues) -> Variant:
        if len(self._variants) == _VARIANTS_KEPT:
            del self._variants[next(iter(self._variants))]
        builder = VariantBuilder(self._task, self.wiring, self._valves, self._sync_seed, frame)
        try:
            variant = builder.build()
        except InputError as error:
            message = f"the states do not fit the board: {error}"
            raise ProtocolFault(self._task.document.problem(("states",), message), frame) from None
        self._variants[key] = variant
        return variant


def most_ul_of_any_trial(task: Task, valves: Valves) -> float:
    """The most that a trial can count for, whatever is drawn for it."""
    water = {}
    for name, state in task.states.items():
        if reward := state.reward:
            span = reward.amount.kind.span
            water[name] = max(
                valves.most_ul(port, span and span[1], by_time=reward.by_time)
                for port in reward.port.kind.words
            )
    graph = {"": {next(iter(task.states))}, **all_branches(task.states)}
    return most_to_come(all_ahead(graph), water)[""]
