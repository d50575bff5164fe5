"""A lab that release 0.1.0 stored opens whole. Later releases may add fields and columns."""

import csv
import io
import json
import sqlite3
from collections.abc import Mapping
from contextlib import closing

import pandas as pd
import pytest
from typer.testing import CliRunner

import rig
from rig.cli import app
from rig.journal.summary import LONGEST_LOAD_MS
from rig.lab.calibration import curves
from rig.lab.records import claims, history, stages, subjects, weights
from rig.lab.storage.fact_kinds import TopUpGiven
from rig.lab.welfare import vet, water
from tests.released.unpack import FIRST_DAY, LAST_DAY, SERIAL_NUMBER, readings, unpack_lab

RELEASED = readings()
TABLES = ("trials", "events", "states")
RECORD_TYPES = {
    *("header", "connected", "sent", "start", "event", "state", "water", "outcome", "finish"),
    *("beat", "pause", "drop_asked", "note", "edit", "clock_fault", "board_counts", "break"),
    *("resume", "reassign", "end"),
}


@pytest.fixture
def lab(tmp_path):
    return unpack_lab(tmp_path)


def command(lab, *words, exit_code=0):
    result = CliRunner().invoke(app, [*map(str, words)], env={"RIG_LAB": str(lab.folder.path)})
    assert result.exit_code == exit_code, result.exception
    return result.stdout


def as_released(value, released):
    """Today's value as JSON would hold it, with only the fields that the release had."""
    if isinstance(released, dict) and value is not None:
        is_mapping = isinstance(value, Mapping)
        return {
            name: as_released(value[name] if is_mapping else getattr(value, name), part)
            for name, part in released.items()
        }
    if isinstance(released, list) and len(value) == len(released):
        return [as_released(*pair) for pair in zip(value, released, strict=True)]
    return json.loads(json.dumps(value, default=str))


def assert_same(value, released):
    assert as_released(value, released) == released


def summary_of(released):
    """A released session.json. Gaps that any board needs were counted then, and are not now."""
    summary, quality = released["summary"], released["summary"]["quality"]
    usual = quality["longest_gap_ms"] <= LONGEST_LOAD_MS
    return summary | {"quality": quality | {"gaps": 0}} if usual else summary


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def assert_same_table(table, released_text):
    released = pd.read_csv(io.StringIO(released_text))
    pd.testing.assert_frame_equal(table[released.columns], released, check_dtype=False, rtol=1e-12)


def journals(lab):
    return {path: path.read_bytes() for path in lab.folder.path.rglob("journal.jsonl")}


