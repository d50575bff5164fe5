"""The rules that keep the package easy to find one's way in."""

import re
from collections import defaultdict
from pathlib import Path

import rig

PACKAGE = Path(rig.__file__).parent
SOURCES = sorted(PACKAGE.rglob("*.py"))


def test_no_public_class_name_has_two_meanings():
    homes = defaultdict(list)
    for path in SOURCES:
        for name in re.findall(r"^class ([A-Z]\w*)", path.read_text("utf-8"), re.MULTILINE):
            homes[name].append(path.relative_to(PACKAGE).as_posix())
    assert "RigError" in homes
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_no_folder_has_more_than_fifteen_modules():
    modules = defaultdict(list)
    for path in SOURCES:
        if path.name != "__init__.py":
            modules[path.parent].append(path.name)
    assert {folder: names for folder, names in modules.items() if len(names) > 15} == {}
