"""A task's section of a report, and the fits and the comparison of models that it shows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rig.analysis.cohorts.fits import CohortFit, fit_by
from rig.analysis.fits.comparison import compare
from rig.analysis.fits.fitting import Fit, fit
from rig.analysis.parallel import Workers
from rig.analysis.reports import plots
from rig.analysis.reports.cohort import NO_GROUP, ReportedSession
from rig.analysis.reports.page import BLACK, GREY, Page, Rows
from rig.errors import InputError
from rig.formats.tables.choices import Choices
from rig.text import show

_GROUP = "report group"  # the column under which a fit finds each session's group


@dataclass(frozen=True, eq=False)
class TaskSection:
    """The sessions of one version of one protocol, and the page that shows them."""

    page: Page
    task: str
    sessions: Sequence[ReportedSession]
    group_colours: Mapping[str, str]
    model: str | None  # in place of the task's usual one
    workers: Workers
    methods: list[str]  # each analysis that is shown adds a sentence

    @cached_property
    def choices(self) -> Choices:
        """The sessions that have a choice of left or right."""
        return Choices(tuple(one.choices for one in self.sessions if one.choices.chose.any()))

    @cached_property
    def subjects(self) -> set[str]:
        return {one.subject for one in self.sessions}

    @cached_property
    def members(self) -> dict[tuple[str, str], Choices]:
        """Those sessions by subject and group, with each group's subjects together."""
        found = defaultdict(list)
        for one in sorted(self.sessions, key=lambda one: one.group):
            if one.choices.chose.any():
                found[one.subject, one.group].append(one.choices)
        return {who: Choices(tuple(own)) for who, own in found.items()}

    @cached_property
    def colours(self) -> dict[str, str]:
        """Of the groups that ran this task."""
        return {group: self.group_colours.get(group, BLACK) for _, group in self.members}

    @property
    def pooled(self) -> str:
        """The end of a caption whose figure pools subjects."""
        groups = " of all groups" if len(self.colours) > 1 else ""
        return f" It pools {len(self.subjects)} subjects{groups}." if len(self.subjects) > 1 else ""

    def figure(
        self,
        name: str,
        caption: str,
        numbers: Rows,
        columns: int = 1,
        rows: int = 1,
        height_in: float = 3.0,
    ) -> AbstractContextManager[list[Axes]]:
        """A figure whose files are named after the task."""
        name = f"{self.task}-{name}"
        return self.page.figure(caption, columns, rows, height_in, name=name, numbers=numbers)

    def table(self, name: str, rows: Rows, caption: str = "", fold: str = "") -> None:
        """Likewise a table."""
        self.page.table(rows, caption, name=f"{self.task}-{name}", fold=fold)

    @contextmanager
    def if_possible(self, heading: str) -> Iterator[None]:
        """A part that says why if the data are too few for it."""
        self.page.subheading(heading)
        try:
            yield
        except InputError as error:
            self.page.text(f"Not shown: {error}.")


def rows_of(table: pd.DataFrame) -> list[dict[str, object]]:
    """A table's rows, under headings for people."""
    headings = [str(name).replace("_ul", " (µL)").replace("_", " ") for name in table]
    return [dict(zip(headings, row.values(), strict=True)) for row in table.to_dict("records")]


def fits(section: TaskSection, model: str, pooled: Fit | None = None) -> None:
    """The groups' fit if there are groups, then one fit to all, and one to each subject."""
    page, choices = section.page, section.choices
    pooled = pooled or fit(choices, model)
    if len(section.colours) > 1:
        try:
            _groups(section, model)
        except InputError as error:
            page.text(f"The groups are not compared: {error}.")
    section.table(
        f"{pooled.model}-fit",
        pooled.rows(),
        f"One fit to all {pooled.trials:,} trials: log-likelihood {pooled.log_likelihood:,.1f}, or "
        f"a likelihood of {pooled.likelihood_per_trial:.3f} per trial where chance is 0.5."
        f"{section.pooled}",
    )
    for note in pooled.notes:
        page.note(note)
    whose = ", of all subjects together and of each alone" if len(section.subjects) > 1 else ""
    section.methods.append(
        f"The model {pooled.model} was fitted by maximum likelihood to the choices in "
        f"{section.task}{whose}. It started afresh in each session, and trials with no choice "
        "were skipped."
    )
    if len(section.subjects) > 1:
        _each_subject(section, fit_by(choices, "subject", model, workers=section.workers))


