"""One-line mistakes in shipped protocols, and mistakes that need a protocol of their own."""

import re

import pytest

from rig import shipped
from rig.task.check import load_task
from rig.yamlfile import FileProblems
from tests.task.bench import BOX, WAIT, only_problem, problems_of, task_of

# protocol: (the right text, the wrong text, the cause)
SLIPS = {
    "vi": [
        ("format: 1", "format: 2", "update Rig"),
        ("parameters:", "paramters:", "did you mean 'parameters'"),
        ("default: 2 uL", "default: 2", "needs a unit"),
        ("default: 2 uL", "default: 20 uL", "at most 10"),
        ("default: 2 uL", "default: 2 uk", "unknown unit 'uk'"),
        ("default: 0.4 s", "default: 0,4 s", "comma"),
        ("default: 0.4 s", "default: 0.1 s", "above the upper limit"),
        ("max: 10 uL", "max: 10 s", "is a time, but a volume"),
        ("max: 10 uL", "maximum: 10 uL", "unknown key 'maximum'"),
        ("Water for a baited", "Water, for a baited", "comma needs quotes"),
        ("  reward: {", "  rewrad: {", r"'rewrad' is never used, but line \d+ has 'reward'"),
        ("[50, 150]", "[150, 50]", r"\[least, most\]"),
        ("[50, 150]", "[50.5, 150]", "whole number"),
        ("[0.4, 0.1]", "[4, 0.1]", "at most 1"),
        ("[0.25, 0.25]", "[0.25]", "one value for each name"),
        ("  idle_limit: {", "  spare: 3\n  idle_limit: {", "'spare' is never used"),
        ("{blocks:", "{block:", "did you mean 'blocks'"),
        ("draw: pairs", "draw: pair", "did you mean 'pairs'"),
        ("choice == left", "choice = left", "compare with =="),
        ("choice == left", "choice == center", "'choice' is never 'center'"),
        ("uniform(", "unifrom(", "did you mean 'uniform'"),
        ("(hold_min, hold_max)", "(hold_min, hold_max, 1 s)", r"write uniform\(low, high\)"),
        ("(hold_min, hold_max)", "(hold_min, hold_max", "cannot read"),
        ("    interruptible", "\tinterruptible", "a tab"),
        ("    interruptible", "    interuptible", "did you mean 'interruptible'"),
        ("light: [center]", "light: [centre]", "did you mean 'center'"),
        ("light: [left, right]", "light: [left, right", "brackets"),
        ("light: [left, right]", "light: [left, left]", "listed twice"),
        ("center.occupied: hold", "center.ocupied: hold", "did you mean 'occupied'"),
        ("center.out: wait", "center.occupied: wait", "no time passing"),
        ("center.out: wait", "center_out: wait", "did you mean 'center.out'"),
        ("center.out: wait", "center.out:wait", "space after its colon"),
        ("  choose:", "  choose", "needs a colon"),
        ("  chose_right:", "chose_right:", "indent"),
        ("  chose_right:", "  chose_rihgt:", "line 35 has 'chose_right'"),
        ("{hold: choose}", "{hold: chooose}", "did you mean 'choose'"),
        ("right.in: chose", "left.in: chose", "duplicate key 'left.in'"),
        ("rewarded: baited_right", "rewraded: baited_right", "second column"),
        ("volume: reward_left, if: baited_left", "volume: 2, if: baited_left", "needs a unit"),
        ("volume: reward_left, if: baited_left", "if: baited_left", "either a volume"),
        ("if: baited_left", "if: p_left", "true or false is needed"),
        ("if: baited_left", "if: rewarded", "is recorded during the trial"),
        ("{left.empty: end", "{left.empty: choose", "water without limit"),
        ("{right.empty: end", "{right.in: chose_right", "water without limit"),
        ("{5 s: end}  ", "{5: end}  ", "needs a unit"),
        ("{5 s: end}  ", "{-5 s: end}  ", "at least 0"),
        ("{5 s: end}  ", "{5 s: exit}  ", "unknown state 'exit'"),
        ("  leave_right:", "  extra: {then: end}\n  leave_right:", "no state leads to 'extra'"),
        ("  reaction:", "  start:", "already has a column"),
        ("during=choose) -", "during=chose) -", "did you mean 'choose'"),
        ("last(center.out", "last(center.empty", "is a level"),
        ("  idle: idle_limit", "  idle: idle_limit\n  water: 2 s", "a volume is needed"),
        ("  idle: idle_limit", "  idle idle_limit", "expected 'key: value'"),
    ],
    "free_water": [
        ("left.in:", "left.occupied:", "stuck beam in 'left' would be paid"),
        ("{drink_time: end}", "{drink_time: drink}", "no way from 'drink'"),
        ("    then: drink\n  poked_c", "    after: {1 s: drink}\n  poked_c", "use 'then'"),
        ("default: 20,", "default: 20.5,", "whole number"),
    ],
    "follow_light": [
        ("center, right], 2", "center, rigth], 2", "did you mean 'right'"),
        (
            "correct: lit == left, rewarded: correct",
            "rewarded: correct, correct: lit == left",
            "yet",
        ),
        ("light: [lit]", "light: [reward]", "a word is needed"),
    ],
    "go_no_go": [
        ("{box: ttl}", "{box: tll}", "did you mean 'ttl'"),
        ("output: [tone]", "output: [tones]", "did you mean 'tone'"),
        ("output: [tone]", "output: {tone: 50 %}", "either on or off"),
        ("else no_go_cue", "else nogo_cue", "did you mean 'no_go_cue'"),
        ("outcome == hit", "outcome == drink", "is never 'drink'"),
        ("{time_out: end}", "{chance(0.5) * time_out: end}", "only under 'trial'"),
    ],
    "pavlovian": [
        ("rate: pulse_rate, ", "rate: pulse_rate * 20, ", "run together"),
        ("pulses: pulses}", "pulses: pulses * 20}", "at most 255"),
        ("start: [train]", "start: [trian]", "did you mean 'train'"),
        ("{center: brightness}", "{center: brightness * 255}", "at most 1"),
    ],
    "reversal": [
        ("order: different", "order: alternate", "expected one of: random"),
        ("recent(correct, window)", "recent(correct)", r"recent\(value, trials\)"),
    ],
    "pole_localization": [
        ("{motors: [1]}", "{motor: [1]}", "did you mean 'motors'"),
        ("{motors: [3, 0]}", "{motors: [3, 255]}", "bytes 0 to 254"),
        ("outside.high", "outside.in", "has no event 'in'"),
        ("down: step_down", "down: step_down * 1 mm", "a plain number is needed"),
        ("size / 0.01 mm", "size / 0.01", "a plain number is needed"),
    ],
    "pole_localization_blocks": [
        ("extends: pole_localization", "extends: pole_localisation", "did you mean"),
        ("extends:", "extend:", "did you mean 'extends'"),
        ("  smallest: null", "  smalest: null", "no 'smalest' to remove; did you mean"),
        ("  size: null", "  size:", "to remove it, write null"),
        ("trial:", "trail:", "did you mean 'trial'"),
    ],
    "vi_richness": [("[0.1, 0.8]]", "[0.1, 8]]", "at most 1")],
}
CASES = [(name, *slip) for name, slips in SLIPS.items() for slip in slips]


