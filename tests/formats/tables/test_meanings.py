"""A plain table's units, signs, subjects, sessions and gaps: read rightly, or spoken of."""

import numpy as np
import pandas as pd
import pytest

from rig import analysis
from rig.errors import InputError
from rig.formats.tables.choices import Layout, read_choices


@pytest.fixture
def read(tmp_path):
    def read(text, codes=None, **columns):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return read_choices(tmp_path / "t.csv", Layout(columns, codes or {}))

    return read


def sizes(choices):
    return [len(session.chose) for session in choices.sessions]


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("RT (ms)", "500"),
        ("rt_ms", "500"),
        ("RTms", "500"),
        ("Reaction time [msec]", "500"),
        ("ResponseTime_us", "500000"),
        ("RT in seconds", "0.5"),
        ("RT (s)", "500 ms"),
    ],
)
def test_a_reaction_time_is_in_its_headings_unit(read, heading, cell, named):
    columns = {"reaction_s": heading} if named else {}
    found = read(f"choice,rewarded,{heading}\nL,1,{cell}\n", **columns)
    assert found.column("reaction_s").tolist() == [0.5] and not found.notes


def test_units_hold_in_differences_percentages_and_pandas_tables(read):
    text = "choice,rewarded,out (ms) raw,cue (s),p_left (%),a (cm),b (mm),size (mL)\n"
    text += "L,1,2500,2,40,3,10,0.002\n"
    found = read(
        text, reaction_s="out (ms) raw-cue (s)", stimulus="a (cm)-b (mm)", reward_size="size (mL)"
    )
    roles = ("reaction_s", "p_left", "stimulus", "reward_size")
    assert [found.column(role)[0] for role in roles] == pytest.approx([0.5, 0.4, 2, 2])
    table = pd.DataFrame({"choice": ["L"], "rewarded": [1], "RT (ms)": [500]})
    assert read_choices(table).column("reaction_s").tolist() == [0.5]


def test_a_unit_that_is_missing_or_wrong_is_spoken_of(read):
    text = "choice,rewarded,RT,wait (frames),p_left\nL,1,500,30,40\n"
    assert read(text, reaction_s="RT (ms)").column("reaction_s").tolist() == [0.5]
    notes = " ".join(read(text, reaction_s="RT").notes)
    assert "median reaction time is 500 s" in notes and "p_left is left out" in notes
    with pytest.raises(InputError, match="is in frames, but a time is needed"):
        read(text, reaction_s="wait (frames)")


RIGHTS = {-3: 20, -2: 18, -1: 15, 1: 5, 2: 2, 3: 0}
FALLING = "stimulus,choice,rewarded\n" + "".join(
    f"{level},{'R' if n < rights else 'L'},1\n"
    for level, rights in RIGHTS.items()
    for n in range(20)
)


@pytest.mark.parametrize("minus", ["-stimulus", "−Stimulus", " - stimulus"])
def test_a_falling_curve_is_the_mirror_of_its_negated_stimulus(read, minus):
    given = read(FALLING.replace("\n3,", "\n4,"))
    negated = read(FALLING.replace("\n3,", "\n4,"), stimulus=minus)
    falling, rising = analysis.psychometric(given), analysis.psychometric(negated)
    assert falling.sigma == pytest.approx(-1.5, abs=0.15) and falling.lapse_low < 0.01
    assert (falling.sigma, falling.bias) == pytest.approx((-rising.sigma, -rising.bias), abs=1e-3)
    low, high = falling.intervals["sigma"]
    assert low < falling.sigma < high <= 0 and falling.curve(np.array([-3.0]))[0] > 0.95
    assert "fall as the stimulus rises" in given.notes[0] and not negated.notes


@pytest.mark.parametrize("given", ["~stimulus", "|stimulus|", "--stimulus", "stimulus*2"])
def test_an_operator_that_is_not_known_is_not_passed_over(read, given):
    with pytest.raises(InputError, match="no column"):
        read(FALLING, stimulus=given)


@pytest.mark.parametrize("heading", ["subjID", "Participant", "animal name", "Mouse No."])
def test_usual_headings_tell_subjects_apart(read, heading):
    found = read(f"{heading},choice,reward\n1,L,0\n2,R,1\n3,L,1\n")
    assert list(found.by_subject()) == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        (["2026-12-01", "2026-12-01", "2026-12-02", "2026-12-03"], [2, 1, 1]),
        (["2026-12-21", "21/12/2026", "", "22 Dec 2026"], [3, 1]),
        (
            ["2026-12-01 23:59", "2026-12-02 00:00", "2026-12-02 09:00", "2026-12-03 09:00"],
            [2, 1, 1],
        ),
    ],
)
def test_days_tell_sessions_apart_however_short(read, days, expected):
    found = read("date,choice,rewarded\n" + "".join(f"{day},L,1\n" for day in days))
    assert sizes(found) == expected and "'date'" in found.notes[-1]


