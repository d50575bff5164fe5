"""The colony's limits, curricula and protocols: YAML files that every computer has alike.

Each version of a file is a fact, which names the versions that it follows. If two follow the same
one, the first to reach the colony is used everywhere. The other is put in the folder `set-aside`,
and is a concern until a person settles it. Only YAML travels, and only to these places.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from rig import shipped
from rig.errors import InputError, RigError, explained, suggest
from rig.files import whole_file
from rig.lab.lab import Lab
from rig.lab.storage.fact_kinds import FileShared
from rig.lab.storage.facts import Fact
from rig.lab.storage.settings import LabSettings
from rig.named_files import yaml_files
from rig.yamlfile import MAX_BYTES, parse_yaml

_ALWAYS_THERE = ("lab.yaml", "curriculum.yaml")
_NAME = re.compile(r"(curricula|protocols)/(?P<stem>\w[\w .,()&#+-]{0,99})\.(?i:ya?ml)")
_DEVICES = re.compile(r"(?i)(con|prn|aux|nul|com\w|lpt\w) *(\..*)?")  # no file on Windows

Version = Fact[FileShared]


@dataclass
class FileNews:
    """What a person has to know of the shared files, by each one's name."""

    problems: dict[str, str] = field(default_factory=dict)
    conflicts: dict[str, str] = field(default_factory=dict)


def check_name(name: str) -> None:
    """Raise `InputError` unless it is the name of a shared file, and safe on every system."""
    match = _NAME.fullmatch(name)
    if name not in _ALWAYS_THERE and (not match or _DEVICES.fullmatch(match["stem"])):
        raise InputError(
            "a shared file is lab.yaml, curriculum.yaml, or a YAML file in curricula or protocols "
            "whose name has only letters, digits, spaces and _ - . , ( ) & # +"
        )


def reconcile(lab: Lab) -> FileNews:
    """Record what was edited here, and put the colony's versions in place. It can be repeated."""
    with lab.reading() as db:
        last_seen = dict(db.execute("SELECT * FROM shared_files"))
        versions = _versions(lab)
    here, news = _on_disk(lab), FileNews()
    for topic in sorted(here.keys() | versions.keys()):
        own = versions[topic]
        name, path = here.get(topic) or (own[-1].says.name, lab.folder.path / own[-1].says.name)
        seen = next((each for each in own if each.id == last_seen.get(topic)), None)
        try:
            if conflict := _reconcile_one(lab, name, path, own, seen):
                news.conflicts[name] = conflict
        except (RigError, OSError) as error:
            cause = str(explained(error)).partition("\n")[0]
            news.problems[name] = f"is not in step with the colony: {cause}"
    return news


def keep(lab: Lab, given: str) -> str:
    """Settle a conflict: the file as it is here now is the colony's. Returns its name."""
    topic = _topic_of(lab, given)
    if topic not in (here := _on_disk(lab)):
        raise InputError(f"there is no file {given} in {lab.folder.path}")
    name, path = here[topic]
    text = _read(path)
    _check(name, text)
    with lab.writing():
        heads = _heads(_versions(lab)[topic])
        _note_seen(lab, lab.record("", FileShared(name, text, [each.id for each in heads])))
    return name


def remove(lab: Lab, given: str) -> str:
    """Take a protocol or curriculum from every computer. Its text stays in the records."""
    if (topic := _topic_of(lab, given)) in _ALWAYS_THERE:
        raise InputError(f"a lab cannot do without {topic}")
    reconcile(lab)
    with lab.writing():
        heads = _heads(_versions(lab)[topic])
        lab.record("", FileShared(heads[-1].says.name, None, [each.id for each in heads]))
    reconcile(lab)
    return heads[-1].says.name


def _reconcile_one(
    lab: Lab, name: str, path: Path, versions: list[Version], seen: Version | None
) -> str | None:
    """Returns the words for a conflict, if one stands."""
    text = _read(path) if path.exists() else None
    if text is not None and (edit := _as_edit(name, text, versions, seen)):
        _check(name, text)
        with lab.writing():
            _note_seen(lab, seen := lab.record("", edit))
        versions = [*versions, seen]
    *others, standing = _heads(versions)
    lost = [each for each in others if each.says.text != standing.says.text]
    copies = [_set_aside(lab, each) for each in lost]
    if text != standing.says.text:
        _put_in_place(name, path, standing.says.text, instead_of=text)
    if not seen or seen.id != standing.id:
        _note_seen(lab, standing)
    if not lost:
        return None
    losers = ", and ".join(
        f"{each.who}'s from {each.computer} " + (f"is in {copy}" if copy else "removed it")
        for each, copy in zip(lost, copies, strict=True)
    )
    winner = f"{standing.who}'s version from {standing.computer} is in use"
    return f"differs between computers that were apart: {winner}, and {losers}"


