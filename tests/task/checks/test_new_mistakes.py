"""One-line mistakes in the reference's examples of groups, graces, schedules and devices."""

import re
from pathlib import Path

import pytest

from rig.task.check import load_task
from rig.yamlfile import FileProblems

DOCS = Path(__file__).parents[3] / "docs"
PAGES = ("protocols.md", "schedules.md", "protocol-devices.md")
TEXT = "".join((DOCS / page).read_text(encoding="utf-8") for page in PAGES)
FILES = dict(re.findall(r'^```yaml title="(.*?)\.yaml"\n(.*?)^```', TEXT, re.M | re.S))

# file: (the right text, the wrong text, what the report at that line says)
SLIPS = {
    "any_hole": [
        ("groups:", "group:", "did you mean 'groups'"),
        ("[left, center, right]", "[left, centre, right]", "did you mean 'center'"),
        ("[left, center, right]", "[left, left, right]", "listed twice"),
        ("[left, center, right]", "[]", "needs members"),
        ("[left, center, right]", "[left, holes]", "cannot hold the group"),
        ("{holes: [", "{spare: [left], holes: [", "the group 'spare' is never used"),
        ("{holes: [", "{left: [right], holes: [", "'left' is taken"),
        ("{holes.in: premature}", "{hols.in: premature}", "did you mean 'holes'"),
        ("{holes.in: premature}", "{holes.poke: premature}", "no event 'poke'"),
        ("light: holes", "light: hols", "did you mean 'holes'"),
        ("port: lit", "port: holes", "is a group, and one port is needed"),
        ("choice(holes)", "choice(holes.in)", "is an event"),
        ("which(holes.in), correct", "which(holes), correct", "holes.in"),
        ("which(holes.in), correct", "which(holes.empty), correct", "'holes.empty' is a level"),
        ("choice(holes)", "which(holes.in)", "under 'record' or 'measure'"),
    ],
    "patient": [
        ("grace: 0.2 s", "grace: 0.2", "needs a unit"),
        ("grace: 0.2 s", "grace: -0.2 s", "at least 0"),
        ("grace: 0.2 s", "grace: true", "a time is needed"),
        ("grace: 0.2 s", "garce: 0.2 s", "did you mean 'grace'"),
        ("{left.in: hold}}", "{left.in: hold}, grace: 1 s}", "needs an exit"),
        ("{left.out: gave_up}", "{left.out: gave_up, right.out: gave_up}", "one exit"),
        ("{left.out: gave_up}", "{left.out: gaveup}", "did you mean 'gave_up'"),
        ("{left.out: gave_up}", "{lefy.out: gave_up}", "did you mean 'left'"),
        ("grace: 0.5 s", "grace: 0.5 s, interruptible: true", "cannot have 'grace'"),
        ("{left.empty: end}", "{left.empty: paid}", "water without limit"),
    ],
    "running": [
        ("{running:", "{runing:", "did you mean 'running'"),
        ("normal(0, 0.15)", "gauss(0, 0.15)", r"called normal\(\)"),
        ("normal(0, 0.15)", "normal(0, -0.15)", "at least 0"),
        ("normal(0, 0.15)", "normal(0, 0.15, 1)", "both limits"),
        ("normal(0, 0.15)", "beta(0, 1)", "at least 0.001"),
        ("normal(0, 0.15)", "redrawn(p, 0, 1)", "draws nothing"),
        ("normal(0, 0.15)", "clip(p, 1, 0)", "above the upper limit"),
        ("normal(0, 0.15)", "exponential(1, 5)", r"exponential\(mean\)"),
        ("min: 0, max: 1}}", "min: 2, max: 1}}", "above the max"),
        ("hold + 50 ms", "hold + 50", "needs a unit"),
        ("hold + 50 ms", "percentile(hold, 90)", "write 90 %"),
        ("hold + 50 ms", "average(hold, 8)", r"average\(value, trials, start\)"),
        ("hold + 50 ms", "median(hold, were=held)", "did you mean 'where'"),
        ("hold + 50 ms", "median(hold, where=hold)", "true or false is needed"),
        ("hold + 50 ms", "median(mean(hold))", "give the inner one a name"),
        ("hold + 50 ms", "elapsed", "clock is 'time'"),
        ("start: first_hold", "start: hold", "from itself"),
        ("      max: 1 s", "      max: 1", "needs a unit"),
        ("session:", "sesion:", "did you mean 'session'"),
        ("choice([left, right])", "left if pays else right", "from trial to trial"),
        ("choice([left, right])", "previous(port, left)", "earlier trials cannot"),
        ("light: port,", "light: session.port,", "write 'port' alone"),
        ("  first_hold: hold", "  hold: hold", "only a parameter can be carried"),
        ("  first_hold: hold", "  frist_hold: hold", "did you mean 'first_hold'"),
        ("  first_hold: hold", "  first_hold: p", "a time is needed"),
        ("  first_hold: hold", "  first_hold: uniform(0 s, 1 s)", "only under 'trial'"),
        ("default: 3 uL", "default: 3 uL * subject.wieght / 25 g", "did you mean 'weight'"),
        ("default: 3 uL", "default: 3 uL * subject.weight / 25 g", "divide first"),
        ("total(held) > 200", "weight > 20 g", "write subject.weight"),
    ],
    "two_sides": [
        ("first: [10, 17]", "first: [17, 10]", r"\[least, most\]"),
        ("first: [10, 17]", "first: 10 s", "is a time"),
        ("first: [10, 17]", "extra: -1", "at least 0"),
        ("first: [10, 17]", "cut: 5", "true or false is needed"),
        ("avoid: p_right == 0.1 and", "avoid: p_right = 0.1 and", "compare with =="),
        ("_left_pays: chance(p_left)", "_left_pays: chance(p_lft)", "did you mean 'p_left'"),
    ],
    "progressive_ratio": [
        ("event: left.in", "event: [left.in, rihgt.in]", "did you mean 'right'"),
        ("event: left.in", "event: []", "name an event"),
        ("event: left.in", "event: [left.in, right.occupied]", "is a level"),
    ],
    "odours": [
        ("{output: {house: 30 %}}", "{start: [camera]}", "has no timers"),
        ("[1, odour]", "[Play, odour]", "in quotes"),
    ],
    "click_wheel": [
        ("play: clicks", "play: click", "did you mean 'clicks'"),
        ("zero: wheel", "zero: speaker", "wheel"),
        ("wheel.past(goal)", "wheel.past(35)", "needs a unit"),
        ("wheel.past(goal)", "wheel.passed(goal)", "did you mean 'past'"),
        ("wheel.still(3 deg, 1 s)", "wheel.still(3 deg)", "write 'still' like"),
        ("{screen: {", "{scren: {", "did you mean 'screen'"),
        ("{tone: 4 kHz,", "{tone: 4,", "needs a unit"),
        ("{tone: 4 kHz,", "{tone: 400 kHz,", "Hz"),
        ("noise: white", "noise: pink", "white"),
        ("level: 1 %", "level: 150 %", "100|at most"),
        ("duration: 0.5 s, pulses", "pulses", "duration"),
    ],
    "marked": [
        ("bits: 12", "bits: 8", "at most 255"),
        ("bits: 12", "bits: 0", "at least 1|equal to 1"),
        ("pulse: 5 ms}", "pulse: 5}", "needs a unit"),
        ("output: tone, value", "output: ton, value", "did you mean 'tone'"),
        ("then: wait", "after: {1 s: wait}", "use 'then'"),
        ("integer(0, 4095)", "geometric(0)", "at least"),
    ],
    "trace": [
        ("after: {0.2 s: rest}", "after: {2 s: rest}", "0.5 s at most"),
        ("output: banana", "output: bananna", "did you mean 'banana'"),
        ("output: puff", "light: puff", "'output'"),
    ],
    "meals": [
        ("pellets: 2", "pellets: 2.5", "whole number"),
        ("feeder: magazine", "feeder: tray", "magazine"),
        ("hole.in: drink", "hole.occupied: drink", "not of levels"),
    ],
}


@pytest.mark.parametrize(
    ("name", "right", "wrong", "hint"),
    [(name, *slip) for name, slips in SLIPS.items() for slip in slips],
)
def test_a_slip_is_reported_at_its_line_with_a_true_hint(tmp_path, name, right, wrong, hint):
    text = FILES[name]
    line = text[: text.index(right)].count("\n") + 1
    for box in ("bench", "chamber"):
        (tmp_path / f"{box}.yaml").write_text(FILES[box], encoding="utf-8")
    (tmp_path / "task.yaml").write_text(text.replace(right, wrong, 1), encoding="utf-8")
    with pytest.raises(FileProblems) as caught:
        load_task(tmp_path / "task.yaml", board="")
    problems = [(each.line, each.message) for each in caught.value.problems]
    assert any(at == line and re.search(hint, message) for at, message in problems), problems
