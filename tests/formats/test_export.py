"""Exports, read back by Rig and by programs that share no code with it."""

import subprocess
import sys
import zlib
from datetime import date

import numpy as np
import pandas as pd
import pynwb
import pytest
import scipy.io
from nwbinspector import Importance, inspect_nwbfile, load_config

import rig
from rig import shipped
from rig.boards.profiles import BOARDS
from rig.errors import InputError
from rig.formats.mat_export import export_mat, field_names
from rig.formats.nwb_export import export_nwb
from rig.formats.subject import SubjectDetails
from rig.journal.header import LabNotes, Notes
from rig.journal.records import EditRecord, Record
from rig.lab.lab import Lab
from rig.lab.records import subjects, weights
from rig.sim.faults import Faults
from tests.formats.support import (
    DETAILS,
    PYBPOD_TOP,
    bpod_trial,
    command,
    octave,
    pybpod_trial,
    save_mat,
    session_data,
    sync_box,
)
from tests.session.running import Run

MOUSE = SubjectDetails(species="mouse", sex="F", age="12 weeks")
PROTOCOLS = sorted(path.stem for path in shipped.PROTOCOLS.glob("*.yaml"))


@pytest.fixture(scope="module")
def eventful(tmp_path_factory):
    """With sync pulses, a free drop, a pause, an edit, a break, and a last trial undecided."""
    folder = tmp_path_factory.mktemp("eventful")
    run = Run(folder / "s", box=sync_box(folder), faults=Faults())
    run.tell(5, "drop", port="left").tell(9, "note", text="Käfig 3 {ok}")
    run.tell(12, "pause").tell(20, "continue").tell(30, "set", changes={"reward": "3 uL"})
    run.at(45, lambda: run.link.unplug(2)).tell(70, "pause").tell(80, "stop").go()
    session = rig.load(run.folder)
    assert set(session.states.trial) > set(session.trials.trial) and session.clock_breaks_s
    return session


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return Run(tmp_path_factory.mktemp("plain"), settings={"stop.trials": "20"}).go().folder


def assert_fit_for_dandi(path):
    assert pynwb.validate(path=str(path)) == []
    threshold = Importance.BEST_PRACTICE_VIOLATION
    found = inspect_nwbfile(
        path, skip_validate=True, config=load_config("dandi"), importance_threshold=threshold
    )
    assert list(found) == []


def assert_same_times(back, session, names=None):
    pd.testing.assert_frame_equal(back.states, session.states, check_exact=True)
    pd.testing.assert_frame_equal(back.trials, session.trials, check_exact=True, check_dtype=False)
    events = session.events.assign(event=session.events.event.replace(names or {}))
    kept = back.events[~back.events.event.str.match("Tup|Condition|SoftCode")]
    assert sorted(map(tuple, kept.values)) == sorted(map(tuple, events.values))


@pytest.mark.slow
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_shipped_protocol_exports_validly_and_comes_back(tmp_path, protocol):
    command("simulate", protocol, "--trials", 12, "--seed", 1, "--out", tmp_path / "s")
    session = rig.load(tmp_path / "s")
    command("export", session.path, "--to", "nwb", "--out", tmp_path / "s.nwb", *DETAILS)
    command("export", session.path, "--to", "mat", "--out", tmp_path / "s.mat")
    assert_fit_for_dandi(tmp_path / "s.nwb")
    assert_same_times(rig.load(tmp_path / "s.nwb"), session)
    assert_same_times(rig.load(tmp_path / "s.mat"), session, session.connection.events)


