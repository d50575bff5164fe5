"""Mistakes in how a protocol's names are used. Each would run, as another experiment."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import combinations

from rig.task.checks.paths import Mistakes, States, all_branches
from rig.task.expressions import syntax
from rig.task.expressions.scope import Scope
from rig.task.graph import all_ahead
from rig.task.reading.followers import followers
from rig.task.reading.salvage import LIKELY_SLIP
from rig.yamlfile import Location, Problem

_KEYS_ARE_NAMES = ("on", "after", "light", "output")


def mentions(data: object, *, keys: bool = False) -> Iterator[str]:
    """Every name in the text, but for those being defined. It needs no readable expressions."""
    if isinstance(data, dict):
        for key, value in data.items():
            yield from syntax.names_in(key) if keys else ()
            if key not in ("about", "into", "labels") or isinstance(value, dict):
                yield from mentions(value, keys=key in _KEYS_ARE_NAMES)
    elif isinstance(data, list):
        for item in data:
            yield from mentions(item)
    elif isinstance(data, str):
        yield from syntax.names_in(data)


def all_names(data: object) -> set[str]:
    """Every word anywhere in a part of a file, its keys included."""
    return syntax.names_in(json.dumps(data, ensure_ascii=False))


def unused(scope: Scope, used: set[str]) -> Mistakes:
    """Parameters, counters and draws that nothing uses, and definitions that look misspelt.

    Also takes back the reports of unknown names that one misspelt definition explains.
    """
    document = scope.document
    used = used | {leader for name, leader in followers(document.data).items() if name in used}
    callers: dict[str, list[Problem]] = defaultdict(list)
    for problem, word in scope.unknown.items():
        callers[word].append(problem)
    slips = {name: word for word in callers for name in _meant(word, scope, used)}
    for name, (role, where) in scope.definitions.items():
        if name in used:
            continue
        file = document.problem(where, "").file
        if name in slips:
            word = slips[name]
            first, *more = reports = sorted(callers[word])
            place = "line " if first.file == file else f"{first.file}:"
            others = f", as do {len(more)} more lines" if len(more) > 1 else ""
            yield (
                where,
                f"the name '{name}' is never used, but {place}{first.line} has '{word}'{others}",
            )
            if more:
                document.problems = [each for each in document.problems if each not in reports]
        elif role == "value" and name in scope.random:
            yield where, f"'{name}' is drawn but never used, so its column would mean nothing"
        elif role in ("parameter", "counter", "group"):
            # In a protocol that extends another, it may have been meant to change one of those.
            inherited = [
                n
                for n in scope.parameters
                if role != "group" and document.places["parameters", n][0] != file
            ]
            likely = get_close_matches(name, inherited, 1, LIKELY_SLIP)
            hint = f"; did you mean '{likely[0]}'?" if likely else ""
            yield where, f"the {role} '{name}' is never used{hint}"


def _meant(word: str, scope: Scope, used: set[str]) -> list[str]:
    """The definition that an unknown word is a slip of. An unused parameter is the likeliest."""
    idle = {*scope.parameters, *scope.random} - used
    for names in (idle.intersection(scope.definitions), scope.definitions):
        spellings = {name.casefold(): name for name in sorted(names)}
        for likely in get_close_matches(word.casefold(), spellings, 1, LIKELY_SLIP):
            return [spellings[likely]]
    return []


def unmatched_water(states: States) -> Mistakes:
    """Paths on which the water and what is recorded of it part company, unlike on the others."""
    ahead = all_ahead(all_branches(states))
    recording = {name for name, state in states.items() if state.records}
    paying = {name for name, state in states.items() if state.payment}

    def on_a_path(name: str, others: set[str]) -> bool:
        return any(name == each or name in ahead[each] or each in ahead[name] for each in others)

    for name, state in states.items():
        key = state.payment_key
        if name in paying and recording and not on_a_path(name, recording):
            message = f"nothing is recorded in a trial that gets this {key}, unlike in the others"
            yield (*state.where, key), f"{message}; add 'record'"
        rewarded = state.records.get("rewarded")
        if rewarded and rewarded.span != (0, 0) and not on_a_path(name, paying):
            message = f"'rewarded' can be true here, but no path through '{name}' gives water"
            hint = "" if paying else "; give it with 'water' or 'food', or record another name"
            yield (*state.where, "record", "rewarded"), message + hint


def read_too_soon(scope: Scope, states: States) -> Mistakes:
    """Records that use another before any state can have recorded it."""
    ahead = all_ahead(all_branches(states))
    for name, where, deferred in dict.fromkeys(scope.uses):
        in_a_record = where[::2] == ("states", "record")
        if deferred or not in_a_record or scope.stages.get(name) != "record":
            continue
        here = states[str(where[1])]
        above = list(here.records)[: list(here.records).index(str(where[3]))]
        earlier = (state for state in states.values() if here.name in ahead[state.name])
        if name not in above and not any(name in state.records for state in earlier):
            yield where, f"'{name}' has not been recorded yet, so it is always none here"


def twin_records(states: States) -> Mistakes:
    """Recorded names that differ by a slip, and would be saved as two half-empty columns."""
    places: dict[str, Location] = {}
    count: Counter[str] = Counter()
    for state in states.values():
        count.update(state.records.keys())
        places |= {name: (*state.where, "record", name) for name in state.records}
    twins: dict[str, list[str]] = defaultdict(list)
    for name in places:
        for slip in _slips(name):
            twins[slip].append(name)
    for pair in {pair for names in twins.values() for pair in combinations(names[:3], 2)}:
        if not any(state.records.keys() >= set(pair) for state in states.values()):
            for name, other in (pair, pair[::-1]):
                if count[name] <= count[other]:
                    message = (
                        f"another state records '{other}', and '{name}' would be a second column"
                    )
                    yield places[name], f"{message}; spell them alike, or clearly apart"


def _slips(name: str) -> set[str]:
    """The name, and it less one letter. Names that share one of these differ by a slip.

    Digits and short parts are left alone, since lick_1 and lick_2, or rt_l and rt_r, are meant.
    """
    parts = name.casefold().split("_")
    return {name.casefold()} | {
        "_".join([*parts[:n], part[:at] + part[at + 1 :], *parts[n + 1 :]])
        for n, part in enumerate(parts)
        if len(part) > 4 and part.isalpha()
        for at in range(len(part))
    }
