"""The one gate before an animal works: running, resuming and starting a whole room all pass it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from rig.errors import Remedy
from rig.lab.calibration import curves, feeders
from rig.lab.concerns import Concern
from rig.lab.connection import Connection
from rig.lab.lab import Lab
from rig.lab.records import claims, history, limits, subjects, weights
from rig.lab.records.subjects import Subject
from rig.lab.records.weights import Weight
from rig.lab.welfare import colony_checks, standing
from rig.task.checks.capacity import valve_misfits
from rig.task.task import Task
from rig.task.valves import Valves

# The standing concerns that also stand in the way of a session, and what each takes to go on.
_CONFIRMED_AS = {"clock": "clock", "misdated": "clock"}
_REFUSED = ("rebuild", "no_water_rule")


@dataclass(frozen=True)
class Clearance:
    """What stands between an animal and a session."""

    concerns: list[Concern]  # to settle
    weight: Weight | None = None  # the one given, else the last on record
    standing: list[Concern] = field(default_factory=list)  # to show first


def examine(
    lab: Lab,
    subject: Subject | None,
    to: Connection | None,
    task: Task,
    valves: Valves | None,
    *,
    grams: float | None = None,
    resuming: str | None = None,
) -> Clearance:
    """Examine the board, its `valves` if they go by calibration, and the subject if it counts.

    `grams` is a weight that is typed with the session, and `resuming` the id of a cut-off one.
    """
    claimed = (subject.id if subject else None, to.place if to else None)
    concerns = [c for each in claims.open_sessions(lab) if (c := each.conflict(*claimed))]
    if to and not to.simulated:
        concerns += _device_concerns(task)
    if to and valves:
        concerns += _valve_concerns(lab, to, task, valves)
    if not subject:
        return Clearance(concerns)
    found = standing.welfare(lab, [subject.id])
    last = weights.latest(lab, subject.id, lab.today())
    weight = last and weights.by_todays_baseline(last, subject)
    concerns += _status_concerns(lab, subject)
    if grams is not None:
        weight = weights.of(lab, subject, grams)
        concerns += weights.doubts(subject, weight, last, lab.settings().weight)
    concerns += _weight_concerns(lab, subject, weight, found)
    concerns += _repeat(lab, subject, resuming)
    concerns += colony_checks.maybe_elsewhere(lab, subject.id)
    for each in found.concerns:
        if each.kind in _CONFIRMED_AS:
            concerns.append(Concern("confirm", _CONFIRMED_AS[each.kind], each.fact, each.remedy))
        elif each.kind in _REFUSED:
            concerns.append(Concern("refuse", each.kind, each.fact, each.remedy))
    return Clearance(concerns, weight, found.concerns)


def _device_concerns(task: Task) -> list[Concern]:
    """What a real box lacks that a simulated one does without, such as a speaker's calibration."""
    if not task.box.devices:
        return []
    from rig.task.equipment.needs import sample_needs

    found = (task.box.devices[name].real_problems(needs) for name, needs in sample_needs(task))
    errors = {error.fact: error for problems in found for error in problems}
    return [Concern.from_error("refuse", "calibration", error) for error in errors.values()]


def _valve_concerns(lab: Lab, to: Connection, task: Task, valves: Valves) -> list[Concern]:
    rewards = [state.reward for state in task.states.values() if state.reward]
    by_volume = [each for each in rewards if not each.by_time]
    paid = {*task.drop_ports, *(port for each in by_volume for port in each.port.kind.words)}
    concerns = list(curves.concerns(lab, to, [p for p in task.box.water_ports if p in paid]))
    fed = [name for name in task.box.file.feeders if f"{name}.feeder" in task.outputs_used]
    concerns += feeders.concerns(lab, to, fed)
    if paid <= {*valves.curves, *task.box.file.pumps}:
        texts = dict.fromkeys(text for _, text in valve_misfits(task, valves))
        concerns += (Concern("refuse", "calibration", text) for text in texts)
    return concerns


def _status_concerns(lab: Lab, subject: Subject) -> Iterator[Concern]:
    status = subjects.status_on(lab, subject.id, lab.today())
    if status == subjects.RETIRED:
        yield Concern("refuse", "retired", f"{subject.id} is retired")
    elif status == subjects.FREE:
        text = (
            f"{subject.id} is on free water by the records, so no top-up will come due; "
            "if its bottle is off, record that first"
        )
        yield Concern("confirm", "free-water", text)


def _weight_concerns(
    lab: Lab, subject: Subject, weight: Weight | None, found: standing.Welfare
) -> Iterator[Concern]:
    name, today = subject.id, lab.today()
    if weight:
        rules = limits.limits_on(lab, name, subject.species, today)
        # Weighing again does not undo a breach of the same day. Only an acknowledgement does.
        breaches = {c for e in found.concerns if e.kind == "underweight" for c in found.causes[e]}
        that_day = weights.history(lab, name, weight.day, weight.day)
        judged = [weight, *(each for each in that_day if each.fact and each.fact.id in breaches)]
        lowest = weights.by_todays_baseline(min(judged, key=lambda each: each.grams), subject)
        if light := weights.too_light(name, lowest, rules):
            yield light
    if subject.virtual and subject.baseline_g is None:
        return
    if subject.baseline_g is None:
        text = f"{name} has no baseline weight, so the lab's weight limit cannot protect it"
        yield Concern("confirm", "no-baseline", text)
    if lab.settings().weight.weigh_before_session and not (weight and weight.day == today):
        yield Concern("confirm", "unweighed", f"{name} has not been weighed today")


def _repeat(lab: Lab, subject: Subject, resuming: str | None) -> Iterator[Concern]:
    others = [each for each in history.sessions(lab, subject.id, 2) if each.id != resuming]
    if others and (last := others[0]).started.date() == lab.today():
        how = "" if last.finished else ", which was cut off"
        text = f"{subject.id} has had a session today, at {last.started:%H:%M} in {last.where}{how}"
        yield Concern("confirm", "repeat", text, None if last.finished else Remedy.RESUME)
