"""The paper's mice and humans: their sessions, given or virtual, and what several figures need."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from rig.analysis.fits.comparison import Comparison, compare
from rig.analysis.foraging import HUMAN_GAME, MOUSE_TASK, ForagingTask, simulate
from rig.analysis.paper.study import Reproduction, Study, source_of
from rig.analysis.regression import Regression, regress
from rig.errors import InputError
from rig.formats.tables.choices import Choices, SessionChoices, read_choices

LAGS = 15


@dataclass(frozen=True)
class Species:
    """How the paper's subjects were run, and what it found in them."""

    name: str
    model: str
    task: ForagingTask
    subjects: int
    sessions: int
    lag1_reward: str
    lag1_choice: str
    rewards_against_choices: str
    auc_rank: int
    pxp: float


MICE = Species(
    name="mice",
    model="dt",
    task=replace(MOUSE_TASK, blocks=6),  # which comes to their mean of 610 trials a session
    subjects=7,
    sessions=219,
    lag1_reward="1.34 (0.42)",
    lag1_choice="-2.4 (1.29)",
    rewards_against_choices="p = 0.0006",
    auc_rank=1,
    pxp=0.6834,
)
HUMANS = Species(
    name="humans",
    model="dt_human",
    task=HUMAN_GAME,
    subjects=19,
    sessions=25,
    lag1_reward="1.39 (1.37)",
    lag1_choice="-1.17 (1.93)",
    rewards_against_choices="p = 0.00001",
    auc_rank=2,
    pxp=0.682,
)


def lasso(choices: Choices, lags: int = LAGS, extended: bool = False) -> Regression | None:
    """The paper's regression, unless the choices are too few or all alike."""
    with suppress(InputError):
        return regress(choices, lags, penalty="cv", extended=extended)
    return None


@dataclass(frozen=True, eq=False)
class Sample:
    """One species' sessions. Each analysis is made once, for whichever figure asks first."""

    study: Study
    species: Species
    choices: Choices
    who: str

    @cached_property
    def subjects(self) -> list[Choices]:
        return list(self.choices.by_subject().values())

    @cached_property
    def each_lasso(self) -> list[Regression]:
        found = self.study.workers.map(lasso, self.subjects, "each subject's regression")
        if fits := [one for one in found if one is not None]:
            return fits
        raise InputError("there are too few trials for the history regression")

    @cached_property
    def comparison(self) -> Comparison:
        return compare(self.choices, workers=self.study.workers)

    def finding(
        self, quantity: str, published: str, obtained: str, agrees: bool | None = None
    ) -> Reproduction:
        name = f"{self.species.name}: {quantity}"
        return Reproduction.of_animals(name, published, obtained, agrees, source_of(self.choices))


@lru_cache(1)
def samples(study: Study) -> list[Sample]:
    """The foraging sessions given, with people apart from animals, or else virtual ones."""
    if study.foraging is None:
        return [
            Sample(study, one, _virtual(study, one), f"the virtual {one.name}")
            for one in (MICE, HUMANS)
        ]
    found = []
    for species in (MICE, HUMANS):
        own = tuple(one for one in study.foraging.sessions if _species_of(one) is species)
        if own:
            who = "the people given" if species is HUMANS else "the animals given"
            found.append(Sample(study, species, Choices(own), who))
    return found


def mice(study: Study) -> Sample:
    """For the figures that the paper made of mice only."""
    first = samples(study)[0]
    if first.species is not MICE:
        raise InputError("this figure is of mice, and only people's sessions were given")
    return first


def _species_of(session: SessionChoices) -> Species:
    return HUMANS if (session.info.get("notes") or {}).get("human") else MICE


def _virtual(study: Study, species: Species) -> Choices:
    sessions, subjects = study.count(species.sessions), study.count(species.subjects)
    return read_choices(
        simulate(
            species.model,
            task=species.task,
            sessions=len(range(subject, sessions, subjects)),
            seed=study.seed_for(2, species.subjects, subject),
            subject=f"virtual {subject + 1}",
        )
        for subject in range(subjects)
    )
