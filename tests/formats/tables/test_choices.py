import os
import shutil

import numpy as np
import pandas as pd
import pytest

from rig import analysis
from rig.errors import InputError
from rig.formats.tables.choices import Layout, read_choices
from tests.analysis.commands import simulate_session

TRUTH = analysis.simulate(task=analysis.ForagingTask(blocks=2))


def write(tmp_path, text, name="table.csv"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path / name


@pytest.mark.parametrize(
    ("header", "sides", "paid", "separator", "no_choice"),
    [
        ("choice,rewarded", ("left", "right"), "01", ",", None),
        ("choice,rewarded", "LR", ("FALSE", "TRUE"), ",", ","),
        ("choice,rewarded", "01", "01", ",", ",0"),
        ("Choice ; REWARDED", ("Left", " RIGHT"), ("no", "Yes"), ";", "none;"),
        ("My mouse\n\nchoice;reward", ("0,0", "1,0"), ("0,0", "1,0"), ";", "NA;NA"),
        ("choice\trewarded", ("0.0", "1.0"), "01", "\t", "No response\t1"),
    ],
)
def test_a_table_gives_the_same_fit_however_it_is_coded(
    tmp_path, header, sides, paid, separator, no_choice
):
    lines = [header]
    for index, (choice, reward) in enumerate(zip(TRUTH.choice, TRUTH.rewarded, strict=True)):
        lines += [no_choice] * bool(no_choice and index % 7 == 0)
        lines.append(f"{sides[choice]}{separator}{paid[reward]}")
    path = write(tmp_path, "\n".join(lines))
    assert analysis.fit(path).parameters == analysis.fit(TRUTH).parameters


@pytest.mark.parametrize(
    "values", [["1", "2"], ["0", "1", "2"], ["-1", "1"], ["-1", "0", "1"], ["0", "L", "R"], ["A"]]
)
def test_an_ambiguous_coding_is_refused_with_the_values_found(tmp_path, values):
    path = write(tmp_path, "choice,rewarded\n" + "".join(f"{value},0\n" for value in values))
    with pytest.raises(InputError, match=f"found {', '.join(map(repr, values))}.*--code"):
        read_choices(path)


@pytest.mark.parametrize(
    ("values", "codes", "expected"),
    [
        ("1 2 0", {"left": 1, "right": 2, "none": 0}, [0, 1, -1]),
        ("0 1 2", {"none": 2}, [0, 1, -1]),
        ("0 1", {"left": 1, "right": 0}, [1, 0]),
        ("- + NA", {"left": "-", "right": "+"}, [0, 1, -1]),
        ("a b c", {"left": ["A", "B"], "right": "c"}, [0, 0, 1]),
    ],
)
def test_named_codes_settle_it(tmp_path, values, codes, expected):
    path = write(tmp_path, "choice,rewarded\n" + "".join(f"{one},0\n" for one in values.split()))
    (session,) = read_choices(path, Layout(codes=codes)).sessions
    assert session.trials["choice"].tolist() == expected


@pytest.mark.parametrize(
    ("text", "codes", "message"),
    [
        ("choice,rewarded\n1,0\n0,0\n", {"left": 1, "right": 2}, "csv:3: cannot tell"),
        ("choice,rewarded\nL,0\nR,2.5\n", {}, "values of rewarded mean; found '0', '2.5'"),
        ("choice,rewarded\nL,0\nR,\n", {}, "csv:3: this trial has a choice but no 'rewarded'"),
        ("choice,rewarded\n", {}, "has no trials"),
        ("choice rewarded\nL 0\n", {}, "csv:1: only spaces part the columns"),
        ("trial,choice,rewarded\n1,L,0\n2,R,0\n2,R,0\n", {}, "csv:4: trial 2 comes twice"),
        ("trial,choice,rewarded\n" + "3,L,0\n1,L,0\n2,R,0\n" * 4, {}, "csv:3: .*out of order"),
        ("side,rewarded\nL,0\n", {}, "no column 'choice' among side, rewarded.*--column"),
        ("choice,rewarded\n1,0\n", {"left": 1, "right": 1}, "two meanings"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, text, codes, message):
    with pytest.raises(InputError, match=message):
        read_choices(write(tmp_path, text), Layout(codes=codes))


def test_two_columns_can_fill_one_role(tmp_path):
    path = write(tmp_path, "choice,paid-l,paid-r,a,b\nL,1,0,3,1\nR,0,0,1,2\nR,False,TRUE,0,0\n")
    found = read_choices(path, Layout({"rewarded": "paid-l+paid-r", "stimulus": "a-b"}))
    assert (found.rewarded.tolist(), found.column("stimulus").tolist()) == ([1, 0, 1], [2, -1, 0])


def sessions_of(text, tmp_path):
    found = read_choices(write(tmp_path, text))
    return [(one.subject, one.name, one.trials["choice"].tolist()) for one in found.sessions]


def test_rows_group_by_subject_and_session_and_a_name_carries_down(tmp_path):
    text = "subject,session,choice,rewarded\nm1,1,L,0\n,,R,0\nm2,1,R,0\nM1 ,1.,L,0\n,2,R,0\n"
    expected = [("m1", "1", [0, 1, 0]), ("m1", "2", [1]), ("m2", "1", [1])]
    assert sessions_of(text, tmp_path) == expected


def test_trial_numbers_restore_the_order_and_split_joined_sessions(tmp_path):
    header = "trial,choice,rewarded\n"
    assert sessions_of(header + "2,R,0\n10,R,0\n1,L,0\n", tmp_path)[0][2] == [0, 1, 1]
    joined = sessions_of(header + "1,L,0\n2,R,0\n1,R,0\n", tmp_path)
    assert [choices for _, _, choices in joined] == [[0, 1], [1]]


TWO_DAYS = pd.DataFrame(
    {
        "session": [1] * 30 + [2] * 30,
        "trial": [*range(1, 31)] * 2,
        "choice": TRUTH.choice[:60],
        "rewarded": TRUTH.rewarded[:60],
    }
)


@pytest.mark.parametrize(
    "table",
    [
        TWO_DAYS.drop(columns="session")[::-1],
        TWO_DAYS.rename(columns={"session": "Date"}).drop(columns="trial"),
        TWO_DAYS.rename(columns={"session": "Day"}).sort_values("trial", kind="stable"),
        TWO_DAYS.rename(columns={"session": "Mouse ID"}).drop(columns="trial"),
        TWO_DAYS.rename(columns={"trial": "Trial Number"}).sort_values(["session", "choice"]),
        TWO_DAYS.assign(session=["1", "1.0"] * 15 + ["2"] * 30),
        TWO_DAYS.drop(columns="session").assign(date=[f"1 May 10:{n:02}" for n in range(60)]),
        pd.concat([TWO_DAYS[:1].assign(choice=None), TWO_DAYS]),
    ],
    ids=["newest first", "dates", "by trial", "mice", "by choice", "1.0", "times", "run again"],
)
def test_two_sessions_stay_apart_and_in_order_however_they_are_saved(tmp_path, table):
    found = read_choices(write(tmp_path, table.to_csv(index=False)))
    assert found.starts.tolist() == [0, 30, 60]
    assert found.choice.tolist() == TWO_DAYS["choice"].tolist()


def test_a_pandas_table_reads_like_its_file(tmp_path):
    table = pd.DataFrame({"Choice": ["L", None, "r"], "rewarded": [True, pd.NA, False]})
    table.to_csv(tmp_path / "t.csv", index=False)
    for found in (read_choices(table), read_choices(tmp_path)):
        assert (found.choice.tolist(), found.rewarded.tolist()) == ([0, 1], [1, 0])


def test_simulated_choices_stay_marked_through_a_table():
    assert read_choices(TRUTH.table()).simulated


@pytest.fixture
def session(tmp_path):
    (tmp_path / "cohort" / "m1").mkdir(parents=True)
    return simulate_session("vi", tmp_path / "cohort" / "m1" / "day1", 40)


def test_sessions_are_found_at_any_depth_and_count_once(session, tmp_path):
    simulate_session("free_water", tmp_path / "cohort" / "other", 5)
    found = read_choices([tmp_path, session, session / "trials.csv"])
    assert [(one.protocol, len(one.chose)) for one in found.sessions] == [
        ("vi", 40),
        ("free_water", 5),
    ]
    assert (len(found), found.simulated) == (40, True)
    with pytest.raises(InputError, match="did you mean 'vi'"):
        read_choices(tmp_path, protocol="VI")


@pytest.mark.parametrize("damage", ["cut off", "edited", "stale"])
def test_the_journal_is_read_when_the_tables_cannot_be_trusted(session, tmp_path, damage):
    (before,) = read_choices(session).sessions
    copy = shutil.copytree(session, tmp_path / "copy")
    table, ended = copy / "trials.csv", (copy / "session.json").stat().st_mtime
    table.write_text(table.read_text("utf-8").replace(",left,", ",right,"), encoding="utf-8")
    os.utime(table, (ended + (60 if damage == "edited" else -60),) * 2)
    if damage == "cut off":
        table.unlink()
        (copy / "session.json").unlink()
    (after,) = read_choices(copy).sessions
    assert after.trials.keys() == before.trials.keys()
    for name, values in before.trials.items():
        np.testing.assert_array_equal(after.trials[name], values)
