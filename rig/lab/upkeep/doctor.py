"""The self-test of a lab and its boxes, and the report that it makes."""

import platform
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import msgspec
import orjson

from rig import __version__
from rig.errors import InputError, Remedy, RigError, suggest
from rig.files import whole_file
from rig.journal.records import EventRecord, FinishRecord, Record, StartRecord, StateRecord
from rig.journal.summary import LONGEST_LOAD_MS, Summary
from rig.lab import board_jobs, boxes
from rig.lab.calibration import curves, measuring
from rig.lab.connection import Connection
from rig.lab.lab import Lab
from rig.lab.records import claims
from rig.lab.storage import database, file_checks
from rig.lab.upkeep import backup
from rig.lab.upkeep.findings import Finding, Status, witnessed
from rig.lab.welfare import standing
from rig.named_files import yaml_files
from rig.system.cloud_folders import cloud_service

FORMAT = 1
TIMED_TRIALS = 20  # of each kind
POKE_WITHIN_S = 20.0
DROPS = 3
_TRIAL_S = 0.1
_DROP_S = 0.06
_SLOW_LINK_MS = 20.0
_DISK_BYTES = {"fail": 0.2e9, "warn": 2e9}  # a session takes about 2 MB
_BACKUP_DAYS = 1


def check_lab(lab: Lab) -> list[Finding]:
    """All that needs no board."""
    found = [_disk(lab)]
    if service := cloud_service(lab.folder.path):
        text = (
            f"the lab is in {service}, which locks and replaces files as they are written. "
            "Move it to a plain folder, and keep only its backup there"
        )
        found.append(Finding("", "folder", "warn", text))
    if not lab.begun:
        return [*found, Finding("", "lab", "warn", f"there is no lab in {lab.folder.path} yet")]
    home = lab.folder
    files = [home.settings, home.curriculum, *yaml_files([home.curricula]).values()]
    trials: dict[str, Callable[[], object]] = {
        home.database.name: partial(_check_database, lab),
        **{path.name: partial(file_checks.check_file, path, home) for path in files},
        **{f"box {name}": partial(boxes.load, lab, name) for name in boxes.names(lab)},
    }
    failures = []
    for name, trial in trials.items():
        try:
            trial()
        except RigError as error:
            failures.append(Finding("", name, "fail", error.fact, remedy=error.remedy))
    found += failures or [Finding("", "files", "ok", "the database and the lab's files are sound")]
    for claim in claims.open_sessions(lab):
        if claim.state != "running":
            text = f"{claim.subject}'s is {claim.state}: {claim.message} ({claim.folder})"
            found.append(
                Finding("", "session", "warn" if claim.state == "cut off" else "fail", text)
            )
    return [*_animals(lab), *found, _backup(lab)]


def _animals(lab: Lab) -> list[Finding]:
    try:
        concerns = standing.welfare(lab).concerns
    except RigError as error:
        return [Finding("", "welfare", "fail", f"cannot be judged: {error.fact}")]
    return [
        Finding("", "welfare", "fail" if e.level == "alarm" else "warn", e.fact, remedy=e.remedy)
        for e in concerns
    ] or [Finding("", "welfare", "ok", "no concern stands about any animal")]


def _check_database(lab: Lab) -> None:
    with lab.reading():
        if lab.exists:
            database.check_sound(lab.folder.database)


def _disk(lab: Lab) -> Finding:
    path = next(each for each in (lab.folder.path, *lab.folder.path.parents) if each.exists())
    free = shutil.disk_usage(path).free
    status: Status = "ok" if free > _DISK_BYTES["warn"] else "warn"
    status = "fail" if free < _DISK_BYTES["fail"] else status
    return Finding("", "disk", status, f"{free / 1e9:.1f} GB free", {"free_bytes": free})


def _backup(lab: Lab) -> Finding:
    log = backup.backlog(lab)
    sessions = [name.rpartition("/")[0] for name in log.waiting if name.endswith("journal.jsonl")]
    sessions = [name for name in sessions if name.startswith(("sessions/", "elsewhere/"))]
    named = sessions or log.waiting
    waiting = (
        f"not yet copied: {len(sessions)} sessions, {len(log.waiting)} files in all, "
        f"{log.waiting_bytes / 1e6:.1f} MB ({', '.join(named[:3])}{', …' * (len(named) > 3)})"
    )
    numbers = {"files": len(log.waiting), "bytes": log.waiting_bytes, "sessions": sessions}
    if not log.at:
        return Finding("", "backup", "warn", f"there has been none; {waiting}", numbers)
    last = f"last on {log.at:%Y-%m-%d at %H:%M} to {log.destination}"
    if log.failures:
        text = f"{last}, with {len(log.failures)} failures ({log.failures[0]}); {waiting}"
        return Finding("", "backup", "fail", text, numbers)
    late = log.waiting and (lab.today() - log.at.date()).days > _BACKUP_DAYS
    status: Status = "warn" if late or sessions else "ok"
    return Finding(
        "", "backup", status, f"{last}; {waiting if log.waiting else 'all is copied'}", numbers
    )


