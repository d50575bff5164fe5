"""A session as an NWB file of core types only, fit for the DANDI archive."""

import io
import uuid
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from pathlib import Path
from typing import Any

import h5py
import msgspec
import numpy as np
import pandas as pd
from dateutil import tz

from rig import __version__
from rig.errors import InputError, RigError
from rig.formats import exporting
from rig.formats.readers.nwb import INTERVENTIONS, REWARDS
from rig.formats.session import BOX_TABLES, SessionTables
from rig.formats.subject import SubjectDetails
from rig.journal import records
from rig.journal.edits import EditFollower, assignments
from rig.task.wiring import SYNC_EVENT

try:
    from hdmf.common import ElementIdentifiers, VectorData
    from pynwb import NWBHDF5IO, NWBFile
    from pynwb.epoch import TimeIntervals
    from pynwb.event import DurationVectorData, EventsTable, TimestampVectorData
    from pynwb.file import Subject

    from rig.formats.nwb_streams import time_series
except ImportError:
    raise RigError("NWB export needs pynwb 4.1 or later: pip install 'behavior-rig[nwb]'") from None

_POKE = r"\.(?:in|out)$|^Port\d+(?:In|Out)$"
_MEANINGS = {
    "start_time": "When it began, in s.",
    "stop_time": "When it ended, in s. NaN if the session was cut off just as it began.",
    "timestamp": "When it happened, in s.",
    "duration": "How long the valve was open, in s.",
    "trial": "The number of the trial, from 1. An undecided trial is not in the table of trials.",
    "state": "The state's name in the protocol.",
    "event": "What happened, by its name in the protocol.",
    "port": "Where the water was given.",
    "free": "1 for a drop that the experimenter gave, and 0 for a reward.",
    "volume_ul": "The volume by the valve's calibration, in µL. NaN if it had none.",
    "kind": "note, pause, continue, edit or clock_fault; from pyControl, print, warning or error.",
    "annotation": "What was noted or changed.",
    "reason": "Why the board was not heard.",
    "output": "The light, valve or other output, by its name in the box file.",
    "value": "Its level from then on: 0 for off, up to 255 for a light, and otherwise 1.",
    "device": "The device's name in the box file.",
    "sound": "The sound's name in the protocol.",
    "side": "The ear that it was played to.",
    "delay_s": "How long a sound card took to begin it, in s. NaN on a module.",
    "duration_s": "How long it played, in s.",
    "gaps": "How often a sound card ran out of samples meanwhile.",
    "what": "The name of the value that was told.",
    "number": "The value in its base unit, or NaN if it is a word or none.",
    "word": "The value, if it is a word.",
    "late_ms": "How much later it went than the quickest of the board's recent reports, in ms.",
}
_TABLES = {
    "trials": "One row for each trial whose outcome was decided.",
    "states": "One row for each visit to a state of the trial's state machine.",
    "invalid_times": "Breaks, during which nothing was recorded.",
    "pokes": "A port's beam was broken (in) or cleared (out), timed by the board.",
    "sync_pulses": "Rising edges of the sync output, timed by the board.",
    "other_events": "Inputs, timers, counters and messages from modules, timed by the board.",
    "outputs": "Each change of a light, valve or other output, timed by the board.",
    "sounds": "Each playing of a sound, timed by the state that played it.",
    "clicks": "Each click of a click train.",
    "messages": "Each value that a state told another program, timed by that state.",
    REWARDS: "Each opening of a water valve, timed by the board.",
    INTERVENTIONS: "What the experimenter did, and faults of the clock, timed by the computer.",
}
_SETTING = "A setting of the program that ran the session, as it was in each trial."
_OWN_CLASSES = {"timestamp": TimestampVectorData, "duration": DurationVectorData}


