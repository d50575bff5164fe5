"""The top of a report: who is learning, scores and weights by day, and days to criterion."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile
from statistics import median

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rig.analysis.pooling import listed
from rig.analysis.reports import learning, plots
from rig.analysis.reports.cohort import Animal, ReportedCohort, ReportedSession
from rig.analysis.reports.learning import Judgement, Verdict
from rig.analysis.reports.page import BLACK, GREEN, GREY, PURPLE, SKY, Mark, Page, Sparkline
from rig.analysis.reports.records import TimeInStage
from rig.units import counted

_MARKS = {
    Verdict.NOT_LEARNING: Mark(Verdict.NOT_LEARNING.value, "bad"),
    Verdict.CANNOT_TELL: Mark(Verdict.CANNOT_TELL.value, "unsure"),
    Verdict.LEARNING: Mark(Verdict.LEARNING.value, "good"),
}
# Not the first colours of the groups, so that a task is not mistaken for one.
_TASK_COLOURS = {"purple": PURPLE, "green": GREEN, "black": BLACK, "light blue": SKY, "grey": GREY}


def who_is_learning(page: Page, cohort: ReportedCohort) -> None:
    """A line that names those who are not, and then one row for each subject."""
    judged = {animal: _judged(animal) for animal in cohort.animals}
    order = list(Verdict)
    animals = sorted(judged, key=lambda one: (order.index(judged[one].verdict), one.group))
    words: list[str | Mark] = []
    for verdict, same in groupby(animals, lambda one: judged[one].verdict):
        members = list(same)
        words.append(Mark(f"{len(members)} {verdict.value}", _MARKS[verdict].tone))
        if verdict is not Verdict.LEARNING:
            words.append(f"{listed([one.name for one in members])}.")
        elif cohort.grouped_by:
            words.append(_learners_by_group(cohort, members))
    if cohort.left_out:
        words.append(f"Left out: {counted(len(cohort.left_out), 'session')}, named below.")
    page.lead(*words)
    scored = [task for task, own in cohort.tasks.items() if _has_score(own)]
    names = list(_TASK_COLOURS)
    colours = {task: names[index % len(names)] for index, task in enumerate(scored)}
    days = max(one.training_day for one in cohort.sessions)
    rows = [_row(cohort, one, judged[one], _sparkline(one, colours, days)) for one in animals]
    filled = {key for row in rows for key, value in row.items() if value is not None}
    key = "; ".join(f"{task} is {colour}" for task, colour in colours.items())
    page.table(
        ({key: value for key, value in row.items() if key in filled} for row in rows),
        f"Each curve runs from 0 to 100 %, with a line at 50 %{key and ': ' + key}. The score and "
        f"trials are of the last {learning.RECENT} sessions of the latest task. Methods has the "
        "rules of the verdict.",
        name="subjects",
        compact=True,
    )


def _learners_by_group(cohort: ReportedCohort, learners: list[Animal]) -> str:
    groups = [one.group for one in cohort.animals]
    learning_groups = [one.group for one in learners]
    counts = [f"{g} {learning_groups.count(g)} of {groups.count(g)}" for g in sorted(set(groups))]
    return f"{listed(counts)}."


def _has_score(sessions: Sequence[ReportedSession]) -> bool:
    return any(learning.measure_of(one.choices) for one in sessions)


def _latest(animal: Animal) -> list[ReportedSession]:
    """Its sessions of the task and stage that it last ran."""
    last = animal.sessions[-1]
    return [one for one in animal.sessions if (one.task, one.stage) == (last.task, last.stage)]


def _judged(animal: Animal) -> Judgement:
    latest, stages = _latest(animal), animal.record.stages
    earlier = list(takewhile(lambda each: each.stage != latest[-1].stage, stages))
    stage = stages[len(earlier)] if len(earlier) < len(stages) else None
    recent_from = latest[-learning.RECENT :][0].day
    if stage and stage.met_on and recent_from and stage.met_on < recent_from:
        stage = None  # it may have been moved back since, so only its scores can tell
    passed = [
        each
        for each in earlier
        if each.met_on and _has_score([one for one in animal.sessions if one.stage == each.stage])
    ]
    sessions = [one.choices for one in latest]
    return learning.judge(sessions, stage, passed[-1] if passed else None, animal.record.held)


def _row(
    cohort: ReportedCohort, animal: Animal, judged: Judgement, curve: Sparkline
) -> dict[str, object]:
    latest = _latest(animal)
    recent = [one.choices for one in latest[-learning.RECENT :]]
    score, weights = learning.performance(recent), animal.weights
    percent = weights[-1].percent if weights else None
    return {
        "subject": animal.name,
        " ".join(cohort.grouped_by) or "group": animal.group or None,
        "verdict": _MARKS[judged.verdict],
        "score by day": curve if curve.lines else None,
        "score %": round(100 * score.share) if score else None,
        "why": judged.why,
        "stage or task": latest[-1].stage or latest[-1].task,
        "days in it": len({one.training_day for one in latest}),
        "trials": round(median(len(one.chose) for one in recent)),
        "weight %": None if percent is None else int(percent),  # never up to a limit it misses
    }


def _daily(sessions: Sequence[ReportedSession]) -> Iterator[list[ReportedSession]]:
    """One subject's sessions, with those of a day, a task and a group together."""
    days = defaultdict(list)
    for one in sessions:
        days[one.training_day, one.task, one.group].append(one)
    yield from days.values()


