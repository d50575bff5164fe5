"""A backup is never called sound unread, and only its own lab writes to it."""

import shutil
from dataclasses import replace

import pytest

from rig.errors import InputError, RigError
from rig.lab.calibration import measuring
from rig.lab.lab import Lab
from rig.lab.records import weights
from rig.lab.upkeep import automatic_backup, backup
from rig.lab.welfare import top_ups, water
from rig.session.commands import StopCommand
from rig.sim.animals.catalogue import animal_of, load_animal
from tests.lab.bench import clone, real_board, run, world_of


@pytest.mark.parametrize("manifest", ["sound", "damaged"])
def test_verify_reads_the_copies_whose_originals_have_left_the_lab(lab, tmp_path, manifest):
    folder = run(lab, trials=2).folder
    backup.backup(lab, copy := tmp_path / "copy")
    shutil.rmtree(folder)
    assert backup.backup(lab, verify=True).lost == []
    name = f"{lab.folder.stored(folder)}/journal.jsonl"
    (copy / name).write_bytes((copy / name).read_bytes().replace(b"left", b"lift"))
    if manifest == "damaged":
        (copy / "rig-backup.json").write_text("{")
    assert backup.backup(lab, verify=True).lost == [name]
    backup.backup(lab)
    assert name in backup.backlog(lab).failures[0]


def test_verify_reads_the_earlier_versions_too(lab, tmp_path):
    backup.backup(lab, copy := tmp_path / "copy")
    weights.weigh(lab, "m1", 24)
    backup.backup(lab)
    (kept := next(copy.glob("earlier/*/lab.sqlite"))).write_text("rot")
    assert backup.backup(lab, verify=True).lost == [kept.relative_to(copy).as_posix()]


def test_a_copy_of_a_lab_cannot_write_over_the_originals_backup(lab, tmp_path):
    backup.backup(lab, copy := tmp_path / "copy")
    second = clone(lab, tmp_path / "second")
    weights.weigh(second, "m1", 22.9)
    for other in (second, replace(lab, computer="another")):
        with pytest.raises(InputError, match="of which this one is a copy"):
            backup.backup(other)
    assert not backup.backup(lab).failures
    assert weights.history(Lab.at(copy), "m1") == []
    assert not backup.backup(second, take_over=True).failures


def test_a_lab_that_was_moved_goes_on_but_an_older_state_of_it_does_not(lab, tmp_path):
    backup.backup(lab, tmp_path / "copy")
    older = lab.folder.database.read_bytes()
    moved = Lab.at(lab.folder.path.rename(tmp_path / "moved"), clock=lab.clock)
    weights.weigh(moved, "m1", 24)
    assert not backup.backup(moved).failures
    moved.folder.database.write_bytes(older)
    with pytest.raises(InputError, match="has records that this lab lacks"):
        backup.backup(moved)


def test_a_top_up_after_the_last_session_is_backed_up(lab, tmp_path, monkeypatch):
    automatic = automatic_backup.AutomaticBackup()
    assert automatic.keep_up(lab, at_once=True) is None  # nobody has said where
    backup.backup(lab, copy := tmp_path / "copy")
    top_ups.give(lab, "m1", 700)
    assert automatic.keep_up(lab) is None
    monkeypatch.setattr(automatic_backup, "QUIET_S", 0)
    assert automatic.keep_up(lab).copied == 1
    assert water.day_of(Lab.at(copy, clock=lab.clock), "m1").top_up_ul == 700
    assert automatic.keep_up(lab) is None


def test_a_void_batch_cannot_be_weighed_in_place_of_the_one_before(lab):
    measuring.batch(lab, real_board(lab), 0.015, ["left"], 2).run()
    measuring.weigh(lab, real_board(lab), {"left": 0.003})
    void = measuring.batch(lab, real_board(lab), 0.04, ["left"], 100)
    void.job.connection.link().at(2, lambda: void.job.inbox.post(StopCommand()))
    with pytest.raises(RigError, match="void"):
        void.run()
    with pytest.raises(InputError, match="void"):
        measuring.weigh(lab, real_board(lab), {"left": 0.05})
    assert measuring.unsaved(lab, real_board(lab)) == {"left": [(0.015, 1.5)]}


def test_an_emulated_box_has_a_fresh_animal_after_a_calibration(lab):
    world = world_of(lab)
    world.next_animal = animal_of(load_animal("dt"), 1)
    measuring.batch(lab, real_board(lab, world), 0.12, ["left"], 300).run()
    assert world.delivered_ul["left"] > 3000
    assert run(lab, world=world).summary.trials == 20