@pytest.mark.slow
def test_nwb_holds_the_whole_of_an_eventful_session_in_core_types(tmp_path, eventful):
    export_nwb(eventful, tmp_path / "s.nwb", MOUSE, experimenters=["Doe, J"])
    assert_fit_for_dandi(tmp_path / "s.nwb")
    back = rig.load(tmp_path / "s.nwb")
    assert_same_times(back, eventful)
    pd.testing.assert_frame_equal(back.water, eventful.water)
    with pynwb.NWBHDF5IO(tmp_path / "s.nwb", "r") as io:
        file = io.read()
        assert {each.namespace for each in file.objects.values()} <= {"core", "hdmf-common"}
        assert (shipped.PROTOCOLS / "vi.yaml").read_text("utf-8") in file.protocol
        assert str(shipped.PROTOCOLS) not in file.protocol + file.notes
        for described in (file.session_description, file.devices["state_machine"].description):
            assert described.startswith("SIMULATED")
        assert (file.subject.species, file.subject.age) == ("Mus musculus", "P12W")
        assert file.trials["hold_s"].description.endswith("uniform(hold_min, hold_max). In s.")
        assert "left in state chose_left" in file.trials["choice"].description
        assert file.trials["p_left"].description == "Set for each block, from pairs."
        assert sum(file.events["rewards"]["volume_ul"][:]) == eventful.info["water_ul"]
        done = file.events["interventions"].to_dataframe()
        assert list(done.kind) == ["note", "pause", "continue", "edit", "pause"]
        assert done.annotation[0] == "Käfig 3 {ok}"
        (lost,) = file.invalid_times.to_dataframe().itertuples()
        assert lost.start_time <= 45 and 47 <= lost.stop_time <= eventful.clock_breaks_s[0] + 0.01


@pytest.mark.parametrize("last", [b'"type":"connected"', b'"state":"choose"', b'"type":"outcome"'])
def test_session_cut_off_early_still_exports_validly(tmp_path, plain, last):
    whole = (plain / "journal.jsonl").read_bytes()
    (tmp_path / "journal.jsonl").write_bytes(whole[: whole.index(b"\n", whole.index(last)) + 9])
    session = rig.load(tmp_path)
    export_nwb(session, tmp_path / "s.nwb", MOUSE)
    export_mat(session, tmp_path / "s.mat")
    assert_fit_for_dandi(tmp_path / "s.nwb")
    for name in ("s.nwb", "s.mat"):
        back = rig.load(tmp_path / name)
        assert back.states.values.tolist() == session.states.values.tolist()
        assert len(back.trials) == len(session.trials)


def test_mat_keeps_undecided_trials_apart_and_gives_each_trial_its_settings(tmp_path, eventful):
    export_mat(eventful, tmp_path / "s.mat")
    back = rig.load(tmp_path / "s.mat")
    assert_same_times(back, eventful, eventful.connection.events)
    assert (back.info["id"], back.info["quality"]) == (
        eventful.info["id"],
        eventful.info["quality"],
    )
    data = scipy.io.loadmat(tmp_path / "s.mat", simplify_cells=True)["SessionData"]
    assert data["nTrials"] == len(data["RawEvents"]["Trial"]) == len(eventful.trials)
    assert data["Info"]["Simulated"] == 1 and "EMULATOR" in data["Info"]["StateMachineVersion"]
    edited = next(record.trial for record in eventful.log if isinstance(record, EditRecord))
    rewards = [settings["GUI"]["reward"] for settings in data["TrialSettings"]]
    assert rewards == [3 if trial >= edited else 2 for trial in eventful.trials.trial]


