"""`rig report` on a lab's cohort: its verdicts, files, methods, and what it leaves out."""

import csv
import html
import shutil
from xml.etree import ElementTree

import msgspec
import pytest

from rig import load
from rig.analysis import read_choices
from rig.journal.file import JOURNAL, read_header
from rig.journal.records import EditRecord, NoteRecord
from rig.lab.colony import exports, remarks
from rig.lab.colony.report_data import animal_records
from rig.lab.records import columns, history, stages
from rig.lab.records.export_details import on_record
from tests.analysis.commands import rig
from tests.lab.bench import add_mouse, calibrate, new_lab, run

ODD = '=KO<b>"$x$\x07'
CURRICULUM = """format: 1
stages:
  light: {protocol: follow_light, move_on: {trials: 50}}
  again: {protocol: follow_light, move_on: {to: ready, mean: {correct: {above: 99 %, window: 900}}}}
"""


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    lab = new_lab(tmp_path_factory.mktemp("cohort") / "lab")
    lab.folder.curriculum.write_text(CURRICULUM)
    calibrate(lab)
    for name, genotype in (("m2", "WT"), ("m10", ODD)):
        add_mouse(lab, name, sex="female")
        columns.set_columns(lab, name, {"Genotype": genotype})
    for day in range(3):
        reward = {"reward": "3 uL"} if day == 2 else {}
        run(lab, "m2", 30, weight_g=24.0 - day, overrides=reward)
        run(lab, "m10", 10, weight_g=23.5)
        lab.clock.pass_time(days=1)
    remarks.exclude(lab, history.sessions(lab, "m10")[0], "door <i>open")
    remarks.note_subject(lab, "m2", "@limps")
    return lab


def report(lab, folder, *options):
    rig("report", *options, "--out", folder / "r.html", "--lab", lab.folder.path, "--jobs", 1)
    return (folder / "r.html").read_text(encoding="utf-8"), folder / "r-files"


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def made(cohort, tmp_path_factory):
    return report(cohort, tmp_path_factory.mktemp("made"), "--group", "genotype")


@pytest.mark.slow
def test_each_mouse_has_a_row_with_its_days_to_criterion_and_weights(made):
    _, files = made
    assert [(e["subject"], e["weight %"]) for e in rows(files / "subjects.csv")] == [
        ("m10", "94"),
        ("m2", "88"),
    ]
    days = {(e["subject"], e["stage"]): e for e in rows(files / "days-to-criterion.csv")}
    assert (days["m2", "light"]["days"], days["m2", "light"]["met on"]) == ("2", "2025-03-04")
    assert (days["m10", "light"]["days"], days["m10", "light"]["met on"]) == ("2", "")
    means = [e for e in rows(files / "weight-and-work-means.csv") if e["panel"] == "Weight"]
    assert [float(e["mean"]) for e in means if e["group"] == "WT"] == [96, 92, 88]


def test_the_methods_have_the_values_used_with_their_dates_and_the_exclusions(made):
    page, files = made
    methods = (files / "methods.txt").read_text(encoding="utf-8")
    for words in (
        "2 mice",
        "2 female",
        "3 µL (1 session, 2025-03-05)",
        "door <i>open",
        "50 trials",
    ):
        assert words in methods
        assert words in html.unescape(page)
    assert len(rows(files / "sessions.csv")) == 5
    assert [e["subject"] for e in rows(files / "left-out.csv")] == ["m10"]


def test_users_text_stays_text_and_each_figure_has_its_numbers(made):
    page, files = made
    assert not any(words in page for words in ("<b>", "<i>", "http", "<script"))
    assert rows(files / "subjects.csv")[0]["genotype"] == f"'{ODD}"
    assert rows(files / "notes-and-edits.csv")[0]["what"] == "'@limps"
    figures = list(files.glob("*.svg"))
    assert len(figures) == page.count("<img") == 3
    for figure in figures:
        assert '=KO<b>"$x$' in "".join(ElementTree.parse(figure).getroot().itertext())
        assert rows(figure.with_suffix(".csv"))


