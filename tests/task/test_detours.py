"""Groups, graces, and the other things that one line stands for, on a simulated board's pins."""

import random

import pytest

from rig.task.checks import rounding
from rig.task.diagram.picture import diagram_svg
from tests.task.bench import play, rig_command, task_of

HOLD = """
groups: {sides: [left, right]}
states:
  wait: {on: {left.in: hold}}
  hold:
    light: sides
    send: {motors: [7]}
    on: {left.out: gave_up, center.in: gave_up}
    after: {1 s: paid}
    grace: 0.2 s
  paid: {record: {held: true}, water: {port: left, volume: 3 uL}, then: drink}
  gave_up: {record: {held: false}, after: {0.5 s: end}}
  drink: {on: {sides.empty: end}, grace: 0.5 s}
measure: {returns: "count(left.in, during=hold)"}
"""


def near(*times_s):
    return pytest.approx(list(times_s), abs=0.00035)


@pytest.mark.parametrize("board", ["r2.5-v23", "r2.0-v22", "mega"])
def test_short_exits_neither_end_a_hold_nor_restart_it(tmp_path, board):
    box = "format: 1\nports: {left: 1, center: 2, right: 3}\n"
    text = HOLD.replace("    send: {motors: [7]}\n", "")
    pokes = [(1, "left", 0.3), (1.45, "left", 0.1), (1.7, "left", 1)]
    run = play(tmp_path, text, pokes, until=5, board=board, box=box)
    assert run.entered("paid") == near(2)
    assert run.entered("hold/grace") == near(1.3, 1.55)
    for light in ("PWM1", "PWM3"):
        assert [time_s for time_s, _ in run.pin(light)] == near(1, 2)
    assert list(run.trials.returns) == [2]
    assert list(run.trials.end_s) == near(3.2)


def test_a_return_sends_nothing_again_and_a_long_exit_counts(tmp_path):
    run = play(tmp_path, HOLD, [(1, "left", 0.1), (1.2, "left", 0.1)], until=4)
    assert run.entered("gave_up") == near(1.5)
    assert [data for *_, data in run.sent] == [b"\x07"]
    assert not run.ons("Valve1")


def test_other_ways_and_the_time_go_on_in_a_grace(tmp_path):
    pokes = [(1, "left", 0.3), (1.4, "center"), (3, "left", 0.9)]
    run = play(tmp_path, HOLD, pokes, until=6)
    assert run.entered("gave_up") == near(1.4)
    assert run.entered("paid") == near(4)


def test_drinking_ends_once_every_port_of_a_group_has_been_empty_for_the_grace(tmp_path):
    pokes = [(1, "left", 1.5), (2.4, "right", 1), (3.8, "left", 0.2)]
    assert list(play(tmp_path, HOLD, pokes, until=6).trials.end_s) == near(4.5)


def test_a_group_is_empty_only_when_all_of_it_is(tmp_path):
    text = """
    groups: {holes: [left, center, right]}
    states:
      wait: {on: {holes.in: leave}}
      leave: {record: {hole: which(holes.in)}, on: {holes.empty: rest}, after: {2 s: rest}}
      rest: {after: {0.2 s: end}}
    """
    pokes = [(1, "right", 0.5), (1.2, "center", 0.6), (3, "center", 2.5)]
    run = play(tmp_path, text, pokes, until=7)
    assert run.entered("rest") == near(1.8, 5)
    assert list(run.trials.hole) == ["right", "center"]


def test_a_counter_of_several_events_counts_each_and_leaves_the_time_alone(tmp_path):
    text = """
    counters: {pokes: {event: [left.in, right.in], count: 3}}
    states:
      work: {light: center, on: {pokes.reached: done}, after: {2 s: late}}
      done: {record: {made: true}, after: {0.5 s: end}}
      late: {record: {made: false}, after: {0.5 s: end}}
    """
    pokes = [(0.2, "left"), (0.4, "center"), (0.6, "right"), (1, "left"), (2, "left"), (3, "right")]
    run = play(tmp_path, text, pokes, until=4.5)
    assert run.entered("done") == near(1.0002)
    assert run.entered("late") == near(3.5005)
    assert len(run.ons("PWM2")) == 3


