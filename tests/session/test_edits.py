"""The trial from which an edit is on record is the one from which the animal met it."""

import json

import pytest

from rig import shipped
from tests.session.running import Run
from tests.session.test_recovery import cut_off, resume

BLOCKS_OF_TEN = {"block_length": "[10, 10]", "stop.trials": "35"}
NEW_PAIRS = {"pairs": "[[0.9, 0.8]]"}


def lines(folder, kind):
    records = map(json.loads, (folder / "journal.jsonl").read_bytes().splitlines())
    return [record for record in records if record["type"] == kind]


def vi_with(tmp_path, entry, parameter=""):
    text = (shipped.PROTOCOLS / "vi.yaml").read_text(encoding="utf-8")
    text = text.replace("\ntrial:\n", f"  {parameter}\ntrial:\n  {entry}\n")
    if "level" in entry:
        text = text.replace("{5 s: end}", "{level * 0.1 s: end}")
    (tmp_path / "task.yaml").write_text(text, encoding="utf-8")
    return str(tmp_path / "task.yaml")


@pytest.mark.parametrize("time_s", range(3, 40, 3))
def test_pairs_are_on_record_from_the_first_trial_that_has_them(time_s, tmp_path):
    run = Run(tmp_path, settings=BLOCKS_OF_TEN).tell(time_s, "set", changes=NEW_PAIRS).go()
    (said,) = lines(tmp_path, "took_effect") or lines(tmp_path, "edit")
    assert said["trial"] == run.trials.trial[run.trials.p_left == 0.9].min()


def test_edit_says_which_of_its_changes_wait_for_the_next_block(tmp_path):
    run = Run(tmp_path, settings=BLOCKS_OF_TEN)
    run.tell(5, "set", changes={"reward": "3 uL", **NEW_PAIRS}).go()
    (edit,) = lines(tmp_path, "edit")
    assert run.answers == [f"changed reward from trial {edit['trial']}; pairs from the next block"]
    assert edit["deferred"] == ["pairs"]
    assert [(r["trial"], r["names"]) for r in lines(tmp_path, "took_effect")] == [(11, ["pairs"])]


def test_parameter_that_each_trial_also_reads_does_not_wait(tmp_path):
    protocol = vi_with(tmp_path, "shortest: item(block_length, 1)")
    run = Run(tmp_path / "out", protocol, settings=BLOCKS_OF_TEN)
    run.tell(5, "set", changes={"block_length": "[7, 7]"}).go()
    (edit,) = lines(run.folder, "edit")
    assert edit["trial"] == run.trials.trial[run.trials.shortest == 7].min()
    assert "deferred" not in edit


def test_start_of_a_staircase_that_has_started_is_said_to_change_nothing(tmp_path):
    entry = "level: {staircase: {start: first, min: 1, max: 99, down: 1, up: 1, correct: rewarded}}"
    protocol = vi_with(tmp_path, entry, "first: {default: 50}")
    run = Run(tmp_path / "out", protocol, settings=BLOCKS_OF_TEN)
    run.tell(10, "set", changes={"first": "5"}).go()
    assert "to no effect" in run.answers[0]
    assert run.trials.level.min() > 5
    assert lines(run.folder, "edit")[0]["deferred"] == ["first"]
    assert lines(run.folder, "took_effect") == []


@pytest.mark.parametrize("after", ["edit", "took_effect"])
def test_edit_that_waits_is_taken_up_once_across_a_resume(after, tmp_path):
    run = Run(tmp_path / "whole", settings=BLOCKS_OF_TEN).tell(5, "set", changes=NEW_PAIRS).go()
    journal = (run.folder / "journal.jsonl").read_text(encoding="utf-8").splitlines()
    kept = next(n for n, line in enumerate(journal) if f'"type":"{after}"' in line) + 30
    folder = cut_off(run.folder, tmp_path / "cut", kept)
    trials = resume(folder).trials
    said = [record["trial"] for record in lines(folder, "took_effect")]
    assert said == [trials.trial[trials.p_left == 0.9].min()]
