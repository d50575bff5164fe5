import subprocess
import sys
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rig.errors import InputError
from rig.files import sheet_text
from rig.formats.tables import sheets
from rig.formats.tables.sheets import read_date, read_number, read_sheet

CLEAN = "subject,weight_g,date\nm1,24.5,2024-03-15\nm2,22,2024-03-04\n"


def sheet_of(tmp_path, text, needs=("subject", "weight_g"), encoding="utf-8"):
    path = tmp_path / "sheet.csv"
    path.write_bytes(text.encode(encoding))
    return read_sheet(path, needs)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN + "Total,46.5,\n",
        "sep=;\nsubject;weight_g;date\nm1;24,5;15.03.2024\nm2;22;04.03.2024\n",
        'Weights, "March\n\n Subject , Weight (g), DATE,,\n\nm1, "24,5 g", 3/15/24\n,,\n'
        "m2 ,22,3/4/24,,,,\n",
        "date|note|weight g|subject\n15 Mar 2024||24.5|m1\nMarch 4, 2024 10:30|x|2.2e1|m2",
        CLEAN.replace("m2", "subject,weight_g,date\nm2"),
    ],
)
def test_a_sheet_reads_alike_however_it_was_saved(tmp_path, text):
    sheet = sheet_of(tmp_path, text)
    assert sheet.texts("mouse", "subject") == ["m1", "m2"]
    assert sheet.numbers("weight_g", unit="g") == [24.5, 22]
    assert sheet.dates("date") == [date(2024, 3, 15), date(2024, 3, 4)]


def test_a_title_that_holds_the_needed_word_is_not_the_header(tmp_path):
    assert sheet_of(tmp_path, "Subject\n" + CLEAN, ["subject"]).texts("subject") == ["m1", "m2"]


def test_blank_cells_and_absent_columns_are_none(tmp_path):
    sheet = sheet_of(tmp_path, "subject,weight_g\nm1,NA\nm2\n")
    assert sheet.numbers("weight_g") == sheet.dates("born") == [None, None]


def test_text_guarded_for_a_spreadsheet_is_read_back(tmp_path):
    assert sheet_of(tmp_path, f"subject,weight_g\n{sheet_text('=1+1')},2").texts("subject") == [
        "=1+1"
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("subject,wieght_g\n", "no column 'weight_g'.*did you mean 'wieght_g'"),
        ("title\n\nsubject,weight_g\n\nm1,heavy\n", r"csv:5: weight_g: 'heavy' is not a number"),
        ("subject,weight_g\nm1,24,5\n", "csv:2: this row has 3 cells"),
        ('subject,weight_g\nm1,2\n"m2,3\nm3,4\n', "csv:3: the quotes"),
        ("subject,weight_g,Weight g\nm1,1,2\n", "2 columns are called"),
        ("subject;weight_g\nm1;1,234\n", "'1,234' is ambiguous"),
        ("subject;weight_g;x\nm1;1.234;0,5\n", "'1.234' is ambiguous"),
    ],
)
def test_a_bad_sheet_is_refused_with_its_line_and_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        sheet_of(tmp_path, text).numbers("weight_g")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_refused_with_the_remedy(tmp_path, encoding):
    with pytest.raises(InputError, match="CSV UTF-8"):
        sheet_of(tmp_path, CLEAN + "Müller,1,\n", encoding=encoding)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS"])
def test_a_sheet_beyond_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(sheets, limit, 1)
    with pytest.raises(InputError, match="limit"):
        sheet_of(tmp_path, CLEAN)


def test_plain_cells_settle_a_doubtful_number(tmp_path):
    sheet = sheet_of(tmp_path, "subject;weight_g\nm1;24,125\nm2;22,5\n")
    assert sheet.numbers("weight_g") == [24.125, 22.5]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0,125", 0.125),
        ("−2,5", -2.5),
        ("1 234,5", 1234.5),
        ("1.234,5", 1234.5),
        ("1,234.5", 1234.5),
        ("1'234'567", 1234567),
        ("1,234,567", 1234567),
        ("1,5E-3", 0.0015),
        ("40 %", 0.4),
    ],
)
def test_numbers_are_read_in_their_common_spellings(text, value):
    assert read_number(text) == value


@pytest.mark.parametrize("text", ["1,2,3", "12.03.2024", "inf", "1e999", "1_0", "2 s", "9" * 200])
def test_what_is_no_plain_number_is_refused(text):
    with pytest.raises(InputError):
        read_number(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("01/02/2024", "could be 02 January 2024 or 01 February 2024"),
        ("24-03-15", "year could be first or last"),
        ("March 2024", "not a whole date"),
        ("15/03", "not a whole date"),
        ("45366", "not a whole date"),
        ("2024-02-30", "not a whole date"),
        ("2024-15-03", "not a whole date"),
    ],
)
def test_a_doubtful_date_is_refused_by_name(text, message):
    with pytest.raises(InputError, match=message):
        read_date(text)


def test_a_column_that_mixes_date_orders_settles_nothing(tmp_path):
    sheet = sheet_of(tmp_path, "date\n13/01/2024\n01/13/2024\n01/02/2024\n", ["date"])
    with pytest.raises(InputError, match=r"csv:4: date: '01/02/2024' is ambiguous"):
        sheet.dates("date")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.dates(date(1990, 1, 1), date(2060, 1, 1)))
def test_a_date_is_read_rightly_in_every_spelling(day):
    for spelling in ("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d-%b-%Y", "%Y-%m-%dT23:30:00+02:00"):
        assert read_date(day.strftime(spelling)) == day
    assert read_date(f"{day:%d.%m.%Y}", "dmy") == read_date(f"{day:%m/%d/%Y} 9:00 PM", "mdy") == day


def test_reading_sheets_does_not_load_pandas():
    code = "import sys, rig.formats.tables.sheets; print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
