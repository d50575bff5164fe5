"""Who a session was with, as NWB and the DANDI archive need to know it. Nothing is assumed."""

import re
from dataclasses import asdict, dataclass
from datetime import date

from rig import units
from rig.errors import InputError

_SPECIES = {"mouse": "Mus musculus", "rat": "Rattus norvegicus", "human": "Homo sapiens"}
_SEXES = {"male": "M", "female": "F", "unknown": "U", "other": "O"}
_LATIN = re.compile(r"[A-Z][a-z]+ [a-z]+")
_TAXON = re.compile(r"http://purl\.obolibrary\.org/obo/NCBITaxon_\d+")
_DURATION = r"P(?=\d)(?:\d+(?:\.\d+)?Y)?(?:\d+(?:\.\d+)?M)?(?:\d+(?:\.\d+)?W)?(?:\d+(?:\.\d+)?D)?"
_AGE_IN_WORDS = re.compile(r"(\d+(?:\.\d+)?) ?(d|days?|w|wks?|weeks?|mo|months?|y|yrs?|years?)")


@dataclass(frozen=True)
class SubjectDetails:
    """Each is written as people type it: `mouse`, `female`, `12 weeks`."""

    id: str | None = None  # by default the session's own subject
    species: str | None = None
    sex: str | None = None
    born: date | None = None
    age: str | None = None  # on the day of the session
    strain: str | None = None
    genotype: str | None = None
    weight_g: float | None = None

    def over(self, others: "SubjectDetails") -> "SubjectDetails":
        """These details, and the others' where these have none."""
        given = {key: value for key, value in asdict(self).items() if value}
        if self.age or self.born:  # one says what the other does, so they go together
            given |= {"age": self.age, "born": self.born}
        return SubjectDetails(**asdict(others) | given)

    def missing(self) -> list[str]:
        needed = {
            "subject's name (--subject M12)": self.id,
            "species (--species mouse)": self.species,
            "sex (--sex F, M or unknown)": self.sex,
            "age or date of birth (--age '12 weeks' or --born 2024-03-15)": self.age or self.born,
        }
        return [what for what, value in needed.items() if not value]

    def for_nwb(self, day: date) -> dict[str, str]:
        """In NWB's spellings, for a session on that day."""
        assert self.id and self.species and self.sex and (self.age or self.born)
        if re.search(r"[/\\]", self.id):
            raise InputError(f"DANDI allows no slash in '{self.id}'; give another with --subject")
        if self.born and self.born > day:
            raise InputError(f"the date of birth, {self.born}, is after the session, on {day}")
        found = {
            "subject_id": self.id,
            "species": _species(self.species.strip()),
            "sex": _sex(self.sex.strip()),
            "age": _age(self.age.strip()) if self.age else f"P{(day - (self.born or day)).days}D",
            "strain": self.strain,
            "genotype": self.genotype,
            "weight": self.weight_g and units.show(self.weight_g, "g"),
        }
        return {key: str(value) for key, value in found.items() if value}


def _species(given: str) -> str:
    if given.lower() in _SPECIES or _TAXON.fullmatch(given):
        return _SPECIES.get(given.lower(), given)
    if not _LATIN.fullmatch(given.capitalize()):
        raise InputError(f"species '{given}': write mouse, rat, or a Latin name as Mus musculus")
    return given.capitalize()


def _sex(given: str) -> str:
    if (letter := _SEXES.get(given.lower(), given.upper())) not in _SEXES.values():
        raise InputError(f"sex '{given}': write F, M, unknown or other")
    return letter


def _age(given: str) -> str:
    if match := _AGE_IN_WORDS.fullmatch(given.lower()):
        return f"P{match[1]}{match[2][0].upper()}"
    if not re.fullmatch(f"{_DURATION}(?:/(?:{_DURATION})?)?", given.upper()):
        raise InputError(f"age '{given}': write it as 90 days, 12 weeks, P90D or P8W/P12W")
    return given.upper()
