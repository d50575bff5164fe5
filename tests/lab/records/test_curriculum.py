import shutil

import pytest

import rig
from rig import shipped
from rig.errors import InputError
from rig.lab.planning import Request, plan
from rig.lab.records import history, stages
from rig.lab.storage.file_checks import check_file, is_lab_file
from rig.lab.storage.settings import LabSettings, load_settings
from rig.lab.welfare import water
from rig.yamlfile import FileProblems, read_yaml
from tests.lab.bench import add_mouse, concerns, real_board, rewrite, run, world_of


def stage(lab, name="m1"):
    return stages.current(lab, name).stage


def test_a_mouse_goes_through_the_shipped_stages_and_each_decision_has_its_numbers(lab):
    assert run(lab, trials=12).decision.words == "Stays in free_water: 12 trials (20 needed)."
    assert run(lab, trials=8).decision.stage == "follow_light"
    naive = run(lab, trials=110, world=world_of(lab, "naive"))
    correct = rig.load(naive.folder).trials["correct"].tail(100).mean()
    assert naive.decision.numbers["move_on"]["mean"]["correct"]["found"] == pytest.approx(correct)
    assert f"correct is {correct * 100:.0f} % over the last 100 trials" in naive.decision.words
    assert stage(lab) == "follow_light"
    assert run(lab, trials=100).decision.moved
    assert run(lab, trials=3).summary.header.protocol == "vi"


def test_a_window_spans_sessions_and_must_be_full(lab):
    stages.move(lab, "m1", "follow_light", "it knows the ports")
    assert "has 60 of the 100 trials" in run(lab, trials=60).decision.words
    assert run(lab, trials=40).decision.stage == "vi"


def test_exactly_the_limit_is_not_above_it(lab):
    add_mouse(lab, "m2", "follow_light")
    add_mouse(lab, "m3", "follow_light")
    found = run(lab, "m2", 100).decision.numbers["move_on"]["mean"]["correct"]["found"]
    assert found < 1
    rewrite(lab.folder.curriculum, "above: 80 %", f"above: {found * 100:.0f} %")
    assert not run(lab, "m3", 100).decision.moved


def test_a_move_by_hand_is_recorded_and_starts_the_counts_again(lab):
    run(lab, trials=15)
    with pytest.raises(InputError, match="did you mean 'free_water'"):
        stages.move(lab, "m1", "freewater", "typo")
    stages.move(lab, "m1", "free_water", "the valve leaked")
    assert not run(lab, trials=15).decision.moved
    manual = stages.decisions(lab, "m1")[1]
    assert (manual.kind, manual.who) == ("manual", "AB") and "the valve leaked" in manual.words


def test_another_protocol_gives_water_but_does_not_count_in_the_stage(lab):
    assert "off-stage" in concerns(lab, protocol="vi")
    result = run(lab, trials=25, protocol="vi")
    assert result.decision is None and stage(lab) == "free_water"
    assert water.day_of(lab, "m1").earned_ul == result.summary.water_ul > 0


