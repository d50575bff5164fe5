"""Own settings, holds, exclusions, versions, readiness and `rig cohort`."""

import json
import random
import shutil

import pytest

import rig as rig_package
from rig import shipped
from rig.errors import InputError
from rig.formats.tables.choices import read_choices
from rig.journal.sides import SideChoices
from rig.lab import boxes, running
from rig.lab.colony import own_settings, remarks
from rig.lab.colony.cohort import cohort
from rig.lab.concerns import YES
from rig.lab.planning import Request, plan
from rig.lab.records import history, stages, weights
from rig.lab.storage.file_checks import check_file
from rig.lab.upkeep import repair
from rig.lab.welfare import water
from rig.sim.world import SimulatedValve, World
from rig.yamlfile import FileProblems
from tests.lab.bench import add_mouse, concerns, real_board, run, world_of
from tests.released.unpack import unpack_lab
from tests.session.running import chatter


def stage(lab, name="m1"):
    return stages.current(lab, name).stage


def in_vi(lab, rule=""):
    text = "format: 1\nstages:\n  vi:\n    protocol: vi\n    parameters: {block_length: [20, 20]}\n"
    lab.folder.curriculum.write_text(text + (f"    move_on: {rule}\n" if rule else ""))
    add_mouse(lab, "m2")


def test_a_loose_wire_neither_waters_nor_promotes(lab):
    result = run(lab, world=World("r2.5-v23", boxes.load(lab, "default"), chatter("left", 0.03)))
    assert (result.summary.end.reason, result.summary.water_ul > 0) == ("fault", True)
    assert water.day_of(lab, "m1").total_ul == 0
    assert run(lab, trials=19).decision.words == "Stays in free_water: 19 trials (20 needed)."


def test_trials_at_dry_valves_do_not_promote(lab):
    world = world_of(lab)
    world.valves = dict.fromkeys(world.valves, SimulatedValve(flow_ul_per_s=0))
    assert run(lab, world=world).summary.trials == 20
    assert stage(lab) == "free_water"


def test_the_fast_virtual_mouse_is_watered_and_promoted(empty):
    add_mouse(empty, virtual=True)
    result = running.start(empty, Request("m1", mouse="fast", seed=1), YES)
    assert (result.warnings, stage(empty)) == ([], "follow_light")
    assert water.day_of(empty, "m1").total_ul == 40


def test_own_settings_outlast_a_stage_and_are_marked_until_cleared(lab):
    own_settings.change(lab, "m1", {"reward": "3 uL", "reward_left": "4 uL"}, "it is slow")
    assert "not in this protocol" in concerns(lab)["own-reward_left"].text
    assert run(lab).summary.water_ul == 60
    made = plan(lab, Request("m1"), real_board(lab))
    assert (made.stage, made.origins["reward"]) == ("follow_light", "subject")
    assert "reward = 3 uL, set by AB on 2025-03-03: it is slow" in concerns(lab)["own-reward"].text
    once = plan(lab, Request("m1", overrides={"reward": "1 uL"}), real_board(lab))
    assert (once.origins["reward"], once.task.parameters["reward"].value) == ("set", 1)
    for _ in range(2):
        assert list(own_settings.change(lab, "m1", {}, "", ["reward"])) == ["reward_left"]
    assert plan(lab, Request("m1"), real_board(lab)).task.parameters["reward"].value == 2


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["reward=3uL"], "--reason"),
        (["reward=3", "--reason", "x"], "cannot set reward"),
        (["reward=3uL", "rewrd_left=3uL", "--reason", "x"], "did you mean 'reward_left'"),
        (["hold_min=2s", "--reason", "x"], "in the stage vi"),
        (["--clear", "reward"], "no setting of its own called 'reward'"),
    ],
)
def test_a_bad_setting_is_refused_and_nothing_is_kept(lab, rig, words, said):
    assert said in rig("subject", "set", "m1", *words, "--lab", lab.folder.path, status=2).err
    assert own_settings.settings_of(lab, "m1") == {}


def test_a_setting_that_the_protocol_no_longer_takes_is_named(lab):
    own_settings.change(lab, "m1", {"reward": "8 uL"}, "large")
    text = "format: 1\nextends: free_water\nparameters: {reward: {max: 5 uL}}"
    (lab.folder.protocols / "free_water.yaml").write_text(text)
    with pytest.raises(InputError, match="own settings: reward = 8 uL, set by AB"):
        run(lab)


def test_a_held_mouse_stays_until_it_is_released(lab):
    own_settings.hold(lab, "m1", "surgery on Friday")
    assert "surgery on Friday" in concerns(lab)["held"].text
    assert "is held there by AB" in run(lab).decision.words
    assert cohort(lab)[0].standing == "held, 1 of 1 met"
    assert own_settings.release(lab, "m1").stage == "follow_light"
    assert cohort(lab)[0].standing == "0 of 2 met"


