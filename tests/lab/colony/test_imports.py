"""A colony's sheet and its sheets of weights, as labs keep them."""
# ruff: noqa: E501

from datetime import date, datetime

import pytest
from openpyxl import Workbook

from rig.errors import InputError
from rig.lab.colony import remarks, weight_import
from rig.lab.colony.sheet_import import import_subjects
from rig.lab.colony.weight_import import import_weights
from rig.lab.records import columns, subjects, weights
from rig.lab.welfare import water
from tests.lab.bench import add_mouse

COLONY = """Mouse ID,Cage,Ear mark,Sex,Genotype,Baseline weight (g),Status,Surgery date,
a,C1,L,M,WT,25,restricted,,
b,C1,none,F,Cre+,22,Ad lib,,limps
c,C10,R,F,WT,21,culled,,
d,C2,LR,F,Cre+,23,alive,,
"""


@pytest.fixture
def sheet(tmp_path):
    def write(text):
        (tmp_path / "sheet.csv").write_text(text, encoding="utf-8")
        return tmp_path / "sheet.csv"

    return write


@pytest.fixture
def pair(empty):
    add_mouse(empty, "X1")
    add_mouse(empty, "X2")
    return empty


def status(lab, name):
    return subjects.status_on(lab, name, lab.today())


def weighed(lab, name):
    return [(each.day.day, each.grams) for each in weights.history(lab, name)]


def ids(chosen):
    return "".join(each.id for each in chosen)


@pytest.mark.parametrize(
    "text",
    [
        "id,Baseline (g),% baseline\nm,30,88",
        "id,Baseline %,baseline_g\nm,88,30",
        "id,Baseline (kg)\nm,0.03",
        "id;Baseline weight in grams\nm;30,0",
    ],
)
def test_a_baseline_is_in_grams_and_never_a_percentage(empty, sheet, text):
    import_subjects(empty, sheet(text))
    assert subjects.get(empty, "m").baseline_g == 30


def test_every_column_is_kept_and_the_status_is_obeyed(empty, sheet):
    import_subjects(empty, sheet(COLONY))
    own = columns.of_subject(empty, "b")
    assert own == {"Cage": "C1", "Ear mark": "none", "Genotype": "Cre+", "Column 9": "limps"}
    assert columns.ear_mark(own) == "none"
    assert [status(empty, name) for name in "abcd"] == [
        "restricted",
        "free",
        "retired",
        "restricted",
    ]
    assert ids(each.subject for each in water.not_watered(empty)) == "ad"


def test_a_status_that_says_nothing_known_stops_the_whole_import(empty, sheet):
    with pytest.raises(InputError, match=r"csv:4: Status: 'gone\?' does not say whether"):
        import_subjects(empty, sheet(COLONY.replace("culled", "gone?")))
    assert subjects.everyone(empty) == []


def test_a_date_of_death_retires_whatever_the_status_says(empty, sheet):
    import_subjects(empty, sheet("id,status,cull date\na,restricted,2025-03-01\nb,restricted,\n"))
    assert [status(empty, name) for name in "ab"] == ["retired", "restricted"]


def test_importing_again_takes_what_changed_and_undoes_nothing_entered_since(empty, sheet):
    import_subjects(empty, sheet(COLONY))
    subjects.set_status(empty, "b", "restricted")
    columns.set_columns(empty, "a", {"cage": "C9"})
    done = import_subjects(empty, sheet(COLONY.replace("C2", "C3").replace("alive", "dead")))
    assert (done.added, done.completed, done.known) == (0, 1, 3)
    assert [status(empty, name) for name in "bd"] == ["restricted", "retired"]
    assert [columns.of_subject(empty, name)["Cage"] for name in "ad"] == ["C9", "C3"]
    assert len(done.remarks) == 2


def test_columns_choose_and_group_subjects(empty, sheet):
    import_subjects(empty, sheet(COLONY))
    assert ids(columns.select(empty, {"CAGE": "c1"})) == "ab"
    assert ids(columns.select(empty, {"genotype": "cre+", "sex": "F"})) == "bd"
    assert ids(columns.select(empty, search="cre limps")) == "b"
    assert ids(columns.select(empty, {"status": "retired"})) == "c"
    groups = columns.groups(empty, subjects.everyone(empty), "cage")
    assert [(name, ids(own)) for name, own in groups.items()] == [
        ("C1", "ab"),
        ("C2", "d"),
        ("C10", "c"),
    ]
    for where, said in (({"cgae": "C1"}, "no column 'cgae'"), ({"cage": "C7"}, "no subject has")):
        with pytest.raises(InputError, match=said):
            columns.select(empty, where)