def test_sessions_that_are_numbered_anew_each_day_stay_apart(read):
    text = "day,run,session,choice,rewarded\n1,a,1,L,1\n1,b,1,R,1\n2,a,1,L,1\n"
    assert sizes(read(text)) == [2, 1] and sizes(read(text, session="day+run")) == [1, 1, 1]


def test_times_put_the_newest_first_in_order(read):
    rows = "2026-12-01 10:01,R,1\n2026-12-01 10:00,R,0\n2026-12-01 10:00,L,0\n"
    found = read("date,choice,rewarded\n" + rows)
    assert (found.choice.tolist(), found.rewarded.tolist()) == ([0, 1, 1], [0, 0, 1])


def test_columns_and_lines_that_are_not_read_are_named(read):
    total, columns = read("who,choice,rewarded,\na,L,1,x\nb,R,1,\nTotal,,2,\n").notes
    assert "t.csv:4: this line is taken for a total" in total
    assert "not used: who, column 4, which has no heading." in columns


def test_the_way_on_from_a_missing_reward_is_in_the_message(read):
    text = "trial,choice,rewarded\n1,L,1\n2,,\n3,L,\n4,R,0\n"
    with pytest.raises(InputError, match=r"csv:4: .*--code skip=blank.*--code unrewarded=blank"):
        read(text)
    skipped = read(text, {"skip": "blank"})
    assert sizes(skipped) == [3] and skipped.rewarded.tolist() == [1, 0]
    assert skipped.notes == ("Skipped 1 row, as asked.",)
    assert read(text, {"unrewarded": "blank"}).rewarded.tolist() == [1, 0, 0]


def test_an_odd_value_or_a_missing_stimulus_can_be_skipped(read):
    text = "stimulus,choice,rewarded\n1,0,1\n,1,1\n2,abort,0\n3,1,?\n4,1,0\n"
    with pytest.raises(InputError, match="--code skip=VALUE"):
        read(text)
    assert "stimulus is missing in 1 trial" in read(text, {"skip": ["abort", "?"]}).notes[1]
    assert read(text, {"skip": ["abort", "?", "blank"]}).column("stimulus").tolist() == [1, 4]


def test_a_workbook_can_have_a_tab_for_each_subject(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for name, side in (("M1", "L"), ("M2", "R")):
            table = pd.DataFrame({"choice": [side], "rewarded": [True], "RT (ms)": [400]})
            table.to_excel(book, sheet_name=name, index=False)
    with pytest.raises(InputError, match="--column subject=tab"):
        read_choices(tmp_path / "a.xlsx")
    found = read_choices(tmp_path / "a.xlsx", Layout({"subject": "tab"}))
    assert list(found.by_subject()) == ["M1", "M2"] and found.choice.tolist() == [0, 1]
    assert found.column("reaction_s").tolist() == [0.4, 0.4]


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.pqt", b"PAR1\0", "a Parquet table"),
        ("_ibl_trials.choice.npy", b"\x93NUMPY\0", "a NumPy array"),
        (
            "!2024-01-02",
            b"Start Date: 01/02/24\r\nEnd Date: 01/02/24\r\nSubject: 3\r\n",
            "a MED-PC",
        ),
    ],
)
def test_another_format_is_named_as_unsupported(tmp_path, name, content, kind):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=rf"\({kind}.*\) is unsupported"):
        read_choices(tmp_path / name)


@pytest.mark.parametrize("columns", [{}, {"reaction_s": "RT"}])
def test_a_row_of_units_and_remarks_below_are_no_trials(read, columns):
    found = read("mouse,choice,rewarded,RT\n,,,(ms)\nM1,L,1,500\nM1,,,\nchecked by AB\n", **columns)
    assert sizes(found) == [2] and found.column("reaction_s").tolist() == [0.5]
    (note,) = found.notes
    assert "t.csv:5: this line is taken for a total or a remark" in note


def test_a_spreadsheets_counts_of_days_are_times_and_a_bad_time_is_refused(read):
    assert sizes(read("date,choice,rewarded\n46085.41,L,1\n46085.411,L,1\n46086.4,L,1\n")) == [2, 1]
    with pytest.raises(InputError, match=r"t\.csv:3: 'date' tells the sessions apart"):
        read("date,choice,rewarded\n2026-03-04 10:00,L,1\nlater,L,1\n")
