"""Each expectation, shown to pass on a sound input and to fail, with reasons, on a broken one."""

import random
import re
from dataclasses import replace

import pytest

from rig import shipped
from rig.analysis.parallel import SERIAL
from rig.lab.records import history
from rig.lab.storage.folder import LabFolder
from rig.nightly import expectations
from rig.nightly.cohorts import load_config
from rig.nightly.life import Life
from rig.nightly.night import run_night
from rig.session.trial import Trial
from rig.task.schedules import adaptive

BLOCKS = "blocks: {length: [5, 15], pairs: [[0.1, 0.4], [0.4, 0.1], [0.25, 0.25]]}"


def config(folder, text, **files):
    (folder / "protocols").mkdir()
    for name, body in files.items():
        (folder / "protocols" / f"{name}.yaml").write_text(f"format: 1\nextends: {name}\n{body}\n")
    (folder / "night.yaml").write_text(f"format: 1\ncohorts: {{c: {{mice: 1}}}}\n{text}\n")
    return folder / "night.yaml"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Gives each check's reasons for failing. The test's folder is the lab; no page is drawn."""
    monkeypatch.setattr("rig.nightly.report.write_report", lambda *_: None)

    def reasons(text, **protocols):
        night = run_night(config(tmp_path, text, **protocols), LabFolder(tmp_path), None, SERIAL)
        found = {v.expectation: "\n".join(f.why for f in v.failures) for _, v in night.verdicts}
        assert night.passed == (not any(found.values()))
        return found

    return reasons


def in_vi(trials, expect, *settings, mouse="tireless"):
    parameters = ", ".join([f"stop.trials: {trials}", "stop.water: 9 mL", *settings])
    return (
        f"mouse: {mouse}\nstart: vi\nsessions: 1\nparameters: {{vi: {{{parameters}}}}}\n"
        f"expect: {{{expect}}}\n"
    )


def curriculum(folder, old, new):
    text = (shipped.CONFIGS / "curriculum.yaml").read_text(encoding="utf-8")
    assert old in text
    (folder / "curriculum.yaml").write_text(text.replace(old, new), encoding="utf-8")


TRAINING = "sessions: 0\ntraining_days: 3\nparameters: {follow_light: {stop.trials: 120}}\n"


def test_promotion_rule_that_no_mouse_can_meet_is_quoted_with_its_numbers(run, tmp_path):
    curriculum(tmp_path, "trials: 100 ", "trials: 99999 ")
    why = run(TRAINING + "mouse: dt\nexpect: {graduation: true}")["graduation"]
    assert why.startswith("did not graduate to vi in 3 days.")
    assert re.search(r"Stays in follow_light: \d+ trials \(99999 needed\)", why)


def test_promotion_rule_that_is_impossible_on_its_face_fails_the_run_at_its_line(run, tmp_path):
    curriculum(tmp_path, "above: 80 %", "above: 100 %")
    why = run(TRAINING + "expect: {graduation: true}")["running"]
    assert re.search(r"curriculum\.yaml:\d+: this can never be met", why)


@pytest.mark.parametrize(
    ("expected", "message"),
    [("days: [3, 3]", "3 to 3 are expected"), ("never: true", "none should")],
)
def test_lax_promotion_rule_is_caught(expected, message, run, tmp_path):
    curriculum(tmp_path, "above: 80 %", "above: 10 %")
    why = run(TRAINING + f"expect: {{graduation: {{{expected}}}}}")["graduation"]
    assert f"graduated in 2 days, and {message}" in why


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("", "^$"),
        ("dead_lights: [left, center, right]", r"correct is [234]\d % over the last 100 trials"),
        # Trials at a valve that seems dry count towards no stage.
        ("valve_flow: {left: 0, center: 0, right: 0}", r"Stays in free_water: \d trials \(20 "),
    ],
)
def test_quick_learner_graduates_only_in_a_sound_box(fault, reason, run, tmp_path):
    (tmp_path / "bright.yaml").write_text(
        "format: 1\nextends: dt\nlearning: {follow: 5 %, hold: 0}"
    )
    why = run(TRAINING + f"mouse: bright.yaml\n{fault}\nexpect: {{graduation: true}}")["graduation"]
    assert re.search(reason, why)


def test_protocol_whose_baits_do_not_persist_fails_on_the_first_one_lost(run):
    vi = "trial:\n  baited_left: chance(p_left)\n  baited_right: chance(p_right)"
    why = run(in_vi(100, "baiting: true"), vi=vi)["baiting"]
    assert re.search(
        r"a bait did not persist until collected: \d+ times, first on day 1, trial", why
    )


def test_baits_that_are_too_rare_show_in_the_rewards(run, monkeypatch):
    monkeypatch.setattr(adaptive, "bait", lambda baited, p, draw: baited or draw < p / 2)
    why = run(in_vi(1200, "baiting: true"))["baiting"]
    assert re.search(r"rewards in all 1,200 choices: 2\d\d, where \d+ ± \d+ were expected", why)
    assert "did not persist" not in why


def test_reward_on_record_that_opens_no_valve_is_caught(run):
    vi = "states:\n  chose_left:\n    water: {if: baited_left and baited_right}"
    why = run(in_vi(100, "baiting: true"), vi=vi)["baiting"]
    assert "'rewarded' disagreed with the water given" in why


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("block_length: [5, 15]", "^$"),
        ("block_length: [5, 20]", r"blocks had 16 to \d+ trials, outside the declared 5 to 15"),
        ("block_length: [5, 7]", r"blocks that ended after 5 to 10 trials: \d+, where \d+ ± "),
        ("block_length: [900, 900]", "1 block had 800 trials"),
        ("block_length: [5, 15], pairs: [[0.1, 0.5]]", "a pair that is not declared: 0.1:0.5"),
        ("block_length: [5, 15], pairs: [[0.1, 0.4]]", r"blocks at 0.1:0.4 among (\d+): \1, where"),
    ],
)
def test_blocks_are_held_to_what_the_config_declares(setting, message, run):
    assert re.search(message, run(in_vi(800, BLOCKS, setting))["blocks"])


def test_valve_that_disagrees_with_its_calibration_is_named(run):
    why = run(in_vi(60, "water: true") + "valve_flow: {right: 95 %}")["water"]
    assert re.fullmatch(
        r"on day 1 in vi, the right valve gave [\d.]+ µL, and the journal's .*", why
    )


def test_ledger_that_disagrees_with_the_journal_is_caught(run, monkeypatch):
    by_day = history.Tally.by_day

    def forgetful(tally, *arguments):
        del tally.openings[0]
        return by_day(tally, *arguments)

    monkeypatch.setattr(history.Tally, "by_day", forgetful)
    found = run(in_vi(30, "water: true"))
    assert not found["running"] and "the ledger has" in found["water"]


def test_session_that_ends_in_a_fault_is_caught(run):
    faults = "faults: {unplug_every: 20 s, outage: 1 h}"
    why = run(in_vi(100, "endings: true") + faults)["endings"]
    assert re.search(r"ended by 'fault' after \d+ trials.*the board did not come back", why)


def test_board_that_does_not_listen_between_trials_loses_edges(run):
    box = "board: r0.5-v22\nfaults: {delay: 100 ms}"
    why = run(in_vi(300, "edges: true", mouse="fast") + box)["edges"]
    assert re.search(r"[1-9]\d* of [\d,]+ edges were lost and 0 invented; first, \w+\.\w+", why)


@pytest.mark.parametrize(
    ("shift_s", "counts"), [(None, "1 of .* and 0 invented"), (0.0002, "1 of .* and 1 invented")]
)
def test_one_edge_dropped_or_mistimed_by_the_host_is_caught(shift_s, counts, run, monkeypatch):
    event, seen = Trial.event, []

    def faulty(trial, name, time_s):
        seen.append(name)
        if len(seen) != 17 or shift_s:
            event(trial, name, time_s + (shift_s if len(seen) == 17 else 0))

    monkeypatch.setattr(Trial, "event", faulty)
    assert re.search(counts, run(in_vi(20, "edges: true"))["edges"])


@pytest.mark.slow
def test_frequent_outages_raise_no_false_alarm(run):
    faults = "faults: {delay: 5 ms, bounce: 20 %, unplug_every: 15 s, reset_every: 15 s}"
    expect = f"baiting: true, {BLOCKS}, water: true, edges: true, endings: {{by: trials}}"
    found = run(in_vi(500, expect, "block_length: [5, 15]") + faults)
    assert found == dict.fromkeys(["running", "baiting", "blocks", "water", "endings", "edges"], "")


@pytest.mark.slow
def test_rewards_that_never_reach_the_mouse_show_in_its_lag_weights(run):
    dry = "valve_flow: {left: 0, right: 0}"
    why = run(in_vi(3000, "lag_weights: true") + dry)["lag_weights"]
    assert re.search(r"the reward weight at lag 1 is -?0\.\d\d ± .*the mouse's own is 1\.20", why)


def test_expectation_with_too_little_to_judge_does_not_pass(run):
    found = run(in_vi(3, f"lag_weights: true, {BLOCKS}"))
    assert "only 0 choices in vi have 30 before them" in found["lag_weights"]
    assert "no mouse finished a block" in found["blocks"]


def test_bug_in_one_mouses_run_is_a_failure_with_its_traceback(run, monkeypatch):
    monkeypatch.setattr(Trial, "decide", lambda *_: 1 / 0)
    assert "ZeroDivisionError" in run(in_vi(5, "endings: true"))["running"]


def ideal_life(seed, sessions):
    """The task as the paper has it, with sessions short enough to cut many a block."""
    draw, life = random.Random(seed), Life("ideal")
    for day in range(sessions):
        rows, baits, block, left = [], {"left": False, "right": False}, 0, 0
        for trial in range(draw.randint(1, 40)):
            if not left:
                block, left = block + 1, draw.randint(5, 15)
                pair = draw.choice([(0.1, 0.4), (0.4, 0.1), (0.25, 0.25)])
            left -= 1
            baits = {s: baits[s] or draw.random() < p for s, p in zip(baits, pair, strict=True)}
            side = draw.choice(list(baits))
            paid, baits[side] = int(baits[side]), False
            row = {"trial": trial, "block": block, "p_left": pair[0], "p_right": pair[1]}
            row |= {"choice": side, "rewarded": paid, "water_ul": 2 * paid, "after_break": 0}
            rows.append({key: str(value) for key, value in row.items()})
        life.foraging.add_baits(rows, day)
        life.foraging.add_blocks(rows, day)
    return life


def test_statistics_keep_their_false_alarm_rate_in_small_and_large_cohorts(tmp_path, monkeypatch):
    path = config(tmp_path, in_vi(1, f"baiting: true, {BLOCKS}"))
    cohort = load_config(path, LabFolder(tmp_path)).cohorts[0]
    monkeypatch.setattr(expectations, "FALSE_ALARMS", 0.1)

    def alarms(lives):
        return sum(bool(each.failures) for each in expectations.judge(cohort, lives).verdicts)

    lives = [ideal_life(seed, 10) for seed in range(200)]
    assert sum(alarms([life]) for life in lives) <= 0.1 * 2 * len(lives)
    assert alarms(lives) == 0  # a bias would show here
    swapped = [replace(life.foraging, cut_lengths=type(life.foraging.lengths)()) for life in lives]
    assert alarms([Life("blind to cut blocks", foraging=each) for each in swapped]) == 1
