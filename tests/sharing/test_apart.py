"""What a computer shows while it is out of touch, and what comes of things done while apart."""

import shutil
from datetime import timedelta, timezone

import pytest

from rig.errors import InputError
from rig.lab.records import claims, history, stages, subjects
from rig.lab.records.colony_state import colony_state
from rig.lab.sharing import clashes, membership, shared_files
from rig.lab.sharing.exchange import exchange
from rig.lab.upkeep import repair
from rig.lab.welfare import standing, top_ups, water
from tests.lab.bench import add_mouse, calibrate, concerns, rewrite, run

pytest.importorskip("psycopg")
from tests.sharing.colony import concerns_of, rows_of, settle, sync


def in_a_box(lab, name="m1"):
    where = ("box1", "SN1", "vi", lab.folder.sessions / name / "x", lab.now())
    return claims.holding(lab, claims.Claim("abc", claims.SESSION, name, True, *where))


@pytest.mark.slow
def test_a_stale_view_is_a_warning_and_then_an_alarm(colony):
    a, _ = colony.pair()
    top_ups.give(a, "m1")
    assert standing.welfare(a).concerns == []
    colony.clock.pass_time(minutes=6)
    levels = {each.kind: each.level for each in standing.welfare(a).concerns}
    assert levels == {"colony_stale": "warning", "colony_unsent": "warning"}
    assert colony_state(a).summary.endswith("6 min ago; 1 fact not sent yet.")
    colony.clock.pass_time(hours=1)
    assert [each.kind for each in standing.welfare(a).alarms] == ["colony_stale"]


def test_a_failed_exchange_or_a_damaged_view_is_a_concern_at_once(colony):
    a, b = colony.pair()
    colony.cables["a"].cut()
    assert exchange(a).error
    b.folder.colony_view.write_text("{")
    assert concerns_of(a, "colony_stale") and concerns_of(b, "colony_stale")
    colony.cables["a"].mend()
    sync(a, b)
    assert standing.welfare(a).concerns == standing.welfare(b).concerns == []


def test_a_mouse_that_runs_on_another_computer_is_not_started_or_topped_up(pair):
    a, b = pair
    with in_a_box(a):
        sync(a, b)
        refusal = concerns(b)["running"]
        assert refusal.level == "refuse" and "box1 on a" in refusal.fact
        assert top_ups.give_many(b, ["m1"]) == []
    sync(a, b)
    assert not concerns(b).keys() & {"running", "elsewhere"}


def test_a_start_is_asked_about_while_the_other_computers_cannot_be_heard(colony):
    _, b = colony.pair()
    colony.clock.pass_time(minutes=2)
    assert concerns(b)["elsewhere"].level == "confirm"


def test_a_computer_that_falls_silent_in_a_session_is_an_alarm_on_the_others(colony):
    a, b = colony.pair()
    with in_a_box(a):
        sync(a)
    colony.sql("UPDATE rig_computers SET heard = heard - interval '2 min'")
    sync(b)
    assert [(e.kind, e.subject) for e in standing.welfare(b).alarms] == [("computer_silent", "m1")]
    assert "box1 on a" in concerns(b)["elsewhere"].fact
    assert water.day_of(b, "m1").due_ul and not water.day_of(b, "m1").running
    membership.forget(b, "A")
    sync(b)
    assert standing.welfare(b).concerns == []


def test_a_wrong_clock_and_another_time_zone_are_named(colony):
    colony.pair()
    elsewhere = timezone(timedelta(hours=5, minutes=17))
    c = colony.lab("c", lambda: (colony.clock() + timedelta(hours=1)).astimezone(elsewhere))
    colony.join(c)
    assert "60 min ahead" in concerns_of(c, "colony_clock")[0].fact
    assert "a, b" in concerns_of(c, "colony_zone")[0].fact


def test_two_top_ups_both_count_and_are_flagged_until_someone_has_looked(pair):
    a, b = pair
    top_ups.give(a, "m1")
    top_ups.give(b, "m1")
    settle(a, b)
    assert [water.day_of(lab, "m1").top_up_ul for lab in pair] == [2000, 2000]
    (flagged,) = concerns_of(a, "entered_apart")
    assert concerns_of(b, "entered_apart") == [flagged]
    assert "A on a" in flagged.fact and "B on b" in flagged.fact
    standing.acknowledge(b, [flagged], "it had both")
    sync(b, a)
    assert standing.welfare(a).concerns == []


def test_a_second_top_up_by_someone_who_knew_of_the_first_is_not_flagged(pair):
    a, b = pair
    top_ups.give(a, "m1", 300.0)
    sync(a, b)
    top_ups.give(b, "m1")
    settle(a, b)
    assert standing.welfare(a).concerns == []


def test_of_two_moves_the_later_stands_everywhere_and_both_are_kept(pair):
    a, b = pair
    stages.move(a, "m1", "vi", "quick")
    a.clock.pass_time(seconds=5)
    stages.move(b, "m1", "follow_light", "slow")
    settle(a, b)
    for lab in pair:
        assert [each.stage for each in stages.decisions(lab, "m1")[:2]] == ["follow_light", "vi"]
        assert "was moved" in concerns_of(lab, "entered_apart")[0].fact


def test_changes_to_different_details_are_both_kept_with_no_flag(pair):
    a, b = pair
    subjects.edit(a, "m1", strain="B6")
    subjects.edit(b, "m1", baseline_g=26.0)
    settle(a, b)
    assert (subjects.get(a, "m1").strain, subjects.get(a, "m1").baseline_g) == ("B6", 26)
    assert standing.welfare(a).concerns == []


