import json
import random
from dataclasses import replace
from datetime import date
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from rig.errors import InputError, RigError
from rig.lab import boxes, connection
from rig.lab.calibration import curves, measuring
from rig.lab.calibration.bpod_import import import_file
from rig.lab.calibration.curves import Point
from rig.lab.concerns import YES, Unsettled
from rig.session.address import Address
from rig.sim.faults import Faults, FaultyLink
from rig.sim.virtual import VirtualLink
from rig.sim.world import SimulatedValve
from tests.lab.bench import add_mouse, calibrate, concerns, real_board, run, world_of

VALVES = {
    "left": SimulatedValve(70, 0.009, 0.02),
    "center": SimulatedValve(),
    "right": SimulatedValve(160, 0.004, 0.006),
}


def give_and_weigh(lab, to, batch, error=lambda grams: grams):
    world = to.link().world
    before = dict(world.delivered_ul)
    batch.run()
    grams = {p: error((world.delivered_ul[p] - before[p]) / 1000) for p in batch.open_times_s}
    return measuring.weigh(lab, to, grams)


@pytest.mark.slow
def test_after_noisy_weighings_a_2_ul_reward_is_within_5_percent(empty):
    draw, world = random.Random(1), world_of(empty, None)
    world.valves = dict(VALVES)
    to = real_board(empty, world)
    for open_time_s in measuring.OPEN_TIMES_S:
        batch = measuring.batch(empty, to, open_time_s)
        give_and_weigh(empty, to, batch, lambda g: round(draw.gauss(g, 0.005 + 0.01 * g), 2))
    measuring.save(empty, to)

    add_mouse(empty)
    world = world_of(empty)
    world.valves = dict(VALVES)
    result = run(empty, world=world)
    choices = (result.folder / "trials.csv").read_text(encoding="utf-8")
    for port, delivered_ul in world.delivered_ul.items():
        assert delivered_ul / choices.count(port) == pytest.approx(2, rel=0.05)
    copy = result.summary.header.valves.curves["left"]
    assert copy == curves.in_use(empty, to)["left"].curve


@given(st.lists(st.tuples(st.integers(1, 500), st.floats(0, 50)), min_size=2, max_size=12))
def test_a_fitted_curve_always_rises_and_stays_inside_what_was_measured(pairs):
    try:
        curve = curves.fit([Point(ms / 1000, round(ul, 3)) for ms, ul in pairs])
    except InputError:
        return
    assert all(a < b for c in (curve.open_times_s, curve.volumes_ul) for a, b in pairwise(c))
    assert curve.open_time_s(max(ul for _, ul in pairs) + 0.01) is None


@pytest.mark.parametrize(
    ("grams", "doubt"),
    [
        ((0.002, 0.09, 0.024, 0.057), "no more water from a longer opening"),
        ((0.002, 0.009, 0.024, 0.57), "kink"),
        ((2, 9, 24, 57), "were the weights in grams"),
    ],
)
def test_a_mistyped_weight_is_questioned_before_it_is_saved(empty, grams, doubt):
    to = real_board(empty, world_of(empty, None))
    for open_time_s, weight_g in zip((0.015, 0.03, 0.06, 0.12), grams, strict=True):
        measuring.batch(empty, to, open_time_s, ["left"], 5).run()
        measuring.weigh(empty, to, {"left": weight_g})
    with pytest.raises(Unsettled, match=doubt):
        measuring.save(empty, to)
    assert curves.in_use(empty, to) == {}


def test_yesterdays_unsaved_points_and_saved_ones_never_mix_with_new(lab):
    to = real_board(lab, world_of(lab, None))
    give_and_weigh(lab, to, measuring.batch(lab, to, 0.2, ["left"], 3))
    lab.clock.pass_time(days=1)
    for open_time_s in (0.02, 0.04, 0.08):
        give_and_weigh(lab, to, measuring.batch(lab, to, open_time_s, ["left"], 3))
    assert measuring.save(lab, to)["left"].curve.open_times_s == [0.02, 0.04, 0.08]
    assert measuring.unsaved(lab, to) == {}
    with pytest.raises(InputError, match="waits to be weighed"):
        measuring.weigh(lab, to, {"left": 1})
    new, old = curves.history(lab, "SN1", 1)
    assert (new.measured - old.measured).days == 1 and abs(measuring.drift(old, new)) < 0.03


@pytest.mark.parametrize("mishap", ["stop", "unplug"])
def test_a_batch_that_was_not_seen_whole_cannot_be_weighed(empty, mishap):
    link = FaultyLink(world_of(empty, None), Faults(), 1)
    to = real_board(empty, link=link)
    batch = measuring.batch(empty, to, 0.03, pulses=20)
    link.at(3, batch.job.stop if mishap == "stop" else lambda: link.unplug(1))
    with pytest.raises(RigError, match="the batch is void"):
        batch.run()
    with pytest.raises(InputError, match="no batch"):
        measuring.weigh(empty, to, {"left": 0.03})


def test_there_is_no_default_curve_and_no_other_boards(lab):
    with pytest.raises(Unsettled, match=r"not calibrated on this board .*for board 'SN1'") as error:
        run(lab, to=real_board(lab, serial="SN2"))
    assert error.value.refused and not any(lab.folder.sessions.iterdir())
    with pytest.raises(Unsettled, match="not calibrated"):
        run(lab, to=real_board(lab, serial=None))


