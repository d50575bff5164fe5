"""Reading Bpod's SessionData files, in the layouts that labs have."""

import random
import subprocess

import numpy as np
import pytest
import scipy.io

import rig
from rig.errors import InputError
from tests.formats.support import (
    NEVER,
    bpod_trial,
    cell,
    octave,
    real,
    refusal,
    save_mat,
    session_data,
)

versions = pytest.mark.parametrize("version", ["6", "7", "7.3"])
TWICE = bpod_trial(
    {"Wait": [[0, 1], [1.5, 2]], "Hold": [[1, 1.5], [2, 3]], "Reward": NEVER},
    {"Port2In": [1, 2], "Port2Out": [1.5], "Tup": [3]},
)
ONCE = bpod_trial({"Wait": [[0, 0.25]], "Reward": [[0.25, 0.5]], "Hold": NEVER}, {"Tup": [0.5]})


def rows(table):
    return [tuple(row) for row in table.itertuples(index=False)]


@versions
def test_old_file_without_info_or_end_times_loads_with_states_entered_twice(tmp_path, version):
    session = rig.load(save_mat(tmp_path / "a.mat", session_data([TWICE, ONCE], [10, 14]), version))
    timing = session.trials[["trial", "start_s", "end_s", "gap_ms"]]
    assert rows(timing) == [(1, 10, 13, 0), (2, 14, 14.5, 1000)]
    assert rows(session.states) == [
        (1, "Wait", 10, 11),
        (1, "Hold", 11, 11.5),
        (1, "Wait", 11.5, 12),
        (1, "Hold", 12, 13),
        (2, "Wait", 14, 14.25),
        (2, "Reward", 14.25, 14.5),
    ]
    assert rows(session.events) == [
        (11, 1, "Port2In"),
        (11.5, 1, "Port2Out"),
        (12, 1, "Port2In"),
        (13, 1, "Tup"),
        (14.5, 2, "Tup"),
    ]
    assert session.trials.water_ul.isna().all() and session.info["started"] is None


@versions
@pytest.mark.parametrize("trial", [ONCE, cell(ONCE)], ids=["bare", "in a cell"])
def test_single_trial_loads(tmp_path, version, trial):
    data = session_data([ONCE], [5], TrialEndTimestamp=np.array([[5.6]]))
    data["RawEvents"]["Trial"] = trial
    session = rig.load(save_mat(tmp_path / "a.mat", data, version))
    assert rows(session.trials[["trial", "start_s", "end_s"]]) == [(1, 5, 5.6)]
    assert list(session.states.state) == ["Wait", "Reward"]


@versions
def test_trials_may_be_a_struct_array(tmp_path, version):
    trials = np.empty((1, 2), [("States", object), ("Events", object)])
    trials[0, 0], trials[0, 1] = tuple(TWICE.values()), tuple(ONCE.values())
    data = session_data([TWICE, ONCE], [10, 14]) | {"RawEvents": {"Trial": trials}}
    assert list(rig.load(save_mat(tmp_path / "a.mat", data, version)).trials.end_s) == [13, 14.5]


@versions
def test_values_with_one_for_each_trial_become_columns(tmp_path, version):
    more = {
        "TrialTypes": np.arange(1, 5001, dtype=np.uint16)[None],
        "Custom": {"TrialData": {"ChoiceLeft": np.array([[1, np.nan, 0]])}},
        "Notes": cell("Müde", np.empty((0, 0))),
        "Correct": np.array([[True], [False]]),
        "Trace": np.zeros((1, 100_001)),
        "Pair": np.zeros((2, 2)),
        "Licks": cell(np.zeros((1, 3)), np.zeros((1, 4))),
    }
    data = session_data([TWICE, ONCE], [10, 14], **more)
    trials = rig.load(save_mat(tmp_path / "a.mat", data, version)).trials
    assert set(trials.columns[6:]) == {
        "TrialTypes",
        "Custom.TrialData.ChoiceLeft",
        "Notes",
        "Correct",
    }
    assert list(trials.TrialTypes) == [1, 2] and list(trials.Correct) == [1, 0]
    assert trials.Notes[0] == "Müde" and trials["Custom.TrialData.ChoiceLeft"].isna()[1]


@versions
def test_trials_with_no_events_and_empty_cells_are_no_obstacle(tmp_path, version):
    silent = bpod_trial({"Wait": [[0, 2]]})
    data = session_data([silent, np.empty((0, 0)), ONCE], [1, 0, 7], Side=np.array([[4.0, 5, 6]]))
    session = rig.load(save_mat(tmp_path / "a.mat", data, version))
    assert rows(session.trials[["trial", "end_s", "Side"]]) == [(1, 3, 4), (3, 7.5, 6)]
    assert session.notes == ("nTrials is 3, but 2 trials are there.",)


@pytest.mark.parametrize(
    ("name", "subject", "protocol", "started"),
    [
        ("M1_Light2AFC_May19_2016_Session2.mat", "M1", "Light2AFC", "2016-05-19"),
        (
            "A_1/Go_No/Session Data/A_1_Go_No_20240102_030405.mat",
            "A_1",
            "Go_No",
            "2024-01-02T03:04:05",
        ),
        ("A_1_Go_No_20240102_030405.mat", None, None, "2024-01-02T03:04:05"),
    ],
)
def test_subject_is_taken_from_the_name_only_when_that_is_sure(
    tmp_path, name, subject, protocol, started
):
    info = rig.load(save_mat(tmp_path / name, session_data([ONCE], [0]))).info
    assert (info["subject"], info["protocol"], info["started"]) == (subject, protocol, started)


