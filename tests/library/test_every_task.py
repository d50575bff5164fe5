"""What holds for every task in the library."""

import re

import pytest
from typer.testing import CliRunner

from rig import shipped
from rig.authoring import Checker, list_protocols, new_protocol
from rig.cli.authoring import app
from rig.lab.storage.folder import LabFolder
from rig.task.reading.protocol import load_protocol
from tests.library.support import play

NAMES = sorted(path.stem for path in shipped.LIBRARY.glob("*.yaml"))


def test_each_is_listed_with_one_line_and_hides_no_other_protocol(tmp_path):
    listed = [each for each in list_protocols(LabFolder(tmp_path)) if each.origin == "library"]
    assert [each.name for each in listed] == NAMES
    assert [each.name for each in listed if not each.about.endswith(".")] == []


@pytest.mark.parametrize("name", NAMES)
def test_a_copy_and_a_variant_pass_the_check_by_name(name, tmp_path):
    lab = LabFolder(tmp_path)
    new_protocol("copy", name, lab)
    new_protocol("variant", name, lab, extend=True)
    for each in (name, "copy", "variant"):
        assert "a protocol, for the box" in Checker(lab).check(each)


def test_rig_new_lists_the_labs_own_first_and_survives_a_broken_one(tmp_path):
    lab = LabFolder(tmp_path)
    new_protocol("matching", None, lab)
    (lab.protocols / "broken.yaml").write_text("about: [", encoding="utf-8")
    lines = CliRunner().invoke(app, ["new", "--lab", str(tmp_path)]).output.splitlines()
    assert re.fullmatch(r"broken +this lab +It cannot be read\.", lines[1])
    assert re.match(r"matching +this lab +Forage between", lines[2])
    assert sum(" library " in line for line in lines) == len(NAMES) - 1


@pytest.mark.parametrize(
    ("name", "minutes"),
    {
        "brighter_side": 15,
        "five_choice": 15,
        "five_choice_pump": 30,
        "reversal_average": 60,
        "two_step": 90,
    }.items(),
)
def test_a_timed_session_lasts_as_long_as_its_sources(name, minutes, tmp_path):
    info = play(tmp_path, name, lambda senses: iter(()), trials=None).session.info
    assert info["end_reason"] == "duration"
    assert info["duration_s"] == pytest.approx(minutes * 60, abs=70)  # a trial may finish


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_expert_earns(name, tmp_path):
    assert (play(tmp_path, name, trials=40).trials.water_ul > 0).mean() > 0.25


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_explorer_reaches_every_state(name, tmp_path):
    assert play(tmp_path, name, "explorer", trials=300).summary.animal.unreached == []


def test_the_page_names_each_tasks_box_and_its_curriculum_is_sound(tmp_path):
    page = (shipped.ROOT / "docs" / "library.md").read_text(encoding="utf-8")
    boxes = dict(re.findall(r"^\| `(\w+)` \|.*\| `(\w+)` \|", page, re.M))
    assert boxes == {name: load_protocol(name).default("box", "default") for name in NAMES}
    curriculum = tmp_path / "brighter.yaml"
    curriculum.write_text(page.split('"brighter.yaml"\n')[1].split("```")[0], encoding="utf-8")
    assert Checker(LabFolder(tmp_path)).check(str(curriculum)).endswith("a lab file")
