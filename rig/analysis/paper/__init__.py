"""The results of López-Yépez et al. 2021, made again and set beside the published ones."""

import os
from collections.abc import Iterable
from pathlib import Path

from rig.analysis.paper import animals, conditions, optimal, tuned
from rig.analysis.paper.study import Reproduction, Study
from rig.analysis.parallel import SERIAL, Workers
from rig.analysis.reports.page import Page
from rig.errors import InputError, suggest
from rig.formats.tables.choices import Data

FIGURES = {
    "1": ("history weights of near-optimal agents", optimal.history_weights),
    "2": ("history weights and model comparison", animals.history_and_models),
    "3": ("history weights by block length, contrast and reward rate", conditions.mice),
    "4": ("regret of tuned models", tuned.regret),
    "S1": ("regret of near-optimal agents, and what one infers", optimal.regret_and_inference),
    "S4": ("recovery of the DT model's parameters", tuned.recovery),
    "S6": ("the Oracle's history weights by block length and contrast", conditions.oracle),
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

    Figures 2 and 3 analyse `data`, or else virtual animals. `scale` multiplies the numbers of
    simulated sessions.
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
    page.note("Every obtained value is simulated, unless its row says that it is from recordings.")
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
                findings[name] = [Reproduction("not made", "", str(error), None, study.source)]
            page.table(finding.row() for finding in findings[name])
    page.write(Path(out), replace=replace)
    return findings
