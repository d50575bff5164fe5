"""The evening deadline, as the commands show it."""

import pytest

from rig.lab.lab import Lab
from rig.lab.welfare import standing
from tests.lab.bench import add_mouse


@pytest.mark.parametrize(
    ("text", "deadline"),
    [
        (None, None),
        ("format: 1", "18:00"),
        ("water_deadline: 17:30", "17:30"),
        ("water_deadline: 11 pm", None),
        ("water_deadline: never", None),
        ("water_deadline: soon", "18:00"),
        ("to: [", "18:00"),
    ],
)
def test_it_follows_the_alerts_file_and_outlasts_a_mistake_in_it(lab, text, deadline):
    if text:
        lab.folder.alerts.write_text(text, encoding="utf-8")
    lab.clock.pass_time(hours=10)
    said = [each.fact for each in standing.welfare(lab).alarms]
    assert said == [f"1 animal is still due water after {deadline}: m1 (1.00 mL)"] * bool(deadline)


def test_status_and_welfare_both_show_it(rig, tmp_path):
    lab = Lab.at(tmp_path / "now")
    lab.create()
    add_mouse(lab)
    lab.folder.alerts.write_text("format: 1\nwater_deadline: 00:00\n", encoding="utf-8")
    for command, status in (("status", 0), ("welfare", 1)):
        said = rig(command, "--lab", lab.folder.path, status=status).out
        assert "ALARM: 1 animal is still due water after 00:00" in said
