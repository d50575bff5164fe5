"""Values that go from one session to the next, and parameters that follow the subject."""

import pytest

from rig.journal.file import JOURNAL
from rig.lab import resume, running
from rig.lab.colony import own_settings, remarks
from rig.lab.concerns import YES
from rig.lab.planning import Request, plan
from rig.lab.records import history, stages, weights
from rig.lab.upkeep import repair
from tests.lab.bench import add_mouse, concerns, real_board, rewrite, run

GROWING = """format: 1
extends: free_water
parameters: {first_level: {default: 1, min: 1, max: 50}}
session: {luck: "uniform(0, 1)"}
trial: {level: {running: {start: first_level, next: level + 1}}}
measure: {lucky: luck}
carry: {first_level: level}
"""
CURRICULUM = """format: 1
stages:
  one: {protocol: growing}
  two: {protocol: growing}
  three: {protocol: growing, parameters: {first_level: 30}}
  shrinking:
    protocol: free_water
    parameters: {reward: "max(1.5 uL, 3 uL - 0.1 uL * sessions - 0.5 uL * days)"}
  by_weight:
    protocol: free_water
    parameters: {reward: 2 uL * (subject.weight / 25 g)}
"""


@pytest.fixture(autouse=True)
def growing(lab):
    lab.folder.protocols.mkdir(exist_ok=True)
    (lab.folder.protocols / "growing.yaml").write_text(GROWING, encoding="utf-8")
    lab.folder.curriculum.write_text(CURRICULUM, encoding="utf-8")
    add_mouse(lab, "a")
    add_mouse(lab, "b")


def planned(lab, name="a", parameter="first_level", **request):
    made = plan(lab, Request(name, **request), real_board(lab))
    return made.task.parameters[parameter].value, made.origins[parameter]


def test_a_session_goes_on_from_the_last_that_counts(lab):
    assert planned(lab) == (1, "protocol")
    assert run(lab, "a", 3).summary.as_json()["carried"] == {"first_level": "4"}
    assert planned(lab) == (4, "carried")
    said = concerns(lab, "a")["from-records-first_level"].text
    assert said == "first_level = 4, carried from the session of 2025-03-03 09:00"
    run(lab, "a", 5)
    assert (planned(lab), planned(lab, "b")) == ((9, "carried"), (1, "protocol"))
    remarks.exclude(lab, history.sessions(lab, "a")[0], "the spout leaked")
    assert planned(lab) == (4, "carried")


def test_people_and_stages_have_the_last_word(lab):
    run(lab, "a", 3)
    assert planned(lab, overrides={"first_level": "20"}) == (20, "set")
    stages.move(lab, "a", "two", "a test")
    assert planned(lab) == (4, "carried")
    stages.move(lab, "a", "three", "a test")
    assert planned(lab) == (30, "stage")
    run(lab, "a", 25)
    assert planned(lab) == (50, "carried")  # its max
    own_settings.change(lab, "a", {"first_level": "7"}, "it is tired")
    assert planned(lab) == (7, "subject")


def test_a_reassigned_session_never_hands_on_another_animals_level(lab):
    repair.reassign(lab, run(lab, "a", 3).folder, "b", "the wrong mouse")
    assert (planned(lab), planned(lab, "b")) == ((1, "protocol"), (4, "carried"))
    run(lab, "a", 10)
    repair.reassign(lab, run(lab, "a", 2).folder, "b", "the wrong mouse")
    assert (planned(lab), planned(lab, "b")) == ((11, "carried"), (4, "carried"))


def test_a_session_that_is_cut_off_and_resumed_keeps_its_draws_and_its_level(lab):
    add_mouse(lab, "v", virtual=True)

    request = Request("v", overrides={"stop.trials": "8"}, mouse="tireless", seed=1)
    first = running.start(lab, request, YES)
    lines = (first.folder / JOURNAL).read_bytes().splitlines(keepends=True)
    third = [n for n, line in enumerate(lines) if b'"type":"carry"' in line][2]
    (first.folder / JOURNAL).write_bytes(b"".join(lines[: third + 1]))
    history.book(lab, first.folder, *history.read(first.folder))
    assert history.sessions(lab, "v")[0].carried == {"first_level": "4"}
    again = resume.resume(lab, first.folder, answers=YES)
    assert again.summary.drawn == first.summary.drawn != {}
    assert [each.carried for each in history.sessions(lab, "v")] == [{"first_level": "9"}]


def test_a_value_that_is_no_longer_allowed_is_asked_about(lab):
    run(lab, "a", 5)
    rewrite(lab.folder.protocols / "growing.yaml", "max: 50", "max: 3")
    assert concerns(lab, "a")["carried-first_level"].level == "confirm"
    assert planned(lab) == (1, "protocol")


def test_a_reward_falls_with_sessions_and_days(lab):
    stages.move(lab, "a", "shrinking", "a test")
    found = []
    for days in (0, 1, 1, 1, 0):
        found.append(planned(lab, parameter="reward")[0])
        run(lab, "a", 2)
        lab.clock.pass_time(days=days)
    assert found == [3, 2.9, 2.3, 1.7, 1.5]


def test_a_reward_follows_the_weight_and_is_never_guessed(lab):
    stages.move(lab, "a", "by_weight", "a test")
    assert concerns(lab, "a")["subject-weight"].level == "refuse"
    weights.weigh(lab, "a", 22.5)
    assert planned(lab, parameter="reward")[0] == 1.8
    assert planned(lab, parameter="reward", weight_g=24)[0] == 1.92


def test_a_virtual_subject_with_no_weight_counts_as_25_g(lab):
    add_mouse(lab, "v", virtual=True)
    stages.move(lab, "v", "by_weight", "a test")
    request = Request("v", overrides={"stop.trials": "1"}, mouse="tireless", seed=1)
    assert running.start(lab, request, YES).summary.as_json()["water_ul"] == pytest.approx(2, 0.01)
