"""What the figures of the paper share: their settings, and the form of a finding."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rig.analysis.fits.likelihood import with_choices
from rig.analysis.parallel import Workers
from rig.analysis.reports.page import Page
from rig.formats.tables.choices import Choices, Data, SessionChoices, read_choices

SIMULATED = "simulated"
RECORDED = "recordings"
SIGNIFICANT = 0.05


@dataclass(frozen=True)
class Reproduction:
    """`agrees` judges a claim that the paper makes in words; numbers are left to the reader."""

    quantity: str
    published: str
    obtained: str
    agrees: bool | None = None
    source: str = SIMULATED

    @classmethod
    def of_animals(
        cls, quantity: str, published: str, obtained: str, agrees: bool | None, source: str
    ) -> "Reproduction":
        """A claim about real animals or people, which only their recordings can test."""
        return cls(quantity, published, obtained, agrees if source == RECORDED else None, source)

    def row(self) -> dict[str, object]:
        return {
            "quantity": self.quantity,
            "published": self.published,
            "obtained": self.obtained,
            "from": self.source,
            "agrees": "" if self.agrees is None else "yes" if self.agrees else "no",
        }


@dataclass(frozen=True, eq=False)
class Study:
    """One run's page and settings, and the sessions of each kind that it was given."""

    page: Page
    foraging: Choices | None
    perceptual: Choices | None
    scale: float
    seed: int
    workers: Workers

    @classmethod
    def of(
        cls, page: Page, data: "Data | None", scale: float, seed: int, workers: Workers
    ) -> "Study":
        given = Choices(()) if data is None else read_choices(data)
        kinds: dict[bool, list[SessionChoices]] = {}
        for one in given.by_session():
            perceptual = one.has("stimulus") and not one.has("p_left")
            kinds.setdefault(perceptual, []).extend(one.sessions)
        usable = {
            perceptual: with_choices(Choices(tuple(sessions)), stimulus=perceptual)
            for perceptual, sessions in kinds.items()
            if len(kinds) == 1 or any(one.chose.any() for one in sessions)
        }
        notes = (note for choices in (given, *usable.values()) for note in choices.notes)
        for note in dict.fromkeys(notes):
            page.note(note)
        return cls(page, usable.get(False), usable.get(True), scale, seed, workers)

    def count(self, full: int, least: int = 2) -> int:
        return max(least, round(full * self.scale))

    def seed_for(self, *place: int) -> int:
        """A seed of its own for each simulation, whichever figures are asked for."""
        return int(np.random.SeedSequence([self.seed, *place]).generate_state(1)[0])


def source_of(choices: Choices) -> str:
    kinds = {one.simulated for one in choices.sessions}
    return "partly simulated" if len(kinds) > 1 else SIMULATED if True in kinds else RECORDED


def p_value(p: float) -> str:
    return f"p = {p:.2g}"


def mean_sd(values: ArrayLike) -> str:
    found = np.asarray(values, dtype=float)
    return f"{found.mean():.2f}" + (f" ({found.std(ddof=1):.2f})" if len(found) > 1 else "")
