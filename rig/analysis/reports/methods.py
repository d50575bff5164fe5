"""What a paper must state: animals, training, the parameters used, exclusions and versions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from statistics import median

from rig import __version__
from rig.analysis import pooling
from rig.analysis.reports import learning
from rig.analysis.reports.cohort import Animal, ReportedCohort, ReportedSession
from rig.analysis.reports.page import Attachment, Page
from rig.units import counted

_PLURALS = {"mouse": "mice", "rat": "rats"}
_SCORES = (
    "A session's score is its share of correct trials, or else of choices of the side with the "
    "higher reward probability, or else of rewarded choices. Where trials call for two opposite "
    "answers, the two kinds have equal weight, so that chance is 50 % whatever the side bias."
)
_VERDICTS = (
    "The verdict is a screening rule, on a subject's latest task. A subject is learning if it has "
    f"just met its criterion; if its score rose by {100 * learning.LEAST_GAIN:g} points or more "
    f"within its last {learning.WINDOW} sessions; if in its last {learning.RECENT} it is above "
    f"chance or follows its rewards (each by {learning.SURE} standard errors); or if it passed a "
    f"stage under {learning.RECENT} sessions ago. It is not learning if it has had "
    f"{learning.STALLED} sessions with neither a gain nor its criterion, or if after "
    f"{learning.RECENT} it keeps to one side, ignores its rewards, or surely scores under "
    f"{100 * learning.POOR_SCORE:g} % where chance is 50 %."
)


def show_methods(page: Page, cohort: ReportedCohort, analyses: Sequence[str]) -> None:
    """Paragraphs to start a paper's from, each with its table. They are also attached as text."""
    page.heading("Methods")
    page.text(
        "From the records alone. Add what Rig does not know, such as housing, surgery and the "
        "licence. [methods.txt]"
    )
    written = []

    def paragraph(heading: str, sentences: Iterable[str]) -> None:
        page.subheading(heading)
        page.text(text := " ".join(sentences))
        written.append(f"{heading}\n\n{text}\n")

    paragraph("Animals", _animals(cohort))
    page.table(map(_animal_row, cohort.animals), name="animals", fold="Each animal")
    paragraph("Training", _training(cohort))
    used = _parameters_used(cohort)
    paragraph("Parameters", _parameters(used))
    caption = "Every value that was in force, from the journals, with edits during sessions."
    page.table(_parameter_rows(used), caption, name="parameters", fold="Values and their dates")
    paragraph("Exclusions", _exclusions(cohort))
    left_out = (
        {"subject": one.subject, "session": one.name, "trials": len(one.chose), "why": why}
        for one, why in cohort.left_out
    )
    page.table(left_out, name="left-out", fold="Each session that is left out")
    paragraph("Versions", _versions(cohort))
    judged = [_SCORES, _VERDICTS] if len(cohort.sessions) > 1 else []
    paragraph("Analysis", [*judged, *analyses, f"The analysis used Rig {__version__}."])
    page.attach("methods", ".txt", Attachment("\n".join(written), "The methods, as plain text."))


def _span(values: Iterable[object], form: str = "") -> str:
    """Such as `3 to 7`, or one value if they are all the same."""
    ordered = sorted(values)  # type: ignore[type-var]
    return " to ".join(dict.fromkeys(format(end, form) for end in (ordered[0], ordered[-1])))


def _dates(sessions: Iterable[ReportedSession]) -> str:
    days = [one.day for one in sessions if one.day]
    return _span(days) if days else "undated"


def _tally(values: Iterable[str]) -> str:
    counts = Counter(value or "not recorded" for value in values)
    return ", ".join(f"{count} {value}" for value, count in counts.items())


def _age_days(animal: Animal) -> int | None:
    born, days = animal.record.born, animal.days
    return (days[0] - born).days if born and days else None


def _animals(cohort: ReportedCohort) -> Iterator[str]:
    animals = cohort.animals
    kinds = {one.record.columns.get("species") or "" for one in animals}
    kind = kinds.pop() if len(kinds) == 1 else ""
    many = _PLURALS.get(kind, "subjects") if len(animals) > 1 else kind or "subject"
    virtual = "simulated " if cohort.sessions[0].choices.simulated else ""
    yield f"The data are from {len(animals)} {virtual}{many}."
    for column in ("sex", "strain") if kind else ("species", "sex", "strain"):
        values = [one.record.columns.get(column, "") for one in animals]
        yield f"{column.capitalize()}: {_tally(values) if any(values) else 'not recorded'}."
    if cohort.grouped_by:
        by_group = defaultdict(list)
        for one in animals:
            by_group[one.group].append(one.record.columns.get("sex", ""))
        groups = (
            f"{group}, n = {len(sexes)}" + (f" ({_tally(sexes)})" if any(sexes) else "")
            for group, sexes in sorted(by_group.items())
        )
        yield f"By {' and '.join(cohort.grouped_by)}: {'; '.join(groups)}."

    def known_for(values: Sequence[object]) -> str:
        return "" if len(values) == len(animals) else f" (known for {len(values)})"

    if ages := [age for one in animals if (age := _age_days(one)) is not None]:
        yield f"Age at the first session was {_span(ages)} days{known_for(ages)}."
    if grams := [one.record.baseline_g for one in animals if one.record.baseline_g]:
        yield f"Baseline weight was {_span(grams, '.1f')} g{known_for(grams)}."
    if percents := [each.percent for one in animals for each in one.weights if each.percent]:
        yield (
            f"During training, weight was {_span(percents, '.1f')} % of baseline "
            f"(median {median(percents):.1f} %)."
        )
    for words, count in Counter(one.record.restriction for one in animals).items():
        if words:
            yield f"The lab's limits for {count} of them, as they stand today, are {words}."


