"""A task: a protocol read for one box and one set of parameter values, and found sound."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct

from rig.task.box import Box
from rig.task.expressions.events import ThresholdPlan
from rig.task.expressions.scope import Use
from rig.task.expressions.values import Expr, Kind, Run, TrialValues, innermost
from rig.task.parameters import TaskParameter
from rig.task.reading.box_parts import on_device
from rig.task.reading.protocol import Protocol
from rig.task.schedules.rule import TrialRule
from rig.task.states import CounterPlan, StatePlan, Switch, TimerPlan
from rig.yamlfile import Document, Location

if TYPE_CHECKING:
    from rig.task.devices.sounds import SoundPlan

HANDOVER = "handover"
# The columns of trials.csv that every protocol has, before and after its own.
LEADING_COLUMNS = ("trial", "start_s", "end_s", "water_ul", "gap_ms", "waited_ms")
TRAILING_COLUMNS = ("free_drops", "ignored_pokes", "after_break")
PELLETS_COLUMN = "pellets_given"  # the last, and only if the protocol gives food


class StopRules(Struct, frozen=True):
    """When a session ends: the protocol's `stop` section, with the experimenter's overrides."""

    idle_s: float | None  # the longest time with no engaged trial; None for no limit
    trials: int | None  # None for no limit
    duration_s: float  # the longest session
    water_ul: float  # the cap on all water, free drops included
    pellets: int  # the cap on food
    engaged: Expr  # whether a decided trial restarts the idle clock
    when: Expr  # whether a decided trial ends the session
    messages: dict[str, list[Expr]]  # the bytes that each module is sent at the end


@dataclass(frozen=True)
class Task:
    """All that a session needs from a protocol, read for one box and one set of parameter values.

    It holds nothing that changes and knows no board. Editing a parameter makes a new task.
    """

    protocol: Protocol  # the text that it was read from
    box: Box
    overrides: Mapping[str, str]  # parameters and stop limits that the experimenter set, as typed
    document: Document  # the merged files, for pointing at lines
    about: str  # the author's account of the task
    parameters: dict[str, TaskParameter]  # with the overrides applied
    rules: list[TrialRule]  # the entries under `session` and `trial`, in the order of drawing
    draw_names: list[str]  # of the random numbers that each trial may use
    tracks: dict[tuple[str, ...], Run]  # each notes a decided trial for a history function
    carry: dict[str, Run]  # by parameter: its text for the subject's next session, or None
    session_values: list[str]  # the names under `session`
    subject_reads: frozenset[str]  # what it asks of the subject, such as `weight`
    sounds: dict[str, "SoundPlan"]
    thresholds: dict[str, ThresholdPlan]  # by the name of the event
    timers: dict[str, TimerPlan]
    counters: dict[str, CounterPlan]
    always: list[Switch]  # lights and outputs that are on for the whole session
    trial_timers: list[str]  # those that start with each trial, and stop with it
    states: dict[str, StatePlan]  # the first starts a trial
    written_states: dict[str, StatePlan]  # as the author has them, with no `detours`
    shape: list[Expr]  # all that decides a trial's machine, apart from its times
    shape_owners: dict[int, str]  # by place in `shape`, the state that asks for it, if one does
    measures: dict[str, Expr]  # worked out in this order once a trial is over
    watched: dict[str, Location]  # the events that expressions look at
    uses: list[Use]  # each place where a name is read
    kinds: dict[str, Kind]  # of the trial's values, in column order
    free_drop: Expr | None  # its volume, which is constant; None if none can be given
    stop: StopRules

    @property
    def columns(self) -> dict[str, str]:
        """Each value's column in trials.csv, which ends with its unit. Helpers have none."""
        return {n: column(n, kind) for n, kind in self.kinds.items() if not n.startswith("_")}

    @property
    def acts_at_start(self) -> bool:
        """Whether a trial's start does things that a return to its first state must not repeat."""
        return bool(self.box.devices or self.box.file.camera or self.trial_timers)

    @property
    def gives_food(self) -> bool:
        """Whether any state works a feeder."""
        return any(state.food for state in self.states.values())

    @property
    def drop_ports(self) -> list[str]:
        """Where a free drop can be given: at the ports that pay, or at any if none does."""
        rewards = (state.reward for state in self.states.values() if state.reward)
        paid = {port for reward in rewards for port in reward.port.kind.words}
        ports = [port for port in self.box.water_ports if port in paid or not paid]
        return ports if self.free_drop else []

    @cached_property
    def outputs_used(self) -> frozenset[str]:
        """The lights, outputs and dispensers that a trial may work, as `Box.outputs` has them."""
        states = self.states.values()
        switches = [*self.always, *(switch for state in states for switch in state.switches)]
        switches += (timer.switch for timer in self.timers.values() if timer.switch)
        names = {word + switch.part for switch in switches for word in switch.name.kind.words}
        paid = {port for s in states if s.reward for port in s.reward.port.kind.words}
        for port in (*paid, *self.drop_ports):
            names |= {f"{port}.valve", f"{port}.pump"}
        names |= {f"{name}.feeder" for s in states if s.food for name in s.food.port.kind.words}
        return frozenset(names & self.box.outputs.keys())

    @cached_property
    def switched_devices(self) -> frozenset[str]:
        """The devices whose outputs the states set."""
        return frozenset(on_device(self.box.outputs[name])[0] for name in self.outputs_used) - {""}

    @cached_property
    def devices_used(self) -> frozenset[str]:
        """The devices that the protocol acts on or listens to."""
        used = {*self.switched_devices, *(sound.player for sound in self.sounds.values())}
        used |= set(map(self.device_of, self.thresholds.values()))
        for cues in (state.cues for state in self.states.values()):
            used |= {*cues.stops, *cues.zeroes, *cues.tells}
        for name in {use.name for use in self.uses}:
            used |= {name, on_device(self.box.inputs.get(name, ""))[0]}
        return frozenset(used & self.box.devices.keys())

    def branches(self, frame: TrialValues) -> dict[str, set[str]]:
        """The states that one trial can reach, each with where it leads in that trial."""
        found: dict[str, set[str]] = {}
        frontier = [next(iter(self.states))]
        while frontier:
            name = frontier.pop()
            if name in self.states and name not in found:
                found[name] = {way.target.run(frame) for way in self.states[name].ways}
                frontier += found[name]
        return found

    def shape_within_reach(self, frame: TrialValues) -> tuple[object, ...]:
        """One trial's `shape`, which asks nothing of the states that the trial cannot reach."""
        reached = {None, *self.branches(frame)}
        return tuple(
            expr.run(frame) if self.shape_owners.get(place) in reached else None
            for place, expr in enumerate(self.shape)
            if not expr.constant
        )

    def device_of(self, threshold: ThresholdPlan) -> str:
        """The device that watches for a threshold."""
        return self.box.analog_channels.get(threshold.source, threshold.source)


def column(name: str, kind: Kind) -> str:
    """The heading of a value in trials.csv: its name and its unit, as in `delay_s`."""
    unit = innermost(kind).unit.replace("/", "_per_")
    return f"{name}_{unit}" if unit and not name.endswith(f"_{unit}") else name
