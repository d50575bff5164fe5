"""What the lab's records can tell an export about a session's subject."""

from datetime import date

from rig.formats.session import SessionTables
from rig.formats.subject import SubjectDetails
from rig.formats.tables.headings import column_key
from rig.lab.lab import Lab
from rig.lab.records import columns, subjects, weights


def on_record(lab: Lab, session: SessionTables, name: str | None = None) -> SubjectDetails:
    """Of the session's own subject, unless another is named. What is not known stays None."""
    if (session.info.get("notes") or {}).get("human"):
        return SubjectDetails(species="human")
    name = name or session.info.get("subject")
    subject = subjects.find(lab, name) if name and lab.exists else None
    if not subject:  # away from the lab, the journal has its record as it stood that day
        notes = session.header and session.header.notes.lab
        if notes and notes.subject and notes.subject.id == name:
            subject = subjects.Subject.from_note(notes.subject)
    # A simulation that borrowed a real animal's name is not that animal, nor the other way round.
    if not subject or subject.virtual != bool(session.info.get("simulated")):
        return SubjectDetails()
    weighed = []
    if lab.exists and (started := session.info.get("started")):
        day = date.fromisoformat(started[:10])
        weighed = weights.history(lab, subject.id, day, day)
    own = columns.of_subject(lab, subject.id) if lab.exists else {}
    return SubjectDetails(
        subject.id,
        species=None if subject.species == "other" else subject.species,
        sex=subject.sex or None,
        born=subject.born,
        strain=subject.strain or None,
        genotype={column_key(name): value for name, value in own.items()}.get("genotype"),
        weight_g=weighed[-1].grams if weighed else None,
    )
