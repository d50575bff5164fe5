import csv
import subprocess
import sys
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rig.errors import InputError
from rig.lab import boxes
from rig.lab.colony import sheet_import, weight_import
from rig.lab.concerns import YES, Unsettled
from rig.lab.lab import Lab
from rig.lab.records import subjects, weights
from rig.lab.records.subjects import Subject
from rig.lab.welfare import top_ups, vet, water
from tests.lab.bench import add_mouse, concerns, run

SUBJECTS = [
    Subject("007", sex="female", born=date(2024, 11, 3), strain="DAT-Cre", baseline_g=21.0),
    Subject("m1", "mouse", "male", date(2024, 10, 25), "C57BL/6J", 24.5, 1.2),
]
SUBJECT_SHEETS = [
    "id,sex,born,strain,baseline_g,implant_g\n"
    "m1,male,2024-10-25,C57BL/6J,24.5,1.2\n007,female,2024-11-03,DAT-Cre,21,\n",
    "Cohort 3;;;;;\r\n\r\nMouse ID;SEX;Date of birth;Strain;Baseline weight (g);Implant (g)\r\n"
    "m1;M;25.10.2024;C57BL/6J;24,5;1,2\r\n;;;;;\r\n007;f;3.11.2024;DAT-Cre;21,0;-\r\n",
    "\ufeffSubject\tDOB\tSex\tSpecies\tStrain\tBaseline\tImplant\n"
    " m1 \t10/25/2024\tMale\tMouse\tC57BL/6J\t24.5 g\t1200 mg\n"
    "007\t11/3/2024\tF\t\tDAT-Cre\t21\t0\n",
    "animal,birth date,sex,strain,baseline,implant\n"
    'm1,25 Oct 2024,m,C57BL/6J,"24,5","1,2"\n007,"November 3, 2024",f,DAT-Cre,21,NA\n',
]
WEIGHT_SHEETS = [
    "subject,date,weight,by\nm1,2025-02-25,24.1,CD\nm1,2025-03-01,23.5,CD\n",
    "Weights\n\nMOUSE;Date;Weight (g);Initials\nM1;1.3.2025;23,5;CD\n\nm1;25.2.2025;24,1;CD\n",
    "id,day,body weight,who\nm1,2/25/25 9:30,24.1 g,CD\nm1,2/26/25,,\nm1,3/1/25,23.50,CD\n",
]


def sheet(tmp_path, text):
    path = tmp_path / "sheet.csv"
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize("text", SUBJECT_SHEETS)
def test_subject_tables_import_alike_however_they_were_saved(empty, tmp_path, text):
    done = sheet_import.import_subjects(empty, sheet(tmp_path, text))
    assert (done.added, done.unused_columns) == (2, [])
    assert subjects.everyone(empty) == SUBJECTS
    assert sheet_import.import_subjects(empty, sheet(tmp_path, text)).known == 2


@pytest.mark.parametrize("text", WEIGHT_SHEETS)
def test_weight_tables_import_alike_and_only_once(lab, tmp_path, text):
    for added in (2, 0):
        assert weight_import.import_weights(lab, sheet(tmp_path, text)).added == added
    assert [(w.day, w.grams, w.who) for w in weights.history(lab, "m1")] == [
        (date(2025, 2, 25), 24.1, "CD"),
        (date(2025, 3, 1), 23.5, "CD"),
    ]


def test_an_ambiguous_date_is_refused_by_name_until_its_order_is_given(empty, tmp_path):
    path = sheet(tmp_path, "id,born\na,2024-10-01\nb,01/02/2024\n")
    with pytest.raises(InputError, match=r"sheet.csv:3: born: '01/02/2024' is ambiguous"):
        sheet_import.import_subjects(empty, path)
    sheet_import.import_subjects(empty, path, "dmy")
    assert subjects.get(empty, "b").born == date(2024, 2, 1)


