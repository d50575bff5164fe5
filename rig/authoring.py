"""What authors do with their files: checking one of any kind, and starting a new protocol."""

import json
import os
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from rig import shipped
from rig.boards.profiles import board_named
from rig.errors import InputError
from rig.files import whole_file
from rig.lab.storage.folder import LabFolder
from rig.named_files import SUFFIXES, find_file, is_file, yaml_files
from rig.sim.animals.catalogue import MICE, load_animal
from rig.sim.animals.mouse import MouseFile
from rig.sim.animals.rat import RatFile, check_box
from rig.sim.animals.script import ScriptFile, load_script
from rig.task.box import BOX_FOLDERS, Box, BoxFile, load_box
from rig.task.check import box_for, checked_task
from rig.task.checks import rounding, signals
from rig.task.reading.json_schema import json_schema
from rig.task.reading.protocol import Protocol, load_extending, load_protocol
from rig.task.reading.schema import ProtocolFile
from rig.yamlfile import Document, FileProblems, Problem, parse_yaml, read_yaml

SCHEMA_FILE = "rig-protocol.schema.json"
_SCHEMA_COMMENT = "# yaml-language-server:"
_STARTER = "follow_light"
_ABOUT_LETTERS = 90
_KEYS = {
    "protocol": ProtocolFile.model_fields.keys(),
    "box": BoxFile.model_fields.keys(),
    "virtual animal": MouseFile.model_fields.keys() | RatFile.model_fields.keys(),
    "poke script": ScriptFile.model_fields.keys(),
}
# name: (whether a file is of that kind, its check)
Kinds = Mapping[str, tuple[Callable[[Document], bool], Callable[[Path, LabFolder], object]]]


def other_kinds() -> Kinds:
    """They are slow to import, and a protocol needs none of them."""
    from rig.formats.maps import check_map, is_map_file
    from rig.lab.storage.file_checks import check_file, is_lab_file
    from rig.lab.watch.settings import check_alerts, is_alerts_file
    from rig.nightly.cohorts import check_config, is_nightly_config

    return {
        "file of alerts": (is_alerts_file, lambda path, _: check_alerts(path)),
        "nightly config": (is_nightly_config, check_config),
        "map": (is_map_file, lambda path, _: check_map(path)),
        "lab file": (is_lab_file, check_file),
    }


@dataclass
class Checker:
    lab: LabFolder
    box: str | None = None
    board: str | None = None
    overrides: Mapping[str, str] = field(default_factory=dict)
    others: Callable[[], Kinds] = other_kinds
    _last_box: Box | None = None  # of the last protocol, for the poke scripts after it

    def __post_init__(self) -> None:
        if self.board:
            board_named(self.board)

    def check(self, name: str) -> str:
        """Says what was found sound. Raises `FileProblems`, or `InputError` for bad usage."""
        lab = self.lab
        protocols = [lab.protocols, *shipped.PROTOCOL_FOLDERS]
        folders = [*protocols, lab.boxes, *BOX_FOLDERS, lab.mice, MICE]
        path = self._in_lab(name) or find_file(name, folders, "protocol or config")
        kind = self._kind(path)
        if kind == "protocol":
            return f"{path}: {self._protocol(path)}"
        if kind == "box":
            box = load_box(path)
            box.settings(board_named(board := self.board or box.file.board))
            return f"{path}: a box, on {board}"
        if kind == "virtual animal":
            load_animal(path, [lab.mice])
        elif kind == "poke script":
            load_script(path, load_box(self.box, [lab.boxes]) if self.box else self._last_box)
        else:
            self.others()[kind][1](path, lab)
        return f"{path}: a {kind}"

    def _in_lab(self, name: str) -> Path | None:
        """The lab's file with a bare name such as `curriculum.yaml`, unless there is one here."""
        path, lab = Path(name), self.lab
        if name != path.name or path.suffix.lower() not in SUFFIXES or is_file(path):
            return None
        folders = (lab.path, lab.curricula, lab.protocols, lab.boxes, lab.mice)
        return next((each / name for each in folders if is_file(each / name)), None)

    def _kind(self, path: Path) -> str:
        """The kind that knows the most of its keys, so that a misspelt one misleads nobody."""
        document, lab = read_yaml(path), self.lab
        keys = set(document.data)
        if not (keys & {"states", "extends"} or any(keys <= set(each) for each in _KEYS.values())):
            for kind, (is_one, _) in self.others().items():
                if is_one(document):
                    return kind
        if "extends" in keys:
            parents = [lab.protocols, *shipped.PROTOCOL_FOLDERS, lab.mice, MICE]
            file, text = load_extending(path, parents, "protocol or virtual animal").sources[-1]
            keys = set(parse_yaml(text, file).data)
        folded = {key.casefold() for key in keys}
        return max(_KEYS, key=lambda kind: len(folded & set(_KEYS[kind])))

    def _protocol(self, path: Path) -> str:
        protocol = load_protocol(path, [self.lab.protocols])
        box = self._last_box = box_for(protocol, self.box, [self.lab.boxes])
        board, problems = self.board or box.file.board, self._default_animal(protocol, box)
        notes = []
        try:
            task = checked_task(protocol, box, self.overrides, board_named(board))
            notes = [f"\nNote: {note}" for note in (*rounding.notes(task), *signals.notes(task))]
        except FileProblems as error:
            problems += error.problems
        if problems:
            raise FileProblems(problems)
        return f"a protocol, for the box {box.name} on {board}" + "".join(notes)

    def _default_animal(self, protocol: Protocol, box: Box) -> list[Problem]:
        """Only `rig simulate` needs it, so a session on a board is never refused for it."""
        if not (name := protocol.default("mouse", "")):
            return []
        try:
            animal = load_animal(name, [self.lab.mice])
            if isinstance(animal, RatFile) and not self.box:
                check_box(animal, box.file.ports, box.file.inputs)
        except FileProblems as error:
            return error.problems
        except InputError as error:
            return [protocol.document().problem(("defaults", "mouse"), str(error))]
        return []


