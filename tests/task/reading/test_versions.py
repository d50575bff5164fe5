"""A protocol's version, the rewards for each side, and starting the next block."""

import pytest

import rig
from rig import shipped
from rig.errors import InputError
from rig.task.check import load_task
from rig.task.reading.protocol import Protocol, load_protocol
from rig.task.reading.versions import logic_changes, version_of
from tests.released.unpack import unpack_lab
from tests.session.running import ALWAYS_BAITED, Run

VI = (shipped.PROTOCOLS / "vi.yaml").read_text(encoding="utf-8")


def edited(old, new):
    assert old in VI
    return Protocol("vi", (("vi.yaml", VI.replace(old, new, 1)),))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# leaving early", "# going early"),
        ("Baited two-port", "Two-port"),
        ("after: {5 s: end}", "after:\n      5000ms: end"),
        ("light: [center]", "light: center"),
        ("uniform(hold_min, hold_max)", "'uniform( hold_min,hold_max )'"),
        ("    interruptible: true ", "    interruptible: True "),
        ("default: 2 uL", "default: 3 uL"),
    ],
)
def test_comments_layout_and_settings_are_not_logic(old, new):
    assert version_of(edited(old, new)) == version_of(load_protocol("vi"))
    assert logic_changes(load_protocol("vi"), edited(old, new)) == []


@pytest.mark.parametrize(
    ("old", "new", "place"),
    [
        ("after: {5 s: end}", "after: {3 s: end}", "states.leave_left.after"),
        ("if: baited_left", "if: baited_right", "states.chose_left.water.if"),
        ("choice == left", "choice != right", "trial.baited_left.bait.collected"),
        ("states:", "first_state: choose\nstates:", "first_state"),
        ("  idle: idle_limit", "  idle: idle_limit\n  trials: 9", "stop.trials"),
    ],
)
def test_a_change_of_logic_is_a_new_version_and_is_placed(old, new, place):
    assert version_of(edited(old, new)) != version_of(load_protocol("vi"))
    assert [each.place for each in logic_changes(load_protocol("vi"), edited(old, new))] == [place]


def test_a_released_session_has_the_version_that_its_logic_has_today(tmp_path):
    released = next(unpack_lab(tmp_path).folder.sessions.glob("M1/*_vi_*"))
    today = Run(tmp_path / "new", settings={"stop.trials": "1"}).go()
    assert (
        rig.load(released).info["protocol_version"] == today.info["protocol_version"] == "c93948e"
    )


def test_each_side_follows_reward_until_it_is_set(tmp_path):
    settings = {"stop.trials": "40", "reward": "3 uL", "reward_left": "5 uL", **ALWAYS_BAITED}
    run = Run(tmp_path, settings=settings).go()
    assert set(zip(run.water.port, run.water.volume_ul, strict=True)) == {("left", 5), ("right", 3)}
    with pytest.raises(InputError, match="cannot set reward_right"):
        load_task("vi", None, {"reward_right": "11 uL"})


@pytest.mark.parametrize(
    ("change", "volumes"),
    [
        ("parameters: {reward: {default: 15 uL, max: 20 uL}}", {15}),
        ("parameters: {reward: null}\ntrial: {reward: 'choice([1 uL, 4 uL])'}", {1, 4}),
        (
            "states:\n  chose_left: {water: {volume: 2 * reward}}\n"
            "  chose_right: {water: {volume: 2 * reward}}",
            {4},
        ),
        (
            "trial: {reward_left: 3 * reward}\n"
            "states: {chose_left: {water: {volume: reward_left}}}",
            {6, 2},
        ),
    ],
)
def test_protocols_that_extend_the_released_vi_still_run(change, volumes, tmp_path):
    (tmp_path / "own.yaml").write_text(f"format: 1\nextends: vi\n{change}")
    settings = {"stop.trials": "30", **ALWAYS_BAITED}
    run = Run(tmp_path / "out", tmp_path / "own.yaml", settings=settings).go()
    assert set(run.water.volume_ul) == volumes


def test_a_running_session_starts_its_next_block_when_told(tmp_path):
    run = Run(tmp_path, settings={"stop.trials": "40"}).tell(30, "next_block").go()
    first = int(run.trials.trial[run.trials.block == 2].min())
    assert run.answers == [f"a new block starts with trial {first}"]
    assert (first < 40, run.trials.block.max()) == (True, 2)


def test_a_protocol_without_blocks_says_so(tmp_path):
    with pytest.raises(InputError, match="free_water has no blocks"):
        Run(tmp_path, "free_water").tell(3, "next_block").go()