def _animal_row(animal: Animal) -> dict[str, object]:
    record = animal.record
    return {
        "subject": animal.name,
        **{name: value for name, value in record.columns.items() if value},
        "age (days)": _age_days(animal),
        "baseline (g)": record.baseline_g,
        "sessions": len(animal.sessions),
        "dates": _dates(animal.sessions),
    }


def _training(cohort: ReportedCohort) -> Iterator[str]:
    sessions = cohort.sessions
    each = _span(len(one.sessions) for one in cohort.animals)
    trials = sum(len(one.choices.chose) for one in sessions)
    yield (
        f"In all: {counted(len(sessions), 'session')} ({each} a subject; {_dates(sessions)}) "
        f"and {trials:,} trials."
    )
    for task, own in cohort.tasks.items():
        about = own[-1].log.header.about.strip().rstrip(".") if own[-1].log.header else ""
        counts = [len(one.choices.chose) for one in own]
        yield (
            f"{counted(len({one.subject for one in own}), 'subject')} ran {task}"
            f"{about and f' (“{about}”)'} in {counted(len(own), 'session')} of {_span(counts)} "
            f"trials (median {median(counts):g})."
        )
    criteria = {(e.stage, e.criterion): None for one in cohort.animals for e in one.record.stages}
    for stage, criterion in criteria:
        if criterion:
            yield f"The criterion of the stage {stage}, as it stands today, is {criterion}."


# By task and parameter, the sessions in which each value was in force.
_Used = dict[str, dict[str, dict[str, list[ReportedSession]]]]


def _parameters_used(cohort: ReportedCohort) -> _Used:
    used: _Used = {task: defaultdict(lambda: defaultdict(list)) for task in cohort.tasks}
    for one in cohort.sessions:
        log = one.log
        settings = [each.parameters for each in (log.header, *log.edits) if each]
        settings = settings or [one.choices.info.get("parameters") or {}]
        pairs = {(name, str(value)): None for each in settings for name, value in each.items()}
        for name, value in pairs:
            used[one.task][name][value].append(one)
    return used


def _parameters(used: _Used) -> Iterator[str]:
    for task, parameters in used.items():
        words = []
        for name, values in parameters.items():
            each = [
                f"{value} ({counted(len(own), 'session')}, {_dates(own)})"
                for value, own in values.items()
            ]
            words.append(f"{name} {pooling.listed(each) if each[1:] else next(iter(values))}")
        yield f"In {task}: {'; '.join(words) or 'none is on record'}."


def _parameter_rows(used: _Used) -> Iterator[dict[str, object]]:
    for task, parameters in used.items():
        everyone = {
            one.subject for values in parameters.values() for own in values.values() for one in own
        }
        for name, values in parameters.items():
            for value, own in values.items():
                days: list[date] = [one.day for one in own if one.day]
                subjects = dict.fromkeys(one.subject for one in own)
                yield {
                    "task": task,
                    "parameter": name,
                    "value": value,
                    "first": min(days, default=None),
                    "last": max(days, default=None),
                    "sessions": len(own),
                    "subjects": "all" if len(subjects) == len(everyone) else ", ".join(subjects),
                }


def _exclusions(cohort: ReportedCohort) -> Iterator[str]:
    reasons = Counter(why for _, why in cohort.left_out)
    if reasons:
        each = "; ".join(f"{counted(count, 'session')} ({why})" for why, count in reasons.items())
        yield f"Left out: {each}."
    else:
        yield "No session that was read is left out."
    staying = {one.name for one in cohort.animals}
    if lost := sorted({one.subject for one, _ in cohort.left_out} - staying):
        yield f"That leaves no session of {', '.join(lost)}."
    if cohort.simulated_apart:
        yield f"Kept apart, as simulated: {counted(len(cohort.simulated_apart), 'session')}."
    yield from cohort.notes


def _versions(cohort: ReportedCohort) -> Iterator[str]:
    kinds: dict[str, dict[str, list[ReportedSession]]] = defaultdict(lambda: defaultdict(list))
    for one in cohort.sessions:
        info = one.choices.info
        if version := pooling.version_of(one.choices):
            kinds["Protocols"][f"{one.choices.protocol}@{version}"].append(one)
        if info.get("rig"):
            kinds["Software"][f"Rig {info['rig']}"].append(one)
        if isinstance(board := info.get("board"), dict) and "version" in board:
            words = f"machine type {board.get('machine_type')} with firmware {board['version']}"
            kinds["Boards"][words].append(one)
        if info.get("box"):
            kinds["Boxes"][str(info["box"])].append(one)
    for kind, values in kinds.items():
        each = (f"{v} ({counted(len(own), 'session')}, {_dates(own)})" for v, own in values.items())
        yield f"{kind}: {'; '.join(each)}."
    if not kinds:
        yield "These files do not say what recorded them."
