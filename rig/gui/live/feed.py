"""One journal, folded into snapshots that the GUI thread can draw without waiting for anything."""

import math
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rig.devices.records import ClockPairRecord, StreamRecord
from rig.errors import InputError
from rig.gui.live.trials import Trials
from rig.journal import records
from rig.journal.edits import EditFollower, ParameterChange, assignments
from rig.lab.monitor.vitals import Vitals, VitalsReader
from rig.lab.records import history

_GLIMPSE_S = 0.15  # how long a poke or a drop stays on screen, however short it was
_TICK_S = 0.5
_COAST_S = 2.5  # clocks run on for this long with no news; a quiet board is heard every 2 s
_MOST_LOG = 200
_SIGNED = (
    records.NoteRecord,
    records.NextBlockRecord,
    records.EditRecord,
    records.PauseRecord,
    records.DropAskedRecord,
    records.ReassignRecord,
)
_BREATH = 100  # records read before other threads get a turn


class PortActivity(NamedTuple):
    name: str
    beam: bool
    light: bool
    valve: bool


@dataclass(frozen=True)
class Snapshot:
    header: records.HeaderRecord | None  # None until the session has begun
    settings: records.HeaderRecord | records.EditRecord | None
    end: records.EndRecord | None
    time_s: float
    trials: int
    rewards: int
    water_ul: float | None
    pellets: int | None  # None unless the protocol gives food
    bias: float | None
    last_poke_s: float | None
    idle_left_s: float | None
    paused: bool
    state: str
    ports: tuple[PortActivity, ...]
    vitals: Vitals
    findings: tuple[str, ...]
    of_virtual_animal: tuple[str, ...]  # that it quit or failed, or what an explorer missed
    log: tuple[tuple[float, str], ...]
    series: Trials
    revision: int
    streams: tuple[records.Record, ...]  # each stream's newest file, and what gives its times


class Feed:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._reader = VitalsReader(folder)
        self._series = Trials()
        self._log: tuple[tuple[float, str], ...] = ()
        self._edits = EditFollower()
        self._streams: dict[tuple[str, str], StreamRecord] = {}
        self._pairs: dict[str, ClockPairRecord] = {}  # the last of each file
        self._records = 0
        self._due_at = 0.0
        self._glimpses: dict[str, float] = {}  # until when each input or valve shows as on

    def poll(self) -> Snapshot | None:
        """A new snapshot, if anything has changed."""
        first = not self._records
        now = time.monotonic()  # before reading, so that a slow read drops no glimpse unseen
        self._glimpses = {name: until for name, until in self._glimpses.items() if until > now}
        if self._reader.catch_up(self._add):
            if first:
                self._glimpses = {}
        elif now < self._due_at:
            return None
        tick_at = math.inf if self._reader.summary.end else now + _TICK_S
        self._due_at = min([tick_at, *self._glimpses.values()])
        return self._snapshot()

    def _add(self, record: records.Record) -> None:
        self._series.add(record)
        if isinstance(record, records.EventRecord):
            name, _, verb = record.event.partition(".")
            if verb in ("in", "rise"):
                self._glimpses[name] = time.monotonic() + _GLIMPSE_S
        elif isinstance(record, records.WaterRecord):
            self._glimpses[f"{record.port}.valve"] = time.monotonic() + 2 * _GLIMPSE_S
        elif isinstance(record, StreamRecord):
            self._streams[record.device, record.stream] = record
        elif isinstance(record, ClockPairRecord):
            self._pairs[record.file] = record
        change = self._edits.add(record)
        if said := _changed(change) if change else _logged(record):
            by = f" ({record.by})" if isinstance(record, _SIGNED) and record.by else ""
            self._log = (*self._log[-_MOST_LOG:], (record.t, said + by))
        self._records += 1
        if not self._records % _BREATH:
            time.sleep(0)

    def _snapshot(self) -> Snapshot:
        summary, vitals = self._reader.summary, self._reader.vitals()
        coast_s = 0.0 if summary.end or not summary.header else min(vitals.silent_s, _COAST_S)
        idle_left_s = summary.idle_left_s
        if idle_left_s and not summary.paused:
            idle_left_s = max(idle_left_s - coast_s, 0.0)
        on = {name for name, level in summary.outputs.items() if level} | self._glimpses.keys()
        ports = (
            PortActivity(
                name, beam.high or name in on, f"{name}.light" in on, f"{name}.valve" in on
            )
            for name, beam in summary.beams.items()
        )
        return Snapshot(
            header=summary.header,
            settings=summary.settings,
            end=summary.end,
            time_s=summary.time_s + coast_s,
            trials=summary.trials,
            rewards=summary.rewards,
            water_ul=summary.water_ul,
            pellets=summary.food.pellets if summary.header and summary.header.gives_food else None,
            bias=self._series.bias,
            last_poke_s=summary.last_poke_s,
            idle_left_s=idle_left_s,
            paused=summary.paused,
            state=summary.state,
            ports=tuple(ports),
            vitals=vitals,
            findings=tuple(summary.findings()),
            of_virtual_animal=tuple(summary.animal_sentences()),
            log=self._log,
            series=self._series,
            revision=self._series.revision,
            streams=(*self._streams.values(), *self._pairs.values()),
        )


def read_past(folder: Path) -> Snapshot:
    """A whole journal; raises `RigError`."""
    with history.readable(folder):
        snapshot = Feed(folder).poll()
    if not (snapshot and snapshot.header):
        why = snapshot.vitals.concerns[0].fact if snapshot and snapshot.vitals.concerns else None
        raise InputError(why or f"the journal in {folder} is empty, or its first line is damaged")
    return snapshot


def _changed(change: ParameterChange) -> str:
    parts = [f"From trial {change.trial}: {assignments(change.changed)}"] if change.changed else []
    if change.waiting:
        parts.append(f"Not yet in effect: {assignments(change.waiting)}")
    return ". ".join(parts)


def _logged(record: records.Record) -> str | None:
    """What a person did, or what befell the session."""
    match record:
        case records.NoteRecord():
            return f"Note: {record.text}"
        case records.NextBlockRecord():
            return f"New block from trial {record.trial}"
        case records.PauseRecord():
            return "Paused" if record.paused else "Continued"
        case records.DropAskedRecord():
            return f"Free drop asked for at {record.port}"
        case records.WaterRecord() if record.free and record.open_time_s > 0:
            return f"Free drop given at {record.port}"
        case records.BreakRecord():
            return f"Break: {record.reason}"
        case records.ResumeRecord():
            return "Resumed"
        case records.ReassignRecord():
            return f"Moved from {record.was} to {record.subject}: {record.reason}"
        case records.EndRecord():
            return f"Ended: {record.message}"
    return None
