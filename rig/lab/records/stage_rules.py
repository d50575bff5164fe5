"""Holding a subject's sessions against one of its stage's rules, clause by clause."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rig import units
from rig.errors import InputError
from rig.journal.file import JOURNAL
from rig.journal.sides import SideChoices
from rig.lab.lab import Lab
from rig.lab.records import history
from rig.lab.records.history import PastSession, Tally
from rig.lab.storage.curriculum import MAX_WINDOW, SESSION_MEASURES, Bounds, Each, Mean, StageRule
from rig.lab.storage.fact_kinds import Clause, JournalRead


def clauses(
    lab: Lab, rule: StageRule, past: Sequence[PastSession], numbers: dict[str, Any]
) -> Iterator[Clause]:
    """Each thing that the rule asks of these sessions, which are newest first.

    What was found goes into `numbers`. Raises `InputError` if a journal that it needs is damaged.
    """
    worked = [each for each in past if each.counted_trials]
    counts = {
        "trials": sum(each.counted_trials for each in worked),
        "sessions": len(worked),
        "days": len({each.started.date() for each in worked}),
    }
    for name, count in counts.items():
        if least := getattr(rule, name):
            numbers[name] = {"found": count, "least": least}
            words = f"{count} {name[: -1 if count == 1 else None]} ({least} needed)"
            yield Clause(count >= least, words)
    for name, mean in rule.mean.items():
        yield _mean_clause(name, mean, _last_values(lab, name, mean.window, worked), numbers)
    # A session in which the animal did nothing breaks a run, unless the box was at fault.
    judged = [each for each in past if each.counted_trials or (each.whole and not each.trials)]
    for name, each in rule.each.items():
        yield _each_clause(lab, name, each, judged[: each.sessions], numbers)


def _mean_clause(name: str, mean: Mean, values: list[float], numbers: dict[str, Any]) -> Clause:
    found = round(sum(values) / len(values), 9) if values else None
    numbers.setdefault("mean", {})[name] = {
        "found": found,
        "trials": len(values),
        "window": mean.window,
        **{side: limit.value for side, limit in mean.limits.items()},
    }
    if found is None or len(values) < mean.window:
        words = f"{name} has {len(values)} of the {mean.window} trials that it is judged on"
        return Clause(False, words)
    is_share = all(type(each) is bool for each in values)
    words = f"{name} is {_shown(found, mean, is_share)} over the last {mean.window} trials"
    return Clause(mean.hold(found), f"{words} ({_needed(mean, is_share)} needed)")


def _each_clause(
    lab: Lab, name: str, each: Each, last: Sequence[PastSession], numbers: dict[str, Any]
) -> Clause:
    found = [_measure(lab, name, session) for session in reversed(last)]
    numbers.setdefault("each", {})[name] = {
        "found": found,
        "sessions": each.sessions,
        **{side: limit.value for side, limit in each.limits.items()},
    }
    limits = [limit.value for limit in each.limits.values()]
    is_share = name not in ("trials", "rewards") and all(0 <= v <= 1 for v in limits)
    shown = ", ".join("unknown" if v is None else _shown(v, each, is_share) for v in found)
    if len(found) < each.sessions:
        shown = f"{shown or 'none'} so far"
    holds = len(found) == each.sessions and all(v is not None and each.hold(v) for v in found)
    last_few, in_each = "session", ""
    if each.sessions > 1:
        last_few, in_each = f"{each.sessions} sessions", " in each"
    needed = f"{_needed(each, is_share)} needed{in_each}"
    return Clause(holds, f"{name} in the last {last_few}: {shown} ({needed})")


def _measure(lab: Lab, name: str, session: PastSession) -> float | None:
    """One of `SESSION_MEASURES`, or the session's mean of one of its protocol's values."""
    if name not in SESSION_MEASURES:
        if session.discounted_trials:
            return _one_figure(lab, session, name, lambda t: t.means(counted=True).get(name))
        return session.means.get(name)
    if name == "trials":
        return session.counted_trials
    if name == "rewards":
        return session.rewards
    if name == "weight":
        return session.weight_share
    if session.sides:
        return _of_sides(name, session.sides)
    # The first release did not put these on record.
    return _one_figure(lab, session, name, lambda tally: _of_sides(name, tally.sides()))


def _of_sides(name: str, sides: SideChoices) -> float | None:
    if name == "rich_side":
        return sides.rich_side
    return None if sides.bias is None else abs(sides.bias)


def _needed(bounds: Bounds, is_share: bool) -> str:
    return " and ".join(
        f"{side.replace('_', ' ')} {_shown(limit.value, bounds, is_share)}"
        for side, limit in bounds.limits.items()
    )


def _shown(value: float, bounds: Bounds, is_share: bool) -> str:
    unit = next(iter(bounds.limits.values())).unit
    if is_share and not unit:
        return f"{value * 100:.4g} %"
    return units.show(float(f"{value:.4g}"), unit)


def _last_values(lab: Lab, name: str, window: int, past: Sequence[PastSession]) -> list[float]:
    """From the journals, as far back as the window needs. A trial with no value is left out."""

    def read(tally: Tally) -> list[float]:
        found = (trial.values.get(name) for trial in tally.counted_trials())
        return [value for value in found if isinstance(value, int | float)][-MAX_WINDOW:]

    values: list[float] = []
    for session in past:
        if len(values) >= window:
            break
        values[:0] = _from_journal(lab, session, f"each trial's {name}", read)
    return values[-window:]


def _one_figure(
    lab: Lab, session: PastSession, name: str, read: Callable[[Tally], float | None]
) -> float | None:
    found = _from_journal(lab, session, name, lambda t: [] if (v := read(t)) is None else [v])
    return found[0] if found else None


def _from_journal(
    lab: Lab, session: PastSession, figure: str, read: Callable[[Tally], list[float]]
) -> list[float]:
    """Figures that only a journal has. They go on record, so that other computers can judge."""
    kept = [
        each.says.values
        for each in lab.facts(JournalRead, topic=session.id, by_entry=True)
        if (each.says.figure, each.says.trials) == (figure, session.trials)
    ]
    if session.computer and kept:
        return list(kept[-1])
    if session.computer and not (session.folder / JOURNAL).is_file():
        raise InputError(f"{session.computer} has yet to send {figure} for {session}")
    summary, tally = history.read(session.folder)
    if summary.trials + summary.quality.damaged_lines < session.trials:
        raise InputError(
            f"the journal in {session.folder} has {summary.trials} of its {session.trials} trials"
        )
    values = [each for each in read(tally) if math.isfinite(each)]
    if not kept:
        lab.record(session.subject, JournalRead(session.id, session.trials, figure, values))
    return values