@dataclass(frozen=True)
class ListedProtocol:
    """A protocol that can be named, as a list of them shows it."""

    name: str
    origin: str  # "this lab", "Rig" or "library"
    about: str  # what it says of itself, cut to one line


def list_protocols(lab: LabFolder) -> list[ListedProtocol]:
    """The lab's own protocols, then Rig's with `vi` first, then the library's."""
    origins = {lab.protocols: "this lab", shipped.PROTOCOLS: "Rig", shipped.LIBRARY: "library"}
    folders = list(origins)
    files = yaml_files(folders)
    names = sorted(files, key=lambda name: (folders.index(files[name].parent), name != "vi", name))
    return [
        ListedProtocol(name, origins[files[name].parent], _one_line_about(files[name], lab))
        for name in names
    ]


def _one_line_about(path: Path, lab: LabFolder) -> str:
    try:
        about = load_protocol(path, [lab.protocols]).document().data.get("about") or ""
    except InputError:  # one broken file must not hide the others
        return "It cannot be read."
    return textwrap.shorten(str(about), _ABOUT_LETTERS, placeholder="…")


def schema_text() -> str:
    return json.dumps(json_schema(), indent=1) + "\n"


def new_protocol(name: str, source: str | None, lab: LabFolder, *, extend: bool = False) -> Path:
    """Copy or extend `source`. A bare name goes into the lab's protocols; nothing is replaced."""
    path = Path(name)
    in_lab = path.suffix.lower() not in SUFFIXES and len(path.parts) == 1
    if path.name.startswith(".") or not path.name.strip():
        raise InputError(f"'{name}' cannot name a protocol; try a name such as my_task")
    if path.suffix.lower() not in SUFFIXES:
        path = path.with_name(f"{path.name}.yaml")
    path = lab.protocols / path if in_lab else path
    # A lab's protocol hides a shipped one of the same name, so by default it starts as that one.
    hides_one = path.stem in yaml_files(shipped.PROTOCOL_FOLDERS)
    source = source or (path.stem if hides_one else _STARTER)
    original = load_protocol(source, [lab.protocols])
    text = _extending(original, source, path) if extend else _copied(original, path)
    if in_lab:
        lab.protocols.mkdir(parents=True, exist_ok=True)
    with whole_file(path) as scratch:
        scratch.write_text(f"{_SCHEMA_COMMENT} $schema={SCHEMA_FILE}\n{text}", encoding="utf-8")
    with whole_file(path.with_name(SCHEMA_FILE), replace=True) as scratch:
        scratch.write_text(schema_text(), encoding="utf-8")
    return path


def _reference(name: str, file: str, path: Path) -> str:
    """How a file at `path` can name a protocol: by its name if that finds it anywhere."""
    target = Path(file).resolve()
    searched = [path.resolve().parent, *(each.resolve() for each in shipped.PROTOCOL_FOLDERS)]
    if target.parent in searched:
        name = target.stem
    elif Path(name).suffix or not name:
        same_drive = target.drive == path.resolve().drive
        name = Path(
            os.path.relpath(target, path.resolve().parent) if same_drive else target
        ).as_posix()
    return name if name.isidentifier() else json.dumps(name, ensure_ascii=False)


def _extending(original: Protocol, source: str, path: Path) -> str:
    parent = _reference(source, original.sources[0][0], path)
    return (
        f"format: 1\nextends: {parent}\n\n"
        "# Give only what differs, for example:\n# parameters:\n#   reward: 3 uL\n"
    )


def _copied(original: Protocol, path: Path) -> str:
    file, text = original.sources[0]
    lines = text.splitlines()
    if len(original.sources) > 1:
        line = parse_yaml(text, file).places["extends",][1]
        lines[line - 1] = f"extends: {_reference('', original.sources[1][0], path)}"
    return "".join(f"{line}\n" for line in lines if not line.startswith(_SCHEMA_COMMENT))