def test_octave_indexes_the_export_as_a_bpod_user_would(tmp_path, plain):
    command("export", plain, "--out", tmp_path / "s.mat")
    script = r"""
        load s.mat; S = SessionData; raw = S.RawData;
        assert(iscell(S.RawEvents.Trial) && isequal(size(S.TrialStartTimestamp), [1 S.nTrials]));
        assert(~isempty(strfind(S.Info.ProtocolText, 'López-Yépez')));
        assert(strcmp(datestr(S.Info.SessionStartTime_MATLAB, 1), S.Info.SessionDate));
        for n = 1:S.nTrials
            T = S.RawEvents.Trial{n};
            visited = raw.OriginalStateNamesByNumber{n}(raw.OriginalStateData{n});
            assert(numel(raw.OriginalStateTimestamps{n}) == numel(visited) + 1);
            assert(sum(strcmp(visited, 'wait')) == size(T.States.wait, 1));
            tup = raw.OriginalEventTimestamps{n}(raw.OriginalEventData{n} == TUP);
            assert(isequal(tup, T.Events.Tup));
            left = ~isnan(T.States.chose_left(1));
            assert(left == strcmp(S.choice{n}, 'left'));
            printf('%d %.4f %d %g\n', left, S.TrialStartTimestamp(n) + T.States.choose(end, 2), ...
                   isfield(T.Events, 'Port1In'), S.TrialSettings(n).GUI.reward * S.rewarded(n));
        end""".replace("TUP", str(BOARDS["r2.5-v23"].tup + 1))
    (tmp_path / "analyse.m").write_text(script, "utf-8")
    ran = subprocess.run([octave(), "analyse.m"], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    left, chosen_s, poked, water_ul = np.loadtxt(ran.stdout.splitlines()).T
    session = rig.load(plain)
    assert list(left) == list(session.trials.choice == "left")
    assert list(chosen_s) == list(session.states.end_s[session.states.state == "choose"])
    assert all(poked >= left) and list(water_ul) == list(session.trials.water_ul)


def test_names_become_different_valid_matlab_names():
    names = ["drop/left", "drop_left", "2nd", "größe", "a" * 70, "a" * 71, "Info"]
    spelt = field_names(names, ["Info"])
    assert spelt["drop_left"] == "drop_left" and len({*spelt.values(), "Info"}) == 8
    assert all(s.isascii() and s.isidentifier() and len(s) <= 63 for s in spelt.values())


def test_other_programs_files_export_once_their_details_are_given(tmp_path):
    trials = [bpod_trial({"Wait": [[0, 1]], "End": [[1, 1]]}, {"Port1In": [1]})] * 2
    old = save_mat(tmp_path / "old.mat", session_data(trials, [2, 4], name=np.array([[7.0, 8]])))
    with pytest.raises(InputError, match=r"--subject.*--started.*--timezone"):
        command("export", old, "--out", tmp_path / "old.nwb", *DETAILS)
    when = ["--started", "2016-05-19 09:30", "--timezone", "Europe/Berlin", "--subject", "M1"]
    command("export", old, "--out", tmp_path / "old.nwb", *DETAILS, *when)
    assert_fit_for_dandi(tmp_path / "old.nwb")
    back = rig.load(tmp_path / "old.nwb")
    assert back.info["started"] == "2016-05-19T09:30:00+02:00"
    assert back.states.equals(rig.load(old).states) and list(back.trials.name_value) == [7, 8]

    (tmp_path / "py.csv").write_text(PYBPOD_TOP + pybpod_trial(1, [("a b", 2), ("c", 3)]), "utf-8")
    command("export", tmp_path / "py.csv", "--out", tmp_path / "py.mat")
    assert_same_times(rig.load(tmp_path / "py.mat"), rig.load(tmp_path / "py.csv"))


def test_missing_details_are_asked_for_by_name(tmp_path, plain):
    with pytest.raises(InputError, match=r"--species.*--sex.*--age.*--born"):
        command("export", plain, "--to", "nwb", "--out", tmp_path / "s.nwb")
    with pytest.raises(InputError, match=r"on record: sex \(--sex F, M or unknown\)$"):
        command("export", plain, "--out", tmp_path / "s.nwb", "--species", "rat", "--age", "P9W")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("given", "key", "spelt"),
    [
        ({"species": "Rat"}, "species", "Rattus norvegicus"),
        ({"species": "mus musculus"}, "species", "Mus musculus"),
        ({"sex": "Unknown"}, "sex", "U"),
        ({"age": "3 months"}, "age", "P3M"),
        ({"age": "p8w/p12w"}, "age", "P8W/P12W"),
        ({"born": date(2024, 1, 1)}, "age", "P31D"),
        ({"weight_g": 24.5}, "weight", "24.5 g"),
    ],
)
def test_details_get_nwbs_spelling(given, key, spelt):
    assert SubjectDetails("m1", **given).over(MOUSE).for_nwb(date(2024, 2, 1))[key] == spelt


@pytest.mark.parametrize(
    "given",
    [{"species": "C57"}, {"sex": "x"}, {"age": "12"}, {"born": date(2025, 1, 1)}, {"id": "a/b"}],
)
def test_unclear_details_are_refused(given):
    with pytest.raises(InputError, match=str(*given.values())):
        SubjectDetails(**{"id": "m1", **given}).over(MOUSE).for_nwb(date(2024, 2, 1))