@pytest.mark.parametrize(
    ("row", "why"),
    [
        ("b,2450", "outside 5 to 90 g"),
        ("../x,24", "cannot be a subject's id"),
        (",24", "has no id"),
        ("A,23", "a has baseline_g 24.0 on record, and 23.0 here"),
    ],
)
def test_one_bad_row_imports_nothing_and_names_its_line(empty, tmp_path, row, why):
    with pytest.raises(InputError, match=f"sheet.csv:3: .*{why}"):
        sheet_import.import_subjects(empty, sheet(tmp_path, f"id,baseline\na,24\n{row}\n"))
    assert subjects.everyone(empty) == []


def test_an_import_fills_blanks_and_names_the_columns_it_left(empty, tmp_path):
    add_mouse(empty, baseline_g=None)
    done = sheet_import.import_subjects(empty, sheet(tmp_path, "id,baseline,cage\nM1,24,7\n"))
    assert (done.completed, done.kept_columns) == (1, ["cage"])
    assert subjects.get(empty, "m1").baseline_g == 24


def test_an_unlikely_imported_weight_holds_back_the_file_until_confirmed(lab, tmp_path):
    path = sheet(tmp_path, "id,date,weight\nm1,2025-03-01,24\nm1,2025-03-02,42\n")
    with pytest.raises(Unsettled, match=r"sheet.csv:3: 42 g is an unlikely weight"):
        weight_import.import_weights(lab, path)
    assert weights.history(lab, "m1") == []
    assert weight_import.import_weights(lab, path, answers=YES).added == 2


@pytest.mark.parametrize(
    "name", ["=1+1", "<b>", "../x", "a/b", "a\\b", "..", "CON", "nul.1", "a.", "", "Test", "x" * 41]
)
def test_an_id_that_is_not_a_safe_name_is_refused(empty, name):
    with pytest.raises(InputError):
        add_mouse(empty, name)
    assert subjects.everyone(empty) == []


@settings(max_examples=300)
@given(st.text("ab1./\\ :*=<\n\0é#+-_", max_size=5))
def test_any_accepted_name_is_one_plain_folder_name(name):
    try:
        name = subjects.checked_name(name, "a name")
    except InputError:
        return
    assert name[0].isalnum() and name[-1] not in ". " and not set(name) & set('/\\:*<>"|?\n\0')


