"""A MATLAB protocol's own values and settings: in maps, in notes and in exports."""

import numpy as np
import pytest
import scipy.io

import rig
from rig.errors import InputError
from rig.formats.tables.choices import Layout, read_choices
from tests.formats.support import DETAILS, NEVER, bpod_trial, cell, command, save_mat, session_data

WENT = [0, 1, 1, 1, 0, 0, 0, 1, 1, 0]
TYPES = [1.0, 2.0] * 5  # on 1, left is correct
AMOUNTS = [3.0] * 5 + [2.0] * 5


def two_ports(folder, version="7", **more):
    """Errors on both sides share a state, and the other port is poked after each choice."""
    trials = []
    for side, kind in zip(WENT, TYPES, strict=True):
        outcome = ["PaidLeft", "PaidRight"][side] if side == kind - 1 else "Wrong"
        states = dict.fromkeys(["PaidLeft", "PaidRight", "Wrong"], NEVER)
        ports = ["Port1In", "Port3In"]
        events = {ports[side]: [1], ports[1 - side]: [1.5]}
        trials.append(bpod_trial(states | {"Choose": [[0, 1]], outcome: [[1, 2]]}, events))
    settings = np.empty((1, 10), [("GUI", object)])
    for place, amount in enumerate(AMOUNTS):
        settings[0, place] = ({"RewardAmount": np.array([[amount]]), "Mode": "easy"},)
    at_start = {"GUI": {"RewardAmount": np.array([[3.0]])}, "Grid": np.arange(6.0).reshape(2, 3)}
    at_start["Names"] = cell("a", "b")
    fields = {"TrialTypes": np.array([TYPES]), "TrialSettings": settings, "SettingsFile": at_start}
    data = session_data(trials, 10.0 * np.arange(10), **fields, **more)
    return save_mat(folder / "X1_TwoPorts_20260102_090000.mat", data, version)


def mapped(path, left, right, more=""):
    text = f"format: 1\nleft: {left}\nright: {right}\nrewarded: [PaidLeft, PaidRight]\n{more}"
    (path.parent / "map.yaml").write_text(text, "utf-8")
    return read_choices(path, Layout(map=path.parent / "map.yaml"))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("[PaidLeft, {state: Wrong, TrialTypes: 2}]", "[PaidRight, {state: Wrong, TrialTypes: 1}]"),
        ("{event: Port1In, during: Choose}", "{event: Port3In, during: Choose}"),
        ("{Side: 1}", "{Side: 2}"),
    ],
)
def test_a_map_places_errors_that_share_a_state(tmp_path, left, right):
    sides = np.array([[*(side + 1 for side in WENT), *[np.nan] * 40]])
    found = mapped(two_ports(tmp_path, Side=sides), left, right)
    assert found.choice.tolist() == WENT and found.rewarded.mean() == 0.6 and not found.notes


def test_a_map_that_misses_trials_or_misspells_says_so(tmp_path):
    path = two_ports(tmp_path)
    (note,) = mapped(path, "PaidLeft", "PaidRight").notes
    assert note.endswith("have no choice: 4. Only they visit Wrong.")
    with pytest.raises(InputError, match="no event 'Port1in'; did you mean 'Port1In'"):
        mapped(path, "{event: Port1in}", "PaidRight")
    assert "Port2In never happened" in mapped(path, "{event: Port2In}", "PaidRight").notes[0]


def test_a_maps_columns_obey_units_and_signs_and_reach_the_settings(tmp_path):
    path = two_ports(tmp_path, RT_ms=np.full((1, 10), 250.0))
    columns = "columns: {reaction_s: RT_ms, stimulus: -TrialTypes, "
    columns += "reward_size: TrialSettings.GUI.RewardAmount}"
    (session,) = mapped(path, "PaidLeft", "PaidRight", columns).sessions
    assert session.trials["reaction_s"][0] == 0.25 and session.trials["stimulus"][1] == -2
    assert session.trials["reward_size"].tolist() == AMOUNTS


def test_every_field_is_a_column_or_is_named(tmp_path):
    zeros = np.array([[*range(1, 11), *[0] * 90]], float)
    more = {"Zeros": zeros, "Drawn": np.ones((1, 99)), "Short": np.ones((1, 9))}
    more |= {"Cells": cell(*"abcdefghij", *[np.empty((0, 0))] * 5), "Hits": np.ones((1, 6))}
    session = rig.load(two_ports(tmp_path, Pairs=np.ones((10, 2)), **more))
    assert session.trials.Zeros.tolist() == [*range(1, 11)] and session.trials.Cells[9] == "j"
    assert session.trials.Short.isna().tolist() == [False] * 9 + [True]
    ends = [note.rpartition(" ")[2] for note in session.notes]
    assert ends == ["Drawn.", "Short.", "Hits."] and "Pairs" in session.notes[2]


def assert_has_settings(path):
    data = scipy.io.loadmat(path, simplify_cells=True)["SessionData"]
    assert [each["GUI"]["RewardAmount"] for each in data["TrialSettings"]] == AMOUNTS
    assert data["TrialSettings"][9]["GUI"]["Mode"] == "easy"
    at_start = data["SettingsFile"]
    assert at_start["GUI"] == {"RewardAmount": 3} and list(at_start["Names"]) == ["a", "b"]
    assert at_start["Grid"].tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize("version", ["7", "7.3"])
def test_settings_are_in_a_mat_export(tmp_path, version):
    command("export", two_ports(tmp_path, version), "--out", tmp_path / "out.mat")
    assert_has_settings(tmp_path / "out.mat")


@pytest.mark.slow
def test_settings_are_in_an_nwb_export_and_come_back_from_it(tmp_path):
    out = tmp_path / "out.nwb"
    command("export", two_ports(tmp_path), "--out", out, *DETAILS, "--timezone", "UTC")
    assert rig.load(out).trials["TrialSettings.GUI.RewardAmount"].tolist() == AMOUNTS
    command("export", out, "--out", tmp_path / "out.mat")
    assert_has_settings(tmp_path / "out.mat")