def slipped(tmp_path, name, *changes):
    text = (shipped.PROTOCOLS / f"{name}.yaml").read_text(encoding="utf-8")
    for right, wrong in changes:
        assert right in text
        text = text.replace(right, wrong, 1)
    path = tmp_path / "slip.yaml"
    path.write_text(text, encoding="utf-8")
    with pytest.raises(FileProblems) as caught:
        load_task(path, board="")
    return text.splitlines(), caught.value.problems


@pytest.mark.parametrize(("name", "right", "wrong", "cause"), CASES)
def test_one_line_mistake_is_reported_at_its_line(name, right, wrong, cause, tmp_path):
    original = (shipped.PROTOCOLS / f"{name}.yaml").read_text(encoding="utf-8").splitlines()
    lines, problems = slipped(tmp_path, name, (right, wrong))
    line = next(n for n, text in enumerate(lines, 1) if [text] != original[n - 1 : n])
    start = re.escape(f"{tmp_path / 'slip.yaml'}:{line}: ")
    assert any(re.match(f"{start}.*{cause}", str(each)) for each in problems), problems
    # Where two lines disagree, either may be wrong, so both are named. More would be a cascade.
    assert len({each.message for each in problems}) <= 2 and len(problems) <= 3, problems


def test_mistakes_of_every_kind_are_reported_together(tmp_path):
    lines, problems = slipped(
        tmp_path,
        "vi",
        ("about:", "colour: red\nabout:"),
        ("  idle_limit: {", "  spare: 3\n  idle_limit: {"),
        ("default: 2 uL", "default: 2"),
        ("light: [center]", "ligth: [centre]"),
        ("left.in: chose_left", "left.inn: chose_left"),
        ("{right.empty: end", "{right.empty: choose"),
        ("  leave_right:", "  extra: {then: end}\n  leave_right:"),
    )
    found = [lines[each.line - 1].split()[0] for each in problems]
    assert found == ["colour:", "reward:", "spare:", "ligth:", "ligth:", "on:", "extra:", "on:"]