def test_details_come_from_the_labs_records_unless_given(tmp_path):
    lab = Lab.at()
    born = date(2020, 1, 1)
    subjects.add(lab, subjects.Subject("v1", "mouse", "male", born, "B6", 25.0, virtual=True))
    subjects.add(lab, subjects.Subject("m1", "mouse", "male", born))
    weights.weigh(lab, "v1", 24.0)
    for name in ("v1", "m1"):
        Run(tmp_path / name, settings={"stop.trials": "2"}, subject=name).go()
    command("export", tmp_path / "v1", "--out", tmp_path / "v1.nwb", "--sex", "F")
    with pynwb.NWBHDF5IO(tmp_path / "v1.nwb", "r") as io:
        who = io.read().subject
        assert (who.subject_id, who.sex, who.strain, who.weight) == ("v1", "F", "B6", "24 g")
        assert who.date_of_birth.date() == born
    with pytest.raises(InputError, match="--species"):  # a real mouse lends a simulation nothing
        command("export", tmp_path / "m1", "--out", tmp_path / "m1.nwb")


def test_journal_gives_the_details_away_from_the_lab_and_keeps_its_affairs_private(tmp_path):
    record = subjects.Subject("v2", "rat", "female", date(2020, 1, 1), virtual=True).note()
    notes = Notes(lab=LabNotes("/home/private/Rig", "private", None, record))
    Run(tmp_path / "s", subject="v2", notes=notes).tell(5, "stop", by="private").go()
    for name in ("s.nwb", "s.mat"):
        command("export", tmp_path / "s", "--out", tmp_path / name)
        assert "private" not in str(rig.load(tmp_path / name).info)
    written = (tmp_path / "s.nwb").read_bytes()
    assert b"Rattus norvegicus" in written and b"private" not in written


def test_page_on_the_data_format_has_every_record_field_and_column(eventful):
    page = (shipped.ROOT / "docs" / "data.md").read_text("utf-8")
    names = set(eventful.info)
    for kind in Record.__subclasses__():
        names |= {kind.__struct_config__.tag, *kind.__struct_fields__} - {"damaged"}
    names |= {*eventful.trials, *eventful.events, *eventful.states, *eventful.water}
    assert [name for name in sorted(names) if f"`{name}`" not in page] == []


@pytest.mark.parametrize("name", ["s.nwb", "s.mat"])
def test_export_never_overwrites(tmp_path, plain, name):
    (tmp_path / name).write_bytes(b"months of work")
    with pytest.raises(InputError, match="already exists"):
        command("export", plain, "--out", tmp_path / name, *DETAILS)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"months of work"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files")
@pytest.mark.parametrize("name", ["s.nwb", "s.mat"])
def test_full_disk_gets_one_line_and_leaves_no_file(tmp_path, plain, name):
    limited = (
        "import resource, sys; sys.dont_write_bytecode = True; from rig.cli import main; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)); main()"
    )
    arguments = ["export", plain, "--out", tmp_path / name, *DETAILS]
    ran = subprocess.run(
        [sys.executable, "-c", limited, *arguments], capture_output=True, text=True
    )
    assert ran.returncode == 1 and ran.stderr.count("\n") == 1 and name in ran.stderr
    assert not list(tmp_path.iterdir())


def test_a_session_that_is_read_and_written_in_pieces_gives_the_same_file(tmp_path, monkeypatch):
    folder = Run(tmp_path / "s", settings={"stop.trials": "20"}).go().folder
    command("export", folder, "--out", tmp_path / "whole.mat")
    monkeypatch.setattr("rig.formats.matlab.writing._PIECE_BYTES", 300)
    monkeypatch.setattr("rig.formats.readers.journal._BATCH_ROWS", 7)
    command("export", folder, "--out", tmp_path / "pieces.mat")
    whole, pieces = ((tmp_path / name).read_bytes()[136:] for name in ("whole.mat", "pieces.mat"))
    assert whole != pieces and zlib.decompress(whole) == zlib.decompress(pieces)