def test_session_under_another_name_loads_and_an_emulated_one_says_so(tmp_path):
    details = {"StateMachineVersion": "Bpod 0.7-1.0 EMULATOR", "SessionStartTime_MATLAB": 730486.5}
    path = save_mat(tmp_path / "a.dat", session_data([ONCE], [0], Info=details), name="Saved")
    info = rig.load(path).info
    assert info["simulated"] and info["started"] == "2000-01-01T12:00:00"


def test_clock_that_goes_back_in_a_merged_file_is_noted(tmp_path):
    session = rig.load(save_mat(tmp_path / "a.mat", session_data([ONCE] * 3, [5, 9, 1])))
    assert list(session.events.trial) == [1, 2, 3]
    assert session.notes == ("The clock goes back at trial 3.",)


@pytest.mark.parametrize("version", ["-v6", "-v7"])
def test_file_saved_by_octave_loads(tmp_path, version):
    script = f"""
        SessionData.nTrials = 2; SessionData.TrialStartTimestamp = [3 8];
        SessionData.SettingsFile = struct(); SessionData.Notes = {{'a', ''}};
        for n = 1:2
            SessionData.RawEvents.Trial{{n}}.States.Wait = [0 1; 2 n + 2];
            SessionData.RawEvents.Trial{{n}}.Events.Tup = [1 2];
        end
        save('{version}', 'a.mat', 'SessionData')"""
    subprocess.run([octave(), "--eval", script], cwd=tmp_path, check=True, capture_output=True)
    session = rig.load(tmp_path / "a.mat")
    assert list(session.states.end_s) == [4, 6, 9, 12]
    assert list(session.events.time_s) == [4, 5, 9, 10]


@versions
@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("LiquidCal", {"Table": np.ones((3, 2))}, "no Bpod SessionData; it holds 'LiquidCal'"),
        ("SessionData", {"nTrials": np.zeros((1, 1))}, "holds no trials"),
        ("SessionData", np.ones((3, 3)), "holds no trials"),
        ("SessionData", session_data([ONCE, ONCE], [1]), "2 trials, but 1 start times"),
        ("SessionData", {"RawEvents": {"Trial": cell(ONCE)}}, "lacks 'TrialStartTimestamp'"),
        ("SessionData", session_data([bpod_trial({"A": [[1, 2, 3]]})], [1]), "state A in trial 1"),
        ("SessionData", session_data([{"Other": np.ones((1, 1))}], [1]), "trial 1 has no States"),
    ],
)
def test_other_matlab_file_gets_one_line(tmp_path, version, name, data, cause):
    assert cause in refusal(save_mat(tmp_path / "a.mat", data, version, name))


@versions
def test_cut_file_gets_one_line(tmp_path, version):
    path = save_mat(tmp_path / "a.mat", session_data([TWICE, ONCE], [10, 14]), version)
    whole = path.read_bytes()
    for size in range(10, len(whole) - 8, len(whole) // 40):
        path.write_bytes(whole[:size])
        refusal(path)


@pytest.mark.parametrize("version", ["6", "7"])
def test_changed_byte_never_gives_a_traceback(tmp_path, version):
    path = save_mat(tmp_path / "a.mat", session_data([TWICE, ONCE], [10, 14]), version)
    whole, truth, draw, refused = path.read_bytes(), rig.load(path), random.Random(1), 0
    for _ in range(200):
        changed = bytearray(whole)
        changed[draw.randrange(128, len(whole))] = draw.randrange(256)
        path.write_bytes(changed)
        try:
            states = rig.load(path).states
        except InputError as error:
            refused += "\n" not in str(error)
        else:
            assert version == "6" or states.equals(truth.states)  # only 7 has a checksum
    assert refused > 20


@pytest.mark.parametrize(("name", "count"), [("file01", 2), ("file02", 1)])
def test_real_file_agrees_with_scipy(name, count):
    path = real(f"bpod_mat/larkum_session_{name}.mat")
    data = scipy.io.loadmat(path, simplify_cells=True)["SessionData"]
    session, starts_s = rig.load(path), np.atleast_1d(data["TrialStartTimestamp"])
    assert len(session.trials) == count == data["nTrials"]
    assert list(session.trials.start_s) == pytest.approx(starts_s, abs=1e-9)
    assert list(session.trials.end_s) == pytest.approx(np.atleast_1d(data["TrialEndTimestamp"]))
    events, states = [], []
    trials = data["RawEvents"]["Trial"]
    for place, trial in enumerate([trials] if count == 1 else trials):
        for key, times in trial["Events"].items():
            events += [(round(starts_s[place] + t, 6), place + 1, key) for t in np.ravel(times)]
        for key, times in trial["States"].items():
            visits = (starts_s[place] + np.atleast_2d(times)).round(6)
            states += [(place + 1, key, *visit) for visit in visits if visit[0] >= 0]
    assert sorted(rows(session.events)) == sorted(events)
    assert sorted(rows(session.states)) == sorted(states)