def _as_edit(
    name: str, text: str, versions: Sequence[Version], seen: Version | None
) -> FileShared | None:
    """The file as a new version, unless nobody has changed it here."""
    if not versions:
        return FileShared(name, text, [])
    heads = _heads(versions)
    standing = heads[-1]
    if text == standing.says.text or (seen and text == seen.says.text):
        return None
    if seen and seen.says.text == standing.says.text:
        followed = [each.id for each in heads if each.says.text in (text, standing.says.text)]
        return FileShared(name, text, followed)
    if seen:
        return FileShared(name, text, [seen.id], aside=True)
    if _is_example(name, text) or any(text == each.says.text for each in versions):
        return None
    if standing.says.text is None:
        return FileShared(name, text, [standing.id])
    # Limits that somebody chose come before the example's, though the others must be told.
    return FileShared(name, text, [], aside=not _is_example(name, standing.says.text))


def _heads(versions: Sequence[Version]) -> list[Version]:
    """The versions that none follows. The last is the one in use."""
    followed = {fact for each in versions for fact in each.says.based_on}
    heads = [each for each in versions if each.id not in followed] or list(versions)
    return sorted(heads, key=lambda each: not each.says.aside)


def _versions(lab: Lab) -> defaultdict[str, list[Version]]:
    found = defaultdict(list)
    for fact in lab.facts(FileShared, by_entry=True):
        found[fact.says.topic].append(fact)
    return found


def _on_disk(lab: Lab) -> dict[str, tuple[str, Path]]:
    """By topic, each file's name in the colony and its path here."""
    home = lab.folder
    paths = [home.settings, home.curriculum]
    for folder in (home.curricula, home.protocols):
        paths += yaml_files([folder]).values()
    found = {}
    for path in filter(Path.is_file, paths):
        name = unicodedata.normalize("NFC", path.relative_to(home.path).as_posix())
        name = name.encode(errors="replace").decode()
        found[name.casefold()] = (name, path)
    return found


def _topic_of(lab: Lab, given: str) -> str:
    """From a path, a name within the lab, or a file's bare name."""
    known = {topic: own[-1].says.name for topic, own in _versions(lab).items()}
    typed = f"/{unicodedata.normalize('NFC', given)}".replace("\\", "/").casefold()
    found = [topic for topic in known if typed.endswith(f"/{topic}")] or [
        topic for topic in known if typed[1:] in (Path(topic).name, Path(topic).stem)
    ]
    if len(found) != 1:
        raise InputError(f"'{given}' does not name one shared file{suggest(given, known.values())}")
    return found[0]


def _read(path: Path) -> str:
    """The text alone, so that Windows' line ends are no edit."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(MAX_BYTES + 1)
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text; save it as UTF-8") from None


def _is_example(name: str, text: str) -> bool:
    return name in _ALWAYS_THERE and text == _read(shipped.CONFIGS / name)


def _check(name: str, text: str) -> None:
    """A protocol is checked in full against a box, when it is run."""
    from rig.lab.storage.curriculum import CurriculumFile  # it loads all of rig.task

    check_name(name)
    if len(text.encode()) > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES:,} bytes")
    document = parse_yaml(text, name)
    if name == "lab.yaml":
        document.validate(LabSettings)
    elif not name.startswith("protocols/"):
        document.validate(CurriculumFile)


def _put_in_place(name: str, path: Path, text: str | None, *, instead_of: str | None) -> None:
    if text is None:
        if name in _ALWAYS_THERE:
            raise InputError("the colony has removed it, but a lab cannot do without it")
        path.unlink()
        return
    try:
        _check(name, text)
    except InputError as error:
        raise InputError(f"the colony's version cannot be used: {error}") from None
    path.parent.mkdir(exist_ok=True)
    with whole_file(path, replace=True) as scratch:
        scratch.write_text(text, encoding="utf-8")
        if (_read(path) if path.exists() else None) != instead_of:
            raise InputError("it was being edited during the exchange")


def _set_aside(lab: Lab, version: Version) -> str | None:
    if version.says.text is None:
        return None
    name = PurePosixPath(version.says.name)
    path = lab.folder.set_aside / f"{name.stem}.{version.id[-8:]}{name.suffix}"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        with whole_file(path) as scratch:
            scratch.write_text(version.says.text, encoding="utf-8")
    return lab.folder.stored(path)


def _note_seen(lab: Lab, version: Version) -> None:
    with lab.writing() as db:
        db.execute("REPLACE INTO shared_files VALUES (?, ?)", (version.says.topic, version.id))
