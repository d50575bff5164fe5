"""A stepper pump's steps are taken many at once while nobody watches the pins."""

import pandas as pd
import pytest

from rig.sim.animals.catalogue import load_animal
from rig.sim.simulate import with_animal
from rig.task.check import load_task
from tests import truth


@pytest.mark.slow
@pytest.mark.parametrize("mouse", ["expert", "explorer"])
@pytest.mark.parametrize("camera", ["", "camera: {output: BNC2, rate: 30 Hz}"])
def test_a_session_is_the_same_as_when_each_step_is_watched(tmp_path, mouse, camera):
    box = tmp_path / "box.yaml"
    wiring = load_task("five_choice_pump").box.document.text
    box.write_text(wiring + camera, encoding="utf-8")
    task = load_task("five_choice_pump", str(box), {"stop.trials": "6", "light_time": "1 s"})
    watched, unwatched = (with_animal(task, load_animal(mouse), 3) for _ in range(2))
    pins = truth.watch(watched.world)
    watched.run(tmp_path / "watched")
    unwatched.run(tmp_path / "unwatched")

    steps = sum(channel == "BNC1" and value for _, channel, value in pins)
    assert steps >= 1300
    assert unwatched.world.delivered_ul["tray"] == pytest.approx(steps * 0.015, abs=1e-6)
    for table in ("trials.csv", "events.csv", "states.csv"):
        tables = [pd.read_csv(tmp_path / each / table) for each in ("watched", "unwatched")]
        pd.testing.assert_frame_equal(*tables)
