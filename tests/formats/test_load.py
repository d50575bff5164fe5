"""`rig.load` on Rig's own folders, NWB files from elsewhere, and things that are no session."""

import random

import h5py
import pandas as pd
import pytest

import rig
from tests.formats.support import DETAILS, command, real, refusal
from tests.session.running import Run


@pytest.fixture
def folder(tmp_path):
    return Run(tmp_path / "s", settings={"stop.trials": "5"}).go().folder


@pytest.mark.parametrize("name", ["", "journal.jsonl", "trials.csv", "session.json"])
def test_folder_or_any_file_in_it_gives_the_tables_on_disk(folder, name):
    session = rig.load(str(folder / name))
    for table in ("trials", "events", "states"):
        pd.testing.assert_frame_equal(getattr(session, table), pd.read_csv(folder / f"{table}.csv"))


def test_damaged_lines_in_a_journal_are_noted(folder):
    lines = (folder / "journal.jsonl").read_bytes().splitlines(True)
    (folder / "journal.jsonl").write_bytes(b"".join([*lines[:20], b"\0\0\n", *lines[20:]]))
    assert rig.load(folder).notes == ("Damaged lines in the journal were left out: 1.",)


def test_trials_whose_start_records_are_damaged_lose_only_their_gaps(folder):
    whole, journal = rig.load(folder).trials, folder / "journal.jsonl"
    journal.write_bytes(journal.read_bytes().replace(b'"gap_ms"', b'"gap_mz"'))
    pd.testing.assert_frame_equal(rig.load(folder).trials, whole.assign(gap_ms=float("nan")))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda whole: whole.partition(b"\n")[2], "no header"),
        (lambda whole: random.Random(1).randbytes(5000), "no header"),
        (lambda whole: whole.replace(b'"format":1', b'"format":2', 1), "update Rig"),
    ],
)
def test_journal_beyond_repair_gets_one_line(folder, change, cause):
    (folder / "journal.jsonl").write_bytes(change((folder / "journal.jsonl").read_bytes()))
    assert cause in refusal(folder)


@pytest.mark.parametrize("suffix", [".mat", ".csv", ".nwb"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"choice,rewarded\nleft,1\n", "is not a session"),
        (random.Random(1).randbytes(5000), "is not a session"),
        (b"\x89HDF\r\n\x1a\n" + bytes(500), "is damaged"),
    ],
    ids=["empty", "table", "noise", "hdf5"],
)
def test_file_of_another_kind_gets_one_line(tmp_path, suffix, content, cause):
    (tmp_path / f"a{suffix}").write_bytes(content)
    assert cause in refusal(tmp_path / f"a{suffix}")


def test_what_is_not_there_or_not_nwb_gets_one_line(tmp_path):
    assert "no file or folder" in refusal(tmp_path / "gone.mat")
    assert "no journal.jsonl" in refusal(tmp_path)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = [1]
    assert "not NWB" in refusal(tmp_path / "a.h5")
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file.attrs["nwb_version"] = "2.4.0"
    assert "no table of trials" in refusal(tmp_path / "a.h5")


def test_nwb_file_with_a_blank_sector_in_its_text_gets_one_line(folder):
    command("export", folder, "--out", folder / "a.nwb", *DETAILS)
    whole = (folder / "a.nwb").read_bytes()
    at = whole.rindex(b"GCOL", 0, whole.index(b"hold_still\0")) + 16
    (folder / "a.nwb").write_bytes(whole[:at] + bytes(512) + whole[at + 512 :])
    assert "is damaged" in refusal(folder / "a.nwb")


@pytest.mark.filterwarnings("ignore")
def test_real_nwb_file_agrees_with_pynwb():
    from pynwb import NWBHDF5IO

    path = real("foraging_aind/703548_2024-03-01_08-51-32.nwb")
    session = rig.load(path)
    with NWBHDF5IO(path, "r") as io:
        file = io.read()
        trials, licks_s = (
            file.trials.to_dataframe(),
            file.acquisition["left_lick_time"].timestamps[:],
        )
    assert len(session.trials) == 555 and session.info["subject"] == "703548"
    assert list(session.trials.start_s) == pytest.approx(list(trials.start_time), abs=1e-6)
    assert list(session.trials.end_s) == pytest.approx(list(trials.stop_time), abs=1e-6)
    assert list(session.trials.animal_response) == list(trials.animal_response)
    licks = session.events[session.events.event == "left_lick_time"]
    assert list(licks.time_s) == pytest.approx(sorted(licks_s), abs=1e-6)
