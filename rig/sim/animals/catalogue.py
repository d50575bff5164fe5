"""Virtual animals by name or file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rig import shipped, units
from rig.errors import InputError, suggest
from rig.models import Chooser
from rig.sim.animals.body import BodyFile
from rig.sim.animals.mouse import Mouse, MouseFile, Skills
from rig.sim.animals.rat import Rat, RatFile
from rig.sim.animals.testers.expert import Expert, ExpertFile
from rig.sim.animals.testers.explorer import Explorer, ExplorerFile
from rig.sim.world import Animal
from rig.task.reading.protocol import load_extending
from rig.yamlfile import Document, FileProblems, parse_yaml

MICE = shipped.CONFIGS / "mice"
AnimalFile = MouseFile | RatFile | ExpertFile | ExplorerFile
_SPECIES: dict[str, type[AnimalFile]] = {
    "mouse": MouseFile,
    "rat": RatFile,
    "expert": ExpertFile,
    "explorer": ExplorerFile,
}


def load_animal(name: str | Path, folders: Sequence[Path] = ()) -> AnimalFile:
    """`name` is a path or an animal's name; `folders` are searched before the shipped ones."""
    sources = load_extending(name, [*folders, MICE], "virtual animal").sources
    document, *changes = (parse_yaml(text, file) for file, text in reversed(sources))
    for change in changes:
        _extend(document, change)
    species = document.data["species"] = str(document.data.get("species", "mouse")).lower()
    if species not in _SPECIES:
        message = f"unknown species '{species}'{suggest(species, _SPECIES)}"
        raise FileProblems([document.problem(("species",), message)])
    file = document.validate(_SPECIES[species])
    if not isinstance(file, BodyFile):
        return file
    for key, parameters in (("model", None), ("parameters", file.parameters)):
        try:
            Chooser(file.model, parameters)
        except InputError as error:
            raise FileProblems([document.problem((key,), str(error))]) from None
    return file


def _extend(base: Document, change: Document) -> None:
    """Each key replaces the base's. The base's parameters stay, unless the model changes."""
    kept = base.data.get("parameters") if "model" not in change.data else {}
    given = change.data.get("parameters", {})
    merged = kept | given if isinstance(kept, dict) and isinstance(given, dict) else given
    base.name, base.data = change.name, base.data | change.data
    if "parameters" in base.data:
        base.data["parameters"] = merged
    base.places |= change.places
    base.problems += change.problems
    for place in change.blanks:
        base.problems.append(
            change.problem(place, f"'{place[-1]}' has no value; give one, or null")
        )


def animal_of(file: AnimalFile, seed: int, skills: Skills | None = None) -> Animal:
    if isinstance(file, ExpertFile):
        return lambda senses: Expert(file, senses, seed).behave()
    if isinstance(file, ExplorerFile):
        return lambda senses: Explorer(file, senses, seed).behave()
    if isinstance(file, RatFile):
        return lambda senses: Rat(file, senses, seed).behave()
    return lambda senses: Mouse(file, senses, seed, skills).behave()


def animal_record(file: AnimalFile) -> dict[str, Any]:
    """For the journal, as it would be written in a file."""
    record = file.model_dump(mode="json", exclude={"extends"})
    record |= {
        key: units.show(value, "s") for key, value in record.items() if key.endswith("_time")
    }
    if isinstance(file, BodyFile):
        record["thirst"] = file.thirst and units.show(file.thirst, "ul")
    return record


def animal_from_record(record: dict[str, Any]) -> AnimalFile:
    return _SPECIES[record["species"]].model_validate(record)