def _sparkline(animal: Animal, colours: dict[str, str], days: int) -> Sparkline:
    lines = defaultdict(list)
    for own in _daily(animal.sessions):
        if score := learning.performance([one.choices for one in own]):
            lines[own[0].task].append(((own[0].training_day - 1) / max(days - 1, 1), score.share))
    return Sparkline([(_TASK_COLOURS[colours[task]], points) for task, points in lines.items()])


def by_day(page: Page, cohort: ReportedCohort) -> None:
    """Each task's score, and then weight, trials and water: a line a subject, and group means."""
    page.heading("Day by day")
    how = (
        "Thin lines are subjects. Thick lines are their means, with bands of ± SE, for the days "
        "that have at least half of them."
    )
    scores = pd.DataFrame(_scores(cohort))
    if len(scores):
        tasks = [task for task in cohort.tasks if task in set(scores["panel"])]
        caption = (
            f"{how} Subjects leave a task when they pass it, so its later means are of the slower "
            "ones."
        )
        _curves(page, cohort, "learning", caption, scores, tasks)
    work = pd.DataFrame(_weights_and_work(cohort))
    _curves(page, cohort, "weight-and-work", how, work, list(dict.fromkeys(work["panel"])))


def _point(
    panel: str, measure: str, counting: str, day: int, value: float, subject: str, group: str
) -> dict[str, object]:
    what = {"panel": panel, "measure": measure, "counting": counting}
    return {**what, "subject": subject, "group": group, "day": day, "value": value}


def _scores(cohort: ReportedCohort) -> Iterator[dict[str, object]]:
    for animal in cohort.animals:
        days: dict[str, list[int]] = defaultdict(list)
        for own in _daily(animal.sessions):
            first = own[0]
            if first.training_day not in days[first.task]:
                days[first.task].append(first.training_day)
            if score := learning.performance([one.choices for one in own]):
                measure, day = f"% {score.measure}", len(days[first.task])
                counting = "day in this task" if first.day else "session of this task"
                point = (day, 100 * score.share, animal.name, first.group)
                yield _point(first.task, measure, counting, *point) | {"date": first.day}


def _weights_and_work(cohort: ReportedCohort) -> Iterator[dict[str, object]]:
    weights = {animal: animal.weights for animal in cohort.animals}
    in_percent = all(each.percent for own in weights.values() for each in own)
    for animal, own in weights.items():
        start = animal.days[:1]
        for each in own:
            measure, value = ("% of baseline", each.percent) if in_percent else ("g", each.body_g)
            point = ((each.day - start[0]).days + 1, value or 0.0, animal.name, animal.group)
            yield _point("Weight", measure, "day from the first", *point) | {"date": each.day}
    for animal in cohort.animals:
        for day, same in groupby(animal.sessions, lambda one: one.training_day):
            sessions = list(same)
            first = sessions[0]
            totals = {("Trials", "trials"): sum(len(one.choices.chose) for one in sessions)}
            water = [one.choices.info.get("water_ul") for one in sessions]
            if None not in water:
                totals["Water in the box", "µL"] = sum(filter(None, water))
            for (panel, measure), total in totals.items():
                counting = "training day" if first.day else "session"
                point = (day, total, animal.name, first.group)
                yield _point(panel, measure, counting, *point) | {"date": first.day}


