"""The lab's people, so that a shared computer can ask who is at work."""

from rig.errors import InputError, suggest
from rig.lab.lab import Lab
from rig.lab.records.subjects import MAX_NAME, folded
from rig.lab.storage.fact_kinds import PersonListed


def everyone(lab: Lab) -> list[str]:
    """Those who work in the lab, in alphabetical order."""
    last = {folded(each.says.name): each.says for each in lab.facts(PersonListed, by_entry=True)}
    return [last[key].name for key in sorted(last) if last[key].present]


def find(lab: Lab, name: str) -> str | None:
    """A person's name as it is listed, from any letter case."""
    return next((each for each in everyone(lab) if folded(each) == folded(name)), None)


def add(lab: Lab, name: str) -> str:
    """List a person, unless they are listed. Returns the name as it is listed."""
    name = " ".join(name.split())
    if not (0 < len(name) <= MAX_NAME and name.isprintable()):
        raise InputError(f"a person's name has 1 to {MAX_NAME} printable characters")
    with lab.writing():
        return find(lab, name) or lab.record("", PersonListed(name, present=True)).says.name


def remove(lab: Lab, name: str) -> str:
    """Take a person off the list. What they entered keeps their name."""
    with lab.writing():
        if not (listed := find(lab, name)):
            raise InputError(
                f"'{name}' is not among the lab's people{suggest(name, everyone(lab))}"
            )
        lab.record("", PersonListed(listed, present=False))
    return listed