def check_box(lab: Lab, connection: Connection) -> list[Finding]:
    """The board, its link, the beams at rest, the devices and the calibrations. It opens no valve.

    Half of its trials are sent ahead, as in a session, which shows the gap between trials. The
    rest are sent only when the board has reported the last one over, so the board's wait for
    each is the round trip, by its own clock.
    """
    name, records = connection.box.name, list[Record]()
    for claim in claims.open_sessions(lab):
        if busy := claim.conflict(None, connection.place):
            return [
                Finding(name, "board", "skipped", busy.text),
                *check_calibrations(lab, connection),
            ]
    rest = {"after": {board_jobs.seconds(_TRIAL_S): "end"}}
    protocol = {
        "trial": {"sent_ahead": f"trial <= {TIMED_TRIALS}"},
        "states": {
            "branching": {"then": "decided_early if sent_ahead else undecided"},
            "decided_early": {"record": {"was_ahead": True}, **rest},
            "undecided": {"after": {board_jobs.seconds(_TRIAL_S): "decided_late"}},
            "decided_late": {"record": {"was_ahead": False}, "then": "end"},
        },
        "stop": {"trials": 2 * TIMED_TRIALS + 1},
    }
    job = board_jobs.job(lab, connection, "self-test", protocol, 2 * TIMED_TRIALS * _TRIAL_S)
    try:
        summary = job.run(records.append)
    except RigError as error:
        return [
            Finding(name, "board", "fail", error.fact, remedy=error.remedy),
            *check_calibrations(lab, connection),
        ]
    found = [_board(connection, summary), *_timing(name, summary, records)]
    found.append(_beams_at_rest(name, summary, records))
    assert summary.connection
    if found[0].status == "ok" and (summary.connection.modules or connection.box.devices):
        from rig.lab.upkeep import device_checks

        found += device_checks.unnamed_modules(connection.box, summary.connection.modules)
        found += device_checks.check_devices(lab, connection)
    return [*found, *check_calibrations(lab, connection)]


def _board(connection: Connection, summary: Summary) -> Finding:
    assert summary.connection
    board, quality, end = summary.connection.board, summary.quality, summary.ending
    text = f"{connection.board or 'no serial number'}, firmware {board.version}"
    text += f", machine type {board.machine_type}"
    numbers = msgspec.to_builtins(connection.notes)
    numbers |= {"board": msgspec.to_builtins(board), "modules": summary.connection.modules}
    numbers |= {"simulated": connection.simulated, "quality": asdict(quality)}
    status: Status = "ok"
    if end.reason != "trials":
        status, text = "fail", f"{text}; the test did not finish: {end.message}"
    elif quality.reconnects or quality.clock_faults or any(quality.board.values()):
        status, text = "fail", f"{text}; {'; '.join(quality.findings())}"
    return Finding(connection.box.name, "board", status, text, numbers)


def _timing(name: str, summary: Summary, records: list[Record]) -> Iterator[Finding]:
    gaps = {r.trial: r.gap_ms for r in records if isinstance(r, StartRecord)}
    waits = {r.trial: r.waited_ms for r in records if isinstance(r, FinishRecord)}
    # An r0.5 cannot take a trial ahead, so there a gap is to be expected.
    assert summary.connection
    queues = summary.connection.board.hardware().capabilities.queues_trials
    for check, samples, limit_ms in (
        (
            "gap between trials",
            [gaps[n] for n in range(2, TIMED_TRIALS + 2) if n in gaps],
            LONGEST_LOAD_MS if queues else _SLOW_LINK_MS,
        ),
        (
            "link round trip",
            [waits[n] for n in range(TIMED_TRIALS + 1, 2 * TIMED_TRIALS + 1) if n in waits],
            _SLOW_LINK_MS,
        ),
    ):
        if samples:
            middle, longest = round(median(samples), 2), max(samples)
            text = f"median {middle:g} ms, longest {longest:g} ms of {len(samples)}"
            numbers = {"median_ms": middle, "longest_ms": longest, "each_ms": samples}
            yield Finding(name, check, "ok" if longest <= limit_ms else "warn", text, numbers)


def _beams_at_rest(name: str, summary: Summary, records: list[Record]) -> Finding:
    moved = {r.event.partition(".")[0] for r in records if isinstance(r, EventRecord)}
    ports = {port: beam for port, beam in summary.beams.items() if beam.is_port}
    if blocked := [port for port, beam in ports.items() if beam.high and port not in moved]:
        return Finding(name, "beams", "fail", f"broken throughout: {', '.join(blocked)}")
    if flickering := [port for port in ports if port in moved]:
        text = f"changed by themselves, unless the box is in use: {', '.join(flickering)}"
        return Finding(name, "beams", "warn", text)
    return Finding(name, "beams", "ok", "all clear at rest")


