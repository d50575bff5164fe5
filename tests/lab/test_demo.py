import psutil
import pytest

from rig.lab.demo import BOXES, demo_lab
from rig.lab.records import claims, history, stages
from rig.lab.welfare import standing, water


@pytest.mark.slow
def test_the_demo_runs_mice_of_every_stage_and_then_is_gone():
    before = set(psutil.Process().children())
    with demo_lab() as demo:
        lab = demo.lab
        demo.populate()
        folders = demo.open_room()
        running = claims.open_sessions(lab)
        started = set(psutil.Process().children()) - before
        assert len(started) >= 3  # the first stage is short
        assert {each.box for each in running} <= set(BOXES)
        protocols = sorted(each.name.split("_", 2)[2][:-5] for each in folders)
        assert protocols == ["follow_light", "free_water", "vi", "vi"]
        moves = [each.stage for each in stages.decisions(lab, "M101") if each.moved]
        assert moves == ["vi", "follow_light"]
        yesterday = history.sessions(lab, "M101")[0].started.date()
        assert [each.subject.id for each in water.not_watered(lab, yesterday)] == ["M106"]
        found = standing.welfare(lab).concerns
        assert [(each.subject, each.kind) for each in found] == [("M106", "short_of_water")]
    assert not any(each.is_running() for each in started)
    assert not lab.folder.path.parent.exists()
