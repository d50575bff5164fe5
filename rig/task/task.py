"""A task: a protocol read for one box and one set of parameter values, and found sound."""

from collections.abc import Mapping
from dataclasses import dataclass

from rig.task.box import Box
from rig.task.expressions.values import Expr, Kind, innermost
from rig.task.parameters import TaskParameter
from rig.task.reading.protocol import Protocol
from rig.task.states import CounterPlan, StatePlan, Switch, TimerPlan
from rig.task.trial_rules import TrialRule
from rig.yamlfile import Document, Location

HANDOVER = "handover"
# The columns of trials.csv that every protocol has, before and after its own.
LEADING_COLUMNS = ("trial", "start_s", "end_s", "water_ul", "gap_ms", "waited_ms")
TRAILING_COLUMNS = ("free_drops", "ignored_pokes", "after_break")


@dataclass(frozen=True)
class StopRules:
    idle_s: float | None
    trials: int | None
    duration_s: float
    water_ul: float
    engaged: Expr
    when: Expr
    messages: dict[str, list[Expr]]


@dataclass(frozen=True)
class Task:
    protocol: Protocol
    box: Box
    overrides: Mapping[str, str]
    document: Document  # for pointing at lines
    about: str
    parameters: dict[str, TaskParameter]
    rules: list[TrialRule]
    tracks: dict[tuple[str, ...], Expr]
    timers: dict[str, TimerPlan]
    counters: dict[str, CounterPlan]
    always: list[Switch]
    states: dict[str, StatePlan]  # the first starts a trial
    shape: list[Expr]
    measures: dict[str, Expr]
    watched: dict[str, Location]  # the events that expressions look at
    kinds: dict[str, Kind]  # of the trial's values, in column order
    free_drop: Expr | None
    stop: StopRules

    @property
    def columns(self) -> dict[str, str]:
        """Each value's column in trials.csv, which ends with its unit."""
        return {name: column(name, kind) for name, kind in self.kinds.items()}

    @property
    def drop_ports(self) -> list[str]:
        """Where a free drop can be given: at the ports that pay, or at any if none does."""
        rewards = (state.reward for state in self.states.values() if state.reward)
        paid = {port for reward in rewards for port in reward.port.kind.words}
        ports = [port for port in self.box.file.ports if port in paid or not paid]
        return ports if self.free_drop else []


def column(name: str, kind: Kind) -> str:
    unit = innermost(kind).unit
    return f"{name}_{unit}" if unit and not name.endswith(f"_{unit}") else name
