import errno
import os
import threading

import pytest

import rig
from rig.boards.link import PortUnavailable
from rig.errors import InputError, RigError
from rig.journal import file as journal
from rig.journal.file import DurableJournal, JournalReader
from rig.journal.records import NoteRecord
from rig.journal.tables import write_tables
from rig.session import runner
from rig.session.commands import DropCommand, SetCommand, StopCommand
from rig.session.control import CONTROL, tell
from rig.sim.faults import Faults
from rig.sim.virtual import PacedLink
from tests import truth as pins
from tests.campaigns import count, wait_for
from tests.session.running import Run


def live(run, speed=20):
    """Run it by a real clock, with the journal's own threads."""
    link = PacedLink(run.world, speed)
    return runner.run_session(run.simulation.setup, link, run.folder)


@pytest.fixture(scope="module")
def journal_bytes(tmp_path_factory):
    run = Run(tmp_path_factory.mktemp("session"), settings={"stop.trials": "3"}).go()
    return (run.folder / "journal.jsonl").read_bytes()


def test_journal_cut_at_any_byte_loads_with_every_whole_trial(journal_bytes, tmp_path):
    (tmp_path / "Thumbs.db").write_bytes(b"\0stray")
    for size in range(0, len(journal_bytes), 131):
        (tmp_path / "journal.jsonl").write_bytes(journal_bytes[:size])
        whole_lines = journal_bytes[: size + 1].rpartition(b"\n")[0]
        assert len(rig.load(tmp_path).trials) == whole_lines.count(b'"type":"outcome"')


def test_zeros_left_by_a_power_cut_and_damaged_lines_are_passed_over(journal_bytes, tmp_path):
    lines = journal_bytes.splitlines(keepends=True)
    lines[5:5] = [b"\xff\xfe junk\n", b"[1]\n", b"\r\n"]
    (tmp_path / "journal.jsonl").write_bytes(b"".join(lines) + bytes(4096))
    summary = write_tables(tmp_path)
    assert (summary.trials, summary.quality.damaged_lines) == (3, 2)


def test_journal_of_a_later_format_is_refused_by_name(journal_bytes, tmp_path):
    (tmp_path / "journal.jsonl").write_bytes(journal_bytes.replace(b'"format":1', b'"format":2'))
    with pytest.raises(InputError, match=r"format 2.*update Rig"):
        rig.load(tmp_path)


def test_reader_follows_a_growing_journal_without_loss_or_repeat(journal_bytes, tmp_path):
    reader, seen = JournalReader(tmp_path), []
    with reader.path.open("wb", buffering=0) as file:
        for start in range(0, len(journal_bytes), 7):
            file.write(journal_bytes[start : start + 7])
            seen += reader.new_records()
    assert seen == list(JournalReader(tmp_path).new_records())
    assert (len(seen), reader.damaged_lines) == (journal_bytes.count(b"\n"), 0)


def test_records_are_written_and_synced_by_other_threads(tmp_path, monkeypatch):
    writer, synced = DurableJournal(tmp_path), []
    monkeypatch.setattr(
        os, "fsync", lambda fd: synced.append((threading.current_thread(), os.fstat(fd).st_size))
    )
    writer.add([NoteRecord(0.0, "hello")])
    wait_for(lambda: synced)
    assert synced[0][0] is not threading.current_thread()
    assert synced[0][1] == writer.path.stat().st_size > 0
    writer.close()


class FillingDisk:
    def __init__(self, file, room):
        self.file, self.room = file, room
        self.fileno, self.close = file.fileno, file.close

    def write(self, data):
        if not self.room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        written = self.file.write(data[: self.room])
        self.room -= written
        return written


def test_full_disk_stops_the_session_and_the_rest_is_rescued(tmp_path, monkeypatch):
    opening = journal.Journal.__init__

    def on_a_small_disk(self, *args, **named):
        opening(self, *args, **named)
        self._file = FillingDisk(self._file, 15_000)

    monkeypatch.setattr(journal.Journal, "__init__", on_a_small_disk)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    run = Run(tmp_path / "out")
    with pytest.raises(RigError, match=r"outputs off.*No space left.*last records are in"):
        live(run)
    assert pins.left_on(run.truth) == []
    assert not run.world.device.running
    with (run.folder / "journal.jsonl").open("ab") as file:
        file.write(next(tmp_path.glob("rig-unwritten-*")).read_bytes())
    summary = write_tables(run.folder)
    assert (summary.end.reason, summary.quality.damaged_lines) == ("fault", 0)
    assert summary.rewards == len(pins.openings(run.truth))


@pytest.mark.slow
def test_stalled_disk_stops_the_session(tmp_path, monkeypatch):
    freed = threading.Event()
    monkeypatch.setattr(journal, "STALL_S", 1.0)
    monkeypatch.setattr(journal, "_full_sync", lambda descriptor: freed.wait())
    run = Run(tmp_path)
    try:
        with pytest.raises(RigError, match=r"outputs off.*disk has"):
            live(run)
    finally:
        freed.set()
    assert pins.left_on(run.truth) == []
    assert pins.records(tmp_path)[-1]["reason"] == "fault"


def test_folder_that_holds_anything_is_refused_and_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="already holds something"):
        Run(tmp_path).go()
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_session_that_cannot_begin_leaves_nothing_behind(tmp_path):
    run = Run(tmp_path / "mouse" / "today", faults=Faults())
    run.link.unplug(100)
    with pytest.raises(PortUnavailable):
        run.go()
    assert list(tmp_path.iterdir()) == []


def test_failure_of_rig_itself_leaves_the_board_off_and_the_journal_closed(tmp_path):
    run = Run(tmp_path)
    run.at(20, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run.go()
    run.link.sleep(1)
    assert pins.left_on(run.truth) == []
    assert "ZeroDivisionError" in rig.load(tmp_path).info["end_message"]


def test_session_runs_where_the_temporary_folder_has_a_long_path(tmp_path, monkeypatch):
    deep = tmp_path / ("deep" * 25)
    deep.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(deep))
    assert live(Run(tmp_path / "out", settings={"stop.trials": "1"})).trials == 1


@pytest.mark.slow
def test_running_session_takes_commands_and_cannot_be_resumed(tmp_path):
    run = Run(tmp_path)
    thread = threading.Thread(target=live, args=(run,))
    thread.start()
    try:
        wait_for(lambda: count(tmp_path, "outcome"))
        assert runner.is_running(tmp_path)
        if os.name == "posix":
            assert (tmp_path / CONTROL).stat().st_mode & 0o077 == 0
        assert tell(tmp_path, SetCommand({"reward": "3 uL"})).startswith("changed from")
        for command in (DropCommand("nowhere"), SetCommand({"reward": "1 mL"})):
            with pytest.raises(InputError):
                tell(tmp_path, command)
        with pytest.raises(InputError, match="still running"):
            runner.resume_session(tmp_path, lambda setup: run.link)
    finally:
        tell(tmp_path, StopCommand())
        thread.join()
    assert rig.load(tmp_path).info["end_reason"] == "stopped"
    assert not runner.is_running(tmp_path)
    with pytest.raises(RigError, match="no session is running"):
        tell(tmp_path, StopCommand())