@pytest.fixture
def namesakes(colony):
    """The colony has m1, and a lab that joins it has M1, with a session and water of its own."""
    a, _ = colony.pair()
    top_ups.give(a, "m1", 100.0)
    sync(a)
    c = colony.lab("c")
    calibrate(c)
    add_mouse(c, "M1", sex="f")
    add_mouse(c, "m2")
    run(c, "M1", trials=5)
    top_ups.give(c, "M1", 200.0)
    colony.join(c)
    sync(a)
    return a, c


def test_nothing_about_a_clashing_id_is_exchanged_but_all_else_is(namesakes):
    a, c = namesakes
    (clash,) = concerns_of(c, "colony_clash")
    assert (clash.level, clash.subject) == ("alarm", "M1") and "A on a" in clash.fact
    assert [water.day_of(lab, "m1").top_up_ul for lab in (a, c)] == [100, 200]
    assert [each.id for each in subjects.everyone(a)] == ["m1", "m2"]


def test_one_animal_gets_both_records(namesakes):
    a, c = namesakes
    assert clashes.same_animal(c, "M1") == "m1"
    settle(c, a)
    assert rows_of(a) == rows_of(c)
    assert (water.day_of(a, "m1").top_up_ul, len(history.sessions(a, "m1"))) == (300, 1)
    assert not concerns_of(c, "colony_clash")


def test_two_animals_are_told_apart_down_to_their_journals(namesakes):
    a, c = namesakes
    with pytest.raises(InputError, match="already a subject 'm2'"):
        clashes.rename(c, "M1", "M2")
    clashes.rename(c, "M1", "c1")
    assert repair.rebuild(c).problems == []
    settle(c, a)
    assert rows_of(a) == rows_of(c)
    assert [water.day_of(a, name).top_up_ul for name in ("m1", "c1")] == [100, 200]
    (session,) = history.sessions(c)
    assert (session.subject, session.folder.parent.name) == ("c1", "c1")
    assert history.read(session.folder)[0].subject == "c1"
    assert subjects.get(a, "c1").sex == "female"


def test_an_id_added_on_two_joined_computers_is_a_clash_for_the_second(pair):
    a, b = pair
    add_mouse(a, "m7")
    add_mouse(b, "m7", virtual=True)
    settle(a, b)
    assert [len(concerns_of(lab, "colony_clash")) for lab in pair] == [0, 1]
    with pytest.raises(InputError, match="cannot be one animal"):
        clashes.same_animal(b, "m7")
    assert concerns_of(b, "colony_clash")


def test_limits_curricula_and_protocols_travel_and_boxes_do_not(pair):
    a, b = pair
    rewrite(a.folder.settings, "daily_minimum: 1 mL", "daily_minimum: 1.2 mL")
    (a.folder.protocols / "Émilie 2.yml").write_bytes(b"\xef\xbb\xbfextends: vi\r\n")
    (a.folder.protocols / "plugin.py").write_text("raise SystemExit")
    (a.folder.boxes / "box1.yaml").write_text("format: 1")
    (a.folder.path / "alerts.yaml").write_text("format: 1")
    a.folder.curricula.mkdir()
    shutil.copy(a.folder.curriculum, a.folder.curricula / "slow.yaml")
    settle(a, b)
    assert water.day_of(b, "m1").due_ul == 1200
    assert b.curriculum("slow").first == "free_water"
    assert [e.read_text("utf-8") for e in b.folder.protocols.iterdir()] == ["extends: vi\n"]
    assert not [*b.folder.boxes.iterdir(), *b.folder.path.glob("alerts*")]


def test_a_file_edited_on_two_computers_is_kept_whole_and_flagged_on_both(pair):
    a, b = pair
    rewrite(a.folder.settings, "daily_minimum: 1 mL", "daily_minimum: 1.2 mL")
    rewrite(b.folder.settings, "daily_minimum: 1 mL", "daily_minimum: 1.4 mL")
    settle(a, b)
    for lab in pair:
        assert water.day_of(lab, "m1").due_ul == 1200
        assert concerns_of(lab, "colony_file")[0].level == "alarm"
        (aside,) = lab.folder.set_aside.iterdir()
        assert "1.4 mL" in aside.read_text("utf-8")
    rewrite(b.folder.settings, "1.2 mL", "1.3 mL")
    shared_files.keep(b, "lab.yaml")
    settle(a, b)
    assert water.day_of(a, "m1").due_ul == 1300
    assert standing.welfare(a).concerns == []


def test_a_new_computers_example_limits_do_not_replace_the_colonys(colony):
    a, _ = colony.pair()
    rewrite(a.folder.settings, "daily_minimum: 1 mL", "daily_minimum: 1.2 mL")
    sync(a)
    c = colony.join(colony.lab("c"))
    assert water.day_of(c, "m1").due_ul == 1200
    assert standing.welfare(c).concerns == []


def test_a_file_with_a_mistake_is_neither_sent_nor_overwritten(pair):
    a, b = pair
    rewrite(a.folder.settings, "daily_minimum: 1 mL", "daily_minimum: 1 metre")
    rewrite(b.folder.curriculum, "trials: 20}", "trials: 21}")
    a.folder.curriculum.write_text("stages: [")
    settle(a, b)
    assert colony_state(a).file_problems.keys() == {"lab.yaml", "curriculum.yaml"}
    assert a.folder.curriculum.read_text() == "stages: ["
    assert water.day_of(b, "m1").due_ul == 1000


def test_a_deleted_file_comes_back_and_a_removed_one_goes_everywhere(pair):
    a, b = pair
    paths = [lab.folder.protocols / "mine.yaml" for lab in pair]
    paths[0].write_text("extends: vi\n")
    sync(a)
    paths[0].unlink()
    settle(a, b)
    assert all(each.exists() for each in paths)
    shared_files.remove(b, "mine")
    settle(a, b)
    assert not any(each.exists() for each in paths)