def test_a_timer_of_no_time_ends_at_once_and_switches_nothing_on(tmp_path):
    text = """
    trial: {delay: "item([0 s, 0.3 s], mod(trial + 1, 2) + 1)"}
    timers: {feedback: {duration: delay, output: tone}}
    states:
      wait: {on: {left.in: begin}}
      begin: {start: feedback, then: hold}
      hold: {on: {feedback.stopped: rest}}
      rest: {after: {0.2 s: end}}
    """
    run = play(tmp_path, text, [(1, "left"), (2, "left")])
    assert run.entered("rest") == near(1, 2.3)
    assert run.ons("BNC1") == near(2)


def test_a_timer_under_always_starts_once_in_each_trial(tmp_path):
    text = """
    timers: {train: {output: laser, duration: 10 ms, rate: 2 Hz, pulses: forever}}
    always: {start: train}
    states:
      wait: {on: {left.in: wait, right.in: end}}
    """
    run = play(tmp_path, text, [(0.2, "left"), (1.2, "right")], until=1.9)
    assert run.ons("BNC2") == near(0, 0.5, 1, 1.2002, 1.7002)


def test_a_bit_code_can_be_read_back_from_its_pin(tmp_path):
    text = """
    trial: {mark: "integer(0, 1023)"}
    states:
      marking: {light: left, code: {output: tone, value: mark, bits: 10, pulse: 2 ms}, then: rest}
      rest: {record: {done: true}, after: {0.2 s: end}}
    stop: {trials: 8}
    """
    run = play(tmp_path, text)
    edges = [time_s for time_s, _ in run.pin("BNC1")]
    widths = (round((off - on) * 1000, 1) for on, off in zip(edges[::2], edges[1::2], strict=True))
    bits = "".join({2: "0", 4: "1"}[width] for width in widths)
    assert [int(bits[n : n + 10], 2) for n in range(0, 80, 10)] == list(run.trials.mark)
    assert (run.entered("rest")[0], len(run.ons("PWM1"))) == (pytest.approx(0.06), 8)


def test_letters_are_sent_as_their_codes(tmp_path):
    text = """
    states:
      wait: {on: {left.in: say}}
      say: {send: {motors: [P, "'go'", 3]}, after: {1 s: end}}
    """
    assert b"".join(data for *_, data in play(tmp_path, text, [(1, "left")]).sent) == b"Pgo\x03"


def test_a_reward_that_shrinks_to_nothing_is_given_as_none(tmp_path):
    text = """
    trial: {volume: "3 uL * power(0.001, trial - 1)"}
    states:
      wait: {on: {left.in: pay}}
      pay: {record: {choice: left}, water: {port: left, volume: volume}, then: rest}
      rest: {after: {0.2 s: end}}
    """
    run = play(tmp_path, text, [(1, "left"), (2, "left"), (3, "left")], until=4)
    assert list(run.trials.water_ul) == [3, 0, 0]
    assert (len(run.ons("Valve1")), run.info["quality"]["withheld_rewards"]) == (1, 2)
    assert run.info["end_reason"] != "fault"


@pytest.mark.parametrize("unpaid", ["rest", "end"])
def test_an_unpaid_branch_is_decided_before_its_last_wait(tmp_path, unpaid):
    text = f"""
    trial: {{pays: "mod(trial, 2) == 0"}}
    states:
      wait: {{on: {{left.in: cue}}}}
      cue: {{after: {{0.2 s: pay if pays else {unpaid}}}}}
      pay: {{water: {{port: center, volume: 2 uL}}, then: rest}}
      rest: {{after: {{0.3 s: end}}}}
    """
    run = play(tmp_path, text, [(n, "left") for n in (1, 2, 3, 4)], until=6)
    assert list(run.trials.waited_ms) == [0, 0, 0, 0]  # and the fifth, never begun, is no trial


