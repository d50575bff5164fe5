"""A session's tables, from its records: one pass, in constant memory."""

import csv
import logging
import secrets
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from itertools import count
from pathlib import Path

import msgspec

from rig.errors import InputError
from rig.files import sheet_text, whole_file
from rig.journal.file import JournalReader, read_header
from rig.journal.records import EventRecord, HeaderRecord, Record
from rig.journal.summary import Summary
from rig.journal.trials import RecordedTrial
from rig.task.task import LEADING_COLUMNS, PELLETS_COLUMN, TRAILING_COLUMNS

EVENT_COLUMNS = ("time_s", "trial", "event")
STATE_COLUMNS = ("trial", "state", "start_s", "end_s")
SUMMARY = "session.json"
_WAITING = "-newer-"  # in the name of a table that could not take the place of an open one

Reader = Callable[[Record], object]
Sink = Callable[[Sequence[object]], object]


def trial_columns(header: HeaderRecord | None) -> list[str]:
    """The headings of the trials table."""
    own = header.columns.values() if header else ()
    food = [PELLETS_COLUMN] if header and header.gives_food else []
    return [*LEADING_COLUMNS, *own, *TRAILING_COLUMNS, *food]


def read_summary(folder: Path, *also: Reader | None, into: Summary | None = None) -> Summary:
    """Sum up a whole journal, showing each record to `also`. `into` may have callbacks set."""
    reader = JournalReader(folder)
    summary = into or Summary()
    readers = [summary.add, *filter(None, also)]
    for record in reader.new_records():
        for show in readers:
            show(record)
    summary.close()
    summary.quality.damaged_lines = reader.damaged_lines
    return summary


def read_rows(
    folder: Path,
    *also: Reader | None,
    trials: Sink,
    events: Sink,
    states: Sink,
    into: Summary | None = None,
) -> Summary:
    """Sum up a whole journal, giving each table's rows to its sink as they are complete."""
    summary = into or Summary()

    def on_record(record: Record) -> None:
        if type(record) is EventRecord:
            events((record.t, record.trial, record.event))

    summary.on_trial = lambda trial: trials(_trial_row(trial, summary.header))
    summary.on_visit = lambda entry, end_s: states((entry.trial, entry.state, entry.t, end_s))
    return read_summary(folder, on_record, *also, into=summary)


def _trial_row(trial: RecordedTrial, header: HeaderRecord | None) -> list[object]:
    values = trial.values
    return [
        trial.number,
        trial.start_s,
        trial.end_s,
        trial.water_ul,
        trial.gap_ms,
        trial.waited_ms,
        *[_cell(values.get(name)) for name in (header.columns if header else ())],
        trial.free_drops,
        trial.ignored_pokes,
        int(trial.after_break),
        *([trial.pellets] if header and header.gives_food else ()),
    ]


def _cell(value: object) -> object:
    if type(value) is bool:
        return int(value)
    return msgspec.json.encode(value).decode() if type(value) in (list, dict) else value


def _as_text(cell: object) -> object:
    return sheet_text(cell) if type(cell) is str else cell


def write_tables(folder: Path, also: Reader | None = None, *, if_whole: bool = False) -> Summary:
    """Derive the CSV files and session.json from the journal, in place of earlier ones.

    Earlier ones that hold more than the journal still does are first kept in a zip file. With
    `if_whole`, a journal that has lost more than its damaged lines is an `InputError` instead.
    """
    outdated = waiting_tables(folder)
    written: dict[Path, Path] = {}  # each table, and the new file that will take its place
    with ExitStack() as replacing:
        with ExitStack() as writing:

            def table(name: str, columns: Sequence[str]) -> Sink:
                path = folder / name
                written[path] = replacing.enter_context(_in_place_of(path))
                file = writing.enter_context(written[path].open("w", encoding="utf-8", newline=""))
                write_row = csv.writer(file, lineterminator="\n").writerow
                write_row(columns)
                return write_row

            write_trial = table("trials.csv", trial_columns(read_header(folder)))
            summary = read_rows(
                folder,
                also,
                trials=lambda row: write_trial([_as_text(cell) for cell in row]),
                events=table("events.csv", EVENT_COLUMNS),
                states=table("states.csv", STATE_COLUMNS),
            )
        earlier = [path for path in written if path.is_file()]
        lost_rows = sum(max(_lines(path) - _lines(written[path]), 0) for path in earlier)
        damaged = summary.quality.damaged_lines
        if if_whole and lost_rows > damaged:
            raise InputError(
                f"the journal in {folder} has lost records: the tables there have {lost_rows} "
                "rows that it lacks, so they were left as they are. Restore the journal from a "
                "backup, or move the tables elsewhere to derive what is left"
            )
        if earlier and (lost_rows or damaged > _damaged_before(folder)):
            _keep_in_zip(folder, [*earlier, *folder.glob(SUMMARY)])
    with _in_place_of(folder / SUMMARY) as path:
        path.write_bytes(msgspec.json.format(msgspec.json.encode(summary.as_json())) + b"\n")
    for path in outdated:
        with suppress(OSError):
            path.unlink()
    for path in sorted(set(waiting_tables(folder)) - set(outdated)):
        held = path.name.partition(_WAITING)[0] + path.suffix
        logging.getLogger(__name__).warning(
            f"{held} is open in another program, so the new one is {path}. "
            "Close it, and `rig tables` puts the new one in its place."
        )
    return summary


def waiting_tables(folder: Path) -> list[Path]:
    """The tables that lie beside older ones, which another program had open at the time."""
    return sorted(folder.glob(f"*{_WAITING}*"))


def _in_place_of(path: Path) -> AbstractContextManager[Path]:
    beside = path.with_stem(f"{path.stem}{_WAITING}{secrets.token_hex(2)}")
    return whole_file(path, replace=True, if_held=beside)


def _lines(path: Path) -> int:
    with path.open("rb") as file:
        return sum(1 for _ in file)


def _damaged_before(folder: Path) -> int:
    """The journal's damaged lines when its tables were last written."""
    with suppress(OSError, msgspec.DecodeError, ValueError, KeyError, TypeError):
        return int(msgspec.json.decode((folder / SUMMARY).read_bytes())["quality"]["damaged_lines"])
    return 0


def _keep_in_zip(folder: Path, files: list[Path]) -> None:
    """Zipped, so that no search for tables finds the same trials twice."""
    from zipfile import ZIP_DEFLATED, ZipFile

    names = (folder / f"earlier-tables-{number}.zip" for number in count(1))
    unused = next(name for name in names if not name.exists())
    with (
        whole_file(unused) as path,
        ZipFile(path, "w", ZIP_DEFLATED, strict_timestamps=False) as archive,
    ):
        for file in files:
            archive.write(file, file.name)
