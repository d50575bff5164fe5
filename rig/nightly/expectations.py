"""Judging a cohort's lives: each expectation gives what it found, and every way it was not met."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

from rig.errors import InputError
from rig.nightly import config
from rig.nightly.cohorts import Cohort, Course
from rig.nightly.foraging import Breach, Count, pair_name, weights_of
from rig.nightly.life import Life, LifeDay
from rig.units import counted

if TYPE_CHECKING:
    from rig.analysis.regression import Regression

FALSE_ALARMS = 1e-6  # for each statistical expectation of a cohort, whatever its size
JUDGED_LAGS = 10
# Of 20 weights, one is this far out by chance 4 times in 10^8. The rest of FALSE_ALARMS is left
# for the regression's own bias, which is about half a standard error at the fewest trials.
STANDARD_ERRORS = 6.0
FEWEST_REGRESSED = 2000
MOST_REGRESSED = 100_000  # beyond these, the cohort's choices are not even read into memory


class Failure(NamedTuple):
    mouse: str | None  # None if it shows only in the cohort as a whole
    why: str


@dataclass(frozen=True)
class CheckedExpectation:
    expectation: str
    found: str
    failures: list[Failure]


@dataclass
class Outcome:
    """A cohort's lives and verdicts, and what the report draws of them."""

    cohort: Cohort
    lives: list[Life]
    verdicts: list[CheckedExpectation] = field(default_factory=list)
    regression: "Regression | None" = None

    @property
    def course(self) -> Course:
        assert self.cohort.course
        return self.cohort.course

    @property
    def days(self) -> list[LifeDay]:
        return [day for life in self.lives for day in life.days]

    @property
    def payments(self) -> dict[str, Count]:
        totals: dict[str, Count] = {}
        for life in self.lives:
            for kind, count in life.foraging.payments.items():
                totals[kind] = totals.get(kind, Count()) + count
        return dict(sorted(totals.items()))

    def total(self, counter: str) -> Counter[int]:
        return sum((getattr(life.foraging, counter) for life in self.lives), Counter())


Finding = tuple[str, list[Failure]]


def judge(cohort: Cohort, lives: list[Life]) -> Outcome:
    outcome = Outcome(cohort, lives)
    if not cohort.course:
        mistakes = [Failure(None, str(problem)) for problem in cohort.problems]
        found = f"no mouse was run, because of {counted(len(mistakes), 'mistake')} in its files"
        outcome.verdicts.append(CheckedExpectation("running", found, mistakes))
        return outcome
    outcome.verdicts.append(CheckedExpectation("running", *_running(outcome)))
    for name, settings in cohort.entry.expect:
        if settings:
            outcome.verdicts.append(CheckedExpectation(name, *_JUDGES[name](outcome, settings)))
    return outcome


def mice(count: int) -> str:
    return counted(count, "mouse", "mice")


def _span(numbers: Collection[int], noun: str) -> str:
    least, most = min(numbers), max(numbers)
    return f"{least:,} to " * (least < most) + counted(most, noun)


def _nothing(what: str) -> Finding:
    return "nothing to judge", [Failure(None, f"it cannot be judged, because {what}")]


def _by_day(outcome: Outcome, wrong: Callable[[LifeDay], Iterable[str]]) -> list[Failure]:
    """For each mouse, its first bad day."""
    failures = []
    for life in outcome.lives:
        bad = [(day, why) for day in life.days if (why := "; ".join(wrong(day)))]
        for day, why in bad[:1]:
            more = f" (and on {counted(len(bad) - 1, 'later day')})" if bad[1:] else ""
            failures.append(Failure(life.name, f"on day {day.number} in {day.stage}, {why}{more}"))
    return failures


def _breaches(life: Life, breaches: dict[str, Breach]) -> Iterator[Failure]:
    for what, breach in breaches.items():
        times = counted(breach.count, "time")
        yield Failure(life.name, f"{what}: {times}, first on {breach.first}")


def _unlikely(counts: dict[str, Count], false_alarms: float) -> Iterator[Failure]:
    for what, count in counts.items():
        margin = count.margin(false_alarms / len(counts))
        if abs(count.found - count.expected) > margin:
            expected = f"{count.expected:,.0f} ± {margin:,.0f}"
            yield Failure(None, f"{what}: {count.found:,}, where {expected} were expected")


