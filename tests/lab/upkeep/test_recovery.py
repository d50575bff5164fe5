"""Backing up, reassigning and rebuilding."""

import hashlib
import shutil

import pytest

import rig
from rig.errors import InputError, RigError
from rig.lab import running
from rig.lab.concerns import YES
from rig.lab.lab import Lab
from rig.lab.planning import Request
from rig.lab.records import history, stages, subjects, weights
from rig.lab.storage.fact_kinds import SessionBooked
from rig.lab.upkeep import backup, repair
from rig.lab.welfare import top_ups, water
from rig.sim.virtual import VirtualLink
from tests.lab.bench import add_mouse, clone, new_lab, real_board, rewrite, run, world_of


def sums_hold(copy):
    lines = (copy / "SHA256SUMS").read_text(encoding="utf-8").splitlines()
    pairs = [line.split("  ") for line in lines]
    return pairs and all(hashlib.sha256((copy / n).read_bytes()).hexdigest() == s for s, n in pairs)


def test_a_backup_is_a_working_lab_and_a_repeat_copies_only_what_is_new(lab, tmp_path):
    run(lab)
    first = backup.backup(lab, tmp_path / "copy")
    assert not first.failures and sums_hold(tmp_path / "copy") and not backup.backlog(lab).waiting
    assert (backup.backup(lab).copied, backup.backup(lab).unchanged) == (0, first.copied)
    run(lab, trials=5)
    assert len(backup.backlog(lab).waiting) == backup.backup(lab).copied == 6
    restored = Lab.at(tmp_path / "copy", clock=lab.clock)
    assert water.ledger(restored) == water.ledger(lab)
    assert all(each.folder.is_relative_to(tmp_path / "copy") for each in history.sessions(restored))


def test_a_backup_during_a_session_is_a_true_earlier_state_and_is_completed_later(lab, tmp_path):
    stages.move(lab, "m1", "vi", "trained")
    link, copy = VirtualLink(world_of(lab)), tmp_path / "copy"
    link.at(400, lambda: backup.backup(lab, copy))
    folder = run(lab, trials=250, to=real_board(lab, link=link)).folder
    whole, copied = folder / "journal.jsonl", copy / lab.folder.stored(folder) / "journal.jsonl"
    assert 0 < copied.stat().st_size < whole.stat().st_size
    assert whole.read_bytes().startswith(copied.read_bytes()) and sums_hold(copy)
    backup.backup(lab)
    assert copied.read_bytes() == whole.read_bytes()
    assert not list((copy / "earlier").rglob("*journal*"))


def test_one_failure_does_not_stop_the_rest_and_stays_in_the_backlog(lab, tmp_path):
    backup.backup(lab, copy := tmp_path / "copy")
    blocked, fine = (lab.folder.stored(run(lab, trials=1).folder) for _ in range(2))
    (copy / blocked / "events.csv").mkdir(parents=True)
    (failure,) = backup.backup(lab).failures
    assert failure.startswith(f"{blocked}/events.csv") and (copy / fine / "events.csv").is_file()
    assert backup.backlog(lab).waiting == [f"{blocked}/events.csv"]
    (copy / blocked / "events.csv").rmdir()
    assert backup.backup(lab).copied == 1 and not backup.backlog(lab).failures


def test_verify_mends_a_copy_that_has_rotted(lab, tmp_path):
    backup.backup(lab, copy := tmp_path / "copy")
    rewrite(copy / "lab.yaml", "80 %", "70 %")
    assert backup.backup(lab, verify=True).repaired == ["lab.yaml"] and sums_hold(copy)


def test_damage_in_the_lab_never_destroys_the_good_copy(lab, tmp_path):
    journal = run(lab).folder / "journal.jsonl"
    whole = journal.read_bytes()
    backup.backup(lab, copy := tmp_path / "copy")
    journal.write_bytes(b"")
    lab.folder.database.write_bytes(b"nonsense" * 999)
    (failure,) = backup.backup(lab).failures
    assert "damaged" in failure and subjects.get(Lab.at(copy), "m1")
    assert [path.read_bytes() for path in (copy / "earlier").rglob("journal.jsonl")] == [whole]


def test_a_backup_goes_only_where_it_can_harm_nothing(lab, tmp_path):
    backup.backup(new_lab(tmp_path / "other"), tmp_path / "theirs")
    for path, why in [
        (lab.folder.path / "copy", "outside the lab folder"),
        (tmp_path / "unplugged" / "copy", "is its disk plugged in"),
        (tmp_path / "other", "not a backup"),
        (tmp_path / "theirs", "backup of another lab"),
        (None, "no backup yet"),
    ]:
        with pytest.raises(InputError, match=why):
            backup.backup(lab, path)


def test_a_session_run_elsewhere_is_backed_up_and_found_again(lab, tmp_path):
    run(lab, out=tmp_path / "mine")
    backup.backup(lab, tmp_path / "copy")
    shutil.rmtree(tmp_path / "mine")
    restored = Lab.at(tmp_path / "copy", clock=lab.clock)
    assert repair.rebuild(restored).problems == []
    assert len(rig.load(history.sessions(restored)[0].folder).trials) == 20


