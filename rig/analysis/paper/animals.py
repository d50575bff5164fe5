"""Figures 2C and 2E: history weights and the comparison of models, in mice and humans."""

from contextlib import suppress
from dataclasses import dataclass, replace

from rig.analysis.fits.comparison import compare
from rig.analysis.foraging import HUMAN_GAME, MOUSE_TASK, ForagingTask, simulate
from rig.analysis.paper.study import Reproduction, Study, mean_sd
from rig.analysis.regression import Regression, regress
from rig.analysis.reports import plots
from rig.errors import InputError
from rig.formats.tables.choices import Choices, read_choices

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
    auc_rank: int
    pxp: float


# Six blocks come to the mice's mean of 610 trials a session.
MICE = Species(
    "mice", "dt", replace(MOUSE_TASK, blocks=6), 7, 219, "1.34 (0.42)", "-2.4 (1.29)", 1, 0.6834
)
HUMANS = Species("humans", "dt_human", HUMAN_GAME, 19, 25, "1.39 (1.37)", "-1.17 (1.93)", 2, 0.682)


def lasso(choices: Choices, lags: int = LAGS) -> Regression | None:
    """The paper's regression, unless the choices are too few or all alike."""
    with suppress(InputError):
        return regress(choices, lags, penalty="cv")
    return None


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


def history_and_models(study: Study) -> list[Reproduction]:
    if study.given is not None:
        return _analyse(study, MICE, study.given, "the sessions given")
    study.page.note(
        "Every virtual animal is the DT model with the published fit. So DT should win, and they "
        "differ less among themselves than real ones: this checks the analysis, not the claim. "
        "The paper does not say which evidence its PXP used. This one uses BIC, which prefers a "
        "simpler model than DT when a subject has only a few hundred trials, as the humans do."
    )
    return [
        finding
        for species in (MICE, HUMANS)
        for finding in _analyse(study, species, _virtual(study, species), f"virtual {species.name}")
    ]


def _analyse(study: Study, species: Species, choices: Choices, who: str) -> list[Reproduction]:
    subjects = list(choices.by_subject().values())
    pooled, *each = study.workers.map(lasso, [choices, *subjects], "figure 2C")
    fits = [one for one in each if one is not None]
    if pooled is None or not fits:
        raise InputError("there are too few trials for the history regression")
    caption = f"C: {who}; {len(choices.sessions)} sessions of {len(subjects)} subjects, by lasso."
    with study.page.figure(caption, columns=2) as panels:
        plots.history(panels, pooled)
    found = compare(choices, workers=study.workers)
    with study.page.figure(f"E: {who}; {found.method()}", columns=2) as panels:
        plots.comparison(panels, found)

    ranked, dt = list(found.models), found.models["dt"]
    auc_rank = 1 + sum(score.auc > dt.auc for score in found.models.values())
    rewards, past = ([one.weights[name][0] for one in fits] for name in ("reward", "choice"))
    rows = (
        ("lag-1 reward weight, mean (SD)", species.lag1_reward, mean_sd(rewards), None),
        ("lag-1 choice weight, mean (SD)", species.lag1_choice, mean_sd(past), None),
        ("best held-out likelihood", "dt", ranked[0], ranked[0] == "dt"),
        ("rank of DT by AUC", str(species.auc_rank), str(auc_rank), None),
        ("PXP of DT", str(species.pxp), f"{dt.pxp:.4f}" if found.units > 1 else "–", None),
    )
    return [
        Reproduction(f"{species.name}: {quantity}", published, obtained, agrees, study.source)
        for quantity, published, obtained, agrees in rows
    ]
