"""Whatever is in the database is checked like any input."""

import importlib
import json
import pkgutil

import pytest

import rig.lab
from rig.lab.colony import remarks
from rig.lab.records import history, subjects
from rig.lab.records.colony_state import colony_state
from rig.lab.sharing.exchange import exchange
from rig.lab.storage.fact_kinds import Statement
from rig.lab.upkeep import backup
from rig.lab.welfare import top_ups, water
from tests.lab.bench import run
from tests.released.unpack import unpack_lab

pytest.importorskip("psycopg")
from rig.lab.sharing import vetting
from tests.sharing.colony import concerns_of, rows_of, settle, sync


def last_of(lab, kind):
    return [row for row in rows_of(lab).values() if row.kind == kind][-1]


def saying(row, **changes):
    return row._replace(says=json.dumps(json.loads(row.says) | changes))


def plant_all(colony, rows):
    for number, row in enumerate(rows):
        colony.plant(row._replace(id=f"planted{number}"))


def files_in(folder):
    return {each for each in folder.rglob("*") if each.is_file()}


def test_every_kind_of_fact_is_known_to_the_check():
    for module in pkgutil.walk_packages(rig.lab.__path__, "rig.lab."):
        importlib.import_module(module.name)
    kinds = [each for each in Statement.__subclasses__() if each.__module__.startswith("rig.")]
    assert {each.__struct_config__.tag for each in kinds} == vetting.decoders().keys()


def test_unsound_facts_are_refused_and_named_and_the_rest_get_through(colony):
    a, b = colony.pair()
    top_ups.give(a, "m1", 100.0)
    top_up, added, status = (last_of(a, kind) for kind in ("top_up", "subject", "status"))
    details = json.loads(added.says)["details"]
    unsound = [
        top_up._replace(says="{"),
        top_up._replace(says="[" * 100_000),
        top_up._replace(says=top_up.says + " " * 1_000_000),
        top_up._replace(at="yesterday"),
        top_up._replace(at=top_up.at[:19]),
        top_up._replace(entered="9999-12-31T23:59:59-12:00"),
        top_up._replace(tick=2**63 - 1),
        top_up._replace(last_day="2999-01-01"),
        top_up._replace(subject="../../m1"),
        top_up._replace(kind="weight"),
        saying(top_up, volume_ul=-5),
        saying(top_up, volume_ul=1e300),
        saying(top_up, volume_ul="a lot"),
        saying(status, status="asleep"),
        saying(added, details={}),
        saying(added, details=details | {"id": "../x"}),
        saying(added, details=details | {"baseline_g": 0}),
        saying(added, details=details | {"born": 7}),
    ]
    plant_all(colony, unsound)
    sync(a, b)
    assert water.day_of(b, "m1").top_up_ul == 100
    assert f"{len(unsound)} facts" in concerns_of(b, "colony_refused")[0].fact


def test_a_kind_from_a_newer_rig_is_kept_and_handed_on(colony):
    a, b = colony.pair()
    dump = colony.server.dump(colony.database)
    newer = last_of(a, "status")._replace(kind="surgery", says='{"type":"surgery"}', contest="")
    plant_all(colony, [newer])
    sync(a)
    colony.server.restore(colony.database, dump)
    sync(a, b)
    assert rows_of(b)["planted0"].kind == "surgery"
    assert "update Rig" in concerns_of(b, "colony_newer")[0].fact


def test_a_colony_in_a_newer_format_is_left_alone(colony):
    a, _ = colony.pair()
    colony.sql("UPDATE rig_colony SET format = 2")
    assert "update Rig" in exchange(a).error


def test_a_file_can_only_be_sound_yaml_in_its_own_place(colony):
    a, b = colony.pair()
    names = [
        *("../out.yaml", str(colony.folder / "out.yaml"), "protocols/../../out.yaml"),
        *("protocols\\..\\out.yaml", "protocols/C:out.yaml", "protocols/nul.yaml"),
        *("protocols/x.py", "protocols/x.pth", "protocols/x.yaml\n", "protocols/.x.yaml"),
        *("boxes/box1.yaml", "alerts.yaml", ".sharing/url", "lab.sqlite"),
    ]
    texts = dict.fromkeys(names, "format: 1") | {
        "lab.yaml": "format: 1\nwater: {daily_minimum: -1 mL}",
        "protocols/tag.yaml": "about: !!python/name:os.getcwd",
        "curriculum.yaml": None,
    }
    model = last_of(a, "file")._replace(tick=2**50)
    plant_all(
        colony,
        (saying(model, name=n, text=t)._replace(topic=n.casefold()) for n, t in texts.items()),
    )
    before, limits = files_in(colony.folder), b.folder.settings.read_bytes()
    sync(b)
    assert {each.parent for each in files_in(colony.folder) ^ before} <= {b.folder.set_aside}
    assert b.folder.settings.read_bytes() == limits
    assert colony_state(b).refused[0] == len(names)
    assert colony_state(b).file_problems.keys() == texts.keys() - set(names)


def test_a_session_from_elsewhere_cannot_name_a_folder_on_this_computer(colony):
    a, b = colony.pair()
    private = colony.folder / "private"
    private.mkdir()
    (private / "diary.txt").write_text("mine")
    run(a, trials=2)
    folders = (str(private), "../../private", "sessions/../../../private", ".sharing")
    plant_all(
        colony,
        (
            saying(last_of(a, "session"), folder=folder, session=f"s{n}")._replace(topic=f"s{n}")
            for n, folder in enumerate(folders)
        ),
    )
    sync(b)
    assert len(history.sessions(b)) == len(folders)
    for session in history.sessions(b):
        assert session.folder.parent == b.folder.elsewhere
        remarks.note_session(b, session, "seen")
    backup.backup(b, colony.folder / "copy")
    assert files_in(private) == {private / "diary.txt"}
    assert not list((colony.folder / "copy").rglob("diary.txt"))


def test_a_subject_with_no_first_stage_waits_for_it(colony):
    a, b = colony.pair()
    added = last_of(a, "subject")
    alone = added._replace(subject="m9", topic="m9", says=added.says.replace("m1", "m9"))
    plant_all(colony, [alone])
    colony.sql("INSERT INTO rig_computers VALUES ('odd', now(), 'not a report')")
    sync(b)
    assert [each.id for each in subjects.everyone(b)] == ["m1"]
    colony.plant(last_of(a, "stage")._replace(id="its-start", subject="m9"))
    sync(b)
    assert [each.id for each in subjects.everyone(b)] == ["m1", "m9"]


def test_all_that_the_first_release_stored_reaches_another_computer(colony):
    old = unpack_lab(colony.folder / "old")
    colony.join(old)
    new = colony.join(colony.lab("new"))
    settle(old, new)
    assert colony_state(new).refused == (0, "")
    assert rows_of(new) == rows_of(old)
    assert len(history.sessions(new)) == len(history.sessions(old)) > 0
