"""`fit_by`: a fit for each subject, session or group, separately or hierarchically."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from rig.analysis.cohorts.splitting import (
    Labels,
    Part,
    SubjectColumns,
    column_names,
    split,
)
from rig.analysis.fits.fitting import MIN_TRIALS, Fit, fit, held_for
from rig.analysis.fits.likelihood import for_model
from rig.analysis.parallel import SERIAL, Workers
from rig.analysis.pooling import listed
from rig.errors import InputError
from rig.formats.tables.choices import Data, Layout, read_choices
from rig.formats.tables.sheets import column_key
from rig.models.own import ModelName, load_model

if TYPE_CHECKING:  # it loads scipy, which separate fits do without
    from rig.analysis.cohorts.hierarchy import Hierarchy, Shrunk


@dataclass(frozen=True)
class PartFit:
    """The fit to one subject, session or group."""

    labels: Labels
    subjects: tuple[str, ...]
    fit: "Fit | Shrunk"

    @property
    def subject(self) -> str | None:
        """None if the part pools several."""
        return self.labels.get("subject") or (None if self.subjects[1:] else self.subjects[0])

    @property
    def parameters(self) -> dict[str, float]:
        return self.fit.parameters

    def as_dict(self) -> dict[str, Any]:
        found = self.fit.as_dict() if isinstance(self.fit, Fit) else asdict(self.fit)
        who = {"subject": self.subject, "subjects": self.subjects, "labels": self.labels}
        return {**self.labels, **who, **found}


@dataclass(frozen=True)
class CohortFit:
    """`hierarchy` has the groups' centres and differences, if the fit was hierarchical."""

    model: str
    by: list[str]
    fits: list[PartFit]
    hierarchy: "Hierarchy | None"
    simulated: bool
    notes: tuple[str, ...]

    def as_dict(self) -> dict[str, Any]:
        found = {
            "model": self.model,
            "by": self.by,
            "hierarchical": self.hierarchy is not None,
            "fits": [one.as_dict() for one in self.fits],
        }
        if self.hierarchy:
            whole = asdict(self.hierarchy)
            found |= {key: whole[key] for key in ("groups", "differences", "spreads")}
        return found | {"simulated": self.simulated, "notes": self.notes}

    def rows(self) -> list[dict[str, object]]:
        """One row for each fit."""
        rows: list[dict[str, object]] = []
        for one in self.fits:
            row = {**one.labels, "trials": one.fit.trials, **one.parameters, **one.fit.derived}
            if isinstance(one.fit, Fit):
                row["not identifiable"] = " ".join(one.fit.not_identifiable)
            rows.append(row)
        return rows

    def group_rows(self) -> list[dict[str, object]]:
        """Each group's centre, one parameter a row, with the spread between members."""
        rows: list[dict[str, object]] = []
        spreads = self.hierarchy.spreads if self.hierarchy else {}
        for centre in self.hierarchy.groups if self.hierarchy else ():
            for name, (low, high) in centre.intervals.items():
                spread = spreads.get(name)
                rows.append(
                    {
                        "group": f"{_title(centre.group)} (n = {centre.members})",
                        "parameter": name,
                        "centre": (centre.parameters | centre.derived)[name],
                        "2.5 %": low,
                        "97.5 %": high,
                        "SD between members": f"{spread.sd:.3g} ({spread.scale})" if spread else "",
                        "": "not identifiable" if name in centre.not_identifiable else "",
                    }
                )
        return rows

    def difference_rows(self) -> list[dict[str, object]]:
        """Each difference between groups, one parameter a row."""
        return [
            {
                "groups": f"{_title(pair.group)} minus {_title(pair.minus)}",
                "parameter": name,
                "difference": pair.differences[name],
                "2.5 %": low,
                "97.5 %": high,
                "P(above 0)": f"{pair.probability_above_zero[name]:.3f}",
            }
            for pair in (self.hierarchy.differences if self.hierarchy else ())
            for name, (low, high) in pair.intervals.items()
        ]