TIMER = "timers: {t: {duration: 1 s}}\nstates:\n"
COUNTER = "counters: {c: {event: left.in, count: 3}}\nstates:\n"
PAY = "water: {port: left, volume: 2 uL}"


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("trial: {laser_on: chance(0.5)}\n" + WAIT, 1, "drawn but never used"),
        (WAIT + "measure: {idle: 5 min}", 3, "belongs under 'stop'"),
        (WAIT + "stop: {engaged: trial > 1}", 3, "add 'idle'"),
        ("states:\n  a: {then: end}", 2, "trial would follow trial"),
        (f"states:\n  a: {{{PAY}, then: b}}\n  b: {{after: {{50 ms: end}}}}", 3, "with water"),
        ("states:\n  a: {on: {left.occupied: end}}", 2, "while left stays on"),
        ("states:\n  a: {on: {left.in: end}, after: {0 s: a}}", 2, "no time passing"),
        (
            "states:\n  a: {on: {left.occupied: b}}\n  b: {on: {right.occupied: a, left.out: end}}",
            3,
            "while left and right stay on",
        ),
        ("states:\n  a: {light: left, then: b}\n  b: {after: {1 s: end}}", 2, "only 0.1 ms"),
        (
            f"states:\n  a: {{on: {{left.in: b, right.in: c}}}}\n  b: {{{PAY}, then: end}}\n"
            f"  c: {{{PAY}, record: {{x: 1}}, then: end}}",
            3,
            "nothing is recorded",
        ),
        (
            "states:\n  a: {on: {left.in: b, right.in: c}}\n"
            "  b: {record: {rewarded: true}, then: end}\n"
            f"  c: {{{PAY}, record: {{rewarded: true}}, then: end}}",
            3,
            "no path through 'b' gives water",
        ),
        (
            "states:\n  a: {on: {left.in: b if trial < 900 else c}}\n"
            f"  b: {{then: end}}\n  c: {{{PAY}, then: a}}",
            4,
            "water without limit",
        ),
        (
            f"states:\n  a: {{on: {{left.in: b}}}}\n  b: {{{PAY}, then: c}}\n"
            f"  c: {{{PAY}, then: end}}",
            4,
            "no time to close",
        ),
        (
            TIMER + "  a: {start: t, after: {0.2 s: b}}\n"
            "  b: {cancel: t, on: {t.stopped: b, left.in: end}}",
            4,
            "no time passing",
        ),
        ("states:\n  a: {interruptible: true, after: {1 s: end}}", 2, "cannot have 'after'"),
        (TIMER + "  a: {on: {t.end: end}}", 1, "no state starts"),
        (TIMER + "  a: {start: t, after: {0.9 s: end}}", 3, "can end while the timer"),
        (TIMER + "  a: {start: t, on: {left.in: end, t.end: end}}", 3, "can end while the timer"),
        (
            TIMER + "  a: {on: {t.end: b}}\n  b: {start: t, after: {1 s: end}}",
            3,
            "not been started",
        ),
        (TIMER + "  a: {start: t, on: {left.in: b}}\n  b: {on: {t.end: end}}", 4, "go in 'a'"),
        (
            TIMER + "  a: {start: t, on: {left.in: b, t.end: end}}\n  b: {on: {t.end: end}}",
            4,
            "just as 'a' is left; write t.stopped",
        ),
        (
            TIMER + "  a: {start: t, then: b}\n  b: {interruptible: true, on: {t.end: end}}",
            4,
            "during a pause",
        ),
        (
            "timers: {t: {duration: 1 s, light: left}}\nstates:\n"
            "  a: {start: t, light: left, after: {2 s: end}}",
            3,
            "would switch it off",
        ),
        (
            TIMER.replace("1 s", "1 ms, rate: 9 Hz") + "  a: {start: t, after: {1 s: end}}",
            1,
            "needs 'pulses'",
        ),
        (COUNTER + "  a: {after: {1 s: b}}\n  b: {on: {c.reached: end}}", 4, "use 'reset: c'"),
        (COUNTER + "  a: {reset: c, after: {1 s: end}}", 1, "never used"),
    ],
)
def test_what_would_run_as_another_experiment_is_a_mistake(text, line, cause):
    found, message = only_problem(text)
    assert found == line and cause in message, (found, message)


