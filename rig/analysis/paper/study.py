"""What the figures of the paper share: their settings, and the form of a finding."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rig.analysis.fits.likelihood import with_choices
from rig.analysis.parallel import Workers
from rig.analysis.reports.page import Page
from rig.formats.tables.choices import Choices, Data

SIMULATED = "simulated"


@dataclass(frozen=True)
class Reproduction:
    """`agrees` judges a claim that the paper makes in words; numbers are left to the reader."""

    quantity: str
    published: str
    obtained: str
    agrees: bool | None = None
    source: str = SIMULATED

    def row(self) -> dict[str, object]:
        return {
            "quantity": self.quantity,
            "published": self.published,
            "obtained": self.obtained,
            "from": self.source,
            "agrees": "" if self.agrees is None else "yes" if self.agrees else "no",
        }


@dataclass(frozen=True)
class Study:
    page: Page
    given: Choices | None
    scale: float
    seed: int
    workers: Workers

    @classmethod
    def of(
        cls, page: Page, data: "Data | None", scale: float, seed: int, workers: Workers
    ) -> "Study":
        given = None if data is None else with_choices(data)
        for note in given.notes if given is not None else ():
            page.note(note)
        return cls(page, given, scale, seed, workers)

    @property
    def source(self) -> str:
        """Where the sessions of Figures 2 and 3 come from."""
        kinds = {one.simulated for one in self.given.sessions} if self.given is not None else {True}
        return (
            "partly simulated" if len(kinds) > 1 else SIMULATED if True in kinds else "recordings"
        )

    def count(self, full: int, least: int = 2) -> int:
        return max(least, round(full * self.scale))

    def seed_for(self, *place: int) -> int:
        """A seed of its own for each simulation, whichever figures are asked for."""
        return int(np.random.SeedSequence([self.seed, *place]).generate_state(1)[0])


def mean_sd(values: ArrayLike) -> str:
    found = np.asarray(values, dtype=float)
    return f"{found.mean():.2f}" + (f" ({found.std(ddof=1):.2f})" if len(found) > 1 else "")
