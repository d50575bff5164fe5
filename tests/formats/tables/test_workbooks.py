from datetime import date, datetime, time, timedelta

import pytest
from openpyxl import Workbook

from rig.errors import InputError
from rig.formats.sync.pulses import read_pulses
from rig.formats.tables.cells import read_time, time_in
from rig.formats.tables.sheets import SheetLimits, read_sheet

MICE = [["Mouse", "Weight (g)"], [12, 24.5]]


def workbook(tmp_path, change=None, **tabs):
    book = Workbook()
    book.remove(book.active)
    for name, rows in tabs.items():
        tab = book.create_sheet(name)
        for row in rows:
            tab.append(row)
    if change:
        change(book)
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def test_a_workbook_reads_as_its_csv_file_would(tmp_path):
    rows = [["Weights"], [], ["Mouse", "Date", "Weight (g)"], [12, date(2024, 2, 1), 0.1 + 24.2]]
    rows += [[], ["m2", datetime(2024, 2, 3, 17, 30), "22,5"], ["Total", None, 46.8]]
    sheet = read_sheet(workbook(tmp_path, About=[["Kept by AB"]], Data=rows), ["mouse"])
    assert sheet.texts("mouse") == ["12", "m2"]
    assert sheet.dates("date") == [date(2024, 2, 1), date(2024, 2, 3)]
    assert sheet.quantities("weight", unit="g") == [24.3, 22.5]
    assert sheet.where(1).endswith("book.xlsx [Data]:6")


def test_two_tabs_that_both_fit_are_never_chosen_between(tmp_path):
    path = workbook(tmp_path, A=MICE, B=[MICE[0], ["m2", 20]])
    with pytest.raises(InputError, match="each of the tabs A, B"):
        read_sheet(path, ["mouse"])
    assert read_sheet(path, ["mouse"], tab="b").texts("mouse") == ["m2"]
    with pytest.raises(InputError, match="no tab 'C'"):
        read_sheet(path, ["mouse"], tab="C")


def test_a_merged_cell_is_in_each_of_its_rows(tmp_path):
    rows = [["Cage", "Mouse"], ["C1", "a"], [None, "b"], [None, "c"]]
    path = workbook(tmp_path, lambda book: book["A"].merge_cells("A2:A3"), A=rows)
    assert read_sheet(path, ["mouse"]).texts("cage") == ["C1", "C1", ""]


def test_a_failed_formula_is_not_an_empty_cell(tmp_path):
    sheet = read_sheet(workbook(tmp_path, A=[MICE[0], ["a", "#DIV/0!"]]), ["mouse"])
    with pytest.raises(InputError, match=r"\[A\]:2: Weight \(g\): '#DIV/0!' is not a number"):
        sheet.quantities("weight", unit="g")


def test_a_damaged_or_swollen_workbook_is_refused(tmp_path):
    path = workbook(tmp_path, A=MICE + [["m" * 50, 1]] * 3000)
    with pytest.raises(InputError, match="unpacks to more than"):
        read_sheet(path, ["mouse"], limits=SheetLimits(path.stat().st_size // 8 * 8 + 8, 10**6))
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match="is damaged, or is not a workbook"):
        read_sheet(path, ["mouse"])


def test_pulse_times_come_from_a_workbook(tmp_path):
    assert list(read_pulses(workbook(tmp_path, A=[["time_ms"], [500], [1500]]))) == [0.5, 1.5]


@pytest.mark.parametrize(
    ("heading", "cell", "unit", "value"),
    [
        ("RT (ms)", "400", "s", 0.4),
        ("rt_ms", "400", "s", 0.4),
        ("RT [µs]", "400", "s", 0.0004),
        ("RT (ms)", "2 s", "s", 2),
        ("RT", "400", "s", 400),
        ("WeightKg", "0.3", "g", 300),
        ("weight in kilograms", "0.3", "g", 300),
        ("Weight/mg", "24500", "g", 24.5),
        ("Water (mL)", "1.2", "ul", 1200),
        ("% weight", "88", "g", None),
        ("Weight (%)", "88", "g", None),
    ],
)
def test_a_headings_unit_is_part_of_its_meaning(heading, cell, unit, value, tmp_path):
    (tmp_path / "a.csv").write_text(f"id,{heading}\na,{cell}\n", encoding="utf-8")
    sheet = read_sheet(tmp_path / "a.csv", ["id"])
    assert sheet.quantities("rt", "weight", "water", unit=unit) == [value]


def test_a_column_named_outright_is_converted_or_refused(tmp_path):
    (tmp_path / "a.csv").write_text("id,Lag (ms),Correct %\na,400,85\n")
    sheet = read_sheet(tmp_path / "a.csv", ["id"])
    assert sheet.quantities("Lag (ms)", unit="s") == [0.4]
    assert sheet.quantities("Correct %", unit="") == [0.85]
    with pytest.raises(InputError, match="holds a time, but a weight is needed"):
        sheet.quantities("Lag (ms)", unit="g")


@pytest.mark.parametrize("text", ["17:30", "17.30", "17h30", "1730", "5:30 PM", "17:30:00"])
def test_times_of_day(text):
    assert read_time(text) == time(17, 30)


def test_a_date_may_have_a_time():
    assert time_in("15.03.2024") is None
    assert time_in("15/03/2024 5pm") == time(17)
    assert time_in("2024-03-15T17:00+01:00").utcoffset() == timedelta(hours=1)
    with pytest.raises(InputError, match="not a time of day"):
        read_time("morning")