def _running(outcome: Outcome) -> Finding:
    days, lives = outcome.days, outcome.lives
    trials = counted(sum(day.trials for day in days), "trial")
    found = f"{mice(len(lives))} ran {counted(len(days), 'session')} and {trials}"
    if faults := sum(day.faults for day in days):
        breaks = counted(sum(day.breaks for day in days), "break")
        found += f", through {counted(faults, 'injected fault')} and {breaks} in the link"
    errors = [Failure(life.name, f"cut short on {life.error}") for life in lives if life.error]
    # A cut cable leaves commands half sent, so only a day without faults must be free of hazards.
    return found, errors + _by_day(outcome, lambda day: () if day.faults else day.hazards)


def _graduation(outcome: Outcome, expected: config.Graduation) -> Finding:
    goal, lives = outcome.course.goal, outcome.lives
    least, most = expected.days or (0, outcome.cohort.entry.training_days)
    took = [life.training_days for life in lives if life.training_days is not None]
    found = f"{len(took):,} of {mice(len(lives))} reached {goal}"
    if took:
        found += f", in {_span(took, 'day')} (median {median(took):g})"
    else:
        found += f" in {counted(max(len(life.days) for life in lives), 'day')}"
    wanted = "none should" if expected.never else f"{least} to {most} are expected"
    failures = []
    for life in lives:
        days = life.training_days
        if days is None and not expected.never:
            last = f" {life.days[-1].decision}" if life.days else ""
            why = f"did not graduate to {goal} in {counted(len(life.days), 'day')}.{last}"
            failures.append(Failure(life.name, why))
        elif days is not None and (expected.never or not least <= days <= most):
            why = f"graduated in {counted(days, 'day')}, and {wanted}."
            failures.append(Failure(life.name, f"{why} {life.days[days - 1].decision}"))
    return found, failures


def _baiting(outcome: Outcome, _: config.NoSettings) -> Finding:
    if not (payments := outcome.payments):
        return _nothing(f"no mouse made a choice in {outcome.course.goal}")
    counts = {f"rewards in {count.tries:,} {kind}": count for kind, count in payments.items()}
    everything = sum(payments.values(), Count())
    counts[f"rewards in all {everything.tries:,} choices"] = everything
    failures = [f for life in outcome.lives for f in _breaches(life, life.foraging.bait_breaches)]
    failures += [
        Failure(None, f"{why} from baits that persist until collected")
        for _mouse, why in _unlikely(counts, FALSE_ALARMS)
    ]
    found = (
        f"{everything.found:,} rewards in {everything.tries:,} choices; baits that persist "
        f"give {everything.expected:,.0f} ± {everything.margin(FALSE_ALARMS / len(counts)):,.0f}"
    )
    return found, failures


def _blocks(outcome: Outcome, expected: config.BlocksExpected) -> Finding:
    (least, most), declared = expected.length, Counter(pair_name(*p) for p in expected.pairs)
    failures, pairs = list[Failure](), Counter[str]()
    for life in outcome.lives:
        own = life.foraging
        pairs += own.pairs
        failures += _breaches(life, own.block_breaches)
        odd = Counter({n: k for n, k in own.lengths.items() if not least <= n <= most})
        odd.update({n: k for n, k in own.cut_lengths.items() if n > most})
        if odd:
            why = f"{counted(odd.total(), 'block')} had {_span(odd, 'trial')}"
            failures.append(Failure(life.name, f"{why}, outside the declared {least} to {most}"))
        if strangers := sorted(own.pairs.keys() - declared.keys()):
            blocks = counted(sum(own.pairs[each] for each in strangers), "block")
            why = f"{blocks} had a pair that is not declared: {', '.join(strangers[:5])}"
            failures.append(Failure(life.name, why))
    lengths = outcome.total("lengths")
    if not lengths and not failures:
        return _nothing(f"no mouse finished a block in {outcome.course.goal}")
    if expected.even:
        counts = _block_ends(lengths, outcome.total("cut_lengths"), least, most)
        for pair, copies in declared.items():
            count = counts[f"blocks at {pair} among {pairs.total():,}"] = Count()
            count.add(copies / declared.total(), pairs[pair], pairs.total())
        failures += _unlikely(counts, FALSE_ALARMS)
    span = f" of {_span(lengths, 'trial')}" if lengths else ""
    shares = ", ".join(f"{pair} in {pairs[pair] / pairs.total():.0%}" for pair in sorted(declared))
    return f"{counted(lengths.total(), 'whole block')}{span}; {shares.replace('%', ' %')}", failures