def export_nwb(
    session: SessionTables,
    path: Path,
    subject: SubjectDetails | None = None,
    *,
    experimenters: Sequence[str] = (),
    institution: str | None = None,
    started: datetime | str | None = None,
    timezone: str | None = None,
) -> None:
    """Write a new file, whole or not at all. Raises `InputError` naming any missing details.

    `started` and `timezone` are for other programs' files, which may lack them.
    """
    if Path(path).suffix != ".nwb":
        raise InputError(f"the name of an NWB file must end in .nwb, and {path} does not")
    subject = (subject or SubjectDetails()).over(SubjectDetails(session.info.get("subject")))
    start = _start(session, subject.missing(), started, timezone)
    file = _described(session, subject, start, experimenters, institution)
    for name, table in _intervals(session):
        made = _table(TimeIntervals, name, table, session)
        if name == "states":
            file.add_time_intervals(made)
        else:
            setattr(file, name, made)
    for name, table in _events(session):
        file.add_events_table(_table(EventsTable, name, table, session))
    for series in time_series(session):
        file.add_acquisition(series)
    # Made in memory, since HDF5 can crash the interpreter when a disk fills under it.
    content = io.BytesIO()
    with h5py.File(content, "w") as hdf5, NWBHDF5IO(file=hdf5, mode="w") as writer:
        writer.write(file)
    exporting.write_new(path, content.getvalue())


def _start(
    session: SessionTables, missing: list[str], started: datetime | str | None, timezone: str | None
) -> datetime:
    """When the session began, once all that the file needs is known."""
    if not started and "T" in (session.info.get("started") or ""):  # some files have a date alone
        started = session.info["started"]
    if isinstance(started, str):
        try:
            started = datetime.fromisoformat(started)
        except ValueError:
            raise InputError(f"write the start as '2024-03-15 09:30', not '{started}'") from None
    if not started:
        missing.append("time of the start (--started '2024-03-15 09:30')")
    if not timezone and not (started and started.tzinfo):
        missing.append("time zone (--timezone Europe/Berlin)")
    if missing or not started:
        raise InputError(f"NWB needs details that are not on record: {'; '.join(missing)}")
    if started.tzinfo:
        return started
    if not (zone := tz.gettz(timezone)):
        raise InputError(f"unknown time zone '{timezone}'; write it as Europe/Berlin")
    return started.replace(tzinfo=zone)


def _described(
    session: SessionTables,
    subject: SubjectDetails,
    start: datetime,
    experimenters: Sequence[str],
    institution: str | None,
) -> Any:
    info, header = exporting.public_info(session), session.header
    mark = f"{exporting.SIMULATED} " if info.get("simulated") else ""
    protocol = info.get("protocol") or "A behavioural task"
    details = subject.for_nwb(start.date())
    born = subject.born and datetime.combine(subject.born, time(), start.tzinfo)
    collection: Any = header and msgspec.to_builtins(
        {"box_text": header.box_text, "valves": header.valves, "limits": header.limits}
    )
    if not header and (session.settings.at_start or session.settings.by_trial):
        collection = session.settings.changes()
    file = NWBFile(
        session_description=f"{mark}{protocol}, {len(session.trials)} trials.",
        identifier=str(uuid.uuid4()),
        session_start_time=start,
        session_id=info.get("id") or None,
        experiment_description=(header and header.about) or None,
        experimenter=list(experimenters) or None,
        institution=institution,
        keywords=["behavior", *(["simulated"] if mark else [])],
        protocol=exporting.protocol_text(session) or info.get("protocol"),
        notes=exporting.as_json(info | {"subject": subject.id, "started": start.isoformat()}),
        data_collection=exporting.as_json(collection) if collection else None,
        was_generated_by=[["Rig", __version__]],
        subject=Subject(
            **details, date_of_birth=born, description=f"{mark}Subject {details['subject_id']}."
        ),
    )
    firmware = f", firmware {session.connection.board.version}" if session.connection else ""
    file.create_device(
        name="state_machine", description=f"{mark}{exporting.board_name(session)}{firmware}."
    )
    return file