def test_a_hold_just_after_a_promotion_does_not_undo_it(lab):
    run(lab)
    own_settings.hold(lab, "m1", "let it settle")
    repair.rebuild(lab)
    assert stage(lab) == "follow_light"


def test_the_plan_gives_the_ear_mark(lab, rig):
    home = ("--lab", lab.folder.path)
    rig("subject", "label", "m1", "Ear mark=LR", *home)
    assert "m1 (ear mark LR)" in rig("run", "--subject", "m1", "--mouse", "dt", "--plan", *home).out


def test_an_excluded_session_keeps_its_water_and_loses_its_promotion(lab):
    run(lab)
    session = remarks.finished_session(lab, "m1")
    assert remarks.exclude(lab, session, "door open").stage == "free_water"
    assert remarks.exclude(lab, session, "door open") is None
    assert (water.day_of(lab, "m1").total_ul, cohort(lab)[0].recent) == (40, [])
    assert remarks.include(lab, session, "it was shut").stage == "follow_light"
    assert "excluded" not in rig_package.load(session.folder).info


def test_analyses_of_the_folders_see_an_exclusion_and_so_does_a_rebuilt_lab(lab, tmp_path):
    in_vi(lab)
    bad, good = run(lab, "m2", 5).folder, run(lab, "m2", 7).folder
    session = remarks.finished_session(lab, str(bad))
    remarks.note_session(lab, session, "noise next door")
    remarks.exclude(lab, session, "door open")
    copy = shutil.copytree(bad.parent, tmp_path / "sent away")
    for data in (copy, [bad, good]):
        found = read_choices(data)
        assert len(found) == 7 and "Left out" in found.notes[0] and "door open" in found.notes[0]
    assert "Analysed, though" in read_choices(bad).notes[0]
    info = rig_package.load(bad).info
    assert (info["excluded"]["text"], info["remarks"][0]["text"]) == (
        "door open",
        "noise next door",
    )
    lab.folder.database.unlink()
    repair.rebuild(lab)
    assert remarks.exclusions(lab)[session.id].text == "door open"
    assert [each.text for each in remarks.notes(lab, "m2")] == ["noise next door"]


def test_the_plan_the_lists_and_analyses_tell_versions_apart(lab, rig):
    in_vi(lab)
    first = run(lab, "m2", 5)
    text = (shipped.PROTOCOLS / "vi.yaml").read_text(encoding="utf-8")
    own = lab.folder.protocols / "vi.yaml"
    own.write_text(f"# our copy\n{text}", encoding="utf-8")
    assert plan(lab, Request("m2"), real_board(lab)).differences == []
    own.write_text(text.replace("5 s: end", "3 s: end", 1), encoding="utf-8")
    made = plan(lab, Request("m2"), real_board(lab))
    ((what, was, now),) = made.differences
    assert (what, was) == ("version", rig_package.load(first.folder).info["protocol_version"])
    assert list(map(str, made.logic_changes)) == [
        "states.leave_left.after was {5 s: end}, and is {3 s: end}"
    ]
    run(lab, "m2", 7)
    listed = rig("session", "list", "--lab", lab.folder.path).out
    assert was in listed and now in listed
    assert "2 versions of vi" in read_choices(first.folder.parent).notes[0]
    assert len(read_choices(first.folder.parent, protocol=f"vi@{now}")) == 7


def test_ready_needs_each_of_the_last_sessions_and_lapses(lab):
    in_vi(
        lab,
        "{to: ready, each: {trials: {at_least: 60, sessions: 2}, "
        "side_bias: {below: 60 %, sessions: 1}, weight: {above: 85 %, sessions: 1}}}",
    )
    found = []
    for trials in (60, 59, 60, 60, 10):
        found.append(run(lab, "m2", trials, weight_g=24.0).decision.ready)
        assert cohort(lab)[1].ready == found[-1]
    assert found == [False, False, False, True, False]
    assert cohort(lab)[1].progress[0].words == (
        "trials in the last 2 sessions: 60, 10 (at least 60 needed in each)"
    )
    assert [each.words[:8] for each in stages.milestones(lab, "m2")] == [
        "Stays in",
        "Is ready",
        "Starts i",
    ]


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ("each: {side_bais: {below: 20 %, sessions: 2}}", "did you mean 'side_bias'"),
        ("each: {side_bias: {below: 20, sessions: 2}}", "up to 100 %"),
        ("each: {weight: {above: 22, sessions: 2}}", "share of the baseline"),
        ("each: {hold: {above: 1 s, sessions: 2}}", "is drawn"),
        ("each: {trials: {above: 2 s, sessions: 2}}", "give a limit such as"),
        ("mean: {rich_side: {above: 60 %, window: 20}}", "put it under 'each'"),
    ],
)
def test_a_mistake_in_a_rule_over_sessions_is_reported(lab, rule, said):
    in_vi(lab, f"{{to: ready, {rule}}}")
    with pytest.raises(FileProblems, match=f"curriculum.yaml:6: .*{said}"):
        check_file(lab.folder.curriculum)


