"""Mistakes in how a protocol's names are used. Each would run, as another experiment."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import combinations

from rig.task import syntax
from rig.task.graph import all_ahead
from rig.task.paths import Mistakes, States, all_branches
from rig.task.scope import Scope
from rig.yamlfile import Location, Problem

_KEYS_ARE_NAMES = ("on", "after", "light", "output")
_LIKELY_SLIP = 0.75  # difflib's ratio for two letters swapped in four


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


def unused(scope: Scope, used: set[str]) -> Mistakes:
    """Also takes back the reports of unknown names that one misspelt definition explains."""
    callers: dict[str, list[Problem]] = defaultdict(list)
    for problem, word in scope.unknown.items():
        callers[word].append(problem)
    for name, (role, where) in scope.definitions.items():
        if name in used:
            continue
        said = f"the {role} '{name}' is never used"
        if slips := get_close_matches(name, callers, n=1, cutoff=_LIKELY_SLIP):
            first, *more = reports = sorted(callers.pop(slips[0]))
            place = (
                "line "
                if first.file == scope.document.problem(where, "").file
                else f"{first.file}:"
            )
            said += f", and {place}{first.line} has '{slips[0]}'"
            yield where, said + f", as do {len(more)} more" * (len(more) > 1)
            if more:
                scope.document.problems = [p for p in scope.document.problems if p not in reports]
        elif role == "value" and name in scope.random:
            yield where, f"'{name}' is drawn but never used, so its column would mean nothing"
        elif role in ("parameter", "counter"):
            others = get_close_matches(name, scope.parameters.keys() & used, 1, _LIKELY_SLIP)
            yield where, said + "".join(f"; did you mean '{other}'?" for other in others)


def read_too_soon(scope: Scope, states: States) -> Mistakes:
    """Records that use another before any state can have recorded it."""
    ahead = all_ahead(all_branches(states))
    for name, where, deferred in dict.fromkeys(scope.uses):
        if (
            where[::2] == ("states", "record")
            and scope.stages.get(name) == "record"
            and not deferred
        ):
            here = states[str(where[1])]
            above = list(here.records)[: list(here.records).index(str(where[3]))]
            if name not in above and not any(
                name in state.records and here.name in ahead[state.name]
                for state in states.values()
            ):
                yield where, f"'{name}' has not been recorded yet, so it is always none here"


def twin_records(states: States) -> Mistakes:
    """One value that is spelt in two ways would be saved as two half-empty columns."""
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
