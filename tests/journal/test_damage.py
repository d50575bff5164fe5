"""Journals that are damaged, of another format, or given text that is not text."""

import json
import random
import zipfile
from datetime import datetime

import pytest

import rig
from rig.errors import InputError
from rig.journal import migrations
from rig.journal.file import JOURNAL, Journal, JournalReader
from rig.journal.records import FORMAT, NoteRecord
from rig.journal.tables import read_rows, trial_columns, write_tables
from rig.lab.records import history
from rig.lab.records.dry_box_signs import Follower
from rig.session.resume import recall
from tests.session.running import ALWAYS_BAITED, Run

MISFITS = [None, "x", -1, 1e300, True, [], {"x": [1]}]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    run = Run(tmp_path_factory.mktemp("s"), settings={"stop.trials": "5", **ALWAYS_BAITED})
    run.tell(1, "note", text="calm").tell(2, "drop", port="left")
    run.tell(3, "set", changes={"reward": "3 uL"}).tell(4, "pause").tell(6, "continue").go()
    return (run.folder / JOURNAL).read_text("utf-8")


def save(folder, text):
    (folder / JOURNAL).write_text(text, "utf-8")
    return folder


def trials_of(folder):
    rows, others = [], []
    summary = read_rows(folder, trials=rows.append, events=others.append, states=others.append)
    json.dumps(summary.as_json())
    assert summary.trials == len(rows)
    trials = [dict(zip(trial_columns(summary.header), row, strict=True)) for row in rows]
    for trial in trials:
        del trial["ignored_pokes"]  # the one cell that comes from a record of the trial before
    return trials


def damages(value, draw):
    """Copies of a JSON value, each with one key or one value in it damaged."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield {name + "x" * (name == key): each for name, each in value.items()}
            yield from ({**value, key: other} for other in damages(inner, draw))
    elif isinstance(value, list):
        for at, inner in enumerate(value):
            yield from ([*value[:at], other, *value[at + 1 :]] for other in damages(inner, draw))
    elif isinstance(value, str):
        yield value[:-1] + "~"
    elif type(value) in (int, float):
        yield value + 1
    yield draw.choice(MISFITS)


@pytest.mark.slow
def test_damage_to_any_one_key_or_value_loses_no_more_than_that_records_trial(clean, tmp_path):
    whole, lines, draw = trials_of(save(tmp_path, clean)), clean.splitlines(), random.Random(1)
    tried = 0
    for at, line in enumerate(lines):
        record = json.loads(line)
        expected = [row for row in whole if row["trial"] != record.get("trial")]
        for damaged in damages(record, draw):
            if isinstance(damaged, dict) and damaged.get("format") == FORMAT + 1:
                continue  # a newer journal, which is refused
            if at == 0 and not isinstance(damaged, dict):
                continue  # not one key or value, but the whole header
            save(tmp_path, "\n".join([*lines[:at], json.dumps(damaged), *lines[at + 1 :], ""]))
            found = trials_of(tmp_path)
            assert [row for row in expected if row not in found] == [], damaged
            tried += 1
            if tried % 40 == 0:
                assert len(rig.load(tmp_path).trials) == len(found)
    assert len(whole) == 5 and tried > 1000


def test_record_that_does_not_fit_is_counted_by_every_reader(clean, tmp_path):
    before = write_tables(save(tmp_path, clean))
    save(tmp_path, clean.replace('"volume_ul"', '"volume_uk"', 1))
    after, follower = write_tables(tmp_path, if_whole=True), Follower(tmp_path)
    follower.catch_up()
    assert (after.trials, after.water_ul) == (5, before.water_ul - 2)
    assert "damaged lines in the journal: 1" in after.quality.findings()
    assert follower.summary.quality.damaged_lines == 1
    assert rig.load(tmp_path).notes == ("Damaged lines in the journal were left out: 1.",)
    with zipfile.ZipFile(tmp_path / "earlier-tables-1.zip") as kept:
        assert json.loads(kept.read("session.json"))["water_ul"] == before.water_ul
    write_tables(tmp_path)
    assert len(list(tmp_path.glob("*.zip"))) == 1


def test_damaged_header_loads_but_is_neither_resumed_nor_booked(clean, tmp_path):
    save(tmp_path, clean.replace('"seed"', '"sead"', 1).rpartition('{"type":"end"')[0])
    session = rig.load(tmp_path)
    assert (len(session.trials), session.info["seed"], len(session.notes)) == (5, None, 1)
    with pytest.raises(InputError, match="damaged, at: seed"):
        recall(tmp_path, datetime.now().astimezone())
    with pytest.raises(InputError, match="damaged, at: seed"):
        history.read(tmp_path)


@pytest.mark.parametrize("share", [0, 0.5])
def test_tables_are_not_lost_to_a_journal_that_has_shrunk(clean, tmp_path, share):
    write_tables(save(tmp_path, clean))
    save(tmp_path, clean[: int(share * len(clean))])
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match="has lost records"):
        write_tables(tmp_path, if_whole=True)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before
    write_tables(tmp_path)
    with zipfile.ZipFile(tmp_path / "earlier-tables-1.zip") as kept:
        assert kept.read("trials.csv") == before["trials.csv"]


def test_each_format_after_the_first_has_a_migration():
    assert len(migrations.STEPS) + 1 == FORMAT


def test_older_journal_goes_through_each_later_step_in_turn(clean, tmp_path, monkeypatch):
    def renaming(old, new):
        return lambda raw: {new if key == old else key: value for key, value in raw.items()}

    whole = trials_of(save(tmp_path, clean))
    monkeypatch.setattr(migrations, "STEPS", [renaming("when", "time"), renaming("time", "t")])

    def written(version, key):
        text = clean.replace('"format":1', f'"format":{version}').replace('"t":', f'"{key}":')
        return save(tmp_path, text)

    for version, key in enumerate(["when", "time", "t"], 1):
        assert trials_of(written(version, key)) == whole
    assert trials_of(written(2, "when")) == []  # the first step is not for it
    with pytest.raises(InputError, match=r"format 4.*update Rig"):
        trials_of(written(4, "t"))


def test_text_that_cannot_be_encoded_does_not_stop_the_journal(tmp_path):
    journal = Journal(tmp_path)
    journal.add([NoteRecord(1.0, "µL", by="J\udcf6rg"), NoteRecord(2.0, "next")])
    journal.close()
    assert list(JournalReader(tmp_path).new_records()) == [
        NoteRecord(1.0, "µL", by="J?rg"),
        NoteRecord(2.0, "next"),
    ]