def test_a_second_report_spares_the_users_own_files(cohort, made, tmp_path):
    files = shutil.copytree(made[1], tmp_path / "r-files")
    (files / "mine.svg").write_text("edited")
    session = history.sessions(cohort, "m2")[0].folder
    report(cohort, tmp_path, session)
    assert (files / "learning.svg").exists() and (tmp_path / "r-files-2").is_dir()
    report(cohort, tmp_path, session, "--replace")
    assert (files / "mine.svg").exists() and not (files / "learning.svg").exists()


def test_dates_and_columns_choose_the_sessions(cohort):
    options = ["--where", "genotype=wt", "--from", "4 March 2025", "--lab", cohort.folder.path]
    for data in ([], [cohort.folder.path]):
        text = rig("describe", *data, *options)
        assert text.startswith("2 sessions") and "m10" not in text.partition("Left out")[0]


def test_an_exclusion_reaches_a_copy_that_was_made_before_it(cohort, tmp_path):
    copy = shutil.copytree(history.sessions(cohort, "m10")[0].folder.parent, tmp_path / "copy")
    next(copy.glob("*/remarks.json")).unlink()
    text = rig("describe", copy, "--lab", cohort.folder.path)
    assert text.startswith("2 sessions") and "door <i>open" in text


def test_a_move_by_hand_is_not_a_criterion_met(lab):
    first = run(lab, trials=5).folder
    stages.move(lab, "m1", "follow_light", "it looks ready")
    run(lab, trials=5)
    found = animal_records(lab, read_choices(first))["m1"].stages
    assert [(each.stage, each.days, each.met_on) for each in found] == [
        ("free_water", 1, None),
        ("follow_light", 1, None),
    ]


def test_a_sessions_page_has_its_parameters_notes_and_edits(cohort, tmp_path):
    folder = shutil.copytree(history.sessions(cohort, "m2")[0].folder, tmp_path / "s")
    header = read_header(folder)
    change = {"reward": "5 uL"}
    edit = EditRecord(60.0, change, 9, change, header.parameters | change, header.limits, by="AB")
    with (folder / JOURNAL).open("ab") as journal:
        for record in (edit, NoteRecord(30.0, "licks well")):
            journal.write(msgspec.json.encode(record) + b"\n")
    _, files = report(cohort, tmp_path, folder)
    said = [e["what"] for e in rows(files / "notes-and-edits.csv")]
    assert said == ["licks well", "Set reward = 5 uL from trial 9"]
    (reward,) = [e for e in rows(files / "session-parameters.csv") if e["parameter"] == "reward"]
    assert (reward["at the start"], reward["at the end"]) == ("3 µL", "5 uL")
    used = [e["value"] for e in rows(files / "parameters.csv") if e["parameter"] == "reward"]
    assert used == ["3 µL", "5 uL"]


def test_a_cohort_is_exported_without_its_exclusions_and_can_be_repeated(cohort, tmp_path):
    command = ["export", "m10", "--to", "mat", "--out", tmp_path, "--lab", cohort.folder.path]
    assert rig(*command).endswith("2 written, 1 left out.\n")
    first, _ = sorted(tmp_path.glob("m10/*.mat"))
    first.unlink()
    assert rig(*command).endswith("1 written, 1 there already, 1 left out.\n")
    assert len(load(first).trials) == 10


def test_an_export_takes_the_genotype_from_the_colony(cohort):
    assert on_record(cohort, load(history.sessions(cohort, "m2")[0].folder)).genotype == "WT"


def test_the_windows_report_has_the_labs_records_too(cohort, tmp_path):
    exports.write_report(cohort, exports.folders_of(cohort, ["m10"]), tmp_path / "w.html")
    assert rows(tmp_path / "w-files" / "days-to-criterion.csv")[0]["days"] == "2"
