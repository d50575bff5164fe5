"""The shape of a nightly config: cohorts, what is wrong with their boxes, and what to expect."""

from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, StrictInt, model_validator

from rig.boards.profiles import board_named
from rig.errors import InputError
from rig.lab.storage.curriculum import Typed
from rig.lab.storage.settings import Share
from rig.sim.board.timing import Timing
from rig.sim.faults import Faults
from rig.yamlfile import Ratio, Seconds, Section, Text, scalar

MAX_COHORTS = 100
MAX_PROTOCOLS = 200  # that a cohort lists
MAX_MICE = 10_000  # in a cohort
MAX_DAYS = 365  # of training, and again after it
MAX_SEED = 2**53
MAX_BLOCK = 100_000

StopRule = Literal["idle", "trials", "duration", "water", "food"]


def _unquoted(given: object) -> object:
    return scalar(given.strip()) if isinstance(given, str) else given


def _on_or_off(given: object) -> object:
    given = _unquoted(given)
    if isinstance(given, bool):
        return {} if given else None
    if not isinstance(given, dict):
        raise ValueError("write true, false, or its settings as {key: value}")
    return given


def _as_span(given: object) -> object:
    ends = [_unquoted(end) for end in (given if isinstance(given, list) else [given, given])]
    whole = [end for end in ends if type(end) is int and end >= 0]
    if len(ends) != 2 or sorted(whole) != ends:
        raise ValueError("give a whole number, or [least, most]")
    return ends


def _as_pair(given: object) -> object:
    if not isinstance(given, list) or len(given) != 2:
        raise ValueError("each pair is [left, right], as in [[0.1, 0.4], [0.4, 0.1]]")
    return given


def _listed(given: object) -> object:
    return given if isinstance(given, list) else [given]


def _seed(given: object) -> object:
    given = _unquoted(given)
    if str(given).lower() == "fresh":
        return None
    if type(given) is not int or not 0 <= given <= MAX_SEED:
        raise ValueError("give a whole number from 0, or 'fresh' for a new one in each run")
    return given


def _board(name: str) -> str:
    try:
        board_named(name.lower())
    except InputError as error:
        raise ValueError(str(error)) from None
    return name.lower()


Whole = Annotated[StrictInt, BeforeValidator(_unquoted)]  # strict, or true would be 1
Span = Annotated[tuple[int, int], BeforeValidator(_as_span)]
Pair = Annotated[tuple[Share, Share], BeforeValidator(_as_pair)]
_SWITCH = BeforeValidator(_on_or_off)


class Graduation(Section):
    days: Span | None = None  # of training; by default any number up to `training_days`
    never: bool = False  # for a control

    @model_validator(mode="after")
    def _one_or_the_other(self) -> "Graduation":
        if self.never and self.days:
            raise ValueError("give 'days' or 'never', not both")
        return self


class BlocksExpected(Section):
    length: Span
    pairs: list[Pair] = Field(min_length=1, max_length=1000)
    even: bool = True  # each length in the span is as likely as any other, and so is each pair

    @model_validator(mode="after")
    def _possible(self) -> "BlocksExpected":
        if not 1 <= self.length[0] <= self.length[1] <= MAX_BLOCK:
            raise ValueError(f"a block's length is from 1 to {MAX_BLOCK:,} trials")
        return self


class WaterExpected(Section):
    within: Share = 0.02


class Endings(Section):
    by: Annotated[list[StopRule], BeforeValidator(_listed)] = Field(
        ["idle", "trials", "duration", "water", "food"], min_length=1
    )


class Edges(Section):
    within: Seconds = 0.0001  # of its true time
    wrong: Share = 0.0  # of the cohort's edges


class Reached(Section):
    transitions: bool = True  # whether each must be taken too
    # States and transitions that need not be, each alone or after its protocol and a slash.
    except_: Annotated[list[Text], BeforeValidator(_listed)] = Field([], alias="except")


class NoSettings(Section):
    pass


class Expectations(Section):
    graduation: Annotated[Graduation | None, _SWITCH] = None
    baiting: Annotated[NoSettings | None, _SWITCH] = None
    blocks: Annotated[BlocksExpected | None, _SWITCH] = None
    water: Annotated[WaterExpected | None, _SWITCH] = None
    endings: Annotated[Endings | None, _SWITCH] = None
    edges: Annotated[Edges | None, _SWITCH] = None
    lag_weights: Annotated[NoSettings | None, _SWITCH] = None
    earns: Annotated[NoSettings | None, _SWITCH] = None
    reached: Annotated[Reached | None, _SWITCH] = None


class Conditions(Section):
    """What the top of the file sets for all cohorts, and a cohort may set for itself."""

    about: Text = ""
    curriculum: Text | None = None  # by default the lab's
    # In place of a curriculum: names, files, folders, or `library`. Each gets the cohort's mice.
    protocols: Annotated[list[Text], BeforeValidator(_listed)] = Field([], max_length=MAX_PROTOCOLS)
    start: Text | None = None  # by default the first stage
    goal: Text | None = None  # by default the last
    training_days: Whole = Field(10, ge=1, le=MAX_DAYS)  # then a mouse is given up
    sessions: Whole = Field(10, ge=0, le=MAX_DAYS)  # once it has reached the goal
    parameters: dict[str, dict[str, Typed]] = {}  # by stage
    stop: dict[str, Typed] = {}  # limits for every stage, such as {trials: 200}
    mouse: Text = "naive"
    box: Text | None = None  # by default each protocol's own
    board: Annotated[Text, AfterValidator(_board)] | None = None  # by default the box's
    timing: Timing | None = None  # by default the board takes no time
    faults: Faults | None = None
    dead_lights: Annotated[list[Text], BeforeValidator(_listed)] = []
    valve_flow: dict[str, Annotated[Ratio, Field(le=100)]] = {}  # as a share of the calibrated one
    expect: Expectations = Field(default_factory=Expectations)


class CohortEntry(Conditions):
    mice: Whole = Field(ge=1, le=MAX_MICE)

    def overrides(self, stage: str) -> dict[str, str]:
        """What is set in one stage, as with `--set`."""
        limits = {f"stop.{name}": value for name, value in self.stop.items()}
        return limits | self.parameters.get(stage, {})


class NightlyFile(Conditions):
    format: Literal[1]
    seed: Annotated[int | None, BeforeValidator(_seed)] = 1
    keep_runs: Whole = Field(30, ge=1)  # earlier ones, in the same folder
    cohorts: dict[str, CohortEntry] = Field(min_length=1, max_length=MAX_COHORTS)

    def entry(self, name: str) -> CohortEntry:
        """A cohort, with the file's settings and expectations where it has none of its own."""
        own = self.cohorts[name]
        shared = Conditions.model_fields.keys() - {"about"}
        whole = _filled(own, self, shared)
        expect = _filled(own.expect, self.expect, set(Expectations.model_fields))
        return whole.model_copy(update={"expect": expect})


_Part = TypeVar("_Part", bound=Section)


def _filled(own: _Part, shared: Section, keys: set[str]) -> _Part:
    return own.model_copy(update={key: getattr(shared, key) for key in keys - own.model_fields_set})
