"""Reading PyBpod's session files."""

import csv
import io

import pandas as pd
import pytest

import rig
from tests.formats.support import PYBPOD_TOP, pybpod_trial, real, refusal

VISITS = [("wait", 1.0), ("hold", 1.25), ("wait", 2.0), ("drink", 3.5)]
END = "INFO;2022-05-06 10:01:00.000001;;;SESSION-ENDED;2022-05-06 10:01:00.000001\n"


def text(live=True):
    first = pybpod_trial(2.0, VISITS, live=live, values={"side": "left", "paid": True})
    second = pybpod_trial(6.0, VISITS, live=live, values={"side": "right", "paid": False})
    return PYBPOD_TOP + first + second + END


def load(tmp_path, content, encoding="utf-8"):
    (tmp_path / "a.csv").write_bytes(content.encode(encoding))
    return rig.load(tmp_path / "a.csv")


@pytest.mark.parametrize("live", [True, False])
def test_whole_file_gives_each_event_and_visit_once_in_order(tmp_path, live):
    session = load(tmp_path, text(live))
    trials = session.trials[["trial", "start_s", "end_s", "side", "paid"]]
    assert trials.values.tolist() == [[1, 2, 5.5, "left", 1], [2, 6, 9.5, "right", 0]]
    assert list(session.events.time_s) == [3, 3.25, 4, 5.5, 7, 7.25, 8, 9.5]
    assert list(session.states.state) == ["wait", "hold", "wait", "drink"] * 2
    assert list(session.states.start_s) == [2, 3, 3.25, 4, 6, 7, 7.25, 8]
    assert (session.info["subject"], session.info["protocol"]) == ("m7", "two_ports")
    assert session.info["finished"] and not session.notes and "unused" in session.state_names


@pytest.mark.parametrize("live", [True, False])
def test_file_cut_anywhere_gives_only_what_is_true(tmp_path, live):
    whole = text(live)
    truth = load(tmp_path, whole)
    events, states = set(map(tuple, truth.events.values)), truth.states
    for size in range(whole.rindex("\nTRIAL;") - 5, len(whole), 11):
        cut = load(tmp_path, whole[:size])
        assert cut.trials.start_s.tolist() in ([2], [2, 6])
        assert set(map(tuple, cut.events.values)) <= events
        assert len(cut.states.merge(states, on=["trial", "state", "start_s"])) == len(cut.states)
        if len(cut.trials) == 2:  # so that a map cannot miss its outcome
            assert {"hold", "drink"} <= set(cut.states.state[cut.states.trial == 2])


def test_stopped_trial_keeps_its_events_on_the_computers_clock(tmp_path):
    stopped = pybpod_trial(6.0, VISITS).partition("INFO;")[0]
    session = load(tmp_path, PYBPOD_TOP + pybpod_trial(2.0, VISITS) + stopped + END)
    assert list(session.trials.trial) == [1]
    assert list(session.events.time_s[session.events.trial == 2]) == [7, 7.25, 8, 9.5]
    assert "trial 2" in session.notes[0] and "computer's clock" in session.notes[0]


def test_file_with_no_trial_times_is_placed_by_the_computers_clock(tmp_path):
    lines = [line for line in text().splitlines(True) if "TRIAL-BPOD-TIME" not in line]
    trials = load(tmp_path, "".join(lines)).trials
    assert list(trials.start_s) == pytest.approx([2, 6], abs=0.003)
    assert list(trials.end_s - trials.start_s) == pytest.approx([3.5, 3.5])


def through_a_spreadsheet(content):
    saved = io.StringIO()
    csv.writer(saved).writerows(csv.reader(io.StringIO(content), delimiter=";", quotechar="|"))
    return saved.getvalue()


PRINTED = "stdout;2022-05-06 10:00:09;;;|2 µL; next:\nTRIAL;x\n" + "x" * 200_000 + "|;\n"


@pytest.mark.parametrize(
    ("change", "encoding"),
    [
        (lambda t: t.replace("\n", "\r\n"), "utf-8-sig"),
        (lambda t: t.replace("\n", "\r\r\n"), "utf-8"),
        (lambda t: t.replace("END-TRIAL", PRINTED + "END-TRIAL"), "cp1252"),
        (lambda t: t[t.index("TYPE;") :], "utf-8"),
        (lambda t: t.replace(END, "\0" * 4096), "utf-8"),
        (lambda t: t.replace(".25;", ",25;"), "utf-8"),
        (through_a_spreadsheet, "utf-8"),
    ],
    ids=["windows", "doubled", "printed", "no preamble", "power cut", "commas", "spreadsheet"],
)
def test_file_as_really_saved_gives_the_same_tables(tmp_path, change, encoding):
    clean, changed = load(tmp_path, text()), load(tmp_path, change(text()), encoding)
    for name in ("trials", "events", "states"):
        pd.testing.assert_frame_equal(getattr(changed, name), getattr(clean, name))


def test_session_stopped_before_its_first_trial_is_empty(tmp_path):
    session = load(tmp_path, PYBPOD_TOP)
    assert len(session.trials) == len(session.events) == len(session.states) == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (text().replace(";1.25;;68", ";1.2x;;68"), "'1.2x' is not a time"),
        (text().replace("\nTRIAL;2022-05-06 10:00:05", "\nTR?AL;"), "a TRIAL line is missing"),
        (PYBPOD_TOP[:60], "cut off"),
    ],
    ids=["time", "line", "top"],
)
def test_damaged_file_gets_one_line(tmp_path, content, cause):
    (tmp_path / "a.csv").write_text(content, "utf-8")
    assert cause in refusal(tmp_path / "a.csv")


def test_real_file_agrees_with_pandas():
    path = real("pybpod_csv/20210219-155417.csv")
    rows = pd.read_csv(path, sep=";", skiprows=6, quotechar="|")
    rows.columns = ["type", "clock", "first", "last", "name", "more"]
    rows["trial"] = (rows.type == "TRIAL").cumsum()
    spans = rows[rows.name == "TRIAL-BPOD-TIME"].set_index("trial")
    for column in ("first", "last"):
        rows[column] += rows.trial.map(spans["first"])
    events = rows[rows.type == "EVENT"]
    states = rows[rows.type == "STATE"].dropna(subset="first").sort_values("first")
    session = rig.load(path)
    assert len(session.trials) == 6
    assert list(session.trials.start_s) == pytest.approx(list(spans["first"]), abs=1e-9)
    assert list(session.trials.end_s) == pytest.approx(list(spans["last"]), abs=1e-9)
    assert list(session.events.event) == list(events.more)
    assert list(session.events.time_s) == pytest.approx(list(events["first"]), abs=1e-9)
    assert list(session.states.state) == list(states.name)
    assert list(session.states.start_s) == pytest.approx(list(states["first"]), abs=1e-9)
    assert list(session.states.end_s) == pytest.approx(list(states["last"]), abs=1e-9)
