import json
import shutil

import numpy as np
import pandas as pd
import pytest

from rig import analysis
from rig.analysis.fits.likelihood import Likelihood
from rig.analysis.fits.optimise import maximise_within
from rig.models import get_model
from tests.analysis.commands import simulate_session


def marks(tmp_path, data, *figures):
    found = analysis.reproduce(tmp_path / "p.html", data, figures=figures, replace=True)
    return {row.quantity: row.agrees for rows in found.values() for row in rows}


def recorded(choices):
    return analysis.read_choices(choices).table().drop(columns="simulated")


@pytest.mark.slow
def test_the_marks_of_figure_2_and_s5_can_fail_and_are_not_given_to_virtual_mice(tmp_path):
    def mice(model, values=None):
        return [analysis.simulate(model, values, seed=n, subject=f"m{n}") for n in range(4)]

    paper_like = marks(tmp_path, recorded(mice("dt")), "2", "S5")
    sticky = marks(tmp_path, recorded(mice("fq_wc", {"beta": 2, "phi": 1})), "2", "S5")
    for claim in (
        "those two differ, Mann-Whitney",
        "choice weights: lag 1, then from lag 3",
        "best held-out likelihood",
        "DT's exceedance probability, pooled (an inference)",
    ):
        assert (paper_like[f"mice: {claim}"], sticky[f"mice: {claim}"]) == (True, False), claim
    assert set(marks(tmp_path, mice("dt"), "2").values()) == {None}


@pytest.mark.slow
@pytest.mark.parametrize("slowing", [1, -1])
def test_reaction_times_are_judged_by_the_direction_of_their_change(tmp_path, slowing):
    rng, tables = np.random.default_rng(0), []
    for n, rich in enumerate(np.linspace(0.4, 0.8, 6)):
        task = analysis.ForagingTask.flipping(0.1, rich, 50, 200)
        table = recorded(analysis.simulate(task=task, seed=n)).assign(session=n)
        tables.append(table.assign(reaction_s=rng.normal(0.3 + slowing * rich / 5, 0.02, 200)))
    found = marks(tmp_path, pd.concat(tables), "S7", "3")
    assert found["reaction time by richness"] is (slowing < 0)
    assert found["reaction time by contrast"] is False
    # Six sessions are too few to say that there is no effect.
    assert found["lag-1 reward by contrast"] is None


@pytest.mark.parametrize("model", ["threshold_choice", "threshold_reward"])
def test_rats_are_judged_by_what_they_lean_on(tmp_path, model):
    stimuli = np.random.default_rng(0).uniform(-3, 3, (100, 40))
    rats = [
        analysis.Schedule.of_stimuli(stimuli, n).play(model, {"eta": -0.08}).choices(f"r{n}")
        for n in range(2)
    ]
    found = marks(tmp_path, recorded(rats), "D1")
    assert found["rats that lean more on the last choice"] is (model == "threshold_choice")


def test_a_fit_within_the_papers_bounds_stops_at_them():
    task = analysis.ForagingTask.flipping(0.1, 0.4)
    data = analysis.simulate("dt_human", task=task, sessions=2, seed=1)
    free = analysis.fit(data)
    likelihood = Likelihood.of(get_model("dt"), data)
    bounded = maximise_within(likelihood, {})
    assert max(abs(bounded["phi"]), abs(bounded["theta"])) <= 25 < abs(free.parameters["phi"])
    assert likelihood.at(bounded) == pytest.approx(free.log_likelihood, abs=0.1)


def test_a_player_who_quit_is_left_out_and_named(tmp_path):
    session = simulate_session("vi", tmp_path / "made", 30, "--mouse", "tireless")
    for name, completed in (("whole", True), ("quit", False)):
        folder = shutil.copytree(session, tmp_path / "games" / name)
        info = json.loads((folder / "session.json").read_bytes())
        info |= {"id": name, "notes": {"human": True}}
        (folder / "session.json").write_text(json.dumps(info), encoding="utf-8")
        (folder / "answers.json").write_text(json.dumps({"completed": completed}), encoding="utf-8")
    found = analysis.fit(tmp_path / "games", "fq")
    assert found.sessions == 1
    assert found.notes[0].startswith("Left out, as the player quit") and "quit." in found.notes[0]
    assert "though the player quit" in analysis.fit(tmp_path / "games" / "quit", "fq").notes[0]
