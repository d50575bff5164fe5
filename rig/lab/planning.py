"""From a subject and a box to all that a session needs, and all that stands in its way."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import median

from rig.boards.link import PortUnavailable
from rig.errors import InputError, Remedy
from rig.journal.file import JOURNAL
from rig.journal.header import CalibrationNote, DryBoxLimits
from rig.lab import boxes, connection, gate
from rig.lab.calibration import curves
from rig.lab.colony import carried, own_settings, since_last_time
from rig.lab.colony.own_settings import OwnSetting
from rig.lab.colony.since_last_time import Difference
from rig.lab.concerns import Concern
from rig.lab.connection import Connection
from rig.lab.lab import Lab
from rig.lab.records import claims, columns, history, stages, subjects
from rig.lab.records.history import PastSession
from rig.lab.records.subjects import Subject
from rig.lab.records.weights import Weight
from rig.lab.storage.folder import TEST
from rig.lab.welfare import standing
from rig.session.runner import check_unused
from rig.session.setup import new_seed
from rig.task.box import Box
from rig.task.check import checked_task
from rig.task.reading.protocol import Protocol, load_protocol
from rig.task.reading.versions import LogicChange
from rig.task.task import Task
from rig.task.valves import Valves

_USUAL_OF = 10  # the last sessions that say what is usual for a subject
_FEWEST_FOR_USUAL = 3


@dataclass(frozen=True)
class Request:
    """What the experimenter asks for. It is plain data, so it can go to another process."""

    subject: str
    box: str | None = None
    protocol: str | None = None  # by default, that of the subject's stage
    overrides: Mapping[str, str] = field(default_factory=dict)
    weight_g: float | None = None
    port: str | None = None
    valve_time_s: float | None = None  # in place of a calibration
    seed: int | None = None
    out: Path | None = None
    mouse: str | None = None  # a virtual animal in a simulated box, in place of a board
    speed: float | None = None  # of that, as a multiple of real time; else virtual time


@dataclass(frozen=True)
class Plan:
    subject: Subject | None  # None for `test`
    recorded: bool  # whether the session will count for the subject
    stage: str | None  # None outside the curriculum
    task: Task  # has the protocol, the box and the parameters
    origins: dict[str, str]  # of each parameter's value: protocol, stage, carried, subject or set
    differences: list[Difference]  # from the subject's last session
    weight: Weight | None  # the one given, else the last on record
    connection: Connection | None  # None if the board was not found
    valves: Valves
    concerns: list[Concern]
    calibrations: dict[str, CalibrationNote] | None  # by port, for the journal
    watch: DryBoxLimits | None  # likewise
    own_settings: dict[str, OwnSetting]  # those of the subject's that are in force
    logic_changes: list[LogicChange]  # since the subject last ran this protocol
    columns: dict[str, str]  # the colony's own, such as the ear mark
    standing: list[Concern] = field(default_factory=list)  # about the animal, to show first


def plan(lab: Lab, request: Request, to: Connection | None = None) -> Plan:
    """Work out a session without starting it. `to` stands in for the request's box and port.

    Raises `InputError` if there is no such subject, box or protocol, or a value is wrong.
    """
    is_test = subjects.folded(request.subject) == TEST
    if is_test and not request.protocol:
        raise InputError(f"'{TEST}' has no stage", remedy=Remedy.NAME_PROTOCOL)
    if request.out:
        check_unused(request.out)
    others = claims.open_sessions(lab)
    subject = None if is_test else subjects.get(lab, request.subject)
    stage, protocol = _stage_and_protocol(lab, subject, request)
    concerns: list[Concern] = []
    wiring = protocol.default("box", "default")
    try:
        to = to or _connect(lab, request, wiring)
    except PortUnavailable as error:
        concerns.append(Concern.from_error("refuse", "board", error))
    box = to.box if to else boxes.load(lab, request.box or wiring)
    own = own_settings.in_force(lab, subject.id, protocol, request.overrides) if subject else {}
    make_task = partial(_task, lab, subject, stage, protocol, box)
    task = own_settings.task_with(own, make_task, request.overrides)
    recalled = carried.FromRecords()
    if subject:
        chosen = {name: each.value for name, each in own.items()} | dict(request.overrides)
        recalled = carried.from_records(
            lab, subject, stage, task, lambda more: make_task({**more, **chosen}), request.weight_g
        )
        task = make_task(recalled.overrides | chosen) if recalled.overrides else task
        concerns += carried.notes(recalled, chosen)
    concerns += own_settings.notes(lab, subject.id, own, request.overrides) if subject else ()
    is_test = bool(to and to.notes.is_test_animal)
    recorded = subject is not None and (not to or subject.virtual == to.simulated) and not is_test

    valves = Valves(fixed_time_s=request.valve_time_s)
    calibrations = watch = None
    if to and request.valve_time_s is None:
        valves = curves.valves_of(lab, to)
        calibrations = {
            port: CalibrationNote(
                each.board, each.id, str(each.measured) if each.measured else None
            )
            for port, each in curves.in_use(lab, to).items()
        }
    counted, by_curves = subject if recorded else None, None if calibrations is None else valves
    cleared = gate.examine(lab, counted, to, task, by_curves, grams=request.weight_g)
    concerns += cleared.concerns
    past = list[PastSession]()
    if subject and recorded:
        past = history.sessions(lab, subject.id, _USUAL_OF)
        concerns += _history_concerns(lab, subject, past, others)
        concerns += _notes(request, stage)
        watch = _watch(lab, [each for each in past if each.protocol == protocol.name])
    elif subject:
        concerns.append(_mismatch(subject, is_test=is_test))
        cleared = replace(cleared, standing=standing.welfare(lab, [subject.id]).concerns)
    given = dict.fromkeys(task.overrides, "stage") | dict.fromkeys(recalled.sources, "carried")
    given |= dict.fromkeys(own, "subject")
    given |= dict.fromkeys(request.overrides, "set")
    origins = {name: given.get(name, "protocol") for name in task.parameters}
    differences, logic = since_last_time.changes(past, task)
    return Plan(
        subject,
        recorded,
        stage,
        task,
        origins,
        differences,
        cleared.weight,
        to,
        valves,
        concerns,
        calibrations,
        watch,
        own,
        logic,
        columns.of_subject(lab, subject.id) if subject else {},
        standing=cleared.standing,
    )


def _stage_and_protocol(
    lab: Lab, subject: Subject | None, request: Request
) -> tuple[str | None, Protocol]:
    folders = [lab.folder.protocols]
    if subject:
        stage, curriculum = (
            stages.current(lab, subject.id).stage,
            lab.curriculum(subject.curriculum),
        )
        own = curriculum.stages.get(stage)
        if own and (request.protocol or own.protocol).casefold() == own.protocol.casefold():
            return stage, curriculum.protocol(stage, folders)
        if not request.protocol:
            raise InputError(
                f"{subject.id} is in the stage '{stage}', which {curriculum.document.name} no "
                "longer has",
                remedy=Remedy.MOVE_SUBJECT,
            )
    assert request.protocol
    return None, load_protocol(request.protocol, folders)


def _task(
    lab: Lab,
    subject: Subject | None,
    stage: str | None,
    protocol: Protocol,
    box: Box,
    overrides: Mapping[str, str],
) -> Task:
    if subject and stage:
        return lab.curriculum(subject.curriculum).task(stage, protocol, box, overrides)
    return checked_task(protocol, box, overrides)


def _connect(lab: Lab, request: Request, wiring: str) -> Connection:
    if not request.mouse:
        if request.speed is not None:
            raise InputError("only a virtual animal has a speed; give --mouse too")
        return connection.to_board(lab, request.box, request.port, wiring)
    if request.port:
        raise InputError("give --mouse or --port, not both")
    from rig.lab import virtual_box
    from rig.sim.animals.catalogue import load_animal

    box, seed = boxes.load(lab, request.box or wiring), request.seed
    animal = load_animal(request.mouse, [lab.folder.mice])
    return virtual_box.with_animal(
        lab, box, animal, new_seed() if seed is None else seed, request.speed
    )


def _history_concerns(
    lab: Lab, subject: Subject, past: list[PastSession], others: list[claims.Claim]
) -> Iterator[Concern]:
    last, name = past[0] if past else None, subject.id
    if last and not last.computer and not (last.folder / JOURNAL).is_file():
        yield Concern("note", "history", f"the last session's journal is gone from {last.folder}")
    for warning in last.warnings if last else ():
        yield Concern("note", "last-time", f"last time, {warning}")
    for claim in others:
        if claim.subject == name and claim.state == "unrecorded":
            yield Concern("note", "history", f"a session is not on record: {claim.message}")
    if (standing := stages.current(lab, name)).kind == "unjudged":
        yield Concern("note", "history", standing.words)


def _notes(request: Request, stage: str | None) -> Iterator[Concern]:
    if not stage:
        text = "this is not the protocol of the subject's stage, so it does not count in that"
        yield Concern("note", "off-stage", text)
    if request.valve_time_s is not None:
        text = "with no calibration, this water will count as nothing towards the daily need"
        yield Concern("note", "unmeasured", text)


def _mismatch(subject: Subject, *, is_test: bool) -> Concern:
    if is_test:
        text = f"a test animal plays this, so nothing of it will enter {subject.id}'s records"
        return Concern("note", "simulated", text)
    if subject.virtual:
        text = f"{subject.id} is a virtual subject, and this is a real board"
        return Concern("refuse", "virtual", text)
    text = f"the board is simulated, so nothing of this will enter {subject.id}'s records"
    return Concern("note", "simulated", text)


def _watch(lab: Lab, alike: list[PastSession]) -> DryBoxLimits:
    def usual(values: list[float]) -> float | None:
        return median(values) if len(values) >= _FEWEST_FOR_USUAL else None

    rules = lab.settings().warnings
    whole = [each for each in alike if each.end_reason not in ("fault", "stopped")]
    return DryBoxLimits(
        shortest_drink_s=rules.shortest_drink,
        early_quit=rules.early_quit,
        usual_drink_s=usual([each.drink_s for each in alike if each.drink_s]),
        usual_trials=usual([each.trials for each in whole]),
    )
