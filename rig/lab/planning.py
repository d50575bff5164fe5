"""From a subject and a box to all that a session needs, and all that stands in its way."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from rig.boards.link import PortUnavailable
from rig.errors import InputError, Remedy, RigError
from rig.journal.file import JOURNAL, read_header
from rig.journal.header import CalibrationNote, DryBoxLimits
from rig.lab import boxes, connection, gate
from rig.lab.calibration import curves
from rig.lab.colony import own_settings
from rig.lab.colony.own_settings import OwnSetting
from rig.lab.concerns import Concern
from rig.lab.connection import Connection
from rig.lab.lab import Lab
from rig.lab.records import claims, history, stages, subjects
from rig.lab.records.history import PastSession
from rig.lab.records.subjects import Subject
from rig.lab.records.weights import Weight
from rig.lab.storage.folder import TEST
from rig.session.runner import check_unused
from rig.session.setup import new_seed
from rig.task.box import Box
from rig.task.check import checked_task
from rig.task.reading.protocol import Protocol, load_protocol
from rig.task.reading.versions import LogicChange, logic_changes, version_of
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


class Difference(NamedTuple):
    name: str  # `protocol`, `version`, `box` or a parameter
    was: str
    now: str


@dataclass(frozen=True)
class Plan:
    subject: Subject | None  # None for `test`
    recorded: bool  # whether the session will count for the subject
    stage: str | None  # None outside the curriculum
    task: Task  # has the protocol, the box and the parameters
    origins: dict[str, str]  # of each parameter's value: protocol, stage, subject or set
    differences: list[Difference]  # from the subject's last session
    weight: Weight | None  # the one given, else the last on record
    connection: Connection | None  # None if the board was not found
    valves: Valves
    concerns: list[Concern]
    calibrations: dict[str, CalibrationNote] | None  # by port, for the journal
    watch: DryBoxLimits | None  # likewise
    own_settings: dict[str, OwnSetting]  # those of the subject's that are in force
    logic_changes: list[LogicChange]  # since the subject last ran this protocol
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
    own = own_settings.settings_of(lab, subject.id) if subject else {}
    names = own_settings.settable(protocol) if own else []
    applied = {
        key: each for key, each in own.items() if key in names and key not in request.overrides
    }
    task = _task_with(
        applied, partial(_task, lab, subject, stage, protocol, box), request.overrides
    )
    concerns += _own_notes(lab, subject, own, applied, request) if subject else ()
    recorded = subject is not None and (not to or subject.virtual == to.simulated)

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
        concerns.append(_mismatch(subject))
    origins = {
        name: "set"
        if name in request.overrides
        else "subject"
        if name in applied
        else "stage"
        if name in task.overrides
        else "protocol"
        for name in task.parameters
    }
    differences = list(_differences(past[0], task)) if past else []
    version, logic = _new_version(past, protocol)
    differences += filter(None, [version])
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
        applied,
        logic,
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


def _task_with(
    own: dict[str, OwnSetting],
    make: Callable[[Mapping[str, str]], Task],
    overrides: Mapping[str, str],
) -> Task:
    """A protocol may have changed since a subject's own settings were checked against it."""
    try:
        return make({**{name: each.value for name, each in own.items()}, **overrides})
    except InputError as error:
        if not own:
            raise
        make(overrides)  # if this fails too, they are not to blame
        settings = "; ".join(map(str, own.values()))
        raise InputError(
            f"{error}\nChange or clear the subject's own settings: {settings}"
        ) from None


def _own_notes(
    lab: Lab,
    subject: Subject,
    own: dict[str, OwnSetting],
    applied: dict[str, OwnSetting],
    request: Request,
) -> Iterator[Concern]:
    """So that every shell shows them, wherever the subject starts."""
    for name, each in own.items():
        text = f"{subject.id} has its own {each}"
        if name not in applied:
            why = "set for this session" if name in request.overrides else "not in this protocol"
            text += f" (not used, as {name} is {why})"
        yield Concern("note", f"own-{name}", text)
    if hold := stages.hold_on(lab, subject.id):
        text = f"{subject.id} is held in its stage by {hold.who}: {hold.says.reason}"
        yield Concern("note", "held", text)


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
    if last and not (last.folder / JOURNAL).is_file():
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


def _mismatch(subject: Subject) -> Concern:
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


def _differences(last: PastSession, task: Task) -> Iterator[Difference]:
    was = {"protocol": last.protocol, "box": last.box}
    now = {"protocol": task.protocol.name, "box": task.box.name}
    values = {name: parameter.text for name, parameter in task.parameters.items()}
    for before, after in ((was, now), (last.parameters, values)):
        for name, value in after.items():
            leader = task.parameters[name].follows if after is values else None
            if leader and before.get(name) == before.get(leader):
                continue  # it changed only because its leader did
            if before.get(name, value) != value:
                yield Difference(name, before[name], value)


def _new_version(
    past: list[PastSession], protocol: Protocol
) -> tuple[Difference | None, list[LogicChange]]:
    """Whether, and where, the protocol's logic has changed since the subject last ran it."""
    last = next((each for each in past if each.protocol == protocol.name), None)
    was, now = last and history.version_of(last), version_of(protocol)
    if not last or not was or was == now:
        return None, []
    changes = []
    with suppress(RigError, OSError):  # without its journal, only the versions are known
        if header := read_header(last.folder):
            changes = logic_changes(Protocol(header.protocol, header.sources), protocol)
    return Difference("version", was, now), changes
