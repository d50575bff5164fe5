"""The hierarchical fit: each subject shrunk towards its group, and how the groups differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from rig.analysis.cohorts.posterior import Posterior, infer
from rig.analysis.cohorts.scales import Scales, common_start
from rig.analysis.cohorts.splitting import Labels, Part
from rig.analysis.fits.fitting import SIMILAR_RATES, derived
from rig.analysis.fits.likelihood import Likelihood
from rig.analysis.parallel import Progress
from rig.errors import InputError
from rig.formats.tables.choices import Choices, Floats
from rig.models import Model
from rig.models.model import Range, Values

TRACES = ("phi", "theta", "tau_f", "tau_s")
MIN_UNITS = 3
MAX_UNITS = 2000
MOST_PAIRED = 6  # with more groups, each is set against the first only
FEW_SPREADS = 20  # effective draws, below which the intervals are rough
PRIOR_SHARE = 0.5  # a centre that keeps more of its prior's SD owes little to the data


@dataclass(frozen=True)
class Shrunk:
    """One subject's or session's posterior medians and 95 % intervals."""

    parameters: Values
    intervals: dict[str, Range]
    derived: Values
    log_likelihood: float
    trials: int
    sessions: int


@dataclass(frozen=True)
class GroupCentre:
    """A group's typical member. `intervals` (95 %) cover the derived values too."""

    group: Labels
    members: int
    parameters: Values
    derived: Values
    intervals: dict[str, Range]
    not_identifiable: tuple[str, ...]  # their intervals, and their differences', may be too narrow


@dataclass(frozen=True)
class GroupDifference:
    """`group` minus `minus`, in each parameter's own unit."""

    group: Labels
    minus: Labels
    differences: Values
    intervals: dict[str, Range]
    probability_above_zero: Values


@dataclass(frozen=True)
class Spread:
    """The SD of one parameter between the members of a group, on that parameter's scale."""

    scale: str
    sd: float
    interval: Range


@dataclass(frozen=True)
class Hierarchy:
    """The whole result. `members` are in the order of the parts given."""

    members: list[Shrunk]
    groups: list[GroupCentre]
    differences: list[GroupDifference]
    spreads: dict[str, Spread]
    notes: list[str]


def fit_jointly(
    model: Model,
    parts: Sequence[Part],
    group_columns: Sequence[str],
    held: Values,
    seed: int = 0,
    progress: Progress | None = None,
) -> Hierarchy:
    """Fit all parts at once. Parts that agree in `group_columns` share a centre."""
    keys = [tuple(part.labels[name] for name in group_columns) for part in parts]
    groups = list(dict.fromkeys(keys))
    _check_size(len(parts), len(groups), len(model.parameters) - len(held))
    everything = Choices(tuple(one for part in parts for one in part.choices.sessions))
    pooled = Likelihood.of(model, everything)
    scales = Scales(pooled, held)
    units = [Likelihood.of(model, part.choices) for part in parts]
    group_of = np.array([groups.index(key) for key in keys])
    posterior = infer(units, group_of, scales, common_start(pooled, scales), seed, progress)

    labels = [dict(zip(group_columns, key, strict=True)) for key in groups]
    draws = [_with_derived(scales, posterior.centres[:, at]) for at in range(len(groups))]
    pairs = [
        (first, second)
        for first, second in combinations(range(len(groups)), 2)
        if first == 0 or len(groups) <= MOST_PAIRED
    ]
    centres = [
        _centre(scales, labels[at], keys.count(key), draws[at]) for at, key in enumerate(groups)
    ]
    return Hierarchy(
        members=[_member(scales, unit, posterior.units[:, at]) for at, unit in enumerate(units)],
        groups=centres,
        differences=[
            _difference(labels[second], labels[first], draws[second], draws[first])
            for first, second in pairs
        ],
        spreads={
            name: Spread(kind, float(np.median(sds)), _interval(sds))
            for name, kind, sds in zip(
                scales.names, scales.kinds, (posterior.spreads * scales.unit).T, strict=True
            )
        },
        notes=_doubts(scales, posterior, centres),
    )


