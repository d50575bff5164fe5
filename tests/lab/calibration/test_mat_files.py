"""Bpod's LiquidCalibration.mat in each of MATLAB's formats, whole and damaged."""

import random
from datetime import date
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from rig.errors import InputError
from rig.lab.calibration.bpod_import import import_file
from rig.lab.concerns import YES, Unsettled
from tests.lab.bench import real_board
from tests.lab.calibration.test_calibration import TABLE, bpod_file

DAMAGED = Path(__file__).parent / "data" / "damaged_calibration.mat"


@pytest.fixture
def imported(empty):
    board = real_board(empty)
    return lambda path: import_file(empty, board, path, answers=YES)


def save_compressed(path, valve):
    savemat(path, {"LiquidCal": valve}, do_compression=True)


def save_as_7_3(path, valve):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in valve.items():
            file[f"LiquidCal/{name}"] = np.array(value, float, ndmin=2).T
            file[f"LiquidCal/{name}"].attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


@pytest.mark.parametrize("save", [save_compressed, save_as_7_3])
def test_either_format_gives_the_points_and_their_date(imported, tmp_path, save):
    save(tmp_path / "a.mat", {"Table": TABLE, "LastDateModified": 739668.5})
    left = imported(tmp_path / "a.mat")["left"]
    assert left.curve.open_time_s(2.4) == 0.035
    assert left.measured == date(2025, 2, 20)


@pytest.mark.parametrize("save", [save_compressed, save_as_7_3])
@pytest.mark.parametrize("table", [[[20, 35, 50], [1.2, 2.4, 3.6]], [20, 35, 1.2, 2.4]])
def test_a_table_of_another_shape_is_not_read_as_points(imported, tmp_path, save, table):
    save(tmp_path / "a.mat", {"Table": table})
    with pytest.raises(InputError, match="not two columns"):
        imported(tmp_path / "a.mat")


def test_a_damaged_file_gives_one_line_that_names_it(imported):
    with pytest.raises(InputError, match=r"damaged_calibration\.mat is not a Bpod") as refusal:
        imported(DAMAGED)
    assert "\n" not in str(refusal.value)


@pytest.mark.slow
def test_no_changed_byte_does_worse_than_a_refusal(imported, tmp_path):
    path = bpod_file(tmp_path / "a.mat", [TABLE])
    whole = path.read_bytes()
    draws = random.Random(1)
    refusals = []
    for at in range(124, 600):
        path.write_bytes(whole[:at] + bytes([draws.randrange(256)]) + whole[at + 1 :])
        try:
            imported(path)
        except Unsettled:
            pass  # the damage is in a number, and the curve is refused
        except InputError as error:
            refusals.append(str(error))
    assert len(refusals) > 50
    assert all(str(path) in text and "\n" not in text for text in refusals)


def test_a_speakers_calibration_is_named_for_what_it_is(imported, tmp_path):
    savemat(tmp_path / "SoundCalibration.mat", {"SoundCal": {"TargetSPL": 60.0}})
    with pytest.raises(InputError, match="rig calibrate speaker"):
        imported(tmp_path / "SoundCalibration.mat")