def fit_by(
    data: Data,
    by: str | Sequence[str] = "subject",
    model: ModelName = "dt",
    *,
    hierarchical: bool = False,
    colony: SubjectColumns | None = None,
    fixed: Mapping[str, float] | None = None,
    free: Iterable[str] = (),
    method: str = "scoring",
    bootstrap: int = 0,
    seed: int = 0,
    workers: Workers = SERIAL,
) -> CohortFit:
    """Fit the sessions that share a value in each column of `by`, which the data or `colony` has.

    A hierarchical fit is always to subjects, or to sessions if `by` names them, and the other
    columns make the groups. Sessions are grouped by subject too, as they are not independent.
    """
    model, columns = load_model(model), column_names(by)
    if hierarchical and (bootstrap or method != "scoring"):
        raise InputError(
            "a hierarchical fit has its own search and intervals: drop --method and --bootstrap"
        )
    if hierarchical and "subject" not in columns:
        columns.insert(0, "subject")
    given = read_choices(data, Layout(labels=columns))
    choices = for_model(given, model, _kept_apart(columns, hierarchical))
    held = held_for(model, choices, fixed, free)
    parts, notes = split(choices, columns, colony)
    hierarchy = None
    found: Sequence[Fit | Shrunk]
    if hierarchical:
        from rig.analysis.cohorts.hierarchy import fit_jointly

        unit = "session" if "session" in columns else "subject"
        group_columns = [name for name in columns if name != unit]
        hierarchy = fit_jointly(model, parts, group_columns, held, seed, workers.progress)
        found = hierarchy.members
        notes += hierarchy.notes + _repeated_subjects(parts, unit)
    else:
        parts = _long_enough(parts, notes)
        work = partial(
            fit, model=model, fixed=held, free=free, method=method, bootstrap=bootstrap, seed=seed
        )
        found = list(workers.map(work, [part.choices for part in parts], "fits"))
    fits = [
        PartFit(part.labels, tuple(part.choices.by_subject()), one)
        for part, one in zip(parts, found, strict=True)
    ]
    if any(one.subject is None for one in fits):
        notes.append(
            "Each fit pools its subjects, so its errors leave out how animals differ. To compare "
            "groups, add --hierarchical."
        )
    notes += [model.caveat] if model.caveat else []
    return CohortFit(
        model.name, columns, fits, hierarchy, choices.simulated, (*choices.notes, *notes)
    )


def _kept_apart(columns: list[str], hierarchical: bool) -> set[str]:
    """Which of `protocol` and `version` no fit by these columns can pool."""
    keys = {column_key(name) for name in columns}
    each_session = "session" in keys and not hierarchical
    if each_session or keys & {"version", column_key("protocol_version")}:
        return {"protocol", "version"}
    return keys & {"protocol"}


def _title(labels: Labels) -> str:
    return " ".join(labels.values()) or "all"


def _long_enough(parts: list[Part], notes: list[str]) -> list[Part]:
    """The parts that can be fitted alone. The others are named in `notes`."""
    short = [_title(part.labels) for part in parts if len(part.choices) < MIN_TRIALS]
    if len(short) == len(parts):
        raise InputError(f"a fit needs {MIN_TRIALS} trials with a choice, and no part has so many")
    if short:
        notes.append(f"Left out, with under {MIN_TRIALS} choices: {listed(short)}.")
    return [part for part in parts if len(part.choices) >= MIN_TRIALS]


def _repeated_subjects(parts: list[Part], unit: str) -> list[str]:
    subjects = [part.labels["subject"] for part in parts]
    repeated = [name for name in dict.fromkeys(subjects) if subjects.count(name) > 1]
    if unit == "session" or not repeated:
        return []
    return [
        f"In more than one group: {listed(repeated)}. Each is fitted once for each group, and not "
        "paired with itself, so the intervals of differences are wider than a paired test's."
    ]