def _check_size(units: int, groups: int, free: int) -> None:
    if not free:
        raise InputError("a hierarchical fit needs a parameter that is not held")
    if not MIN_UNITS <= units <= MAX_UNITS:
        raise InputError(
            f"a hierarchical fit needs from {MIN_UNITS} to {MAX_UNITS:,} subjects, or sessions "
            f"with --by session; found {units:,}"
        )
    if units == groups:
        raise InputError("every group has one member, so nothing shows how members differ")


def _interval(draws: Floats) -> Range:
    low, high = np.percentile(draws, [2.5, 97.5])
    return float(low), float(high)


def _with_derived(scales: Scales, scaled: Floats) -> dict[str, Floats]:
    """The draws of each free parameter in its own unit, and of the values derived from them."""
    natural, base = scales.natural(scaled), scales.model.values(scales.held)
    extra = [
        derived(scales.model, base | dict(zip(scales.names, row, strict=True)))
        for row in natural.tolist()
    ]
    found = dict(zip(scales.names, natural.T, strict=True))
    return found | {name: np.array([one[name] for one in extra]) for name in extra[0]}


def _member(scales: Scales, unit: Likelihood, scaled: Floats) -> Shrunk:
    # The mean on the scale is the median too, and keeps a set whose parameters trade off together.
    scaled = scaled.astype(float)
    values = scales.values(scaled.mean(0))
    return Shrunk(
        parameters=values,
        intervals=dict(zip(scales.names, map(_interval, scales.natural(scaled).T), strict=True)),
        derived=derived(scales.model, values),
        log_likelihood=unit.at(values),
        trials=len(unit.choice),
        sessions=len(unit.starts) - 1,
    )


def _centre(
    scales: Scales, labels: Labels, members: int, draws: Mapping[str, Floats]
) -> GroupCentre:
    medians = {name: float(np.median(values)) for name, values in draws.items()}
    return GroupCentre(
        group=labels,
        members=members,
        parameters=scales.model.values(scales.held) | {key: medians[key] for key in scales.names},
        derived={name: value for name, value in medians.items() if name not in scales.names},
        intervals={name: _interval(values) for name, values in draws.items()},
        not_identifiable=_trading_off(draws),
    )


def _trading_off(draws: Mapping[str, Floats]) -> tuple[str, ...]:
    """Two traces that may have similar rates lie on a ridge too bent for any normal curve."""
    if not set(TRACES) <= draws.keys():
        return ()
    least_apart, _ = _interval(draws["tau_f"] - draws["tau_s"])
    return TRACES if least_apart < SIMILAR_RATES else ()


def _difference(
    group: Labels, minus: Labels, ours: Mapping[str, Floats], theirs: Mapping[str, Floats]
) -> GroupDifference:
    gaps = {name: ours[name] - theirs[name] for name in ours}
    return GroupDifference(
        group=group,
        minus=minus,
        differences={name: float(np.median(gap)) for name, gap in gaps.items()},
        intervals={name: _interval(gap) for name, gap in gaps.items()},
        probability_above_zero={name: float(np.mean(gap > 0.0)) for name, gap in gaps.items()},
    )


def _doubts(scales: Scales, posterior: Posterior, centres: list[GroupCentre]) -> list[str]:
    notes = []
    if not posterior.settled:
        notes.append(
            "The hierarchical fit did not settle, so do not report its numbers. Try a model with "
            "fewer parameters, or hold one with --fix."
        )
    if any(centre.not_identifiable for centre in centres):
        notes.append(
            f"Not identifiable from these data: {', '.join(TRACES)}. The two traces may have "
            "similar rates. If so they trade off, and their intervals are too narrow. Report the "
            "lag weights instead, or fit one trace with --model fq_wc."
        )
    if posterior.effective_spreads < FEW_SPREADS:
        notes.append("The spreads between members trade off, so the intervals are rough.")
    kept = posterior.centres.std(0).max(0) / scales.prior_sd
    if vague := [name for name, one in zip(scales.names, kept, strict=True) if one > PRIOR_SHARE]:
        notes.append(f"These data say little of {', '.join(vague)}: the prior sets much of it.")
    return notes