def _intervals(session: SessionTables) -> Iterator[tuple[str, pd.DataFrame]]:
    breaks = []
    lost: records.BreakRecord | None = None
    for record in session.log:
        if isinstance(record, records.BreakRecord):
            lost = lost or record
        elif isinstance(record, records.ConnectedRecord) and lost:
            breaks.append((_last_heard_s(session, lost.t), record.t, lost.reason))
            lost = None
    invalid = pd.DataFrame(breaks, columns=["start_s", "end_s", "reason"])
    tables = {"trials": _with_settings(session), "states": session.states, "invalid_times": invalid}
    for name, table in tables.items():
        if len(table):
            # A visit lasts at least one cycle, so one of no length is one whose end is unknown.
            ends_s = table["end_s"].where(table["end_s"] > table["start_s"])
            times = pd.DataFrame({"start_time": table["start_s"], "stop_time": ends_s})
            others = table.drop(columns=["start_s", "end_s"]).rename(columns=_column_name)
            yield name, pd.concat([times, others], axis=1)


def _with_settings(session: SessionTables) -> pd.DataFrame:
    """The trials, with a column for each of another program's settings that changed in them."""
    settings = session.settings.table()
    return session.trials.assign(**settings.loc[:, settings.nunique(dropna=False) > 1])


def _last_heard_s(session: SessionTables, noticed_s: float) -> float:
    ends_s = session.states["end_s"]
    return float(np.nan_to_num(ends_s[ends_s <= noticed_s].max()))


def _column_name(name: str) -> str:
    """NWB's tables keep some names for themselves, and HDF5 the slash."""
    kept = name in ("id", "tags", "timeseries", "start_time", "stop_time", "meanings_tables")
    clashes = kept or hasattr(TimeIntervals, name) or name.endswith("_index")
    return name.replace("/", "_").replace(":", "_") + ("_value" if clashes else "")


def _events(session: SessionTables) -> Iterator[tuple[str, pd.DataFrame]]:
    events = session.events
    names = events["event"].astype(str)
    pokes, sync = names.str.contains(_POKE), names == SYNC_EVENT
    logged = list(_interventions(session.log))
    if len(session.printed):
        logged += session.printed[["time_s", "kind", "text"]].itertuples(index=False, name=None)
    tables = {
        "pokes": events[pokes],
        "sync_pulses": events[sync],
        "other_events": events[~pokes & ~sync],
        REWARDS: session.water.rename(columns={"open_time_s": "duration"}),
        INTERVENTIONS: pd.DataFrame(logged, columns=["time_s", "kind", "annotation"]),
        **{name: getattr(session, name) for name in BOX_TABLES},
    }
    for name, table in tables.items():
        if len(table):
            yield name, table.rename(columns={"time_s": "timestamp"})


def _interventions(log: list[records.Record]) -> Iterator[tuple[float, str, str]]:
    edits = EditFollower()
    for record in log:
        match record:
            case records.NoteRecord():
                yield record.t, "note", record.text
            case records.NextBlockRecord():
                yield record.t, "next_block", f"{record.blocks}, from trial {record.trial}"
            case records.ClockFaultRecord():
                yield record.t, "clock_fault", record.message
            case records.PauseRecord():
                yield record.t, "pause" if record.paused else "continue", ""
        if change := edits.add(record):
            if change.changed:
                yield record.t, "edit", f"{assignments(change.changed)}, from trial {change.trial}"
            if change.waiting:
                yield record.t, "edit", f"{assignments(change.waiting)}, not yet in effect"


def _table(kind: Any, name: str, table: pd.DataFrame, session: SessionTables) -> Any:
    """Made from whole columns, which is many times faster than row by row."""
    meanings = dict(_MEANINGS)
    if name == "trials":
        meanings |= dict.fromkeys(table.columns.difference(list(meanings)), _SETTING)
        described = exporting.column_descriptions(session)
        meanings |= {_column_name(column): text for column, text in described.items()}
    classes = _OWN_CLASSES if kind is EventsTable else {}
    columns = [
        classes.get(key, VectorData)(name=key, description=meanings[key], data=_data(table[key]))
        for key in map(str, table)
    ]
    ids = ElementIdentifiers(name="id", data=np.arange(len(table)))
    return kind(name=name, description=_TABLES[name], columns=columns, id=ids)


def _data(column: "pd.Series[Any]") -> Any:
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy()
    return np.array([str(cell).replace("\0", "") for cell in column.fillna("").tolist()], object)
