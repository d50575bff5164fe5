"""Readers give the trial at which an edit really took effect."""

import scipy.io

import rig
from rig.formats.mat_export import export_mat
from rig.gui.live.feed import read_past
from tests.session.running import Run


def test_edit_of_a_blocks_values_is_reported_from_the_next_block(tmp_path):
    run = Run(tmp_path / "s", settings={"stop.trials": "260"})
    run.tell(20, "set", changes={"pairs": "[[0.9, 0.9]]", "reward": "3 uL"}).go()
    asked = run.records("edit")[0]["trial"]
    really = run.trials.trial[run.trials.p_left == 0.9].min()
    assert asked < really

    export_mat(rig.load(run.folder), tmp_path / "s.mat")
    data = scipy.io.loadmat(tmp_path / "s.mat", simplify_cells=True)["SessionData"]
    settings = [each["GUI"] for each in data["TrialSettings"]]
    assert ["0.9" in each["pairs"] for each in settings] == list(run.trials.trial >= really)
    assert [each["reward"] == 3 for each in settings] == list(run.trials.trial >= asked)
    assert [said for _, said in read_past(run.folder).log[:2]] == [
        f"From trial {asked}: reward = 3 uL. Not yet in effect: pairs = [[0.9, 0.9]]",
        f"From trial {really}: pairs = [[0.9, 0.9]]",
    ]
