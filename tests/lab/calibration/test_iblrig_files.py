"""iblrig's water calibration, in each of the files that its versions keep it in."""

import json
from datetime import date

import pytest

from rig.errors import InputError
from rig.lab.calibration.bpod_import import import_file
from rig.lab.concerns import YES, Answers
from tests.lab.bench import real_board

YAML = """RIG_NAME: rig1
device_bpod:
  COM_BPOD: null  # optional
device_valve:
  WATER_CALIBRATION_DATE: 2023-04-05
  WATER_CALIBRATION_OPEN_TIMES:
  - 40.0
  - 90.0
  - 140.0
  WATER_CALIBRATION_WEIGHT_PERDROP: [1.2, 3.0, 4.9]
VERSION: 1.1.0
"""
PARAMETERS = {
    "WATER_CALIBRATION_DATE": "2023-04-05",
    "WATER_CALIBRATION_OPEN_TIMES": [40, 90, 140],
    "WATER_CALIBRATION_WEIGHT_PERDROP": [1.2, 3.0, 4.9],
}
CSV = ",open_time,ndrops,weight_perdrop\n0,40.0,100,1.2\n1,90.0,100,3.0\n2,140.0,100,4.9\n"


@pytest.fixture
def imported(empty, tmp_path):
    def imported(name, text):
        folder = tmp_path / "2023-04-05" / "1" / "raw_behavior_data"
        folder.mkdir(parents=True)
        (folder / name).write_text(text, "utf-8")
        return import_file(empty, real_board(empty), folder / name, answers=YES)

    return imported


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("hardware_settings.yaml", YAML),
        (".iblrig_params.json", json.dumps(PARAMETERS)),
        ("water_function.csv", CSV),
        ("water_function.csv", CSV.replace(",", ";").replace(".", ",")),
        ("own.csv", "Open time (s),weight_perdrop (g)\n0.04,0.0012\n0.09,0.003\n0.14,0.0049\n"),
    ],
    ids=["yaml", "json", "csv", "decimal commas", "other units"],
)
def test_the_points_are_those_of_the_first_valve(imported, name, text):
    found = imported(name, text)
    assert list(found) == ["left"] and found["left"].measured == date(2023, 4, 5)
    points = [number for point in found["left"].points for number in point[:2]]
    assert points == pytest.approx([0.04, 1.2, 0.09, 3.0, 0.14, 4.9])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.yaml", YAML.replace("2023-04-05", "2099-12-31"), "example points"),
        ("a.yaml", YAML.replace("3.0, ", "3,0, "), "3 open times, but 4 volumes"),
        ("a.yaml", "RIG_NAME: rig1\n", "has no water calibration"),
        ("a.csv", CSV.replace("3.0", ""), "a.csv:3: this point lacks"),
        ("a.csv", "ms,ul\n40,1.2\n", "no column 'open_time'"),
    ],
    ids=["examples", "lengths", "none", "gap", "columns"],
)
def test_what_is_not_a_whole_measured_calibration_is_refused(imported, name, text, cause):
    with pytest.raises(InputError, match=cause):
        imported(name, text)


def test_a_column_that_is_not_iblrigs_is_asked_about(empty, tmp_path):
    path = tmp_path / "water_function.csv"
    path.write_text(CSV, "utf-8")
    board = real_board(empty)
    answers = Answers(confirmed=frozenset(["same-board", "newer"]))
    assert list(import_file(empty, board, path, answers=answers)) == ["left"]
    path.write_text(CSV.replace("ndrops", "valve"), "utf-8")
    with pytest.raises(InputError, match="columns are not read: valve"):
        import_file(empty, board, path, answers=answers)
