"""Who is ready? Each subject's stage, recent work, bias, weight and progress against its rule.

It reads only the lab's records, and of those only each subject's latest, so it stays quick in a
lab of any age.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from statistics import linear_regression
from typing import Any

from rig.errors import InputError
from rig.journal.sides import SideChoices
from rig.lab.colony import own_settings
from rig.lab.colony.own_settings import OwnSetting
from rig.lab.lab import Lab
from rig.lab.records import columns, history, stage_rules, stages, subjects, weights
from rig.lab.records.history import PastSession
from rig.lab.records.stages import Decision
from rig.lab.records.subjects import Subject
from rig.lab.records.weights import Weight
from rig.lab.storage.curriculum import Curriculum
from rig.lab.storage.fact_kinds import Clause, ParameterSet, StageDecided, StageHeld

RECENT_SESSIONS = 3
TREND_DAYS = 7
_FEWEST_TREND_DAYS = 3


@dataclass(frozen=True)
class CohortRow:
    """How one subject's training stands."""

    subject: Subject
    status: str | None
    columns: dict[str, str]  # the colony's own
    stage: str
    days_in_stage: int  # calendar days since it entered it
    ready: bool  # it meets a rule that leads to `ready`
    held: str | None  # why no rule may move it
    next_stage: str | None  # where its rule for moving on leads; None if it has none
    progress: list[Clause]  # each thing that this rule asks, as last judged
    unjudged: str | None  # why the rule could not be judged
    recent: list[PastSession]  # oldest first, without those that are excluded
    sides: SideChoices  # of the recent sessions that ran the same protocol as the last
    weight: Weight | None  # the last
    weight_trend_g: float | None  # a day, over the last `TREND_DAYS`
    settings: dict[str, OwnSetting]

    @property
    def standing(self) -> str:
        """Its progress in a few words, such as `ready` or `1 of 2 met`."""
        met = sum(each.holds for each in self.progress)
        words = f"{met} of {len(self.progress)} met" if self.progress else ""
        words = words or ("not judged yet" if self.next_stage else "no rule")
        words = "ready" if self.ready else "cannot be judged" if self.unjudged else words
        return f"held, {words}" if self.held else words

    def as_json(self) -> dict[str, Any]:
        """The row of `rig cohort --json`."""
        last, weight = self.recent[-1] if self.recent else None, self.weight
        return {
            "subject": self.subject.id,
            "status": self.status,
            "columns": self.columns,
            "stage": self.stage,
            "days_in_stage": self.days_in_stage,
            "ready": self.ready,
            "held": self.held,
            "next_stage": self.next_stage,
            "progress": [{"met": each.holds, "text": each.words} for each in self.progress],
            "unjudged": self.unjudged,
            "last_session": last and last.started.isoformat(timespec="seconds"),
            "protocol": last and last.protocol,
            "protocol_version": last and last.protocol_version,
            "recent_trials": [each.counted_trials for each in self.recent],
            "side_bias": self.sides.bias,
            "rich_side": self.sides.rich_side,
            "weight_g": weight and weight.grams,
            "weighed": weight and str(weight.day),
            "weight_share": weight and weight.share,
            "weight_trend_g_per_day": self.weight_trend_g,
            "settings": {name: each.value for name, each in self.settings.items()},
        }


def cohort(lab: Lab, chosen: Sequence[Subject] | None = None) -> list[CohortRow]:
    """A row for each of these subjects, by default all that are not retired.

    Raises `InputError` if there is no lab.
    """
    lab.require()
    with lab.reading():
        reader = _Reader(lab)
        return [reader.row(each) for each in (columns.select(lab) if chosen is None else chosen)]


class _Reader:
    """Makes rows, and holds what they all need."""

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._today = lab.today()
        self._columns = columns.columns_of(lab)
        self._excluded = history.excluded(lab)
        self._ever_held = {each.subject for each in lab.facts(StageHeld)}
        self._ever_set = {each.subject for each in lab.facts(ParameterSet)}
        self._curricula: dict[str, Curriculum] = {}

    def row(self, subject: Subject) -> CohortRow:
        lab, name, today = self._lab, subject.id, self._today
        decision = stages.decisions(lab, name, 1)[0]
        recent = self._recent(name)
        alike = [each for each in recent if each.protocol == recent[-1].protocol]
        weighed = weights.history(lab, name, today - timedelta(TREND_DAYS - 1), today)
        weight = weighed[-1] if weighed else weights.latest(lab, name, today)
        hold = stages.hold_on(lab, name) if name in self._ever_held else None
        unjudged = decision.words if decision.kind == "unjudged" else None
        try:
            next_stage, progress = self._progress(subject, decision)
        except InputError as error:
            next_stage, progress, unjudged = None, [], str(error)
        return CohortRow(
            subject=subject,
            status=subjects.status_on(lab, name, today),
            columns=self._columns.get(name, {}),
            stage=decision.stage,
            days_in_stage=max((today - self._entered(name, decision)).days, 0),
            ready=decision.ready,
            held=hold.says.reason if hold else None,
            next_stage=next_stage,
            progress=progress,
            unjudged=unjudged,
            recent=recent,
            sides=SideChoices.pooled(each.sides for each in alike if each.sides),
            weight=weight and weights.by_todays_baseline(weight, subject),
            weight_trend_g=_trend_g(weighed),
            settings=own_settings.settings_of(lab, name) if name in self._ever_set else {},
        )

    def _recent(self, subject: str) -> list[PastSession]:
        most = RECENT_SESSIONS
        while True:
            found = history.sessions(self._lab, subject, most)
            kept = [each for each in found if each.id not in self._excluded]
            if len(kept) >= RECENT_SESSIONS or len(found) < most:
                return kept[:RECENT_SESSIONS][::-1]
            most *= 4

    def _entered(self, subject: str, decision: Decision) -> date:
        if decision.since_s:
            return self._lab.local(datetime.fromtimestamp(decision.since_s).astimezone()).date()
        return self._lab.facts(StageDecided, subject, topic="placed", by_entry=True)[0].day

    def _progress(self, subject: Subject, decision: Decision) -> tuple[str | None, list[Clause]]:
        if subject.curriculum not in self._curricula:
            self._curricula[subject.curriculum] = self._lab.curriculum(subject.curriculum)
        curriculum = self._curricula[subject.curriculum]
        rule = curriculum.stage(decision.stage).move_on
        if not rule:
            return None, []
        _, _, target = next(curriculum.rules(decision.stage))
        if decision.progress or decision.kind == "unjudged":
            return target, decision.progress
        if decision.kind == "rule" and not decision.moved:
            # It was judged by the first release, or before the stage had this rule.
            return target, [Clause(False, decision.words)] if "move_on" in decision.numbers else []
        # It has yet to run in this stage.
        return target, list(stage_rules.clauses(self._lab, rule, [], {}))


def _trend_g(weighed: list[Weight]) -> float | None:
    """The slope of each day's first weight, which a session's water has not yet added to."""
    firsts = {each.day.toordinal(): each.body_g for each in reversed(weighed)}
    if len(firsts) < _FEWEST_TREND_DAYS:
        return None
    return round(linear_regression(list(firsts), list(firsts.values())).slope, 3) + 0.0
