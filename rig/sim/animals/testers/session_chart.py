"""A trial's chart from the session that runs it, which knows what its states mean."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from msgspec import structs

from rig.boards.bpod.encode import EncodedLayout
from rig.boards.profiles import Hardware
from rig.session.trial import Trial
from rig.sim.animals.testers.chart import Chart, ChartMaker, Sensed, Worth
from rig.task.checks.paths import all_branches
from rig.task.compiling.steps import Step
from rig.task.equipment.needs import event_name
from rig.task.expressions.values import ProtocolFault, TrialValues
from rig.task.task import Task

_CORRECT = "correct"


class SessionCharts:
    """Makes the charts of one task's trials on one board."""

    def __init__(self, task: Task, hardware: Hardware) -> None:
        self.task = task
        self._hardware = hardware
        self._steps_to_reward = _steps_to_reward(task)
        self._surveyor = lru_cache(maxsize=256)(self._new_surveyor)

    def chart(self, trial: Trial) -> Chart:
        """The chart of a trial that has just begun."""
        variant = trial.variant
        times = list(variant.layout.times)
        for place, cycles in variant.drawn_times:
            times[place] = cycles(trial.frame)
        idle_s = self.task.stop.idle_s or math.inf
        chart = self._surveyor(variant.layout).chart(times, self._sensed(trial), idle_s)
        worths = (_worth(step, trial.frame) for step in variant.steps)
        prizes = {room: worth for room, worth in enumerate(worths) if any(worth)}
        hopes = frozenset() if prizes else self._hopes(trial)
        return replace(chart, prizes=prizes, hopes=hopes)

    def _new_surveyor(self, layout: EncodedLayout) -> ChartMaker:
        return ChartMaker(layout.machine, self._hardware, self.task.box)

    def _sensed(self, trial: Trial) -> dict[str, Sensed]:
        by_name = {
            event_name(device, threshold.name): Sensed(threshold.channel or device, threshold)
            for device, needs in trial.needs.items()
            for threshold in needs.thresholds
        }
        events = trial.variant.device_events.items()
        names = self._hardware.event_names
        return {names[code]: by_name[name] for code, name in events if name in by_name}

    def _hopes(self, trial: Trial) -> frozenset[int]:
        steps = trial.variant.steps
        distances = [self._steps_to_reward.get(step.name, math.inf) for step in steps]
        least = min(distances)
        return frozenset(room for room, each in enumerate(distances) if each == least < math.inf)


def _worth(step: Step, frame: TrialValues) -> Worth:
    amount = 0.0
    if step.role == "own" and (step.opening or step.feeding):
        amount += step.opening.counts_ul if step.opening else 0
        amount += step.feeding.pellets if step.feeding else 0
    is_correct = _would_be_correct(step, frame)
    if amount or is_correct:
        amount += step.to_come_ul + step.to_come_pellets
    return Worth(is_correct, round(amount, 3))


def _would_be_correct(step: Step, frame: TrialValues) -> bool:
    """Whether a state would record `correct` as true, as far as can be told before the trial."""
    if all(name != _CORRECT for name, _ in step.records):
        return False
    frame = structs.replace(frame, values=dict(frame.values))
    try:
        for name, run in step.records:
            frame.values[name] = run(frame)
    except ProtocolFault:  # it needs something that has yet to happen
        return False
    return frame.values[_CORRECT] is True


def _steps_to_reward(task: Task) -> Mapping[str, float]:
    """How far each state is from one that can pay, whatever is drawn.

    The branches of one way are as near as the nearest of them, since the animal did the same for
    each: an empty port is as near as a baited one.
    """
    graph = all_branches(task.states)
    distances: dict[str, float] = {name: 0 for name, each in task.states.items() if each.payment}
    for distance in range(1, len(graph)):
        near = [name for name, onward in graph.items() if not onward.isdisjoint(distances)]
        distances = dict.fromkeys(near, distance) | distances
    shared = dict(distances)
    for way in (way for state in task.states.values() for way in state.ways):
        targets = [target for target, _ in way.branches]
        nearest = min((distances.get(target, math.inf) for target in targets), default=math.inf)
        for target in targets:
            shared[target] = min(shared.get(target, math.inf), nearest)
    return shared
