"""Migrating the lab database, tried on the released lab with steps added after the real ones."""

import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from rig.errors import RigError
from rig.lab.storage import database
from tests.released.unpack import unpack_lab

NOW = database.current_format()


@pytest.fixture
def path(tmp_path):
    return unpack_lab(tmp_path).folder.database


@pytest.fixture
def add_steps(monkeypatch):
    def add(*steps):
        monkeypatch.setattr(database, "MIGRATIONS", [*database.MIGRATIONS, *steps])

    return add


def add_cage(db):
    db.execute("ALTER TABLE calibrations ADD COLUMN cage TEXT")


def fill_cage(db):
    db.execute("UPDATE calibrations SET cage = 'A1'")


def query(path, text):
    with database.transaction(path, write=False) as db:
        return [tuple(row) for row in db.execute(text)]


def content(path):
    """The version and all rows of a file, read without Rig."""
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0], list(db.iterdump())


def copies(path):
    return sorted(path.parent.glob("lab.sqlite.format-*"))


def test_an_older_database_is_copied_and_goes_through_each_step_once(path, add_steps):
    before = content(path)
    add_steps(add_cage, fill_cage)
    for _ in range(2):
        assert query(path, "SELECT DISTINCT cage FROM calibrations") == [("A1",)]
    assert content(path)[0] == NOW + 2
    assert [each.name for each in copies(path)] == ["lab.sqlite.format-1"]
    assert content(copies(path)[0]) == before


def test_only_the_steps_after_its_own_format_are_run(path, add_steps):
    add_steps(add_cage)
    assert query(path, "SELECT DISTINCT cage FROM calibrations") == [(None,)]
    add_steps(fill_cage)
    assert query(path, "SELECT DISTINCT cage FROM calibrations") == [("A1",)]
    assert [content(each)[0] for each in copies(path)] == [1, NOW + 1]


def test_a_new_database_has_the_tables_of_a_migrated_one(path, add_steps, tmp_path):
    add_steps(add_cage)
    new, tables = tmp_path / "lab.sqlite", "SELECT sql FROM sqlite_master ORDER BY name"
    assert query(new, tables) == query(path, tables) == query(None, tables)
    assert content(new)[0] == NOW + 1
    assert not copies(new)


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (lambda db: db.execute("SELECT * FROM cages"), "no such table: cages"),
        (lambda db: float("heavy"), "heavy"),
        (lambda db: db.executescript("DELETE FROM weighings"), "not authorized"),
        (lambda db: db.execute("DELETE FROM calibrations"), "lose the rows that they refer to"),
    ],
)
def test_a_step_that_fails_undoes_all_the_steps(path, add_steps, step, cause):
    before = content(path)
    add_steps(add_cage, step)
    with pytest.raises(RigError, match=f"format 1 to {NOW + 2}.*unchanged.*{cause}") as raised:
        query(path, "SELECT 1")
    assert not isinstance(raised.value, database.DatabaseDamaged)  # or a rebuild would set it aside
    assert content(path) == before
    assert not copies(path)


def test_nothing_is_migrated_unless_the_copy_can_be_kept(path, add_steps, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    before = content(path)
    add_steps(add_cage)
    monkeypatch.setattr("os.fsync", disk_full)
    with (
        pytest.raises(RigError, match=r"unchanged.*No space"),
        database.transaction(path, write=True),
    ):
        pass
    with database.transaction(path, write=False) as db:  # reading needs no write
        assert db.execute("SELECT cage FROM calibrations").fetchone()["cage"] is None
    assert content(path) == before


def test_a_process_that_dies_in_a_step_loses_nothing(path, add_steps):
    before = content(path)
    dying = """
import os, pathlib, sys
from rig.lab.storage import database
def step(db):
    db.execute("PRAGMA cache_size = 1")  # so that changes reach the file
    db.execute("UPDATE calibrations SET source = zeroblob(100000)")
    os._exit(9)
database.MIGRATIONS.append(step)
database.check_sound(pathlib.Path(sys.argv[1]))
"""
    assert subprocess.run([sys.executable, "-c", dying, path]).returncode == 9
    assert path.with_name("lab.sqlite-journal").exists()
    add_steps(add_cage)
    assert query(path, "SELECT DISTINCT source, cage FROM calibrations") == [("weighed", None)]
    assert [content(each) for each in copies(path)] == [before, before]


def test_a_table_can_be_built_anew_and_keeps_the_rows_that_refer_to_it(path, add_steps):
    def build_anew(db):
        db.execute("CREATE TABLE rebuilt (id INTEGER PRIMARY KEY)")
        db.execute("INSERT INTO rebuilt SELECT id FROM calibrations")
        db.execute("DROP TABLE calibrations")
        db.execute("ALTER TABLE rebuilt RENAME TO calibrations")

    weighings = query(path, "SELECT * FROM weighings")
    add_steps(build_anew)
    with database.transaction(path, write=False) as db:
        assert db.execute("PRAGMA foreign_keys").fetchone()[0] == 1
    assert weighings and query(path, "SELECT * FROM weighings") == weighings


def test_a_migration_stands_if_the_work_that_caused_it_fails(path, add_steps):
    add_steps(add_cage)
    with pytest.raises(KeyError), database.transaction(path, write=True) as db:
        fill_cage(db)
        raise KeyError
    assert content(path)[0] == NOW + 1
    assert query(path, "SELECT DISTINCT cage FROM calibrations") == [(None,)]


def test_many_that_open_it_at_once_migrate_it_once(path, add_steps):
    add_steps(add_cage, fill_cage)
    start = threading.Barrier(6)

    def cages(_):
        start.wait()
        return query(path, "SELECT DISTINCT cage FROM calibrations")

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(cages, range(6))) == [[("A1",)]] * 6
    assert len(copies(path)) == 1


def test_a_damaged_database_is_reported_as_such_and_not_migrated(path, add_steps):
    damaged = path.read_bytes()[:-4096] + b"nonsense" * 512
    path.write_bytes(damaged)
    add_steps(add_cage)
    with pytest.raises(database.DatabaseDamaged):
        query(path, "SELECT 1")
    assert path.read_bytes() == damaged


def test_a_newer_database_is_refused_and_left_alone(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA user_version = {NOW + 1}")
    before = path.read_bytes()
    with pytest.raises(RigError, match=f"in format {NOW + 1}.*up to {NOW}; update Rig"):
        query(path, "SELECT 1")
    assert path.read_bytes() == before