def test_what_people_typed_stays_text_in_the_sheet_and_the_page(empty, tmp_path):
    lab = Lab(empty.folder, "=1+1", empty.clock)
    add_mouse(lab, strain="<b>wild</b>")
    weights.weigh(lab, "m1", 24)
    top_ups.give(Lab(empty.folder, "<script>", empty.clock), "m1")
    for name in ("vet.csv", "vet.html"):
        vet.write(lab, tmp_path / name, lab.today(), lab.today())
    (row,) = csv.DictReader((tmp_path / "vet.csv").read_text(encoding="utf-8-sig").splitlines())
    assert row["weighed_by"] == "'=1+1"
    page = (tmp_path / "vet.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;wild" in page and "&lt;script&gt;" in page
    assert "<b>" not in page and "<script>" not in page


def test_an_unknown_id_is_refused_with_a_suggestion(lab):
    add_mouse(lab, "DT-014")
    with pytest.raises(InputError, match="did you mean 'DT-014'"):
        concerns(lab, "dt014")


def test_ids_that_differ_only_in_case_are_one_subject(lab):
    with pytest.raises(InputError, match="already a subject 'm1'"):
        add_mouse(lab, "M1")
    assert run(lab, "M1", 1).folder.parent.name == "m1"


def test_a_new_baseline_leaves_earlier_days_as_they_were_judged(lab):
    weights.weigh(lab, "m1", 22.5)
    lab.clock.pass_time(days=1)
    weights.weigh(lab, "m1", 22.5)
    subjects.edit(lab, "m1", baseline_g=30.0)
    assert [each.percent for each in weights.history(lab, "m1")] == [90, 75]
    assert subjects.trace(lab, "m1")[-1].words == "baseline_g: 25.0 to 30.0"


def test_reading_makes_no_lab_and_the_first_write_does(tmp_path):
    lab = Lab.at(tmp_path / "new")
    assert water.ledger(lab) == [] and not lab.folder.path.exists()
    add_mouse(lab)
    assert lab.folder.settings.is_file() and lab.folder.curriculum.is_file()


def test_a_box_file_is_written_checked_and_never_lost(empty):
    box = boxes.save(empty, "box1", {"serial_number": "0123"})
    assert (box.file.serial_number, box.file.ports["right"]) == ("0123", 3)
    for name, entries, why in [
        ("BOX1", {}, "already a box 'box1'"),
        ("box2", {"serial_number": "0123"}, "already belongs to the box 'box1'"),
        ("box2", {"ports": {"a": 1, "b": 1}}, "already used"),
        ("../box2", {}, "cannot be a box's name"),
    ]:
        with pytest.raises(InputError, match=why):
            boxes.save(empty, name, entries)
    assert boxes.save(empty, "box2", {}, like="box1").file.serial_number is None
    edited = boxes.save(empty, "box1", {"ports": {"left": 4}}, "box1", replace=True)
    assert (edited.file.serial_number, edited.file.ports) == ("0123", {"left": 4})
    (earlier,) = (empty.folder.boxes / "earlier").iterdir()
    assert boxes.load(empty, earlier).file.ports["right"] == 3
    assert boxes.names(empty) == ["box1", "box2"]


ONE_OF_SIXTEEN = """
import sys
from pathlib import Path
from rig.lab import running
from rig.lab.records import subjects
from rig.lab.welfare import top_ups, water
from rig.lab.concerns import YES
from rig.lab.lab import Lab
from rig.lab.planning import Request
import rig.lab.virtual_box
lab, name = Lab.at(Path(sys.argv[1])), sys.argv[2]
print(flush=True)
sys.stdin.read()
subjects.add(lab, subjects.Subject(name, virtual=True))
for seed in range(2):
    running.start(lab, Request(name, overrides={"stop.trials": "4"}, mouse="dt", seed=seed), YES)
    top_ups.give(lab, name, 100, answers=YES)
"""


@pytest.mark.slow(wine=False)
def test_sixteen_processes_make_one_lab_and_write_to_it_at_once(tmp_path):
    command = [sys.executable, "-c", ONE_OF_SIXTEEN, tmp_path / "lab"]
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    processes = [subprocess.Popen([*command, f"v{n}"], **pipes) for n in range(16)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.close()
        process.stdout.close()
    assert [process.wait() for process in processes] == [0] * 16
    lab = Lab.at(tmp_path / "lab")
    days = water.ledger(lab, date.fromordinal(lab.today().toordinal() - 1), lab.today())
    assert (sum(d.earned_ul for d in days), sum(d.top_up_ul for d in days)) == (16 * 16, 16 * 200)


def test_a_copied_box_works_none_of_another_boxes_programs_recorders_or_sound_card(empty):
    devices = {
        "speaker": {"sound_card": {"device": "Xonar"}},
        "wheel": {"encoder": {"module": 1, "serial_number": "77"}},
        "programs": {"screen": {"osc": 7110}, "stage": {"port": "COM9"}},
        "recorders": {"video": {"command": "ffmpeg -i camera0"}},
    }
    boxes.save(empty, "box1", devices)
    for _ in range(2):  # the same command can be repeated
        copy = boxes.save(empty, "box2", {}, like="box1")
        assert list(copy.devices) == ["wheel"]
    assert set(boxes.not_copied(empty, copy, "box1")) == {"speaker", "screen", "stage", "video"}
    assert len(boxes.save(empty, "box1", {"about": "x"}, "box1", replace=True).devices) == 5


def test_only_the_first_box_from_a_shipped_one_gets_its_programs(empty):
    for _ in range(2):
        assert "screen" in boxes.save(empty, "box1", {}, like="wheel_screen").devices
    second = boxes.save(empty, "box2", {}, like="wheel_screen")
    lacking = boxes.not_copied(empty, second, "wheel_screen")
    assert sorted(lacking) == ["screen", "speaker", "wheel's forward"]
