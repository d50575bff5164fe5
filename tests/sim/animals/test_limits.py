"""What the double-trace mouse can do beyond following lights, and what it says when it cannot."""

import pytest
from typer.testing import CliRunner

from rig.cli import app
from tests.sim.animals.test_testers import TASKS, played


@pytest.mark.parametrize(
    ("name", "settings"),
    [("dark_hold", {}), ("dark_hold", {"cued": "false"}), ("lit_licks", {}), ("ratio", {})],
)
def test_the_mouse_finds_out_how_to_hold_in_the_dark_and_to_lick(name, settings, tmp_path):
    session = played(tmp_path, name, "tireless", 200, settings)
    assert session.trials.correct[100:].mean() > (0.3 if name == "ratio" else 0.7)
    assert "animal_remarks" not in session.info


def summary_of(tmp_path, *arguments):
    words = ["simulate", *map(str, arguments), "--seed", "1", "--out", str(tmp_path / "out")]
    result = CliRunner().invoke(app, words)
    assert result.exit_code == 0, result.output
    return result.output


def test_a_mouse_that_earns_little_says_that_it_cannot_do_the_task(tmp_path):
    output = summary_of(tmp_path, TASKS / "turning.yaml", "--trials", 20)
    assert "could not do this task: it earned in none of the 20 trials" in output
    assert "nothing to report" not in output


def test_a_mouse_that_is_stuck_names_the_state_and_what_it_waits_for(tmp_path):
    output = summary_of(tmp_path, TASKS / "pressing.yaml", "--set", "stop.duration=3min")
    assert "it finished no trial, and was left in 'wait', which waits for force.above(" in output


def test_a_sated_mouse_says_so(tmp_path):
    (tmp_path / "small.yaml").write_text("format: 1\nextends: dt\nthirst: 9 uL\nthirst_spread: 0")
    output = summary_of(tmp_path, "vi", "--mouse", tmp_path / "small.yaml")
    assert "Quality: nothing to report\nThe virtual animal quit: it was sated after 10 uL" in output


def test_a_box_with_no_ports_is_served(tmp_path):
    (tmp_path / "bare.yaml").write_text("format: 1\ninputs: {lick: BNC1}\n")
    words = ["emulate", "--box", str(tmp_path / "bare.yaml"), "--socket", "--seconds", "0"]
    result = CliRunner().invoke(app, words)
    assert result.exit_code == 0 and " is on socket://127.0.0.1:" in result.output
