"""The game's protocol, its file, and the timing of its keys."""

import time
from dataclasses import replace

import pytest
from typer.testing import CliRunner

import rig
from rig import shipped
from rig.cli import app
from rig.errors import InputError
from rig.game import keys
from rig.game.settings import check_game, find_game, is_game_file, load_game
from rig.lab.storage.folder import LabFolder
from rig.sim.simulate import prepare
from rig.task.check import load_task
from rig.yamlfile import FileProblems, read_yaml
from tests.session.running import Run

SHIPPED = shipped.CONFIGS / "game.yaml"
LEAST = "format: 1\ninstructions: Play.\nnotice: Enough.\n"


def test_the_protocol_has_the_papers_blocks(tmp_path):
    settings = {"stop.trials": "1000"}
    trials = Run(tmp_path, "apple_game", "tireless", settings=settings).go().trials
    blocks = trials[trials.block < trials.block.max()].groupby("block")
    assert (blocks[["p_left", "p_right", "gate_s"]].nunique() == 1).all(axis=None)
    assert (blocks.size().min(), blocks.size().max()) == (20, 30)
    assert set(zip(trials.p_left, trials.p_right, trials.gate_s, strict=True)) == {
        (*pair, gate) for pair in ((0.1, 0.4), (0.4, 0.1)) for gate in (0, 2, 4)
    }
    extra_s = trials.hold_s - trials.gate_s
    assert 0 <= extra_s.min() < 0.01 and 0.99 < extra_s.max() <= 1


def test_keys_reach_the_board_at_their_own_times_however_late_the_session_wakes(
    tmp_path, monkeypatch
):
    """On a made-up clock that jumps 37 ms whenever the session looks for a key."""
    presses = [(1.0, "center", True), (1.7003, "left", True), (1.7003, "left", False)]
    presses.append((1.7011, "center", False))
    now_s = 0.0

    class LateLink(keys.KeyLink):
        def read(self, deadline):
            nonlocal now_s
            until_s = now_s + 0.037
            while presses and presses[0][0] < until_s:
                now_s, port, down = presses.pop(0)
                self.key(port, down)
            now_s = until_s
            return super().read(deadline)

    monkeypatch.setattr(keys, "time", type("Clock", (), {"perf_counter": lambda: now_s}))
    monkeypatch.setattr(keys, "_LONGEST_WAIT_S", 0)
    settings = {"gate_delays": "[0.5 s]", "gate_spread": "0 s", "stop.trials": "1"}
    settings["walk_time"] = "0.1 s"
    simulation = prepare(load_task("apple_game", None, settings), None, 1)
    lights = []
    replace(simulation, link=LateLink(simulation.world, lights.append)).run(tmp_path)
    session = rig.load(tmp_path)
    times_s = session.events.time_s - session.events.time_s[0]
    assert list(times_s.round(4)) == [0, 0.7003, 0.7004, 0.7011]
    assert session.trials.reaction_s[0] == pytest.approx(0.1003, abs=0.00011)
    assert lights == [{"center"}, set(), {"left", "right"}, set()]


def test_the_board_does_not_run_ahead_of_the_real_clock():
    link = keys.KeyLink(prepare(load_task("apple_game"), None, 1).world, print)
    before_s = time.perf_counter()
    link.open()
    while link.now() < 0.2:
        link.read(5)
    assert link.now() <= time.perf_counter() - before_s + 0.001


def test_only_the_game_file_is_taken_for_one():
    for path in [*shipped.CONFIGS.rglob("*.yaml"), *shipped.PROTOCOLS.glob("*.yaml")]:
        assert is_game_file(read_yaml(path)) == (path == SHIPPED)
    assert CliRunner().invoke(app, ["check", str(SHIPPED)]).output == f"OK {SHIPPED}: a game\n"


def test_a_labs_own_game_and_protocol_come_first_but_not_its_wiring(tmp_path):
    lab = LabFolder(tmp_path)
    assert find_game(lab) == SHIPPED
    files = {
        "game.yaml": LEAST + "protocol: short",
        "protocols/short.yaml": "format: 1\nextends: apple_game\nparameters: {outcome_time: 2 s}",
        "boxes/default.yaml": "format: 1\nports: {lick: 1}",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    task = load_game(find_game(lab), lab).task
    assert task.parameters["outcome_time"].text == "2 s"
    assert task.stop.water_ul > 2 * task.stop.duration_s / 0.1  # no player runs out of apples


@pytest.mark.parametrize(
    ("more", "problem"),
    [
        ("qestions: {}", ":4: unknown key 'qestions'; did you mean 'questions'"),
        ("blocks: 0", ":4: blocks: should be greater than or equal to 1"),
        ("protocol: aple_game", ":4: unknown protocol 'aple_game'; did you mean 'apple_game'"),
        ("protocol: free_water", ":4: the game needs a 'block'"),
        ("questions:\n  a: {ask: A, number: [9, 1]}", r":5: a: write 'number' as \[least, most\]"),
        ("questions:\n  a: {ask: A, number: [1, 9], choices: [x, y]}", ":5: a: give 'choices' or"),
        ("questions:\n  a: {ask: A, choices: [x, x]}", ":5: a: two of its choices are the same"),
        ("questions:\n  a: {choices: [x, y]}", ":5: 'ask' is missing"),
        ("words: {hodl: Halten}", ":4: unknown key 'hodl'; did you mean 'hold'"),
    ],
)
def test_a_mistake_in_a_game_file_is_named_with_its_line(tmp_path, more, problem):
    (tmp_path / "g.yaml").write_text(LEAST + more, encoding="utf-8")
    with pytest.raises(FileProblems, match=f"g.yaml{problem}"):
        check_game(tmp_path / "g.yaml")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--subject", "../x"], "cannot be a player's id"),
        (["--set", "gate_delay=[1 s]"], "did you mean 'gate_delays'"),
        (["--out", str(shipped.CONFIGS)], "already holds something"),
        (["missing.yaml"], "cannot be read"),
    ],
)
def test_bad_options_are_refused_before_any_window_opens(options, message):
    error = CliRunner().invoke(app, ["game", *options]).exception
    assert isinstance(error, InputError)
    assert message in str(error)
