"""Finding what is plugged in, and entering devices in a box's file. Nothing is written to any."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

from rig.boards import discovery
from rig.boards.discovery import Found
from rig.devices.kind import DeviceKind, ModuleKind
from rig.devices.registry import KINDS, kind_named
from rig.errors import InputError, suggest
from rig.lab import boxes
from rig.lab.lab import Lab
from rig.task.box import Box
from rig.yamlfile import FileProblems, parse_yaml

USUAL_NAMES = {
    **dict.fromkeys(("hifi", "wave_player", "sound_card"), "speaker"),
    "encoder": "wheel",
}


def kinds() -> dict[str, type[DeviceKind]]:
    """Rig's own kinds, by their names in box files."""
    return {name: kind_named(name) for name in KINDS}


def kind_answering(line_name: str) -> type[ModuleKind] | None:
    """The kind of module that gives the board this name, if Rig drives it."""
    modules = (kind for kind in kinds().values() if issubclass(kind, ModuleKind))
    return next((kind for kind in modules if kind.line_name == line_name), None)


def owners(lab: Lab) -> dict[str, str]:
    """What each serial number in the lab's box files is, in words."""
    found = {}
    for box in _lab_boxes(lab):
        for name, kind in box.devices.items():
            if number := serial_number_of(kind):
                found[number] = f"the {kind.title} '{name}' of {box.name}"
        if box.file.serial_number:
            found[box.file.serial_number] = f"the board of {box.name}"
    return found


def free(lab: Lab, plugged: Sequence[Found]) -> list[Found]:
    """Those that could be a new device: no board, not in use, and in no box file."""
    taken = owners(lab)
    return [each for each in plugged if each.may_be_device and each.serial_number not in taken]


def serial_number_of(kind: DeviceKind) -> str | None:
    """Of a device's USB port, if it has one and the box file gives it."""
    return getattr(kind, "serial_number", None)


def settings_typed(text: str) -> dict[str, Any]:
    """`rate: 48 kHz, headphones: true`, as inside a box file's braces. Raises `InputError`."""
    try:
        document = parse_yaml(f"{{{text}}}", "settings")
        if document.problems:
            raise FileProblems(document.problems)
    except FileProblems as error:
        cause = error.problems[0].message
        raise InputError(f"write settings as 'rate: 48 kHz, lines: 1024' ({cause})") from None
    return document.data


def add(
    lab: Lab,
    box: str,
    kind: str,
    name: str | None,
    settings: Mapping[str, Any],
    plugged: Sequence[Found],
) -> Box:
    """Enter a device in the file of one of the lab's boxes. Raises `InputError`."""
    old, known = _own_box(lab, box), kind_named(kind.lower())
    name = name or USUAL_NAMES.get(known.kind, known.kind)
    if name in old.devices:
        raise InputError(f"{old.name} already has a device '{name}'; choose another name")
    number = str(settings.get("serial_number") or "")
    if owner := owners(lab).get(number):
        raise InputError(f"{number} is already {owner}")
    for each in plugged:
        if each.serial_number == number and each.status == discovery.READY:
            raise InputError(f"{number} is a board, and not a {known.title}")
        if each.serial_number == number and each.kind == "valve driver" != known.title:
            raise InputError(f"{number} is a valve driver, and not a {known.title}")
    if issubclass(known, ModuleKind) and old.file.serial_number and not number:  # twins need none
        raise InputError(f"give the serial number of the {known.title}'s USB port")
    entry = {known.kind: dict(settings)}
    if name == USUAL_NAMES.get(known.kind):
        return _save(lab, old, {name: entry})
    return _save(lab, old, {"devices": {**(old.document.data.get("devices") or {}), name: entry}})


def remove(lab: Lab, box: str, name: str) -> Box:
    """Take a device out of a box's file, unless a port or an output is on it."""
    old = _own_box(lab, box)
    if name not in old.devices:
        raise InputError(f"{old.name} has no device '{name}'{suggest(name, old.devices)}")
    section, *inside = map(str, old.device_places[name])
    rest = deepcopy(old.document.data[section]) if inside else {}
    rest.pop(name, None)
    return _save(lab, old, {section: rest or None})


def _own_box(lab: Lab, name: str) -> Box:
    if name not in (names := boxes.names(lab)):
        raise InputError(f"the lab has no box '{name}'{suggest(name, names)}")
    return boxes.load(lab, name)


def _save(lab: Lab, old: Box, entries: Mapping[str, Any]) -> Box:
    try:
        return boxes.save(lab, old.name, entries, old.name, replace=True)
    except FileProblems as error:  # their lines are those of a file that the user never saw
        causes = "; ".join(each.message for each in error.problems)
        raise InputError(f"{old.name} was not changed: {causes}") from None


def _lab_boxes(lab: Lab) -> Iterator[Box]:
    for name in boxes.names(lab):
        with suppress(FileProblems):  # one broken file must not hide the other boxes
            yield boxes.load(lab, name)
