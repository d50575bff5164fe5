"""A bottle that is left on record, and the weight that is regained with one."""

import pytest

from rig.lab.colony.weight_import import import_weights
from rig.lab.concerns import Unsettled
from rig.lab.records import subjects, weights
from rig.lab.welfare import groups, standing, top_ups
from tests.lab.bench import add_mouse, concerns, new_lab

MICE = ["m1", "m2", "m3", "m4"]


@pytest.fixture
def lab(tmp_path):
    """Four restricted mice of 22 g, two days after they were given bottles."""
    lab = new_lab(tmp_path / "lab")
    for name in MICE:
        add_mouse(lab, name)
    top_ups.give_many(lab, MICE)
    lab.clock.pass_time(days=1)
    groups.weigh_many(lab, dict.fromkeys(MICE, 22.0))
    lab.clock.pass_time(hours=1)
    groups.set_bottles(lab, MICE, on=True)
    lab.clock.pass_time(days=2)
    return lab


def left_on(lab, names=()):
    return [e for e in standing.welfare(lab, names).concerns if e.kind == "bottle_left_on"]


def test_it_is_a_warning_once_half_are_off_and_an_alarm_when_the_round_is_over(lab):
    groups.set_bottles(lab, ["m1"], on=False)
    assert left_on(lab) == []
    groups.set_bottles(lab, ["m2"], on=False)
    assert [(e.subject, e.level) for e in left_on(lab)] == [("m3", "warning"), ("m4", "warning")]
    since = lab.now()
    lab.clock.pass_time(hours=3)
    assert {each.level for each in left_on(lab)} == {"warning"}  # two are not yet a round
    groups.set_bottles(lab, ["m3"], on=False)
    assert [(e.level, e.since) for e in left_on(lab, ["m4"])] == [("alarm", since)]


def test_it_outlasts_the_next_round_of_bottles_until_it_is_acknowledged(lab):
    groups.set_bottles(lab, MICE[:3], on=False)
    lab.clock.pass_time(days=5)
    groups.set_bottles(lab, MICE, on=True)
    (concern,) = left_on(lab)
    standing.acknowledge(lab, [concern], "it has left the study")
    assert left_on(lab) == []


def test_neither_retiring_others_nor_restricting_newcomers_raises_it(lab):
    for name in MICE[:3]:
        subjects.set_status(lab, name, subjects.RETIRED)
    for name in ("n1", "n2"):
        add_mouse(lab, name)
    groups.set_bottles(lab, ["n1", "n2"], on=True)
    lab.clock.pass_time(days=2)
    groups.set_bottles(lab, ["n1"], on=False)
    assert left_on(lab) == []


@pytest.mark.parametrize(("grams", "is_asked"), [(25.5, False), (28.0, True), (19.5, True)])
@pytest.mark.parametrize("off", [[], MICE])
def test_only_a_gain_to_about_the_baseline_passes_after_a_bottle(lab, grams, is_asked, off):
    groups.set_bottles(lab, off, on=False)
    assert ("weight" in concerns(lab, weight_g=grams)) == is_asked


def test_a_sheet_of_weights_is_judged_in_the_same_way(lab, tmp_path):
    sheet = tmp_path / "weights.csv"
    sheet.write_text(f"Mouse,Date,Weight\nm1,{lab.today()},25\nm2,{lab.today()},35\n", "utf-8")
    with pytest.raises(Unsettled) as asked:
        import_weights(lab, sheet)
    (doubt,) = asked.value.concerns
    assert "unlikely weight for m2" in doubt.fact


def test_a_gain_is_asked_about_if_there_was_no_bottle_since_the_last_weight(lab):
    groups.set_bottles(lab, MICE, on=False)
    lab.clock.pass_time(days=1)
    weights.weigh(lab, "m1", 22.0)
    lab.clock.pass_time(days=1)
    with pytest.raises(Unsettled, match="unlikely weight"):
        weights.weigh(lab, "m1", 25.0)