def test_the_lab_has_every_type_of_record_and_rows_in_every_table(lab):
    lines = b"".join(journals(lab).values()).splitlines()
    assert {json.loads(line)["type"] for line in lines} == RECORD_TYPES
    assert len(journals(lab)) == len(RELEASED["sessions"])
    with closing(sqlite3.connect(lab.folder.database)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
        for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            assert db.execute(f"SELECT * FROM {table}").fetchone(), table


@pytest.mark.parametrize("folder", RELEASED["sessions"])
def test_a_session_loads_as_it_did(lab, folder):
    session, released = rig.load(lab.folder.path / folder), RELEASED["sessions"][folder]
    assert_same(session.info, summary_of(released))
    assert not session.notes
    for name in (*TABLES, "water"):
        assert_same_table(getattr(session, name), released[name])


def test_tables_are_written_as_they_were_and_no_journal_changes(lab):
    before = journals(lab)
    for name, released in RELEASED["sessions"].items():
        folder = lab.folder.path / name
        for path in [*folder.glob("*.csv"), *folder.glob("session.json")]:
            path.unlink()
        command(lab, "tables", folder)
        assert_same(json.loads((folder / "session.json").read_bytes()), summary_of(released))
        for table in TABLES:
            written = (folder / f"{table}.csv").read_text(encoding="utf-8")
            assert_same(rows(written), rows(released[table]))
    assert journals(lab) == before


@pytest.mark.parametrize(("first", "exit_code"), [("status", 1), ("rebuild", 0)])
def test_every_subject_keeps_its_records(lab, first, exit_code):
    # Either puts the session that was killed last on record. To `status`, that is an alarm.
    command(lab, first, exit_code=exit_code)
    assert [each.id for each in subjects.everyone(lab)] == list(RELEASED["subjects"])
    for name, released in RELEASED["subjects"].items():
        assert_same(subjects.get(lab, name), released["details"])
        assert_same(weights.history(lab, name), released["weights"])
        assert_same(subjects.trace(lab, name), released["trace"])
        days = water.ledger(lab, FIRST_DAY, LAST_DAY, [name])
        assert_same(days, [{**day, "subject": {"id": name}} for day in released["water"]])
        sessions = [
            {**each, "folder": str(lab.folder.path / each["folder"])}
            for each in released["sessions"]
        ]
        assert_same(history.sessions(lab, name), sessions)


def test_every_top_up_is_kept_and_so_is_the_old_database(lab):
    before = lab.folder.database.read_bytes()
    for name, released in RELEASED["subjects"].items():
        for struck in (False, True):
            kept = lab.facts(TopUpGiven, name, by_entry=True, replaced=struck)
            assert [(str(e.day), e.entered.isoformat(), e.who, e.says.volume_ul) for e in kept] == [
                (row["day"], row["at"], row["who"], row["volume_ul"])
                for row in released["top_ups"]
                if row["struck"] == struck
            ]
    # Its first 100 bytes are SQLite's header, which counts changes.
    assert (lab.folder.path / "lab.sqlite.format-1").read_bytes()[100:] == before[100:]


def test_every_stage_decision_is_kept(lab):
    claims.book_dead_sessions(lab)
    for name, released in RELEASED["subjects"].items():
        assert_same(stages.decisions(lab, name), released["decisions"])


def test_calibrations_are_kept_with_their_spot_checks(lab):
    found = [each for valve in (1, 2, 3) for each in curves.history(lab, SERIAL_NUMBER, valve)]
    assert_same(found, RELEASED["calibrations"])
    assert "2026-03-02" in command(lab, "calibrate", "show", "--box", "box1")


def test_the_vets_sheet_has_the_same_weights_and_water(lab, tmp_path):
    claims.book_dead_sessions(lab)
    vet.write(lab, tmp_path / "vet.csv", FIRST_DAY, LAST_DAY, ())
    sheet = (tmp_path / "vet.csv").read_text(encoding="utf-8-sig")
    assert_same(rows(sheet), rows(RELEASED["vet_sheet"]))


def test_the_labs_own_files_pass_the_check(lab):
    command(lab, "check", *lab.folder.path.glob("*.yaml"), *lab.folder.boxes.glob("*.yaml"))


def test_the_killed_session_resumes(lab):
    (folder,) = (lab.folder.sessions / "V5").iterdir()
    released = RELEASED["sessions"][lab.folder.stored(folder)]
    kept = released["summary"]["trials"]
    journal = (folder / "journal.jsonl").read_bytes()
    assert 0 < kept < 25 and not released["summary"]["finished"]

    command(lab, "resume", folder)

    session = rig.load(folder)
    assert (session.info["end_reason"], len(session.trials)) == ("trials", 25)
    assert (folder / "journal.jsonl").read_bytes().startswith(journal)
    assert_same_table(session.trials[:kept], released["trials"])
    assert list(session.trials.index[session.trials.after_break == 1]) == [kept]
    (booked,) = history.sessions(lab, "V5")
    assert (booked.finished, booked.trials) == (True, 25)
    assert booked.water_ul == pytest.approx(session.water.volume_ul.sum())


def test_a_subject_goes_on_in_its_stage(lab):
    command(lab, "run", "--subject", "V4", "--box", "box2", "--mouse", "dt", "--trials", 3, "--yes")
    new, *earlier = history.sessions(lab, "V4")
    assert (new.stage, new.trials) == ("vi", 3)
    assert len(earlier) == len(RELEASED["subjects"]["V4"]["sessions"])
