"""A run's HTML page: what failed and why comes first, and then each cohort's curves and mice."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from rig import units
from rig.analysis.reports import plots
from rig.analysis.reports.page import BLUE, GREEN, GREY, ORANGE, Page
from rig.nightly.expectations import JUDGED_LAGS, Outcome, mice
from rig.nightly.foraging import weights_of
from rig.nightly.life import CURVE_TRIALS, Life, judged_value
from rig.nightly.result import Night

MOST_SHOWN = 100  # mice of a cohort, in its curves and its table
_MOST_FAILING = 10  # mice, under one expectation
_COLUMNS = 4

Panel = Callable[[Axes], None]


def write_report(night: Night, path: Path) -> None:
    page, run = Page(f"Nightly run {'passed' if night.passed else 'FAILED'}"), night.run
    (page.text if night.passed else page.note)(night.headline)
    page.text(
        f"{night.config.file.about} All mice and boards are simulated. Started on "
        f"{run.started:%Y-%m-%d at %H:%M} from {night.config.path}, with code {run.rig}."
    )
    _failures(page, night)
    page.heading("Checks")
    page.table(night.table())
    for outcome in night.outcomes:
        if outcome.days and not outcome.cohort.entry.protocols:  # those have nothing to draw
            _cohort(page, outcome)
    page.write(path, replace=True)


def _failures(page: Page, night: Night) -> None:
    if not night.passed:
        page.heading("What failed")
    for cohort, verdict in night.verdicts:
        if verdict.failures:
            page.subheading(f"{cohort.name}: {verdict.expectation}")
            for reasons, command in night.failures(cohort, verdict, _MOST_FAILING):
                for why in reasons:
                    (page.code if "\n" in why else page.text)(why)
                page.code(command)


def _cohort(page: Page, outcome: Outcome) -> None:
    cohort, lives = outcome.cohort, outcome.lives[:MOST_SHOWN]
    page.heading(f"Cohort {cohort.name}")
    page.text(f"{cohort.entry.about} {' '.join(_conditions(outcome))}")
    some = f"the first {MOST_SHOWN} mice" if len(outcome.lives) > MOST_SHOWN else "each mouse"
    _figure(page, f"Learning, with a line for {some}.", list(_learning(outcome, lives)))
    caption = f"Foraging in {outcome.course.goal}: found in blue, expected in orange."
    _figure(page, caption, list(_foraging(outcome)))
    page.table(
        (
            {
                "mouse": life.name,
                f"days to {outcome.course.goal}": life.training_days,
                "sessions": len(life.days),
                "trials": sum(day.trials for day in life.days),
                "water (µL)": round(sum(day.booked_ul for day in life.days)),
                "breaks": sum(day.breaks for day in life.days),
                "last decision in training": life.days[(life.training_days or 0) - 1].decision,
            }
            for life in lives
            if life.days
        ),
        f"A row for {some}.",
    )


def _conditions(outcome: Outcome) -> Iterator[str]:
    entry, course = outcome.cohort.entry, outcome.course
    board = entry.board or course.boxes[course.goal].file.board
    yield (
        f"{mice(len(outcome.lives))} ({entry.mouse}) on {board}, from {course.start} to "
        f"{course.goal} by {course.curriculum.document.name}."
    )
    if timing := entry.timing:
        load, per_kb, delay = (
            units.show(time_s, "s")
            for time_s in (timing.load, timing.load_per_kb, timing.usb_delay)
        )
        yield (
            f"Timing: a load takes {load} and {per_kb} for each kB, USB takes {delay}, "
            f"and the clock drifts by {timing.drift * 100:g} %."
        )
    if entry.faults:
        given = entry.faults.model_dump(exclude_defaults=True)
        times = {k: units.show(v, "s") for k, v in given.items() if k.endswith(("y", "outage"))}
        yield f"Faults: {', '.join(f'{k} {v}'.lower() for k, v in (given | times).items())}."
    if entry.dead_lights:
        yield f"Dead lights: {', '.join(entry.dead_lights)}."
    if flows := [f"{port} {share * 100:g} %" for port, share in entry.valve_flow.items()]:
        yield f"Valve flow: {', '.join(flows)}."


def _figure(page: Page, caption: str, panels: list[Panel]) -> None:
    if panels:
        rows = -(-len(panels) // _COLUMNS)
        with page.figure(caption, _COLUMNS, rows, 2.5) as grid:
            for panel, axes in zip(panels, grid, strict=False):
                panel(axes)
            for spare in grid[len(panels) :]:
                spare.set_axis_off()


def _lines(
    axes: Axes, curves: Sequence[Sequence[float]], step: int = 1, colour: str = BLUE
) -> None:
    alpha = min(0.9, 2 / len(curves) ** 0.5)
    for curve in curves:
        style = "." if len(curve) == 1 else "-"
        axes.plot(step * np.arange(1, len(curve) + 1), curve, style, c=colour, lw=1, alpha=alpha)
    plots.whole_numbers(axes)


def _learning(outcome: Outcome, lives: list[Life]) -> Iterator[Panel]:
    course = outcome.course

    def graduates(axes: Axes) -> None:
        took = [life.training_days for life in outcome.lives if life.training_days is not None]
        days = list(range(outcome.cohort.entry.training_days + 1))
        axes.step(days, [sum(each <= day for each in took) for day in days], where="post")
        if (expected := outcome.cohort.entry.expect.graduation) and expected.days:
            axes.axvspan(*expected.days, color=ORANGE, alpha=0.15, lw=0, label="expected")
            axes.legend(loc="lower right")
        axes.set(title=f"Mice in {course.goal}", xlabel="days of training")
        axes.set_ylim(-0.03 * len(outcome.lives), 1.05 * len(outcome.lives))
        axes.locator_params(integer=True, nbins=5)

    def curve(stage: str, value: str, axes: Axes) -> None:
        _lines(axes, [life.curves.get(stage, []) for life in lives], CURVE_TRIALS)
        rule = course.curriculum.stages[stage].move_on
        assert rule
        for limit in filter(None, (rule.mean[value].above, rule.mean[value].below)):
            axes.axhline(limit.value, color=ORANGE, ls="--", lw=1)
        axes.set(
            title=stage, xlabel="trials in the stage", ylabel=f"{value}, mean of {CURVE_TRIALS}"
        )
        axes.locator_params("x", nbins=4)

    def skills(axes: Axes) -> None:
        for skill, colour in (("follow", BLUE), ("hold", GREEN)):
            _lines(axes, [[day.skills[skill] for day in life.days] for life in lives], 1, colour)
            axes.plot([], [], color=colour, label=skill)
        axes.set(title="Skills learnt", xlabel="day", ylim=(-0.03, 1.03))
        axes.legend(loc="best" if len(lives) < 10 else "lower right")

    def trials(axes: Axes) -> None:
        _lines(axes, [[day.trials for day in life.days] for life in lives])
        axes.set(title="Trials a session", xlabel="day", ylim=(0, None))

    if course.start != course.goal:
        yield graduates
    for stage in course.curriculum.stages:
        value = judged_value(course.curriculum, stage)
        if value and any(life.curves.get(stage) for life in lives):
            yield partial(curve, stage, value)
    if outcome.days[0].skills:
        yield skills
    yield trials


def _foraging(outcome: Outcome) -> Iterator[Panel]:
    blocks, lengths = outcome.cohort.entry.expect.blocks, outcome.total("lengths")

    def payments(axes: Axes) -> None:
        counts = [(c.tries, c.found, c.expected, c.variance) for c in outcome.payments.values()]
        tries, found, expected, variance = np.array(counts).T
        axes.plot([0, 1], [0, 1], color=ORANGE, ls="--", lw=1)
        half = 1.96 * np.sqrt(variance.clip(0)) / tries
        axes.errorbar(expected / tries, found / tries, half, fmt="o", elinewidth=1)
        axes.set(title="Rewards by kind of choice", xlabel="if baits persist", ylabel="share paid")

    def block_lengths(axes: Axes) -> None:
        assert blocks
        ends = (min(*lengths, blocks.length[0]) - 0.5, max(*lengths, blocks.length[1]) + 0.5)
        bins = min(10, round(ends[1] - ends[0]))
        axes.hist(list(lengths), bins, range=ends, weights=list(lengths.values()), rwidth=0.9)
        for end in blocks.length:
            axes.axvline(end, color=ORANGE, ls="--", lw=1)
        axes.set(title="Whole blocks", xlabel="trials")

    def weights(name: str, axes: Axes) -> None:
        fit, animal = outcome.regression, outcome.course.animal
        assert fit
        shown, lags = slice(JUDGED_LAGS), np.arange(1, JUDGED_LAGS + 1)
        exact = weights_of(animal)[name]
        axes.axhline(0, color=GREY, lw=0.6)
        axes.plot(lags, exact[shown], color=ORANGE, ls="--", lw=1)
        half = 1.96 * fit.standard_errors[name][shown]
        axes.errorbar(lags, fit.weights[name][shown], half, fmt="o", elinewidth=1)
        axes.set(title=f"Weight of past {name}", xlabel="trials back", ylabel="log odds of right")
        plots.whole_numbers(axes)

    if outcome.payments:
        yield payments
    if blocks and lengths:
        yield block_lengths
    for name in outcome.regression.weights if outcome.regression else ():
        yield partial(weights, name)
