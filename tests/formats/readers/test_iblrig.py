"""iblrig's trial files. The sessions are made up."""

import json
import math

import pytest

import rig
from rig.formats.tables.choices import read_choices
from tests.formats.support import command, refusal

OUTCOMES = ("correct", "error", "no_go", "reward")
TRIALS = [(-35, 1.0, "correct"), (-35, 0.25, "error"), (35, 0.5, "no_go"), (35, 0.0, "correct")]


def session_file(top, *, old=False):
    folder = top / "ZM_1" / "2023-04-05" / "001" / "raw_task_data_00"
    folder.mkdir(parents=True)
    lines = []
    for number, (position, contrast, outcome) in enumerate(TRIALS):
        states = {"closed_loop": [[0, 1]]} | {name: [[math.nan, math.nan]] for name in OUTCOMES}
        states |= {outcome: [[1.1, 2]]} | ({"reward": [[1, 1.1]]} if outcome == "correct" else {})
        values = {"contrast": contrast, "reward_amount": 1.5, "response_time": 0.9}
        if old:
            signed = math.copysign(contrast, position)
            values = {
                "contrast": {"value": contrast},
                "signed_contrast": signed,
                "reward_current": 1.5,
            }
        bpod = {
            "Trial start timestamp": 10.0 * number,
            "Trial end timestamp": 10.0 * number + 2,
            "States timestamps": states,
            "Events timestamps": {"Tup": [1.1, 2]},
        }
        lines.append(json.dumps({"position": position, **values, "behavior_data": bpod}) + "\n")
    settings = {"SUBJECT_NAME": "ZM_1", "SESSION_START_TIME": "2023-04-05T09:00:00", "GAIN": [4, 8]}
    (folder / "_iblrig_taskSettings.raw.json").write_text(json.dumps(settings), "utf-8")
    (folder / "_iblrig_ambientSensorData.raw.jsonable").write_text('{"Temp": [20]}\n', "utf-8")
    (folder / "_iblrig_taskData.raw.jsonable").write_text("".join(lines), "utf-8")
    return folder / "_iblrig_taskData.raw.jsonable"


@pytest.mark.parametrize("old", [False, True])
def test_the_choice_is_the_side_reported_and_needs_no_map(tmp_path, old):
    session_file(tmp_path, old=old)
    found = read_choices(tmp_path)
    (session,) = found.sessions
    assert (session.subject, session.name) == ("ZM_1", "ZM_1_2023-04-05_001_raw_task_data_00")
    assert session.trials["choice"].tolist() == [0, 1, -1, 1]
    assert found.rewarded.tolist() == [1, 0, 1] and session.info["water_ul"] == 3
    assert found.column("stimulus").tolist() == [-1, -0.25, 0]
    assert [note.rpartition(" ")[2] for note in found.notes] == ["contrast."] * old


def test_times_and_settings_survive_an_export(tmp_path):
    path = session_file(tmp_path)
    command("export", path, "--out", tmp_path / "out.mat")
    for session in (rig.load(path), rig.load(tmp_path / "out.mat")):
        assert session.events.time_s.tolist()[:4] == [1.1, 2, 11.1, 12]
        assert session.states.state.tolist()[:3] == ["closed_loop", "reward", "correct"]
        assert session.settings.at_start["GAIN"] == [4, 8]


def test_a_cut_last_trial_is_noted_and_other_damage_is_refused(tmp_path):
    path = session_file(tmp_path)
    whole = path.read_bytes()
    path.write_bytes(whole[:-30])
    path.with_name("_iblrig_taskSettings.raw.json").unlink()
    session = rig.load(path)
    assert len(session.trials) == 3
    assert "line 4" in session.notes[0] and "settings are unknown" in session.notes[1]
    path.write_bytes(whole.replace(b"0.25", b"0.2\n5"))
    assert "line 2 is not JSON" in refusal(path)


def test_the_wheels_files_are_named_as_not_read(tmp_path):
    path = session_file(tmp_path)
    path.with_name("_iblrig_encoderPositions.raw.ssv").touch()
    (note,) = read_choices(tmp_path).notes
    assert "not read: _iblrig_encoderPositions.raw.ssv" in note
