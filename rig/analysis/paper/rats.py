"""Figure S1A-B of Deutsch, Schneidman and Ahissar 2019: each rat's noise and history biases."""

import numpy as np

from rig.analysis.cohorts.fits import fit_by
from rig.analysis.foraging import Schedule
from rig.analysis.paper.study import Reproduction, Study, source_of
from rig.analysis.reports.page import GREY
from rig.formats.tables.choices import Choices, read_choices

MODELS = ("threshold_reward", "threshold_choice")
SAME_SIGMA_MM = 1.0


def _virtual(study: Study) -> Choices:
    rng = np.random.default_rng(study.seed_for(71))
    return read_choices(
        Schedule.of_stimuli(rng.uniform(-8.0, 8.0, (study.count(30), 80)), study.seed_for(72, rat))
        .play("threshold_choice", {"sigma": sigma, "eta": -0.01 * sigma})
        .choices(f"virtual {rat + 1}")
        for rat, sigma in enumerate(np.linspace(2.0, 6.0, 9))
    )


def thresholds(study: Study) -> list[Reproduction]:
    """Both threshold models, fitted to each rat."""
    choices = _virtual(study) if study.perceptual is None else study.perceptual
    if study.perceptual is None:
        study.page.note(
            "These nine virtual rats follow their last choice, and differ in noise. That checks "
            "the analysis and not the claim: give sessions with a stimulus to test it."
        )
    fits = [fit_by(choices, "subject", model, workers=study.workers).fits for model in MODELS]
    sigmas, etas = (
        np.array([[one.parameters[name] for one in model] for model in fits])
        for name in ("sigma", "eta")
    )
    pulls, names = -etas, [str(one.subject) for one in fits[0]]
    caption = (
        "A: sigma by model 2. B: each model's pull towards the last side, which is minus eta. "
        "Above the line, a rat leans more on its last choice than on the last reward."
    )
    with study.page.figure(caption, columns=2, height_in=3.4) as (left, right):
        left.barh(names, sigmas[1], height=0.6)
        left.set(title="A  Sensory noise", xlabel="sigma, in the stimulus's unit")
        left.invert_yaxis()
        right.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
        right.plot(*pulls, "o")
        right.set(title="B  History", xlabel="to the last reward", ylabel="to the last choice")
        right.locator_params(nbins=5)
    gap, leaning = float(np.ptp(sigmas, axis=0).max()), int((pulls[1] > pulls[0]).sum())
    in_mm = all({"stimulus_mm", "offset_mm"} & one.trials.keys() for one in choices.sessions)
    return [
        Reproduction.of_animals(
            "largest gap between the two models' sigma",
            f"within {SAME_SIGMA_MM:g} mm",
            f"{gap:.2f} {'mm' if in_mm else 'in the unit of the stimulus'}",
            gap <= SAME_SIGMA_MM if in_mm else None,
            source_of(choices),
        ),
        Reproduction.of_animals(
            "rats that lean more on the last choice",
            "all 6 with narrow poles",
            f"{leaning} of {len(names)}",
            leaning == len(names),
            source_of(choices),
        ),
    ]
