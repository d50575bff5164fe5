"""An input that the box file declares, and that never fires."""

from rig.lab.monitor.vitals import VitalsReader
from tests.session.running import Run, edges, poke, vi_trial

BOX = """
format: 1
ports: {left: 1, center: 2, right: 3}
inputs: {camera: BNC1, laser: BNC2}
"""


def session(tmp_path, trials):
    (tmp_path / "box.yaml").write_text(BOX)
    pokes = [edge for n in range(trials) for edge in vi_trial(1 + 15 * n)]
    animal = edges(*pokes, *poke(5, "laser"))
    settings = {"stop.trials": str(trials)}
    return Run(tmp_path / "s", "vi", animal, box=str(tmp_path / "box.yaml"), settings=settings).go()


def test_input_that_never_fired_is_a_warning_and_is_in_the_sessions_quality(tmp_path):
    run = session(tmp_path, 12)
    assert run.info["quality"]["silent"] == ["camera"]
    reader = VitalsReader(run.folder)
    reader.catch_up()
    (concern,) = reader.vitals().concerns
    assert (concern.level, concern.kind) == ("warning", "silent_input")
    assert "'camera'" in concern.fact


def test_input_is_not_blamed_before_it_has_had_its_chance(tmp_path):
    assert session(tmp_path, 3).info["quality"]["silent"] == []