def test_the_check_notes_what_the_cycle_changes():
    text = """
    timers:
      odd: {output: laser, duration: 0.2 ms, rate: 840 Hz, pulses: 5}
      even: {output: tone, duration: 5 ms, rate: 20 Hz, pulses: 5}
    states:
      one: {start: [odd, even], after: {0.24 ms: two}}
      two: {after: {1.00004 s: end}}
    """
    notes = [(each.line, each.message.partition(",")[0]) for each in rounding.notes(task_of(text))]
    assert notes == [(2, "840 Hz runs at 833.33 Hz"), (5, "0.24 ms lasts 0.2 ms")]


def test_a_grace_is_in_the_diagram():
    assert "grace 0.2 s" in diagram_svg(task_of(HOLD))


@pytest.mark.parametrize("board", ["r1.0-v22", "r2.5-v23"])
def test_random_exits_against_the_rule_for_a_grace(tmp_path, board):
    """Two holds in a row share a timer. Each ends at its time, or once an exit has lasted."""
    text = """
    states:
      wait: {on: {left.in: one}}
      one: {on: {left.empty: lost}, after: {0.4 s: two}, grace: 0.105 s}
      two: {on: {left.empty: lost}, after: {0.4 s: won}, grace: 0.105 s}
      won: {record: {held: true}, on: {right.in: end}}
      lost: {record: {held: false}, on: {right.in: end}}
    """
    draws, pokes, ends = random.Random(3), [], []
    for start in range(100, 9100, 300):  # in hundredths of a second
        inside, at = set(), 0
        while at < 90:
            length = draws.randint(5, 30)
            pokes.append(((start + at) / 100, "left", length / 100))
            inside |= set(range(at, at + length))
            at += length + draws.randint(1, 14)
        pokes.append(((start + 200) / 100, "right"))
        exits = (n for n in (*range(30), *range(40, 70)) if inside.isdisjoint(range(n, n + 11)))
        ends.append((start + next((n + 10.5 for n in exits), 80)) / 100)
    run = play(tmp_path, text, pokes, until=92, board=board)
    assert sorted(run.entered("won") + run.entered("lost")) == pytest.approx(ends, abs=0.001)
    assert min(len(run.entered("won")), len(run.entered("lost"))) >= 5


def test_a_list_has_its_choices_and_a_test_rules_a_word_out(tmp_path):
    text = """
    parameters: {cues: {default: [left, dark], choices: [left, right, dark]}}
    trial:
      cue: item(cues, mod(trial + 1, 2) + 1)
      lit: center if cue == dark else cue
      rare: cue == right
    states:
      show: {light: lit, after: {1 s: end}}
    """
    run = play(tmp_path, text, until=1.5)
    assert (run.ons("PWM1"), run.ons("PWM2")) == (near(0), near(1.0002))


def test_nothing_is_asked_of_a_state_that_a_trial_cannot_reach(tmp_path):
    text = """
    trial: {size: "2 if mod(trial, 2) == 0 else none"}
    states:
      cue: {after: {0.2 s: rest if size == none else pay}}
      pay: {water: {port: left, volume: "item([1 uL, 3 uL], size)"}, then: rest}
      rest: {after: {0.2 s: end}}
    stop: {trials: 4}
    """
    assert list(play(tmp_path, text).trials.water_ul) == [0, 3, 0, 3]


@pytest.mark.parametrize(("reset", "noted"), [("", True), ("reset: licks, ", False)])
def test_the_check_names_the_states_in_which_a_count_of_several_stands_still(
    reset, noted, tmp_path, capsys, monkeypatch
):
    (tmp_path / "licks.yaml").write_text(
        "format: 1\n"
        "counters: {licks: {event: [left.in, right.in], count: 3}}\n"
        "states:\n"
        "  begin: {then: sample}\n"
        "  sample: {after: {1 s: answer}}\n"
        f"  answer: {{{reset}on: {{licks.reached: rest}}}}\n"
        "  rest: {after: {1 s: end}}\n",
        encoding="utf-8",
    )
    status, output, _ = rig_command(capsys, monkeypatch, "check", tmp_path / "licks.yaml")
    assert status == 0 and ("does not count in sample;" in output) == noted
