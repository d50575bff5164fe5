"""The results of López-Yépez et al. 2021, made again and set beside the published ones."""

import os
from collections.abc import Iterable
from pathlib import Path

from rig.analysis.paper import animals, conditions, harvesting, optimal, rats, tuned
from rig.analysis.paper.study import Reproduction, Study
from rig.analysis.parallel import SERIAL, Workers
from rig.analysis.reports.page import Page
from rig.errors import InputError, suggest
from rig.formats.tables.choices import Data

FIGURES = {
    "1": ("baiting, and history weights of near-optimal agents", optimal.history_weights),
    "2": ("history weights and model comparison", animals.history_and_models),
    "3": ("weights and speed by block length, contrast and reward rate", conditions.mice),
    "4": ("regret of tuned models", tuned.regret),
    "S1": ("stays, regret and inference of near-optimal agents", harvesting.all_panels),
    "S2": ("each subject's history weights", animals.each_subject),
    "S3": ("the extended regression", animals.interactions),
    "S4": ("recovery of the DT model's parameters", tuned.recovery),
    "S5": ("Bayesian model selection", animals.model_selection),
    "S6": ("the Oracle's history weights by block length and contrast", conditions.oracle),
    "S7": ("weights and speed by the richness of the task", conditions.richness),
    "D1": ("each rat's noise and biases (Deutsch et al. 2019, Figure S1)", rats.thresholds),
}


def reproduce(
    out: str | os.PathLike[str],
    data: "Data | None" = None,
    *,
    figures: Iterable[str] = (),
    scale: float = 1.0,
    seed: int = 0,
    replace: bool = False,
    workers: Workers = SERIAL,
) -> dict[str, list[Reproduction]]:
    """Write the figures to one page, and return each one's findings.

    The figures of animals and people analyse `data`, or else virtual ones. `scale` multiplies the
    numbers of simulated sessions.
    """
    wanted = [str(name).strip().upper() for name in figures] or list(FIGURES)
    for name in set(wanted) - FIGURES.keys():
        raise InputError(f"unknown figure '{name}'{suggest(name, FIGURES)}")
    if not 0.0 < scale <= 10.0:
        raise InputError(f"scale must be above 0 and at most 10, not {scale}")
    page = Page("López-Yépez et al. 2021, reproduced")
    page.text(
        "Choice history effects in mice and humans improve reward harvesting efficiency, "
        "PLoS Comput Biol 17(10): e1009452. Apart from the DT model, the equations are "
        "reconstructed from the paper's prose. Published values are those in its text; none was "
        "read off a figure."
    )
    page.note(
        "Every obtained value is simulated, unless its row says that it is from recordings. A yes "
        "or no is the result of a test. A row has neither if it only reports a number, if the data "
        "are too few, or if the claim is about real animals and these are virtual."
    )
    study = Study.of(page, data, scale, seed, workers)
    findings = {}
    for name, (title, make) in FIGURES.items():
        if name in wanted:
            page.heading(f"Figure {name}: {title}")
            try:
                findings[name] = make(study)
            except InputError as error:
                if data is None:
                    raise
                # The sessions given may not allow one figure; the others are still worth having.
                findings[name] = [Reproduction("not made", "", str(error), source="")]
            page.table(finding.row() for finding in findings[name])
    page.write(Path(out), replace=replace)
    return findings