def _block_ends(whole: Counter[int], cut: Counter[int], least: int, most: int) -> dict[str, Count]:
    """Blocks that ended at each length, against the chance of ending there once that far.

    The mean of whole blocks would not do: a session's end more often cuts a long one.
    """
    counts: dict[str, Count] = {}
    middle = (least + most) // 2
    for first, last in ((least, middle), (middle + 1, most)):
        if first <= last:
            count = counts[f"blocks that ended after {first} to {last} trials"] = Count()
            going = sum(k for n, k in (whole + cut).items() if n >= first)
            for length in range(first, last + 1):
                going -= cut[length]  # whether these would have ended here was not seen
                count.add(1 / (most - length + 1), whole[length], going)
                going -= whole[length]
    return counts


def _water(outcome: Outcome, expected: config.WaterExpected) -> Finding:
    within = expected.within

    def wrong(day: LifeDay) -> Iterator[str]:
        for port, valve in day.valves.items():
            least_ul = (valve.recorded_ul - valve.cut_ul) * (1 - within)
            most_ul = (valve.recorded_ul + day.unconfirmed_ul) * (1 + within)
            if not least_ul - 1e-6 <= valve.delivered_ul <= most_ul + 1e-6:
                yield (
                    f"the {port} valve gave {valve.delivered_ul:.1f} µL, and the journal's "
                    f"{valve.recorded_ul:.1f} µL allow {least_ul:.1f} to {most_ul:.1f}"
                )
        journal_ul = sum(valve.recorded_ul for valve in day.valves.values())
        if day.ledger_ul is not None and abs(day.ledger_ul - journal_ul) > 0.001:
            yield f"the ledger has {day.ledger_ul:.3f} µL, and the journal {journal_ul:.3f} µL"

    days = outcome.days
    given_ul = sum(valve.delivered_ul for day in days for valve in day.valves.values())
    ledger_ul, failures = sum(day.booked_ul for day in days), _by_day(outcome, wrong)
    if not (given_ul or ledger_ul or failures):
        return _nothing("no water was given")
    book = "journal" if days[0].ledger_ul is None else "ledger"
    found = f"the valves gave {given_ul:,.0f} µL, and the {book} has {ledger_ul:,.0f} µL"
    if unconfirmed_ul := sum(day.unconfirmed_ul for day in days):
        found += f", with {unconfirmed_ul:,.0f} µL more unconfirmed"
    return found, failures


def _endings(outcome: Outcome, expected: config.Endings) -> Finding:
    def wrong(day: LifeDay) -> Iterator[str]:
        if day.end_reason not in expected.by:
            yield (
                f"the session ended by '{day.end_reason}' after {counted(day.trials, 'trial')}, "
                f"not by {' or '.join(expected.by)}: {day.end_message}"
            )

    if not (reasons := Counter(day.end_reason for day in outcome.days)):
        return _nothing("no session was run")
    found = ", ".join(f"{count:,} by {reason}" for reason, count in reasons.most_common())
    return f"sessions ended: {found}", _by_day(outcome, wrong)


def _edges(outcome: Outcome, expected: config.Edges) -> Finding:
    def wrong(day: LifeDay) -> Iterator[str]:
        edges = day.edges
        if edges.lost or edges.invented:
            yield (
                f"{edges.lost:,} of {edges.true:,} edges were lost and {edges.invented:,} "
                f"invented; first, {edges.first}"
            )

    true, lost, invented, excused = (
        sum(getattr(day.edges, key) for day in outcome.days)
        for key in ("true", "lost", "invented", "excused")
    )
    if not true:
        return _nothing("no beam was broken")
    found = f"of {counted(true, 'edge')}, {lost:,} were lost and {invented:,} invented"
    if excused:
        found += f"; {excused:,} more fell while an injected fault had the link down"
    if in_loading := sum(day.edges.in_loading for day in outcome.days):
        found += f"; {in_loading:,} more fell while the board was loading a trial"
    if lost + invented <= expected.wrong * true:
        return found, []
    if expected.wrong:  # a share of the whole cohort, which one mouse need not show
        share = f"{(lost + invented) / true * 100:.3g} % of edges are wrong"
        return found, [Failure(None, f"{share}, and {expected.wrong * 100:g} % may be")]
    return found, _by_day(outcome, wrong)


