"""Reading all that a report may show: excluded sessions too, and tasks with no left or right."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from rig.analysis.pooling import listed
from rig.errors import InputError
from rig.formats.load import kind_of, load
from rig.formats.maps import map_for
from rig.formats.tables import provenance
from rig.formats.tables.choices import (
    Choices,
    Data,
    Layout,
    SessionChoices,
    read_choices,
)
from rig.formats.tables.columns import NO_CHOICE
from rig.formats.tables.finding import contents, is_session, recording_name
from rig.formats.tables.grouping import UNNAMED
from rig.journal.file import JOURNAL, JournalReader, read_header
from rig.journal.records import EditRecord, HeaderRecord, NoteRecord


@dataclass(frozen=True)
class SessionLog:
    """What a session's journal says of its settings, and what people wrote in it."""

    header: HeaderRecord | None = None
    edits: tuple[EditRecord, ...] = ()
    notes: tuple[NoteRecord, ...] = ()


def gather(data: Data, layout: Layout | None = None) -> Choices:
    """As `read_choices`, but with no session left out. Rig's own have their `folder` in `info`."""
    single = isinstance(data, str | os.PathLike | Choices) or hasattr(data, "columns")
    sources: Iterable[Any] = [data] if single else data  # type: ignore[assignment]
    layout = layout or Layout()
    _ = layout.choice_map  # a mistake in it is no reason to pass over a file
    parts: dict[object, Choices] = {}
    frames = []
    for index, source in enumerate(sources):
        if isinstance(source, Choices):
            parts[index] = source
        elif isinstance(source, str | os.PathLike):
            parts.update(_below(Path(source), layout))
        else:
            frames.append(source)
    if frames:
        parts["tables"] = read_choices(frames, layout)
    sessions = tuple(one for part in parts.values() for one in part.sessions)
    notes = tuple(provenance.gathered([note for part in parts.values() for note in part.notes]))
    if not sessions:
        raise InputError(" ".join(["there is no session to report on.", *notes[:1]]).rstrip("."))
    return Choices(sessions, notes)


def log_of(session: SessionChoices) -> SessionLog:
    """Empty for a session that has no journal."""
    folder = session.info.get("folder")
    if not isinstance(folder, Path) or not (folder / JOURNAL).is_file():
        return SessionLog()
    journal = (folder / JOURNAL).read_bytes()
    # Searching is a hundred times quicker than decoding, and most journals have neither.
    has_any = b'"edit"' in journal or b'"note"' in journal
    records = list(JournalReader(folder).new_records()) if has_any else []
    return SessionLog(
        read_header(folder),
        tuple(each for each in records if isinstance(each, EditRecord)),
        tuple(each for each in records if isinstance(each, NoteRecord)),
    )


def _below(path: Path, layout: Layout) -> Iterator[tuple[Path, Choices]]:
    """Each part by its place, so that a session that is named twice counts once."""
    if path.name in ("trials.csv", JOURNAL, "session.json") and is_session(path.parent):
        path = path.parent
    found = contents(path) if path.is_dir() else None
    if not found or not (found.sessions or found.recordings):
        yield path.resolve(), _file(path, layout)
        return
    for folder in found.sessions:
        read = read_choices(folder, layout)
        (one,) = read.sessions
        notes = () if one.info.get("excluded") else read.notes
        with_folder = replace(one, info={**one.info, "folder": folder})
        yield folder.resolve(), Choices((with_folder,), notes)
    for file in found.recordings:
        try:
            yield file.resolve(), _file(file, layout)
        except InputError as error:  # years of files hold some that are torn
            yield file.resolve(), Choices((), (f"Left out: {error}",))
    if found.tables:
        names = listed([each.name for each in found.tables])
        yield path.resolve(), Choices((), (f"Left out, as tables beside the sessions: {names}.",))


def _file(path: Path, layout: Layout) -> Choices:
    try:
        return read_choices(path, layout)
    except InputError:
        told = layout.choice_map or layout.columns or layout.codes
        if told or not path.is_file() or not kind_of(path):
            raise
        loaded = load(path)
        if map_for(loaded) or "choice" in loaded.trials:
            raise
    # Nothing says what its states mean, so each is only counted.
    numbers, states = loaded.trials["trial"], loaded.states
    first_s = loaded.trials["start_s"][:1].sum()
    trials = {name: loaded.trials[name].to_numpy(float) - first_s for name in ("start_s", "end_s")}
    for name in dict.fromkeys([*loaded.state_names, *states["state"]]):
        trials[f"visited {name}"] = numbers.isin(
            states["trial"][states["state"] == name]
        ).to_numpy()
    trials["choice"] = np.full(len(numbers), NO_CHOICE, np.int8)
    trials["rewarded"] = np.full(len(numbers), np.nan)
    name = recording_name(path)
    subject, simulated = str(loaded.info.get("subject") or UNNAMED), loaded.info.get("simulated")
    session = SessionChoices(subject, name, trials, bool(simulated), loaded.info, is_file=True)
    no_map = (
        "Some files do not say what means left, right and rewarded, so their states are only "
        "counted. If the task has those, name a map with --map (docs/from-bpod.md)."
    )
    return Choices((session,), (no_map, *(f"{path.name}: {note}" for note in loaded.notes)))