@pytest.mark.parametrize(
    "text",
    [
        TIMER + "  a: {start: t, after: {1 s: end}}",
        TIMER + "  a: {start: t, after: {0.5 s: b}}\n  b: {on: {t.end: end}}",
        TIMER + "  a: {start: t, on: {left.in: b}}\n  b: {cancel: t, then: end}",
        TIMER + "  a: {start: t, on: {t.stopped: a2, left.in: b}}\n  a2: {then: a}\n"
        "  b: {cancel: t, then: end}",
        COUNTER + "  a: {after: {1 s: b}}\n  b: {reset: c, on: {c.reached: end}}",
        # A free reward now and then is quick, but the trials around it are not.
        "trial: {free: chance(0.1)}\nstates:\n  a: {then: c if free else b}\n"
        f"  b: {{on: {{left.in: c}}}}\n  c: {{{PAY}, then: end}}",
        f"states:\n  a: {{on: {{left.occupied: b}}}}\n  b: {{{PAY}, then: c}}\n"
        "  c: {on: {left.empty: end}}",
        f"states:\n  a: {{on: {{sensor.high: b}}}}\n  b: {{{PAY}, then: c}}\n"
        "  c: {after: {9 s: end}}",
        "states:\n  a: {on: {left.in: b, right.in: c}}\n"
        "  b: {record: {lick_1: 1, rt_l: 1}, then: end}\n"
        "  c: {record: {lick_2: 1, rt_r: 1}, then: end}",
    ],
)
def test_sound_neighbours_of_those_mistakes_pass(text):
    assert next(iter(task_of(text).states)) == "a"


def chain(count, body):
    names = [*(f"s{n}" for n in range(count)), "end"]
    return "states:\n" + "".join(f"  s{n}: {body(n, names[n + 1])}\n" for n in range(count))


LEVELS = ["left.occupied", "left.empty", "right.occupied", "right.empty", "sensor.high"]
TIMERS = "timers:\n" + "".join(f"  t{n}: {{duration: 1 s}}\n" for n in range(6))
COUNTERS = "counters:\n" + "".join(f"  c{n}: {{event: left.in, count: 2}}\n" for n in range(6))


