"""What holds for every task in the library."""

import pytest

from rig import shipped
from rig.authoring import Checker, list_protocols, new_protocol
from rig.lab.storage.folder import LabFolder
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


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_explorer_reaches_every_state(name, tmp_path):
    assert play(tmp_path, name, "explorer", trials=300).summary.animal.unreached == []
