"""The lab's box files: listing and writing them."""

from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import yaml

from rig.errors import InputError
from rig.files import whole_file
from rig.lab.lab import Lab
from rig.lab.records.subjects import checked_name, folded
from rig.named_files import yaml_files
from rig.task.box import Box, load_box, parse_box
from rig.yamlfile import FileProblems

# The settings that say what a program, a recorder or a sound card reaches on this computer.
_REACH = {"osc", "serial_number", "port", "command", "device"}


def names(lab: Lab) -> list[str]:
    return sorted(yaml_files([lab.folder.boxes]))


def load(lab: Lab, name: str | Path) -> Box:
    """One of the lab's, a shipped one or a file."""
    return load_box(name, [lab.folder.boxes])


def with_board(lab: Lab, serial_number: str) -> Box | None:
    for name in names(lab):
        with suppress(FileProblems):  # one broken file must not stop the other boxes
            if (box := load(lab, name)).file.serial_number == serial_number:
                return box
    return None


def save(
    lab: Lab, name: str, entries: Mapping[str, Any], like: str = "default", *, replace: bool = False
) -> Box:
    """Write a box file: the wiring of `like`, with `entries` on top. An entry of None removes.

    A file that is replaced is kept in boxes/earlier.
    """
    name = checked_name(name, "a box's name")
    old = next((each for each in names(lab) if folded(each) == folded(name)), None)
    model = load(lab, like)
    wiring = model.document.data if like == old else _copied_wiring(lab, model, old)
    data = {key: value for key, value in {**wiring, **entries}.items() if value is not None}
    text = yaml.safe_dump(data, sort_keys=False, allow_unicode=True)
    if old and not replace:
        path = yaml_files([lab.folder.boxes])[old]
        if old == name and path.read_text(encoding="utf-8", errors="replace") == text:
            return load(lab, path)  # the same command, repeated
        raise InputError(f"there is already a box '{old}'")
    serial_number = parse_box(name, text).file.serial_number
    if serial_number and (other := with_board(lab, serial_number)) and other.name != old:
        raise InputError(f"board {serial_number} already belongs to the box '{other.name}'")
    if not lab.begun:
        lab.create()
    path = yaml_files([lab.folder.boxes])[old] if old else lab.folder.boxes / f"{name}.yaml"
    earlier = lab.folder.boxes / "earlier"
    (earlier if old else path.parent).mkdir(exist_ok=True)
    if old:
        (earlier / f"{lab.now():%Y-%m-%d_%H%M%S}_{path.name}").write_bytes(path.read_bytes())
    with whole_file(path, replace=True) as scratch:
        scratch.write_text(text, encoding="utf-8")
    return load(lab, path)


def not_copied(lab: Lab, box: Box, like: str) -> list[str]:
    """What a box made from `like` lacks, since another box works it."""
    devices = load(lab, like).devices
    missing = [name for name in devices if name not in box.devices]
    senders = [name for name, kind in devices.items() if getattr(kind, "forward", None) in missing]
    return [*missing, *(f"{name}'s forward" for name in senders)]


def _reaches(box: Box) -> dict[str, dict[str, Any]]:
    """What each device that has no line to the board reaches, if it says."""
    found = {
        name: kind.model_dump(include=_REACH, exclude_none=True)
        for name, kind in box.devices.items()
        if name not in box.module_ports
    }
    return {name: reach for name, reach in found.items() if reach}


def _in_use(lab: Lab, box: Box, replaced: str | None) -> list[str]:
    """Those of a box's programs, recorders and sound cards that one of the lab's boxes works."""
    own = _reaches(box)
    taken: list[dict[str, Any]] = []
    for other in names(lab):
        if own and other != replaced:
            with suppress(FileProblems):  # one broken file must not stop the other boxes
                taken += _reaches(load(lab, other)).values()
    return [name for name, reach in own.items() if reach in taken]


def _copied_wiring(lab: Lab, box: Box, replaced: str | None) -> dict[str, Any]:
    """A box's file as it was typed, less what would make a copy work another box's hardware."""
    in_use = _in_use(lab, box, replaced)
    data = deepcopy(box.document.data)
    owners = [data]
    for name, (section, *inside) in box.device_places.items():
        holder, key = (data[str(section)], name) if inside else (data, str(section))
        if name in in_use:
            del holder[key]
        elif name in box.module_ports:
            owners += holder[key].values()
    for settings in owners:
        settings.pop("serial_number", None)
        settings.pop("port", None)
        if settings.get("forward") in in_use:
            del settings["forward"]
    return data
