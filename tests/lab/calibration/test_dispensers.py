"""Pumps and feeders are flushed, measured and checked as valves are, on a simulated board."""

import pytest

from rig import load
from rig.errors import InputError, RigError
from rig.lab import boxes, connection
from rig.lab.calibration import curves, feeders, measuring
from rig.lab.concerns import YES
from rig.lab.upkeep import flush
from rig.sim.world import SimulatedValve
from tests.lab.bench import add_mouse, concerns, real_board, world_of

PARTS = {
    "ports": {"left": 1, "tray": 2, "cup": 3},
    "pumps": {
        "tray": {"step": "BNC1", "per_step": "0.7 uL", "rate": "30 Hz"},
        "cup": {"run": "PWM4", "flow": "1.5 uL/s"},
    },
    "feeders": {"magazine": {"output": "BNC2", "pellet": "20 mg"}},
    "board": "r2.0-v23",
}
MEAL = """format: 1
states:
  eat: {food: {feeder: magazine}, then: drink}
  drink: {water: {port: tray, volume: 7 uL}, then: rest}
  rest: {after: {1 s: end}}
"""


@pytest.fixture
def box(empty):
    boxes.save(empty, "b", PARTS)
    add_mouse(empty)
    (empty.folder.protocols / "meal.yaml").write_text(MEAL, encoding="utf-8")

    def fresh(share=1.0):
        """A board whose pumps give this share of what the box file says."""
        world = world_of(empty, None, box="b", board=PARTS["board"])
        for port in PARTS["pumps"]:
            world.valves[port] = SimulatedValve(SimulatedValve.flow_ul_per_s * share)
        return world, real_board(empty, world, box="b")

    return fresh


def weighed(lab, world, batch):
    batch.run()
    grams = {port: world.delivered_ul[port] / 1000 for port in batch.open_times_s}
    return measuring.weigh(lab, batch.job.connection, grams)


def test_one_batch_calibrates_a_pump_and_rewards_then_have_their_volume(empty, box):
    world, to = box(0.9)
    weighed(empty, world, measuring.pump_batch(empty, to, pulses=10))
    saved = measuring.save(empty, to)
    assert measuring.pump_in_words(to.box, "tray", saved["tray"]).startswith("630 nL a step, -10.0")
    assert measuring.pump_in_words(to.box, "cup", saved["cup"]).startswith("1.35 µL/s")

    world, to = box(0.9)  # 2 uL is three steps and a bit, and takes the slow pump over 1 s
    checks = weighed(empty, world, measuring.spot_check(empty, to, pulses=5))
    assert all(each.passed for each in checks.values())
    assert checks["tray"].found_ul == pytest.approx(1.89) == checks["tray"].expected_ul
    assert checks["cup"].found_ul == pytest.approx(2, rel=1e-3)

    world, to = box(0.5)
    weighed(empty, world, measuring.spot_check(empty, to, ports=["tray"], pulses=5))
    refusal = concerns(empty, to=to, protocol="meal")["calibration"]
    assert refusal.level == "refuse" and "the tray pump failed its spot check" in refusal.fact


def test_pump_at_another_rate_does_not_keep_a_curve_that_would_double_its_water(empty, box):
    world, to = box()
    weighed(empty, world, measuring.pump_batch(empty, to, pulses=4))
    measuring.save(empty, to)
    pumps = {**PARTS["pumps"], "tray": {**PARTS["pumps"]["tray"], "rate": "60 Hz"}}
    boxes.save(empty, "b", {"pumps": pumps}, "b", replace=True)
    world, to = box()
    assert list(curves.in_use(empty, to)) == ["cup"]
    flush.by_volume(empty, to, 21, ["tray"]).run()
    assert world.delivered_ul["tray"] == pytest.approx(21)


def test_pump_that_gave_nothing_or_far_too_little_is_not_saved_unasked(empty, box):
    world, to = box(0.5)
    weighed(empty, world, measuring.pump_batch(empty, to, ["tray"], pulses=4))
    with pytest.raises(RigError, match="gave 50 % of what the box file says"):
        measuring.save(empty, to)
    measuring.weigh(empty, to, {"tray": 0})
    with pytest.raises(RigError, match="the tray pump: it gave no water"):
        measuring.save(empty, to, YES)
    assert not curves.in_use(empty, to)