def _lag_weights(outcome: Outcome, _: config.NoSettings) -> Finding:
    exact = weights_of(outcome.course.animal)
    lags = len(exact["choice"])
    stretches = [each for life in outcome.lives for each in life.foraging.stretches]
    usable = sum(max(len(each) - lags, 0) for each in stretches)
    if usable < FEWEST_REGRESSED:
        return _nothing(
            f"only {usable:,} choices in {outcome.course.goal} have {lags} before them, and "
            f"{FEWEST_REGRESSED:,} are needed"
        )
    try:
        fit = outcome.regression = _regress(stretches, lags)
    except InputError as error:
        return _nothing(f"the regression failed: {error}")
    failures, firsts = [], []
    for name, true in exact.items():
        for lag in range(JUDGED_LAGS):
            weight, error_of = fit.weights[name][lag], fit.standard_errors[name][lag]
            shown = f"{weight:.2f} ± {STANDARD_ERRORS * error_of:.2f}"
            if not lag:
                firsts.append(f"{name} {shown} (true {true[lag]:.2f})")
            if abs(weight - true[lag]) > STANDARD_ERRORS * error_of:
                why = f"the {name} weight at lag {lag + 1} is {shown}"
                failures.append(Failure(None, f"{why}, but the mouse's own is {true[lag]:.2f}"))
    return f"lag 1 from {fit.trials:,} choices: {', '.join(firsts)}", failures


def _earns(outcome: Outcome, _: config.NoSettings) -> Finding:
    def wrong(day: LifeDay) -> Iterator[str]:
        if day.unable_because or not day.rewards:
            yield day.unable_because or f"it earned nothing in {counted(day.trials, 'trial')}"

    if not (days := outcome.days):
        return _nothing("no session was run")
    rewards = counted(sum(day.rewards for day in days), "reward")
    trials = counted(sum(day.trials for day in days), "trial")
    return f"{rewards} in {trials}", _by_day(outcome, wrong)


def _reached(outcome: Outcome, expected: config.Reached) -> Finding:
    """What any of the cohort's sessions reached counts, as a session's own draws rule some out."""
    days = [day for day in outcome.days if day.unreached is not None]
    if not days:
        return _nothing("no session came to its end")
    prefix = f"{outcome.course.goal}/"
    excused = {" ".join(each.removeprefix(prefix).split()) for each in expected.except_}
    states = _in_all([day.unreached or [] for day in days])
    transitions = _in_all([day.untaken or [] for day in days]) if expected.transitions else []
    failures = [
        Failure(None, f"the state '{name}' was never entered")
        for name in states
        if name not in excused
    ]
    failures += [
        Failure(None, f"the transition '{each}' was never taken")
        for each in transitions
        # That a state was missed says it already of the ways into it and out of it.
        if each not in excused and not {each.partition(":")[0], each.split()[-1]} & set(states)
    ]
    found = f"{counted(len(states), 'state')} never entered" if states else "every state entered"
    if expected.transitions:
        missed = f"{counted(len(transitions), 'transition')} never taken"
        found += f", and {missed if transitions else 'every transition taken'}"
    return found, failures


def _in_all(lists: list[list[str]]) -> list[str]:
    return [name for name in lists[0] if all(name in each for each in lists)]


def _regress(stretches: list[str], lags: int) -> "Regression":
    # Slow to import, and not every config needs them.
    import numpy as np

    from rig.analysis.regression import regress
    from rig.formats.tables.choices import Choices, SessionChoices

    codes = (np.frombuffer(each.encode(), np.int8) - ord("0") for each in stretches)
    tables = ({"choice": each // 2, "rewarded": each % 2} for each in codes)
    return regress(Choices(tuple(SessionChoices("", "", table, True) for table in tables)), lags)


_JUDGES: dict[str, Callable[..., Finding]] = {
    "graduation": _graduation,
    "baiting": _baiting,
    "blocks": _blocks,
    "water": _water,
    "endings": _endings,
    "edges": _edges,
    "lag_weights": _lag_weights,
    "earns": _earns,
    "reached": _reached,
}
