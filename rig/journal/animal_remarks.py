"""What a session's summary says of its virtual animal."""

from rig.journal.header import Notes
from rig.journal.records import AnimalRecord


def as_json(notes: Notes, animal: AnimalRecord | None) -> dict[str, object]:
    """The keys of session.json. Each is there only where it applies."""
    found: dict[str, object] = {"test_animal": True} if notes.is_test_animal else {}
    if animal and (remarks := list(filter(None, (animal.quit_because, animal.unable_because)))):
        found["animal_remarks"] = remarks
    if animal and animal.unreached is not None:
        found["unreached"] = animal.unreached
        found["never_offered"] = animal.never_offered
        found["untaken"] = animal.untaken
    return found


def findings(notes: Notes, animal: AnimalRecord | None) -> list[str]:
    """Its failure to do the task, which stands among all else that was not perfect."""
    if not (animal and animal.unable_because):
        return []
    advice = "" if notes.is_test_animal else " (the mouse 'expert' can do any task)"
    return [f"the virtual animal could not do this task: {animal.unable_because}{advice}"]


def lines(notes: Notes, animal: AnimalRecord | None, between: str = "\n  ") -> list[str]:
    """All else that there is to say. `between` goes before each transition."""
    found = []
    if notes.is_test_animal:
        found.append("This test animal reads the protocol, so its session is no animal's data")
    if animal and animal.quit_because:
        found.append(f"The virtual animal quit: {animal.quit_because}")
    if animal and animal.unreached is not None:
        rare = animal.never_offered or ()
        states = [name + " (in no trial)" * (name in rare) for name in animal.unreached]
        found.append(f"States never entered: {', '.join(states) or 'none'}")
        listed = "".join(between + each for each in animal.untaken or ())
        found.append(f"Transitions never taken:{listed or ' none'}")
    return found


def sentences(notes: Notes, animal: AnimalRecord | None) -> list[str]:
    """The findings and the lines together, each as a sentence."""
    said = [*findings(notes, animal), *lines(notes, animal, between=" • ")]
    return [f"{each[0].upper()}{each[1:]}." for each in said]