def check_calibrations(lab: Lab, connection: Connection) -> Iterator[Finding]:
    """Of a box's valves, pumps, speakers and feeders. The board need not be plugged in."""
    name = connection.box.name
    try:
        in_use = curves.in_use(lab, connection)
        concerns = {
            p: list(curves.concerns(lab, connection, [p])) for p in connection.box.water_ports
        }
    except RigError as error:
        yield Finding(name, "calibration", "fail", error.fact, remedy=error.remedy)
        return
    for port, own in concerns.items():
        check, found = f"{port} calibration", in_use.get(port)
        numbers = {"measured": found.measured, **asdict(found.curve)} if found else {}
        if own:
            failed = found and any(each.level == "refuse" for each in own)
            text = "; ".join(each.fact for each in own)
            yield Finding(name, check, "fail" if failed else "warn", text, numbers, own[-1].remedy)
        elif found:
            low, *_, high = found.curve.volumes_ul
            text = f"{low:.2g} to {high:.3g} µL, measured on {found.measured}"
            if port in connection.box.file.pumps:
                gives = measuring.pump_in_words(connection.box, port, found)
                text = f"{gives}, measured on {found.measured}"
            yield Finding(name, check, "ok", text, numbers)
        elif port in connection.box.file.pumps and not connection.simulated:
            text = f"the {port} pump was not weighed as it is set, so the box file's figure counts"
            yield Finding(name, check, "warn", text, remedy=Remedy.CALIBRATE)
    if connection.box.devices or connection.box.file.feeders:
        from rig.lab.upkeep import device_checks

        yield from device_checks.calibrations(lab, connection)


@dataclass(frozen=True)
class PortTest:
    """Lights a port, waits for a finger in it, and then gives a few drops there."""

    job: board_jobs.Job
    port: str

    @property
    def instruction(self) -> str:
        return f"Put a finger in the {self.port} port, which should be lit, and take it out."

    @property
    def questions(self) -> dict[str, str]:
        """What only a person can tell, by part."""
        questions = {"light": f"Was the {self.port} port lit, and no other?"}
        if self.port in self.job.connection.box.water_ports:
            questions["valve"] = f"Did water come from the {self.port} port?"
        return questions

    def run(self) -> Finding:
        records: list[Record] = []
        self.job.run(records.append)
        states = [r.state for r in records if isinstance(r, StateRecord)]
        events = [r.event for r in records if isinstance(r, EventRecord)]
        others = sorted({e[:-3] for e in events if e.endswith(".in")} - {self.port})
        finding = partial(Finding, self.job.connection.box.name, f"{self.port} beam")
        if "beam_cleared" in states:
            return finding("ok", "broken and cleared")
        if "drop_1" not in states:
            return finding("skipped", "the test was stopped")
        if "beam_broken" in states:
            return finding("fail", "it broke, and did not clear")
        crossed = (
            f", but one came at {', '.join(others)}; are the cables swapped?" if others else ""
        )
        return finding("fail", f"no poke was seen{crossed}")

    def answered(self, part: str, seen: bool | None) -> Finding:
        """`seen` is None if nobody said."""
        return witnessed(self.job.connection.box.name, f"{self.port} {part}", seen)


def port_test(
    lab: Lab, connection: Connection, port: str, within_s: float = POKE_WITHIN_S
) -> PortTest:
    box = connection.box
    if port not in box.file.ports:
        raise InputError(f"{box.name} has no port '{port}'{suggest(port, box.file.ports)}")
    lit = {"light": [port], "after": {board_jobs.seconds(within_s): "drop_1"}}
    states: dict[str, Any] = {
        "beam_clear": {**lit, "on": {f"{port}.in": "beam_broken"}},
        "beam_broken": {**lit, "on": {f"{port}.out": "beam_cleared"}},
        "beam_cleared": {"after": {"0.3 s": "drop_1"}},
    }
    for n in range(1, DROPS + 1):
        states[f"drop_{n}"] = {"then": f"rest_{n}"}
        if port in box.water_ports:  # or else its valve gives air or an odour
            time_s = board_jobs.pulse_time_s(box, port, _DROP_S)
            states[f"drop_{n}"]["water"] = {"port": port, "time": board_jobs.seconds(time_s)}
        states[f"rest_{n}"] = {"after": {"0.2 s": f"drop_{n + 1}" if n < DROPS else "end"}}
    protocol = {"states": states, "stop": {"trials": 1}}
    return PortTest(board_jobs.job(lab, connection, "self-test", protocol, within_s + 1), port)


def write_report(lab: Lab, findings: Sequence[Finding], path: Path | None = None) -> Path:
    """A JSON file to send with a question about hardware; by default in the lab's upkeep folder."""
    own = path is None
    if path is None:
        lab.folder.upkeep.mkdir(parents=True, exist_ok=True)
        path = lab.folder.upkeep / f"doctor_{lab.now():%Y-%m-%d_%H%M%S}.json"
    report = {"format": FORMAT, "rig": __version__, "at": lab.stamp()["at"]}
    report |= {"system": platform.platform(), "python": platform.python_version()}
    keys = ("box", "check", "status", "text", "numbers")
    rows = [{key: getattr(each, key) for key in keys} for each in findings]
    with whole_file(path, replace=own) as scratch:
        scratch.write_bytes(orjson.dumps({**report, "findings": rows}, option=orjson.OPT_INDENT_2))
    return path