def test_the_shipped_example_of_a_ready_rule_is_sound(empty):
    head, example = empty.folder.curriculum.read_text(encoding="utf-8").split("    # move_on:")
    text = f"{head}    move_on:{example.replace('# ', '')}"
    empty.folder.curriculum.write_text(text, encoding="utf-8")
    check_file(empty.folder.curriculum)
    assert [target for *_, target in empty.curriculum().rules("vi")] == ["ready"]


def test_sessions_in_a_stage_with_no_rule_do_not_bury_the_history(lab, rig):
    stages.move(lab, "m1", "vi", "trained elsewhere")
    for _ in range(3):
        run(lab, trials=2)
    shown = rig("subject", "show", "m1", "--last", 2, "--lab", lab.folder.path).out
    assert "trained elsewhere" in shown and "no rule for leaving" not in shown


@pytest.mark.parametrize(("lean", "bias"), [(0, 0), (0.1, 0.2), (-0.1, -0.2)])
def test_bias_is_what_is_left_once_following_the_rich_side_is_allowed_for(lean, bias):
    draws, trials = random.Random(1), []
    for p_left, p_right, count in ((0.1, 0.4, 9000), (0.4, 0.1, 1500), (0.25, 0.25, 1500)):
        for _ in range(count):
            right = draws.random() < 0.5 + (p_right - p_left) + lean
            choice = "right" if right else "left"
            trials.append({"p_left": p_left, "p_right": p_right, "choice": choice})
    assert SideChoices.of(trials).bias == pytest.approx(bias, abs=0.03)
    assert SideChoices.of(trials[:9000]).bias is None
    assert SideChoices.of(trials[:9000]).rich_side == pytest.approx(0.8 + lean, abs=0.02)


def test_the_cohort_agrees_with_the_sessions_own_tables(lab, rig):
    in_vi(lab)
    tables = []
    for day, trials in enumerate((10, 50, 60, 70)):
        weights.weigh(lab, "m2", 25 - 0.2 * day)
        tables.append(rig_package.load(run(lab, "m2", trials, seed=day).folder).trials)
        lab.clock.pass_time(days=1)
    uneven = [
        row for table in tables[1:] for row in table.itertuples() if row.p_left != row.p_right
    ]
    rich = [(row.choice == "left") == (row.p_left > row.p_right) for row in uneven]
    row = cohort(lab)[1].as_json()
    assert (row["stage"], row["days_in_stage"], row["recent_trials"]) == ("vi", 4, [50, 60, 70])
    assert row["rich_side"] == pytest.approx(sum(rich) / len(rich), abs=1e-4)
    assert (row["weight_trend_g_per_day"], row["weight_share"]) == (-0.2, 0.976)
    listed = json.loads(rig("cohort", "--json", "--lab", lab.folder.path).out)
    assert [each["subject"] for each in listed] == ["m1", "m2"]
    assert listed[1]["side_bias"] == row["side_bias"] is not None


def test_no_lab_is_not_an_empty_cohort(rig, tmp_path):
    assert "there is no lab" in rig("cohort", "--lab", tmp_path / "lba", status=2).err


def test_a_released_lab_has_a_cohort_and_versions(tmp_path):
    released = unpack_lab(tmp_path)
    assert {row.subject.id: row.stage for row in cohort(released)}["M1"] == "vi"
    assert all(history.version_of(each) for each in history.sessions(released))


def test_pellets_are_rewards_to_a_stage_rule(lab):
    box = "format: 1\nports: {left: 1, center: 2, right: 3}\n"
    box += "feeders: {tray: {output: BNC1, pellet: 20 mg}}\n"
    meals = """format: 1
defaults: {box: diner}
states:
  wait: {light: left, on: {left.in: eat}}
  eat: {food: {feeder: tray, pellets: 2}, then: rest}
  rest: {after: {1 s: end}}
"""
    for folder, name, text in (
        (lab.folder.boxes, "diner", box),
        (lab.folder.protocols, "meals", meals),
    ):
        folder.mkdir(exist_ok=True)
        (folder / f"{name}.yaml").write_text(text, encoding="utf-8")
    rule = "{each: {rewards: {at_least: 3, sessions: 1}}}"
    stages_text = f"  one: {{protocol: meals, move_on: {rule}}}\n  two: {{protocol: meals}}\n"
    lab.folder.curriculum.write_text(f"format: 1\nstages:\n{stages_text}", encoding="utf-8")
    add_mouse(lab, "m2")
    for trials, expected in ((2, "one"), (3, "two")):
        board = real_board(lab, world_of(lab, "tireless", box="diner"), "SN2", box="diner")
        run(lab, "m2", trials, to=board)
        assert stage(lab, "m2") == expected