@pytest.mark.parametrize(
    ("text", "board", "line", "cause"),
    [
        (chain(128, lambda n, to: f"{{after: {{1 s: {to}}}}}"), "r0.5-v22", 129, "129 states"),
        (chain(5, lambda n, to: f"{{on: {{{LEVELS[n]}: {to}}}}}"), "r1.0-v22", 6, "6 conditions"),
        (
            TIMERS + chain(6, lambda n, to: f"{{start: t{n}, after: {{1 s: {to}}}}}"),
            "r1.0-v23",
            7,
            "6 timers",
        ),
        (
            COUNTERS + chain(6, lambda n, to: f"{{reset: c{n}, on: {{c{n}.reached: {to}}}}}"),
            "r1.0-v22",
            7,
            "6 counters",
        ),
        (
            TIMERS + "states:\n  a: {start: [t0, t1, t2, t3, t4, t5], after: {1 s: end}}",
            "r2.0-v22",
            9,
            "events could fall in one cycle",
        ),
        (
            chain(
                52, lambda n, to: f"{{on: {{{', '.join(f'motors.{b}: {to}' for b in '12345')}}}}}"
            ),
            "mega",
            52,
            "transitions",
        ),
        (WAIT + "measure: {n: count(motors.1)}", "r0.5-v23", 3, "cannot report"),
        ("states:\n  a: {send: {motors: 127}, after: {1 s: end}}", "r0.5-v22", 2, "0 to 126"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_what_a_small_board_lacks_is_reported_for_that_board_alone(text, board, line, cause):
    assert task_of(text, board="r2.5-v23").states
    assert any(n == line and cause in message for n, message in problems_of(text, board=board))


def test_conditions_are_counted_for_each_branch_and_a_late_branch_is_checked():
    def branch(name, levels):
        return f"  {name}: {{on: {{{', '.join(f'{each}: rest' for each in levels)}}}}}\n"

    start = "states:\n  s: {after: {1 s: a if trial < 500 else b}}\n  rest: {then: end}\n"
    assert task_of(start + branch("a", LEVELS[:4]) + branch("b", LEVELS[1:]), board="r1.0-v22")
    text = start + branch("a", LEVELS[:1]) + branch("b", LEVELS)
    assert only_problem(text, board="r1.0-v22")[0] == 5


@pytest.mark.parametrize(
    ("box", "board", "line", "cause"),
    [
        (BOX.replace("{sensor: BNC1}", "{a: BNC1, b: BNC2, c: Port4}"), "r2.5-v23", 2, "one spare"),
        (BOX.replace("right: 3", "right: 6"), "r2.5-v23", 2, "no input Port6"),
        (BOX.replace("right: 3", "right: 2"), "r2.5-v23", 2, "already used for 'center'"),
        (BOX.replace("sensor: BNC1", "left: BNC1"), "r2.5-v23", 3, "already used under 'ports'"),
        (BOX.replace("sensor: BNC1", "sensor: TTL1"), "r2.5-v23", 3, "not a channel"),
        (BOX + "latch: bnc 1", "r2.5-v23", 6, "already used for 'sensor'"),
        (BOX + "board: r2.5", "r2.5-v23", 6, "did you mean 'r2.5-v23'"),
        (BOX + "state_line: Wire1", "r0.5-v22", 6, "no state line"),
    ],
    ids=lambda value: str(value)[-16:],
)
def test_mistake_in_a_box_is_reported_at_its_line(box, board, line, cause):
    found, message = only_problem(WAIT, box=box, board=board)
    assert found == line and cause in message, (found, message)


def test_too_many_entries_are_refused_and_reports_stop_at_about_a_hundred():
    assert "the limit is 200" in only_problem(chain(201, lambda n, to: f"{{then: {to}}}"))[1]
    found = problems_of(chain(200, lambda n, to: f"{{on: {{port{n}.in: {to}}}}}"))
    assert len(found) == 101 and "stops after 100" in found[-1][1]
