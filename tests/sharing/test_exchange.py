"""Facts pass between computers whole and once, whatever befalls the link, the server or a lab."""

import shutil
import threading
from dataclasses import replace

import pytest

from rig.lab.lab import Lab
from rig.lab.records import history, stages, subjects
from rig.lab.records.colony_state import colony_state
from rig.lab.sharing import once_only, transfer
from rig.lab.sharing.exchange import exchange
from rig.lab.upkeep import backup, repair
from rig.lab.welfare import standing, top_ups, water
from tests.lab.bench import add_mouse, rewrite, run

pytest.importorskip("psycopg")
from rig.lab.sharing import clashes, server
from tests.sharing.colony import concerns_of, rows_of, settle, sync


def test_a_mouse_that_is_watered_at_one_computer_is_not_due_at_the_other(pair):
    a, b = pair
    assert water.day_of(b, "m1").due_ul == 1000
    top_ups.give(a, "m1")
    assert colony_state(a).unsent == 1
    assert (sync(a).sent, sync(b).received) == (1, 1)
    assert water.day_of(b, "m1").due_ul == 0
    assert standing.welfare(a).concerns == standing.welfare(b).concerns == []


def test_an_idle_exchange_leaves_the_labs_database_untouched(pair):
    a, b = pair
    settle(a, b)
    before = a.folder.database.read_bytes()
    sync(a)
    assert a.folder.database.read_bytes() == before


def test_a_rule_is_judged_over_trials_from_both_computers(colony):
    a, b = colony.pair()
    rewrite(a.folder.curriculum, "above: 80 %", "above: 1 %")
    stages.move(a, "m1", "follow_light", "it drinks")
    run(a, trials=60)
    sync(a, b)
    assert history.sessions(b, "m1")[0].computer == "a"
    colony.cables["b"].cut()
    decision = run(b, trials=60).decision
    assert (decision.stage, decision.numbers["move_on"]["mean"]["correct"]["trials"]) == ("vi", 100)


def test_sessions_run_apart_are_judged_together_once_the_computers_meet(pair):
    a, b = pair
    rewrite(a.folder.curriculum, "above: 80 %", "above: 1 %")
    stages.move(a, "m1", "follow_light", "it drinks")
    sync(a, b)
    assert [run(lab, trials=60).decision.stage for lab in pair] == ["follow_light"] * 2
    settle(a, b)
    assert [stages.current(lab, "m1").stage for lab in pair] == ["vi", "vi"]


def test_a_new_rule_gets_its_figures_from_the_computer_that_has_the_journal(pair):
    a, b = pair
    mean = "      mean:\n        correct: {above: 80 %, window: 100}\n"
    rewrite(a.folder.curriculum, mean, "")
    stages.move(a, "m1", "follow_light", "it drinks")
    run(a, trials=60)
    rewrite(a.folder.curriculum, "  vi:\n", mean.replace("80 %", "1 %") + "  vi:\n")
    sync(a, b)
    assert "a has yet to send" in run(b, trials=60).decision.words
    settle(a, b)
    assert [stages.current(lab, "m1").stage for lab in pair] == ["vi", "vi"]


@pytest.mark.slow
def test_a_link_that_breaks_at_any_point_loses_and_doubles_nothing(colony, monkeypatch):
    monkeypatch.setattr(transfer, "BATCH", 2)
    a, b = colony.pair()
    for name in ("m2", "m3", "m4"):
        add_mouse(a, name)
    for lab in (a, b):
        failures = 0
        for allowance in range(0, 100_000, 350):
            colony.cables[lab.computer].cut(after=allowance)
            if not exchange(lab).error:
                break
            failures += 1
            assert all(stages.current(lab, each.id) for each in subjects.everyone(lab))
        assert failures > 5
    assert rows_of(a) == rows_of(b)
    assert colony.sql("SELECT count(*), max(number) FROM rig_facts") == [(len(rows_of(a)),) * 2]


@pytest.mark.slow
def test_writers_at_the_same_moment_leave_no_gap_for_a_reader_to_skip(colony):
    a, b = colony.pair()
    c = colony.join(colony.lab("c"))

    def work(lab):
        for number in range(8):
            subjects.leave_trace(lab, "m1", "edit", f"{lab.computer} {number}")
            exchange(lab)

    threads = [threading.Thread(target=work, args=(lab,)) for lab in (a, b, c)]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    settle(a, b, c)
    assert [len(subjects.trace(lab, "m1")) for lab in (a, b, c)] == [24] * 3