def test_reassigning_moves_water_weight_and_promotion_and_leaves_a_trace(lab, tmp_path):
    add_mouse(lab, "m2")
    run(lab, trials=5)
    wrong = run(lab, weight_g=23.0).folder
    before = (wrong / "journal.jsonl").read_bytes()
    backup.backup(lab, copy := tmp_path / "copy")
    folder = repair.reassign(lab, wrong, "m2", "cage cards swapped").folder

    assert folder.parent.name == "m2" and rig.load(folder).info["subject"] == "m2"
    assert (folder / "journal.jsonl").read_bytes().startswith(before)
    m1, m2 = water.ledger(lab)
    assert (m1.earned_ul, m1.weight, m2.earned_ul, m2.weight.grams) == (10, None, 40, 23)
    assert [stages.current(lab, n).stage for n in ("m1", "m2")] == ["free_water", "follow_light"]
    assert all("cards swapped" in subjects.trace(lab, n)[-1].words for n in ("m1", "m2"))
    backup.backup(lab)
    assert not (copy / lab.folder.stored(wrong)).exists() and sums_hold(copy)
    repair.rebuild(lab)
    assert water.ledger(lab) == [m1, m2]
    assert run(lab, trials=15).decision.moved  # its own five trials still count


def test_a_promotion_that_was_trained_on_stands_after_a_reassignment(lab):
    wrong = run(lab).folder
    run(lab, trials=3)
    assert repair.reassign(lab, wrong, "test", "it was a finger").decisions == {}
    assert stages.current(lab, "m1").stage == "follow_light" and len(history.sessions(lab)) == 1


def test_a_mouse_run_as_test_can_be_given_its_session_but_never_a_simulated_one(lab):
    folder = run(lab, "test", protocol="free_water").folder
    assert repair.reassign(lab, folder, "m1", "forgot the id").decisions["m1"].moved
    simulated = running.start(lab, Request("test", protocol="free_water", mouse="dt"), YES)
    with pytest.raises(InputError, match="a simulated session cannot count for a real subject"):
        repair.reassign(lab, simulated.folder, "m1", "wishful")
    assert water.day_of(lab, "m1").earned_ul == 40


def test_rebuilding_gives_the_same_records_and_keeps_what_was_typed(lab):
    run(lab, weight_g=24.0)
    run(lab, trials=30)
    top_ups.give(lab, "m1")
    before = (history.sessions(lab), water.ledger(lab), stages.current(lab, "m1").stage)
    for booked in lab.facts(SessionBooked):
        lab.strike(booked)
    assert water.day_of(lab, "m1").earned_ul == 0
    assert repair.rebuild(lab).sessions == 2
    assert (history.sessions(lab), water.ledger(lab), stages.current(lab, "m1").stage) == before


@pytest.mark.parametrize("content", [None, b"", b"nonsense" * 999])
def test_a_lost_database_stops_the_lab_until_the_journals_bring_its_mice_back(lab, content):
    run(lab, weight_g=24.0)
    run(lab, trials=30)
    before = (subjects.everyone(lab), history.sessions(lab), weights.history(lab, "m1"))
    lab.folder.database.unlink()
    if content is not None:
        lab.folder.database.write_bytes(content)
    with pytest.raises(RigError, match="rig rebuild"):
        add_mouse(lab)
    assert run(lab, "test", 1, protocol="vi", valve_time_s=0.03).summary.trials == 1
    done = repair.rebuild(lab)
    assert done.recovered == ["m1"] and bool(done.set_aside) == bool(content)
    assert (subjects.everyone(lab), history.sessions(lab), weights.history(lab, "m1")) == before
    assert stages.current(lab, "m1").words.startswith("Stays in follow_light: 30 trials")


def test_an_old_database_catches_up_with_newer_journals(lab, tmp_path):
    old = clone(lab, tmp_path / "old")
    lab.clock.pass_time(hours=1)
    run(lab)
    run(lab, trials=100)
    shutil.copy(old.folder.database, lab.folder.database)
    repair.rebuild(lab)
    assert stages.current(lab, "m1").stage == "vi"


def test_rebuilding_names_an_unreadable_journal_and_keeps_its_water(lab):
    for size in (0, 6000):
        journal = run(lab, trials=9).folder / "journal.jsonl"
        journal.write_bytes(journal.read_bytes()[:size])
    assert len(repair.rebuild(lab).problems) == 2
    assert water.day_of(lab, "m1").earned_ul == 36


def test_of_two_copies_of_a_session_the_one_that_was_reassigned_counts(lab, tmp_path):
    wrong = run(lab, weight_g=24.0).folder
    shutil.copytree(wrong, tmp_path / "stale")
    repair.reassign(lab, wrong, "test", "it was a finger")
    assert repair.rebuild(lab, [tmp_path / "stale"]).sessions == 0
    assert (history.sessions(lab), weights.history(lab, "m1")) == ([], [])