def test_valves_open_times_leave_pumps_out_unless_they_are_named(empty, box):
    _, to = box()
    assert measuring.batch(empty, to, 0.04).open_times_s == {"left": 0.04}
    assert measuring.batch(empty, to, 0.015, ["tray"]).open_times_s == {"tray": 0.0333}


def test_pumps_are_flushed_by_volume_with_no_calibration_and_by_time_to_the_end(empty, box):
    world, to = box()
    flush.by_volume(empty, to, 42, ["tray"]).run()
    assert world.delivered_ul["tray"] == pytest.approx(42)
    world, to = box()
    assert flush.by_time(empty, to, 1.98).run().ending.reason == "trials"
    assert world.delivered_ul["cup"] == pytest.approx(2.97, rel=1e-3)


def test_feeder_that_fails_its_count_or_weight_keeps_sessions_off_until_it_passes(empty, box):
    world, to = box()
    with pytest.raises(InputError, match="no whole batch"):
        feeders.count(empty, to.box, None, 20)
    assert "has had no spot check" in concerns(empty, to=to, protocol="meal")["old"].fact
    feeders.spot_check(empty, to).run()
    assert world.pellets == {"magazine": 20}
    for counted, grams, fault in ((12, None, "12 pellets from 20"), (20, 0.9, "weighs 45 mg")):
        feeders.count(empty, to.box, None, counted, grams)
        assert fault in concerns(empty, to=to, protocol="meal")["calibration"].fact
    assert not feeders.count(empty, to.box, None, 19, 0.38).fault
    assert not {"calibration", "old"} & concerns(empty, to=to, protocol="meal").keys()
    assert len(feeders.history(empty, to.box, "magazine")) == 1


def test_stopped_batch_of_pellets_cannot_be_counted_and_leaves_the_last_verdict(empty, box):
    _, to = box()
    feeders.spot_check(empty, to, pulses=3).run()
    feeders.count(empty, to.box, None, 0)
    batch = feeders.spot_check(empty, box()[1])
    batch.job.stop()
    with pytest.raises(RigError):
        batch.run()
    with pytest.raises(InputError, match="no whole batch"):
        feeders.count(empty, to.box, None, 20)
    assert feeders.last_check(empty, to, "magazine").fault


def test_commands_do_the_same_step_by_step(empty, box, rig, monkeypatch):
    monkeypatch.setattr(connection, "to_board", lambda *_: box()[1])
    monkeypatch.setenv("RIG_LAB", str(empty.folder.path))
    assert "b: 3 pellets" in rig("flush", "--pellets", 3).out
    assert "weigh tray=GRAMS cup=GRAMS" in rig("calibrate", "pulse", "--pulses", 10).out
    rig("calibrate", "weigh", "tray=0.049", "cup=0.015")
    assert "The tray pump gives 700 nL a step" in rig("calibrate", "save").out
    assert "--counted N" in rig("calibrate", "feeder", "--pellets", 4).out
    assert "FAILED" in rig("calibrate", "feeder", "--counted", 2, status=1).err
    assert "20 mg each, passed" in rig("calibrate", "feeder", "--counted", 4, "--grams", "0,08").out


@pytest.mark.slow(wine=False)
def test_pellets_are_in_the_table_the_exports_and_the_last_words(empty, box, rig, tmp_path):
    from pynwb import NWBHDF5IO
    from scipy.io import loadmat

    out = tmp_path / "meal"
    where = ("--box", "b", "--lab", empty.folder.path, "--out", out)
    said = rig("simulate", "meal", "--set", "stop.food=3", *where).out
    assert "3 pellets, 0.06 g of food" in said
    (folder,) = (each.parent for each in out.rglob("journal.jsonl"))
    assert list(load(folder).trials["pellets_given"]) == [1, 1, 1]
    rig("export", folder, "--out", tmp_path / "a.mat")
    rig(
        "export",
        folder,
        "--out",
        tmp_path / "a.nwb",
        "--species",
        "Mus musculus",
        "--sex",
        "U",
        "--age",
        "P90D",
    )
    assert "pellets_given" in repr(loadmat(tmp_path / "a.mat", simplify_cells=True))
    with NWBHDF5IO(tmp_path / "a.nwb") as file:
        assert list(file.read().trials["pellets_given"][:]) == [1, 1, 1]
