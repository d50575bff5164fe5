"""Which sessions may be analysed together. Whatever is left out is named in the notes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date

from rig.errors import InputError
from rig.formats.tables.choices import Choices, Data, SessionChoices, read_choices
from rig.text import first_few
from rig.units import counted

MOST_NAMED = 10  # in one note


def listed(names: Sequence[str]) -> str:
    """Names for a note, cut short if there are many."""
    return first_few(names, MOST_NAMED)


def named(sessions: Iterable[SessionChoices]) -> str:
    """Sessions for a note, each with its subject."""
    return listed([f"{one.subject} {one.name}" for one in sessions])


def version_of(session: SessionChoices) -> str:
    """The digest of the logic that it ran; empty if that is unknown."""
    return str(session.info.get("protocol_version") or "")


def day_of(session: SessionChoices) -> date | None:
    """The day that it began. A table's session has one if it is named by a date, as 2024-03-15."""
    with suppress(ValueError):
        return date.fromisoformat(str(session.info.get("started") or session.name)[:10])
    return None


def player_quit(session: SessionChoices) -> bool:
    """Whether it is a game that was not played to its end."""
    return session.info.get("completed") is False


def without_quitters(given: Choices) -> Choices:
    """The paper left out players who stopped early. Given nothing else, they are used."""
    stopped = [one for one in given.sessions if player_quit(one)]
    if not stopped:
        return given
    kept = [one for one in given.sessions if not player_quit(one)]
    fate = "Left out, as" if kept else "Used for want of others, though"
    note = f"{fate} the player quit before the end: {named(stopped)}."
    return noted(given, kept or given.sessions, note)


def without_test_animals(given: Choices) -> Choices:
    """The expert and the explorer read the protocol, so their choices say nothing of an animal."""
    tests = [one for one in given.sessions if one.info.get("test_animal")]
    if not tests:
        return given
    kept = [one for one in given.sessions if not one.info.get("test_animal")]
    fate = "Left out, as" if kept else "Used for want of others, though"
    note = f"{fate} a test animal that reads the protocol played them: {named(tests)}."
    return noted(given, kept or given.sessions, note)


def without_simulated(given: Choices) -> Choices:
    """Virtual animals never count together with real ones, nor test animals with either."""
    given = without_test_animals(given)
    real = [one for one in given.sessions if not one.simulated]
    if len(real) in (0, len(given.sessions)):
        return given
    simulated = named(one for one in given.sessions if one.simulated)
    return noted(given, real, f"Left out, as they are simulated and the rest are not: {simulated}.")


def one_version(given: Choices) -> Choices:
    """Of each protocol, only the sessions of the version that has the most trials."""
    trials: dict[str, Counter[str]] = defaultdict(Counter)
    for one in given.sessions:
        if version_of(one):
            trials[one.protocol][version_of(one)] += len(one.chose)
    for protocol, counts in trials.items():
        if len(counts) == 1:
            continue
        ((version, _),) = counts.most_common(1)
        others = dict.fromkeys(
            one
            for one in given.sessions
            if one.protocol == protocol and version_of(one) not in ("", version)
        )
        kept = [one for one in given.sessions if one not in others]
        note = (
            f"Only {protocol}@{version} is analysed, as it has the most trials. Left out, as they "
            f"ran another version: {named(others)}."
        )
        staying = {one.subject for one in kept}
        if lost := sorted({one.subject for one in others} - staying):
            note += f" That leaves no session of {listed(lost)}."
        given = noted(given, kept, f"{note} If the change does not matter, add --pool-versions.")
    return given


def with_protocols_named(given: Choices) -> Choices:
    """The same sessions, with a note if they ran several protocols."""
    counts = Counter(one.protocol for one in given.sessions if one.protocol)
    if len(counts) < 2:
        return given
    each = [f"{name} ({counted(count, 'session')})" for name, count in counts.items()]
    note = f"These protocols are pooled: {listed(each)}. --protocol takes one alone."
    return noted(given, given.sessions, note)


def pool_versions(data: Data) -> Choices:
    """The same sessions, with all versions of each protocol taken as one by every analysis."""
    given = read_choices(data)
    versions: dict[str, dict[str, None]] = defaultdict(dict)
    for one in given.sessions:
        if version_of(one):
            versions[one.protocol][version_of(one)] = None
    joined = {protocol: "+".join(own) for protocol, own in versions.items() if len(own) > 1}
    sessions = [
        replace(one, info={**one.info, "protocol_version": joined[one.protocol]})
        if one.protocol in joined
        else one
        for one in given.sessions
    ]
    notes = [f"Versions are pooled, as asked: {name}@{own}." for name, own in joined.items()]
    return noted(given, sessions, *notes)


def with_exclusions(given: Choices, excluded: Mapping[str, Mapping[str, str]]) -> Choices:
    """Mark the sessions that a lab has excluded, by id, though their folders do not say so."""
    sessions = [
        replace(one, info={**one.info, "excluded": excluded[one.info["id"]]})
        if one.info.get("id") in excluded
        else one
        for one in given.sessions
    ]
    return noted(given, sessions)


def between(given: Choices, first: date | None, last: date | None) -> Choices:
    """The sessions of those days, both included. Raises `InputError` if there is none."""
    if not (first or last):
        return given
    span = " ".join(f"{word} {day}" for word, day in (("from", first), ("to", last)) if day)
    days = {one: day for one in given.sessions if (day := day_of(one))}
    if not days:
        raise InputError("dates cannot choose among these sessions, as none of them has a date")
    kept = [one for one, day in days.items() if (first or day) <= day <= (last or day)]
    if not kept:
        raise InputError(
            f"there is no session {span}; these ran from {min(days.values())} "
            f"to {max(days.values())}"
        )
    notes = [f"Only the sessions {span} are used."]
    if undated := [one for one in given.sessions if one not in days]:
        notes.append(f"Left out, as they have no date: {named(undated)}.")
    return noted(given, kept, *notes)


def noted(given: Choices, sessions: Iterable[SessionChoices], *notes: str) -> Choices:
    """These sessions in place of the given ones, with more notes."""
    return replace(given, sessions=tuple(sessions), notes=(*dict.fromkeys((*given.notes, *notes)),))
