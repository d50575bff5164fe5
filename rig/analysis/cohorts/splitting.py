"""Sorting sessions by subject, by session, or by any column of the data or of the colony."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rig.analysis.pooling import listed, named, noted, version_of
from rig.errors import InputError, suggest
from rig.formats.tables.choices import Choices, SessionChoices
from rig.formats.tables.columns import ROLES, name_key
from rig.formats.tables.grouping import UNNAMED
from rig.formats.tables.sheets import column_key

# By subject, its value in each of the colony's columns.
SubjectColumns = Mapping[str, Mapping[str, object]]
Labels = dict[str, str]
_ROLE_OF = {column_key(name): role for role in ("subject", "session") for name in ROLES[role]}


@dataclass(frozen=True, eq=False)
class Part:
    """The sessions that share one value of each column."""

    labels: Labels
    choices: Choices


def column_names(by: str | Sequence[str]) -> list[str]:
    """The columns to sort by, each once. A session is always one subject's."""
    typed = [name.strip() for name in ([by] if isinstance(by, str) else by)]
    names = [_ROLE_OF.get(column_key(name), name) for name in typed]
    if not names or not all(names):
        raise InputError("--by needs a name, such as subject, session or genotype")
    names = ["subject", *names] if "session" in names else names
    return list({column_key(name): name for name in names}.values())


def split(
    choices: Choices, by: Sequence[str], colony: SubjectColumns | None = None
) -> tuple[list[Part], list[str]]:
    """The parts in order of first appearance, and notes on the sessions that fit none."""
    values = {name: values_in(choices, name, colony) for name in by}
    notes = []
    for name, found in values.items():
        if lacking := [
            one for one, value in zip(choices.sessions, found, strict=True) if not value
        ]:
            names = named(lacking)
            notes.append(
                f"Left out {len(lacking)} of {len(found)} sessions with no {name}: {names}."
            )
    if "subject" in by and (unnamed := values["subject"].count(UNNAMED)) > 1:
        notes.append(f"{unnamed} sessions name no subject, and are taken as one, '{UNNAMED}'.")
    parts: dict[tuple[object, ...], tuple[Labels, list[SessionChoices]]] = {}
    for index, session in enumerate(choices.sessions):
        labels = {name: found[index] for name, found in values.items()}
        if all(labels.values()):
            # Two files may each hold a session of one name.
            key = (*labels.values(), index if "session" in by else None)
            parts.setdefault(key, (labels, []))[1].append(session)
    if not parts:
        raise InputError(f"no session has all of: {', '.join(by)}")
    return [Part(labels, Choices(tuple(members))) for labels, members in parts.values()], notes


def having(
    choices: Choices, wanted: Mapping[str, str], colony: SubjectColumns | None = None
) -> Choices:
    """The sessions that have all these values. Raises `InputError` if there is none."""
    for name, value in wanted.items():
        found = values_in(choices, name, colony)
        pairs = zip(choices.sessions, found, strict=True)
        kept = [one for one, own in pairs if name_key(own) == name_key(value)]
        if not kept:
            hint = suggest(value, sorted(set(found) - {""}))
            raise InputError(f"no session has the {name} '{value}'{hint}")
        choices = noted(choices, kept, f"Only the sessions whose {name} is {value} are used.")
    return choices


def values_in(choices: Choices, name: str, colony: SubjectColumns | None = None) -> list[str]:
    """Each session's value in a column, as first spelt. Raises `InputError` if none has one."""
    colony = {name_key(subject): columns for subject, columns in (colony or {}).items()}
    found = [_value(one, name, colony) for one in choices.sessions]
    if not any(found):
        known = {"subject", "session", "date", "protocol", "version"}.union(*colony.values())
        hint = suggest(name, sorted(known - {name}))
        if not colony:
            hint += ". If it is a column of a lab's colony, name that lab with --lab"
        raise InputError(f"neither the data nor the colony gives these sessions a '{name}'{hint}")
    spellings: dict[str, str] = {}
    return [spellings.setdefault(name_key(value), value) for value in found]


def _value(session: SessionChoices, name: str, colony: SubjectColumns) -> str:
    """From the session's own columns, or else its summary, or else the colony. Empty if none."""
    if name in ("subject", "session"):
        return session.subject if name == "subject" else session.name
    texts = {name_key(text): text for text in _in_trials(session, name) if text}
    if len(texts) > 1:
        raise InputError(
            f"{name} changes within session '{session.name}' of {session.subject} "
            f"({listed(list(texts.values()))}), and a fit takes whole sessions; if those are "
            f"separate sessions, say so, as in --column session={name}"
        )
    summary = {"date": str(session.info.get("started") or "")[:10], **session.info}
    summary["version"] = version_of(session)
    for text in texts.values():
        return text
    for source in (summary, colony.get(name_key(session.subject), {})):
        for column, value in source.items():
            is_plain = value not in (None, "") and not isinstance(value, dict | list)
            if is_plain and column_key(column) == column_key(name):
                return str(value)
    return ""


def _in_trials(session: SessionChoices, name: str) -> list[str]:
    found = [
        text
        for column, texts in session.labels.items()
        if column_key(column) == column_key(name)
        for text in texts
    ]
    for column, values in session.trials.items() if not found else ():
        heading, is_flag, text = column.partition("=")  # text is kept as flags, `drug=saline`
        if column_key(heading) == column_key(name):
            if not is_flag:
                found += [f"{value:g}" for value in np.unique(values[np.isfinite(values)])]
            elif values.any():
                found.append(text)
    return found