def test_a_volume_outside_the_measured_range_is_refused(lab):
    points = [Point(0.02, 1), Point(0.05, 4)]
    curves.keep(lab, real_board(lab), "right", points, "weighed", lab.today())
    with pytest.raises(Unsettled, match="5 µL is outside the right valve's calibration"):
        run(lab, overrides={"reward": "5 uL"})


def test_a_real_board_never_uses_an_emulated_boards_curve_nor_the_reverse(empty):
    box = boxes.save(empty, "box1", {"serial_number": "SN1"})
    emulated = connection.to_board(empty, "box1", "socket://127.0.0.1:1")
    real = connection.to_address(box, Address("COM3", "SN1"))
    for own, other in ((emulated, real), (real, replace(emulated, board="simulated: box2"))):
        calibrate(empty, own)
        assert len(curves.in_use(empty, own)) == 3 and not curves.in_use(empty, other)
    assert emulated.simulated and emulated.board == "simulated: box1"


def test_a_port_with_another_board_than_the_boxs_is_refused(empty, monkeypatch):
    boxes.save(empty, "box1", {"serial_number": "SN1"})
    boxes.save(empty, "box2", {"serial_number": "SN2"})
    monkeypatch.setattr("rig.boards.discovery.serial_number_of", lambda port: "SN2")
    with pytest.raises(InputError, match="box1 has board SN1, but COM9 has board SN2"):
        connection.to_board(empty, "box1", "COM9")
    assert connection.to_board(empty, None, "COM9").box.name == "box2"


def test_a_spot_check_ends_the_reminder_or_else_bars_the_valve(lab):
    world = world_of(lab, None)
    to = real_board(lab, world)
    lab.clock.pass_time(days=31)
    assert "31 days ago" in concerns(lab)["old"].text
    checks = give_and_weigh(lab, to, measuring.spot_check(lab, to, pulses=10))
    assert all(check.passed for check in checks.values()) and "old" not in concerns(lab)
    world.valves["left"] = SimulatedValve(flow_ul_per_s=88)
    give_and_weigh(lab, to, measuring.spot_check(lab, to, pulses=10))
    with pytest.raises(Unsettled, match=r"left valve failed its spot check.*1.6 µL in place of 2"):
        run(lab)
    calibrate(lab)
    assert "calibration" not in concerns(lab)


def test_a_board_moved_to_another_box_is_questioned_until_it_is_checked_there(lab):
    boxes.save(lab, "box2", {})
    to = real_board(lab, link=VirtualLink(world_of(lab, None)), box="box2")
    assert concerns(lab, to=to)["other-box"].level == "confirm"
    give_and_weigh(lab, to, measuring.spot_check(lab, to, pulses=5))
    assert "other-box" not in concerns(lab, to=to)


TABLE = [[50, 4.1], [20, 1.0], [35, 2.4], [80, 7.6]]


def bpod_file(path, tables):
    if path.suffix == ".json":
        valves = [
            {"ValveName": f"Valve{n}", "LastDateModified": "2025-02-20T12:00:00" if table else ""}
            | {"Durations": [ms for ms, _ in table], "Amounts": [ul for _, ul in table]}
            for n, table in enumerate(tables, 1)
        ]
        path.write_text(json.dumps({"ValveDatas": valves}), encoding="utf-8")
        return path
    struct = np.zeros((1, 8), [(name, object) for name in ("Table", "Coeffs", "LastDateModified")])
    for n in range(8):
        table = np.array(tables[n] if n < len(tables) else [], float)
        struct[0, n] = (table, np.zeros(3), np.array([] if n else [739668.5]))
    savemat(path, {"LiquidCal": struct})
    return path


@pytest.mark.parametrize("name", ["LiquidCalibration.mat", "LiquidCalibration.json"])
def test_bpods_calibration_imports_with_its_date_once_its_board_is_confirmed(empty, tmp_path, name):
    path, to = bpod_file(tmp_path / name, [TABLE, [], TABLE]), real_board(empty)
    with pytest.raises(Unsettled, match="must be from board SN1"):
        import_file(empty, to, path)
    found = import_file(empty, to, path, answers=YES)
    assert list(found) == ["left", "right"] and found["right"].measured == date(2025, 2, 20)
    assert found["right"].curve.open_time_s(2.4) == 0.035
    with pytest.raises(InputError, match=r"no points for valve 2 \(center\)"):
        import_file(empty, to, path, ["center"], YES)


def test_bpods_example_points_and_other_files_are_refused(empty, tmp_path):
    path = bpod_file(tmp_path / "a.mat", [[[22, 2], [66, 9.5], [44, 5], [80, 12]], [[30, 2]]])
    with pytest.raises(Unsettled, match=r"(?s)nobody measured.*center valve: a curve needs two"):
        import_file(empty, real_board(empty), path, answers=YES)
    savemat(tmp_path / "b.mat", {"SessionData": 1})
    (tmp_path / "c.mat").write_bytes(path.read_bytes()[:200])
    for name in ("b.mat", "c.mat"):
        with pytest.raises(InputError, match="is not a Bpod liquid calibration"):
            import_file(empty, real_board(empty), tmp_path / name, answers=YES)