def _each_subject(section: TaskSection, found: CohortFit) -> None:
    rows = [
        {"subject": one.subject, "trials": one.fit.trials}
        | {
            key.replace("_plus_", " + "): f"({show(value)})"
            if isinstance(one.fit, Fit) and key in one.fit.not_identifiable
            else value
            for key, value in (one.parameters | one.fit.derived).items()
        }
        for one in found.fits
    ]
    caption = " ".join(["A fit to each subject alone.", *found.notes])
    file = section.page.numbers(f"{section.task}-{found.model}-subjects", found.rows(), caption)
    caption += f" A value in brackets is not identifiable. [{file}]"
    section.page.table(rows, caption, fold="A fit to each subject")


def _groups(section: TaskSection, model: str) -> None:
    labelled = [
        replace(one, labels={_GROUP: ("" if NO_GROUP in group else group,)})
        for (_, group), own in section.members.items()
        for one in own.sessions
    ]
    choices = Choices(tuple(labelled))
    found = fit_by(choices, _GROUP, model, hierarchical=True, workers=section.workers)
    assert found.hierarchy
    centres = found.hierarchy.groups
    names = [name for name in centres[0].parameters if name in centres[0].intervals]
    numbers: list[dict[str, Any]] = [
        {"parameter": name, "group": labels[_GROUP], "subject": subject}
        | {"estimate": one.parameters[name]}
        | dict(zip(("2.5 %", "97.5 %"), one.intervals[name], strict=True))
        for name in names
        for labels, subject, one in [
            *((centre.group, "", centre) for centre in centres),
            *((part.labels, part.subject, part.fit) for part in found.fits),
        ]
    ]
    loose = [name for name in names if any(name in one.not_identifiable for one in centres)]
    caption = (
        "A hierarchical fit. Small points are subjects, each shrunk towards its group. Large "
        "points are the groups' centres, with 95 % credible intervals."
    )
    if loose:
        caption += " A parameter marked ? is not identifiable, so its intervals may be too narrow."
    columns = min(len(names), 6)
    name, rows = f"{found.model}-groups", -(-len(names) // columns)
    with section.figure(name, caption, numbers, max(columns, 3), rows) as panels:
        for axes, parameter in zip(panels, names, strict=False):
            own = [row for row in numbers if row["parameter"] == parameter]
            _draw_groups(axes, own, section.colours)
            axes.set_title(parameter + " ?" * (parameter in loose))
    doubtful = {name for one in centres for name in one.not_identifiable}
    differences = [
        row | {"remark": "not identifiable" if row["parameter"] in doubtful else ""}
        for row in found.difference_rows()
    ]
    caption = "Differences between groups. Where an interval includes 0, these data show none."
    section.table(f"{found.model}-differences", differences, caption, fold="Differences")
    for note in found.notes:
        section.page.note(note.replace(_GROUP, "group"))
    section.methods.append(
        f"Groups were compared in {section.task} by a hierarchical Bayesian fit of the model "
        f"{found.model}, in which each subject's parameters are drawn from its group's. Estimates "
        "are medians of an approximate posterior, with 95 % credible intervals."
    )


def _draw_groups(axes: Axes, rows: list[dict[str, Any]], colours: Mapping[str, str]) -> None:
    centres = [row for row in rows if not row["subject"]]
    for place, centre in enumerate(centres):
        colour = colours.get(centre["group"], GREY)
        own = [
            row["estimate"] for row in rows if row["subject"] and row["group"] == centre["group"]
        ]
        across = place - np.linspace(0.12, 0.36, len(own))
        axes.plot(across, own, "o", color=colour, alpha=0.5, markersize=3)
        axes.vlines(place + 0.1, centre["2.5 %"], centre["97.5 %"], color=colour, lw=2)
        axes.plot(place + 0.1, centre["estimate"], "o", color=colour, markersize=7)
    labels = [centre["group"] for centre in centres]
    axes.set_xticks(range(len(labels)), labels, rotation=90 if len("".join(labels)) > 12 else 0)
    axes.set_xlim(-0.6, len(labels) - 0.5)


def comparison(section: TaskSection) -> None:
    """Which model predicts best, and how sure that is."""
    with section.if_possible("Which model predicts best?"):
        found = compare(section.choices, workers=section.workers)
        numbers = [
            {"model": name}
            | {key: value for key, value in vars(score).items() if key != "behind_best_interval"}
            | dict(zip(("2.5 %", "97.5 %"), score.behind_best_interval, strict=True))
            for name, score in found.models.items()
        ]
        height_in = 1.0 + 0.25 * len(found.models)
        with section.figure("models", found.method(), numbers, 3, height_in=height_in) as panels:
            plots.comparison(panels, found)
        section.page.table(found.rows())
        section.methods.append(
            f"Models were compared in {section.task} by held-out likelihood: {found.method()}"
        )