@pytest.mark.parametrize(
    "text",
    [
        "Mouse,Date time,Weight (g)\nX1,2025-03-02 17:00,23.5\nX1,2025-03-02 08:00,24\nX1,2025-03-01 08:00,24.5",
        "Mouse,Date,Time,Weight\nX1,2025-03-02,5:00 pm,23.5\nX1,2025-03-01,8.00,24.5\nX1,2025-03-02,0800,24",
        "Mouse,Date,Weight\nX1,2025-03-02,23.5\nX1,2025-03-02,24\nX1,2025-03-01,24.5",
        "Mouse,Date,Weight\nX1,2025-03-01,24.5\nX1,2025-03-02,24\nX1,2025-03-02,23.5\nX1,2025-03-02,23.5",
        "Mouse,Date,Weight after (g),Weight before (g)\nX1,2025-03-01,,24.5\nX1,2025-03-02,23.5,24",
        "Mouse,Date,Pre-weight (mg),Post weight (g),% baseline\nX1,2025-03-01,24500,,98\nX1,2025-03-02,24000,23.5,96",
        "Date,Day,x1 (g),X1 %,X2,Notes\n2025-03-01,Sat,24.5,98,,ok\n2025-03-02,Sun,24,96,,\n2025-03-02,Sun,23.5,94,,",
        "Mouse,Cage,1 Mar 2025,2025-03-02 17:00,2025-03-02 08:00\nX1,C1,24.5,23.5,24\nX2,C1,,,",
    ],
)  # fmt: skip
def test_every_layout_gives_the_same_weights_in_order_and_can_be_repeated(pair, sheet, text):
    assert import_weights(pair, sheet(text)).added == 3
    assert weighed(pair, "X1") == [(1, 24.5), (2, 24), (2, 23.5)]
    assert weights.latest(pair, "X1", pair.today()).grams == 23.5
    assert import_weights(pair, sheet(text)).added == 0


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Date,X1,X3\n2025-03-01,24,24", "each heading is one: unknown subject 'X3'"),
        ("Date,X1 (oz)\n2025-03-01,0.9", "is not g, mg or kg"),
        ("Mouse,Date,Weight (%)\nX1,2025-03-01,88", "no column 'weight'"),
        ("Mouse,01/02/2025\nX1,24", "is ambiguous"),
        ("Mouse,Weight\nX1,24", "no column 'date'"),
        ("Mouse,Date,Time,Weight\nX1,2025-03-01,noonish,24", "not a time of day"),
    ],
)
def test_a_sheet_of_weights_that_could_mislead_is_refused(pair, sheet, text, said):
    with pytest.raises(InputError, match=said):
        import_weights(pair, sheet(text))
    assert weighed(pair, "X1") == []


def test_one_workbook_serves_both_imports_and_its_notes_are_kept(empty, tmp_path):
    book = Workbook()
    for row in [["id", "baseline", "born"], [7, 24.5, date(2024, 12, 1)]]:
        book.active.append(row)
    tab = book.create_sheet("Weights")
    for row in [["id", "date", "weight", "notes"], [7, datetime(2025, 3, 2, 17), 24, "scruffy"]]:
        tab.append(row)
    book.save(path := tmp_path / "colony.xlsx")
    import_subjects(empty, path, tab="Sheet")
    import_weights(empty, path)
    assert subjects.get(empty, "7").born == date(2024, 12, 1)
    assert [(each.at.hour, each.grams) for each in weights.history(empty, "7")] == [(17, 24)]
    assert [each.text for each in remarks.notes(empty, "7")] == ["scruffy"]


def test_an_oversize_sheet_is_refused_before_it_is_read(pair, tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(weight_import.LIMITS.bytes + 1)
    with pytest.raises(InputError, match="larger than the limit of 30 MB"):
        import_weights(pair, tmp_path / "big.csv")