def _curves(
    page: Page,
    cohort: ReportedCohort,
    name: str,
    caption: str,
    points: pd.DataFrame,
    titles: list[str],
) -> None:
    # A subject counts once in a day's mean, however many sessions it had.
    each = points.groupby(["panel", "group", "day", "subject"], sort=False)["value"].mean()
    days = each.reset_index().groupby(["panel", "group", "day"])["value"]
    means = pd.DataFrame({"mean": days.mean(), "se": days.sem(), "subjects": days.count()})
    means = means.reset_index()
    about = f"The group means of {name}.svg."
    caption += f" [{page.numbers(f'{name}-means', means.to_dict('records'), about)}]"
    columns = min(max(len(titles), 2), 3)
    rows, numbers = -(-len(titles) // columns), points.to_dict("records")
    with page.figure(caption, columns, rows, name=name, numbers=numbers) as panels:
        for axes, title in zip(panels, titles, strict=False):
            own = points[points["panel"] == title]
            plots.group_curves(axes, own, means[means["panel"] == title], cohort.group_colours)
            axes.set(title=title, xlabel=own["counting"].iloc[0], ylabel=own["measure"].iloc[0])
            if name == "learning":
                axes.set_ylim(0, 102)
            elif title != "Weight":
                axes.set_ylim(bottom=0)
        if cohort.grouped_by:
            plots.group_legend(panels[0], cohort.group_colours)


def days_to_criterion(page: Page, cohort: ReportedCohort) -> None:
    """For each stage that has a criterion: each subject's days, and each group's median."""
    times: dict[str, dict[str, list[TimeInStage]]] = defaultdict(lambda: defaultdict(list))
    numbers = []
    for animal in cohort.animals:
        for each in animal.record.stages:
            if each.criterion:
                times[each.stage][animal.group].append(each)
                who = {"stage": each.stage, "subject": animal.name, "group": animal.group}
                numbers.append(who | {"days": each.days, "met on": each.met_on})
    if not times:
        return
    page.heading("Days to criterion")
    caption = (
        "Days of training in each stage until its rule for moving on was met. A cross is a subject "
        "that has not met it, at the days that it has had. The bar is the Kaplan-Meier median, "
        "which allows for those."
    )
    columns = min(max(len(times), 2), 3)
    rows, name = -(-len(times) // columns), "days-to-criterion"
    with page.figure(caption, columns, rows, 2.6, name=name, numbers=numbers) as panels:
        for axes, (stage, groups) in zip(panels, times.items(), strict=False):
            _draw_days(axes, dict(sorted(groups.items())), cohort.group_colours)
            axes.set_title(stage)
    summary = (
        {"stage": stage, "criterion": own[0].criterion, "group": group or "all"}
        | {"subjects": len(own), "met it": sum(each.met_on is not None for each in own)}
        | {"median days": median_days(own)}
        for stage, groups in times.items()
        for group, own in sorted(groups.items())
    )
    caption = "There is no median until half are known to have met the criterion."
    page.table(summary, caption, name="days-to-criterion-medians", fold="Medians")


def median_days(times: Sequence[TimeInStage]) -> int | None:
    """The first day by which half have met the criterion, by Kaplan and Meier's estimate."""
    waiting = 1.0
    for day in sorted({each.days for each in times}):
        met = sum(each.days == day and each.met_on is not None for each in times)
        waiting *= 1 - met / sum(each.days >= day for each in times)
        if waiting <= 0.5 + 1e-9:
            return day
    return None


def _draw_days(axes: Axes, groups: dict[str, list[TimeInStage]], colours: dict[str, str]) -> None:
    for place, (group, times) in enumerate(groups.items()):
        colour = colours.get(group, BLACK)
        days = np.array([each.days for each in times])
        met = np.array([each.met_on is not None for each in times])
        across = np.full(len(days), float(place))
        for day in set(days):  # side by side, so that none hides another
            ties = int((days == day).sum())
            across[days == day] += (np.arange(ties) - (ties - 1) / 2) * min(0.07, 0.7 / ties)
        axes.plot(across[met], days[met], "o", color=colour)
        axes.plot(across[~met], days[~met], "x", color=colour, markersize=7, markeredgewidth=1.5)
        if middle := median_days(times):
            axes.hlines(middle, place - 0.4, place + 0.4, color=BLACK, lw=1, zorder=0)
    most = max(each.days for times in groups.values() for each in times)
    axes.set_xticks(range(len(groups)), [group or "all" for group in groups])
    axes.set(ylabel="days", xlim=(-0.6, len(groups) - 0.4), ylim=(0, most + 1))
    axes.locator_params(axis="y", integer=True)
