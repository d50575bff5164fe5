"""The plots show what trials.csv holds, for any protocol, in a bounded number of points."""

import numpy as np
import pandas as pd
import pytest

from rig.gui.live.feed import read_past
from rig.gui.live.plots import MOST_POINTS, WINDOW, SessionPlots
from rig.sim.animals.catalogue import load_animal
from rig.sim.simulate import with_animal
from rig.task.check import load_task
from tests.gui.using import fill


def plotted(qtbot, folder, protocol, trials, mouse=None):
    task = load_task(protocol, overrides={"stop.trials": str(trials), "stop.water": "9 mL"})
    with_animal(task, load_animal(mouse or task.protocol.default("mouse", "dt")), 2).run(folder)
    qtbot.addWidget(plots := SessionPlots())
    plots.show()
    plots.follow(read_past(folder))
    return plots, pd.read_csv(folder / "trials.csv")


def trace(chart, label, style=None):
    (found,) = [
        t for t in chart.traces if t.stroke.label == label and style in (None, t.stroke.style)
    ]
    return np.asarray(found.x), np.asarray(found.y)


@pytest.mark.slow
def test_vi_is_drawn_as_its_table_has_it(qtbot, tmp_path):
    plots, table = plotted(qtbot, tmp_path, "vi", 900, "tireless")
    table["right"] = (table.choice == "right").rolling(20, min_periods=1).mean()

    def check(rows):
        for (side, paid), own in rows.groupby(["choice", "rewarded"]):
            x, _ = trace(plots.outcomes, side, "tall" if paid else "short")
            assert list(x[::2]) == list(own.trial)
        assert trace(plots.shares, "chose right")[1] == pytest.approx(rows.right)
        x, y = trace(plots.shares, "p left")
        assert list(y[np.searchsorted(x, rows.trial)]) == list(rows.p_left)
        assert trace(plots.values, "")[1] == pytest.approx(rows.reaction_s, nan_ok=True)

    check(table.tail(WINDOW))
    plots.position.setValue(0)
    check(table.head(WINDOW))
    plots.whole.setChecked(True)
    check(table.iloc[2::3])
    assert plots.values.labels == ("Trial (one in 3 is drawn)", "Reaction (s)")
    for chart in (plots.shares, plots.values, plots.water):
        assert max(len(each.x) for each in chart.traces) <= MOST_POINTS
    assert trace(plots.water, "")[1][-1] == pytest.approx(table.water_ul.sum())


@pytest.mark.parametrize(
    ("protocol", "lanes", "share", "value"),
    [
        ("go_no_go", "outcome", "correct", "Reaction (s)"),
        ("follow_light", "choice", "correct", "Accuracy"),
        ("pavlovian", None, "rewarded", "Anticipation"),
        ("pole_localization", "choice", "correct", "Size (mm)"),
    ],
)
def test_other_protocols_get_plots_of_what_they_record(
    qtbot, tmp_path, protocol, lanes, share, value
):
    plots, table = plotted(qtbot, tmp_path, protocol, 25)
    drawn = {each.stroke.label for each in plots.outcomes.traces}
    assert drawn == (set(table[lanes]) if lanes else {"trial"})
    tall = [n for t in plots.outcomes.traces if t.stroke.style == "tall" for n in t.x[::2]]
    assert sorted(tall) == list(table.trial[table.water_ul > 0])
    assert trace(plots.shares, share)[1][-1] == pytest.approx(table[share].tail(20).mean())
    if protocol == "pole_localization":
        fill(plots.value, "size")
    assert plots.values.labels[1] == value
