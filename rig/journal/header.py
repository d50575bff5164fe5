"""The parts of a journal's header: a session's limits, its valves, and notes on how it was run."""

from typing import Any

from msgspec import UNSET, Struct, UnsetType

TEST_ANIMALS = ("expert", "explorer")


class Limits(Struct, frozen=True):
    """What ends a session. None is no limit."""

    idle_s: float | None
    trials: float | None
    duration_s: float | None
    water_ul: float | None


class AddressNote(Struct, frozen=True):
    """Where the board was, so that a resume finds it again."""

    port: str
    serial_number: str | None


class CalibrationNote(Struct, frozen=True):
    """Which of the lab's calibrations a port's curve came from."""

    board: str
    id: int
    measured: str | None  # the day, as 2024-03-15


class DryBoxLimits(Struct, frozen=True):
    """When to warn of a dry box, fixed at the start so that every reader warns alike."""

    shortest_drink_s: float | None = None
    early_quit: float = 0.0  # as a share of the usual trials
    usual_drink_s: float | None = None
    usual_trials: float | None = None


class SubjectNote(Struct, frozen=True):
    """The subject's record at the start, from which a lost lab database is rebuilt."""

    id: str
    species: str
    sex: str
    born: str | None  # the day, as 2024-03-15
    strain: str
    baseline_g: float | None
    implant_g: float
    virtual: bool
    curriculum: str


class LabNotes(Struct, frozen=True, omit_defaults=True):
    """Who ran a session, and from which lab. The last three are there if it counts for someone."""

    path: str  # the lab's folder
    by: str
    stage: str | None  # None outside the curriculum
    subject: SubjectNote | None = None
    weight_g: float | UnsetType | None = UNSET  # of that day; None if it was not weighed
    answered: list[str] | None = None  # the lab's questions, and the answers given


class Notes(Struct, frozen=True, omit_defaults=True):
    """How a session was run, beyond its protocol and box. Each is there only where it applies."""

    address: AddressNote | None = None  # of a board on a port
    board: str | None = None  # the kind of board that was simulated
    animal: dict[str, Any] | None = None  # the virtual animal's file, which the simulator checks
    speed: float | UnsetType | None = UNSET  # as a multiple of real time; None in virtual time
    human: bool = False  # a person played it
    game: str | None = None  # the game's file
    by: str | None = None  # who ran a job on the board, such as a flush
    calibrations: dict[str, CalibrationNote] | None = None  # by port
    watch: DryBoxLimits | None = None
    lab: LabNotes | None = None

    @property
    def is_test_animal(self) -> bool:
        """Whether it was played by the expert or the explorer, which read the protocol."""
        return self.animal is not None and self.animal.get("species") in TEST_ANIMALS

    @property
    def is_upkeep(self) -> bool:
        """Whether it was a job on the board, with no animal."""
        return self.by is not None
