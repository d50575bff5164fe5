"""The colony's own columns, such as cage, ear mark and genotype, and finding subjects by them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from rig.errors import InputError, suggest
from rig.formats.tables.headings import column_key
from rig.lab.lab import Lab
from rig.lab.records import stages, subjects
from rig.lab.records.subjects import Subject, folded
from rig.lab.storage.fact_kinds import ColumnSet
from rig.text import natural

MAX_COLUMNS = 100
MAX_NAME = 60
MAX_VALUE = 2000
# Rig's own details, which choose and group subjects just as the colony's columns do.
BUILT_IN = ("species", "sex", "strain", "curriculum", "stage", "status")
_TAKEN = frozenset([*BUILT_IN, "id", "subject", "born", "baseline", "implant"])
_EAR_MARKS = ("earmark", "earmarks", "eartag", "earpunch", "earnotch", "earclip", "ear", "mark")

Columns = dict[str, str]  # by name, as it was first spelt in the lab


def columns_of(lab: Lab) -> dict[str, Columns]:
    """Each subject's columns that have a value, in the order in which the lab took them up."""
    names: dict[str, str] = {}
    values: dict[str, dict[str, str]] = defaultdict(dict)
    keys: dict[str, str] = {}
    for fact in lab.facts(ColumnSet, by_entry=True):
        name = fact.says.name
        key = keys.get(name) or keys.setdefault(name, column_key(name))
        names.setdefault(key, name)
        values[fact.subject][key] = fact.says.value
    return {
        subject: {name: own[key] for key, name in names.items() if own.get(key)}
        for subject, own in values.items()
    }


def of_subject(lab: Lab, subject: str) -> Columns:
    """One subject's columns that have a value."""
    latest = {column_key(e.says.name): e.says for e in lab.facts(ColumnSet, subject, by_entry=True)}
    return {each.name: each.value for each in latest.values() if each.value}


def names_in(columns: Mapping[str, Columns]) -> list[str]:
    """The name of every column that some subject has a value in."""
    return list(dict.fromkeys(name for own in columns.values() for name in own))


def ear_mark(columns: Columns) -> str:
    """What tells the animal from its cage mates, whatever the lab calls that column."""
    by_key = {column_key(name): value for name, value in columns.items()}
    return next((by_key[key] for key in _EAR_MARKS if key in by_key), "")


def cage(columns: Columns) -> str:
    """The animal's cage, if the lab keeps that column."""
    return next((value for name, value in columns.items() if column_key(name) == "cage"), "")


def is_taken(column: str) -> bool:
    """Whether this is the name of one of Rig's own details."""
    return column_key(column) in _TAKEN


def set_columns(lab: Lab, name: str, values: Mapping[str, str], *, traced: bool = True) -> int:
    """Give a subject's columns new values, or clear them with "". Returns how many changed."""
    subject, changed = subjects.get(lab, name).id, 0
    with lab.writing():
        known = {column_key(key): (key, was) for key, was in of_subject(lab, subject).items()}
        for column, value in values.items():
            column, value = " ".join(column.split()), value.strip()
            _check(column, value)
            column, was = known.get(column_key(column), (column, ""))
            if value == was:
                continue
            known[column_key(column)] = (column, value)
            if len(known) > MAX_COLUMNS:
                raise InputError(f"a subject is limited to {MAX_COLUMNS} columns")
            lab.record(subject, ColumnSet(column, value))
            if traced:
                words = f"{column}: {was or 'none'} to {value or 'none'}"
                subjects.leave_trace(lab, subject, "edit", words)
            changed += 1
    return changed


def select(
    lab: Lab, where: Mapping[str, str] | None = None, search: str = "", *, retired: bool = False
) -> list[Subject]:
    """The subjects that have all these values, and each word of `search` in some column or id.

    Letter case is ignored. A column or value that no subject has is an `InputError`, since an
    empty list would pass for a group that needs nothing.
    """
    with lab.reading():
        everyone, today = subjects.everyone(lab), lab.today()
        found = everyone
        for column, wanted in (where or {}).items():
            values = values_of(lab, everyone, column)
            wanted_key = _comparable(column, wanted)
            matching = {name for name, value in values.items() if folded(value) == wanted_key}
            if not matching:
                hint = suggest(wanted, sorted(set(values.values()) - {""}))
                raise InputError(f"no subject has the {column} '{wanted}'{hint}")
            found = [each for each in found if each.id in matching]
        if words := folded(search).split():
            columns = columns_of(lab)
            found = [each for each in found if _mentions(each, columns.get(each.id, {}), words)]
        if retired or any(column_key(column) == "status" for column in where or ()):
            return found
        return [e for e in found if subjects.status_on(lab, e.id, today) != subjects.RETIRED]


def values_of(lab: Lab, chosen: Sequence[Subject], column: str) -> dict[str, str]:
    """Each of these subjects' value in a column, the colony's own or one of `BUILT_IN`."""
    key = column_key(column)
    with lab.reading():
        if key == "stage":
            return {each.id: stages.decisions(lab, each.id, 1)[0].stage for each in chosen}
        if key == "status":
            return {e.id: subjects.status_on(lab, e.id, lab.today()) or "" for e in chosen}
        if key in BUILT_IN:
            return {each.id: getattr(each, key) for each in chosen}
        columns = columns_of(lab)
    known = names_in(columns)
    name = next((each for each in known if column_key(each) == key), None)
    if name is None:
        raise InputError(f"there is no column '{column}'{suggest(column, [*known, *BUILT_IN])}")
    return {each.id: columns.get(each.id, {}).get(name, "") for each in chosen}


def with_details(lab: Lab) -> dict[str, Columns]:
    """Every subject's columns and its values of `BUILT_IN`, for an analysis to group by."""
    with lab.reading():
        everyone, own = subjects.everyone(lab), columns_of(lab)
        details = {column: values_of(lab, everyone, column) for column in BUILT_IN}
    return {
        each.id: {column: details[column][each.id] for column in BUILT_IN} | own.get(each.id, {})
        for each in everyone
    }


def groups(lab: Lab, chosen: Sequence[Subject], column: str) -> dict[str, list[Subject]]:
    """These subjects by their value in a column. Those with none come last, under ""."""
    values = values_of(lab, chosen, column)
    spelt: dict[str, str] = {}
    found: dict[str, list[Subject]] = defaultdict(list)
    for each in chosen:
        found[spelt.setdefault(folded(values[each.id]), values[each.id])].append(each)
    return {name: found[name] for name in sorted(found, key=lambda v: (not v, natural(v)))}


def _comparable(column: str, value: str) -> str:
    if column_key(column) == "sex":
        return {"m": "male", "f": "female"}.get(folded(value), folded(value))
    return folded(value)


def _mentions(subject: Subject, columns: Columns, words: list[str]) -> bool:
    text = folded("\n".join([subject.id, subject.species, subject.strain, *columns.values()]))
    return all(word in text or word == subject.sex for word in words)


def _check(column: str, value: str) -> None:
    if not column_key(column) or len(column) > MAX_NAME:
        raise InputError(f"a column's name has a letter or digit, and up to {MAX_NAME} characters")
    if is_taken(column):
        raise InputError(f"'{column}' is one of Rig's own details, not one of the colony's")
    if len(value) > MAX_VALUE:
        raise InputError(f"the {column} is longer than the limit of {MAX_VALUE:,} characters")