@pytest.mark.slow
@pytest.mark.parametrize("after", [0, 1500], ids=["from the start", "once connected"])
def test_a_mute_server_is_given_up_on(colony, monkeypatch, after):
    a, _ = colony.pair()
    monkeypatch.setattr(server, "PATIENCE_S", 1)
    colony.cables["a"].cut(after, mute=True)
    assert "does not answer" in exchange(a).error


def test_a_server_restored_from_an_old_dump_is_filled_again_even_with_a_lost_computers_facts(
    colony,
):
    a, b = colony.pair()
    dump = colony.server.dump(colony.database)
    late = colony.join(colony.lab("late"))
    top_ups.give(a, "m1", 400.0)
    sync(a, b)
    colony.server.restore(colony.database, dump)
    for name in ("m2", "m3"):  # so that the server's numbers pass those that b remembers
        add_mouse(late, name)
    settle(late, b)
    assert rows_of(late) == rows_of(b)
    assert water.day_of(late, "m1").top_up_ul == 400
    assert len(subjects.everyone(b)) == 3


def test_a_copy_of_a_lab_folder_is_another_computer_and_doubles_nothing(colony):
    a, b = colony.pair()
    top_ups.give(a, "m1", 100.0)
    shutil.copytree(a.folder.path, colony.folder / "copy")
    copy = replace(a, folder=Lab.at(colony.folder / "copy").folder)
    assert concerns_of(copy, "colony_stale")
    top_ups.give(a, "m1", 200.0)
    top_ups.give(copy, "m1", 400.0)
    settle(a, copy, b)
    assert [water.day_of(lab, "m1").top_up_ul for lab in (a, copy, b)] == [700] * 3
    assert [each.name for each in colony_state(b).others] == ["a", "a/copy"]
    (flagged,) = concerns_of(b, "entered_apart")
    assert "0.20 mL" in flagged.fact and "0.40 mL" in flagged.fact and "0.10" not in flagged.fact


def test_a_lab_restored_from_its_backup_asks_to_join_and_gets_its_own_facts_back(colony):
    a, b = colony.pair()
    backup.backup(a, colony.folder / "backup")
    top_ups.give(a, "m1", 300.0)
    sync(a)
    shutil.rmtree(a.folder.path)
    shutil.copytree(colony.folder / "backup", a.folder.path)
    assert "rig colony join" in exchange(a).error
    assert concerns_of(a, "colony_stale")[0].level == "alarm"
    colony.join(a)
    sync(b)
    assert rows_of(a) == rows_of(b)
    assert water.day_of(a, "m1").top_up_ul == 300


def test_a_session_booked_again_after_an_old_database_came_back_counts_once(pair):
    a, b = pair
    old = a.folder.database.read_bytes()
    earned_ul = run(a, trials=10).summary.water_ul
    sync(a, b)
    a.folder.database.write_bytes(old)
    assert repair.rebuild(a).sessions == 1
    settle(a, b)
    for lab in pair:
        assert len(history.sessions(lab)) == 1
        assert water.ledger(lab, history.sessions(lab)[0].started.date())[0].total_ul == earned_ul
    assert repair.rebuild(b).problems == []


def test_a_database_rebuilt_from_journals_does_not_undo_what_the_colony_knows(pair):
    a, b = pair
    run(a, trials=5)
    sync(a, b)
    stages.move(b, "m1", "vi", "ready")
    subjects.set_status(b, "m1", "free")
    sync(b)
    a.folder.database.unlink()
    a.clock.pass_time(days=1)
    repair.rebuild(a)
    sync(a)
    clashes.same_animal(a, "m1")
    settle(a, b)
    for lab in pair:
        assert stages.current(lab, "m1").stage == "vi"
        assert subjects.status_on(lab, "m1", lab.today()) == "free"
        assert len(history.sessions(lab)) == 1


def test_one_computer_gets_a_job_that_all_ask_for(colony):
    a, b = colony.pair()
    assert [once_only.claim(lab, "alarm") for lab in (a, b, a)] == ["yours", "busy", "yours"]
    once_only.finish(a, "alarm")
    assert once_only.claim(b, "alarm") == "done"
    assert once_only.claim(a, "dropped", lease_s=0) == once_only.claim(b, "dropped") == "yours"
    colony.cables["a"].cut()
    assert once_only.claim(a, "another") == "unknown"
    assert once_only.claim(colony.lab("alone"), "alarm") == "yours"