@pytest.mark.parametrize("damage", ["empty", "half", "gone"])
def test_unreadable_history_is_reported_and_neither_resets_nor_blocks(lab, damage):
    stages.move(lab, "m1", "follow_light", "it knows the ports")
    first = run(lab, trials=60).folder
    data = (first / "journal.jsonl").read_bytes()
    (first / "journal.jsonl").write_bytes(data[: len(data) // 2 * (damage == "half")])
    if damage == "gone":
        shutil.rmtree(first)
    decision = run(lab, trials=60).decision
    assert (decision.kind, decision.stage) == ("unjudged", "follow_light")
    assert str(first) in decision.words and str(first) in concerns(lab)["history"].text
    assert run(lab, trials=60).decision.stage == "vi"


def test_a_stage_that_was_removed_stops_the_mouse_and_does_not_reset_it(lab):
    stages.move(lab, "m1", "vi", "trained elsewhere")
    rewrite(lab.folder.curriculum, "  vi:\n", "  foraging:\n")
    with pytest.raises(InputError, match=r"m1 is in the stage 'vi', which .* no longer has"):
        run(lab)
    assert stage(lab) == "vi"


def test_a_lost_curriculum_is_not_replaced_by_the_shipped_one(lab):
    lab.folder.curriculum.unlink()
    with pytest.raises(InputError, match=r"curriculum.yaml is missing"):
        run(lab)


def test_a_second_curriculum_with_days_units_and_a_way_back(lab):
    lab.folder.curricula.mkdir()
    (lab.folder.curricula / "quick.yaml").write_text(
        """format: 1
stages:
  easy: {protocol: vi, parameters: {pairs: [[1, 1]], reward: 3 uL}, move_on: {days: 2}}
  hard: {protocol: vi, move_back: {mean: {reaction: {above: 10 ms, window: 5}}}}
""",
        encoding="utf-8",
    )
    add_mouse(lab, "m2", curriculum="quick")
    assert run(lab, "m2", 4).summary.water_ul == 12
    assert not run(lab, "m2", 4).decision.moved
    lab.clock.pass_time(days=1)
    assert run(lab, "m2", 4).decision.stage == "hard"
    assert run(lab, "m2", 5).decision.words.startswith("Moves back from hard to easy: reaction is")


def test_the_plan_says_where_each_value_is_from_and_what_has_changed(lab):
    run(lab, trials=2)
    made = plan(lab, Request("m1", overrides={"reward": "3uL"}), real_board(lab))
    assert made.differences == [("reward", "2 µL", "3 µL")]
    origins = [made.origins[name] for name in ("reward", "max_trials", "drink_time")]
    assert origins == ["set", "stage", "protocol"]
    assert len(history.sessions(lab)) == 1


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("above: 80 %", "above: 100 %", "15: this can never be met"),
        ("above: 80 %", "above: 80", "15: this can never be met"),
        ("above: 80 %", "above: 80 ms", "15: 'correct' is true or false"),
        ("correct: {", "corect: {", "15: .*did you mean 'correct'"),
        ("max_trials: 20", "max_trial: 20", "8: .*did you mean 'max_trials'"),
        ("max_trials: 20", "reward: 2", "8: cannot set reward"),
        ("protocol: vi", "protocol: vii", "17: .*did you mean 'vi'"),
        ("{trials: 20}", "{trials: 20, to: v}", "9: unknown stage 'v'"),
        ("{trials: 20}", "{}", "9: .*a rule needs one of"),
        ("protocol: vi", "protocol: vi\n    move_on: {days: 1}", "18: move_on has no stage"),
    ],
)
def test_a_mistake_in_a_curriculum_is_reported_at_its_line(empty, old, new, said):
    rewrite(empty.folder.curriculum, old, new)
    with pytest.raises(FileProblems, match=f"curriculum.yaml:{said}"):
        check_file(empty.folder.curriculum)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("stop_below: 80 %", "stop_below: 80", "write a share such as 80 %"),
        ("minimum: 1 mL", "minimum: 1", "needs a unit"),
        ("stop_below", "stop_bellow", "did you mean 'stop_below'"),
    ],
)
def test_a_mistake_in_the_settings_stops_a_session_and_is_never_defaulted(lab, old, new, said):
    rewrite(lab.folder.settings, old, new)
    for attempt in (lambda: check_file(lab.folder.settings), lambda: run(lab)):
        with pytest.raises(FileProblems, match=said):
            attempt()


def test_the_shipped_files_are_sound_and_told_from_other_kinds():
    own = [shipped.CONFIGS / "lab.yaml", shipped.CONFIGS / "curriculum.yaml"]
    for path in own:
        check_file(path)
    files = [*shipped.CONFIGS.rglob("*.yaml"), *shipped.PROTOCOLS.glob("*.yaml")]
    assert {path for path in files if is_lab_file(read_yaml(path))} == set(own)
    assert load_settings(own[0]) == LabSettings(format=1)
