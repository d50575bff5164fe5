"""lab.yaml: the lab's own rules for water, weight, calibration and warnings."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationError, model_validator

from rig.errors import InputError, suggest
from rig.yamlfile import (
    MAX_BYTES,
    FileProblems,
    Microlitres,
    Ratio,
    Seconds,
    Section,
    parse_yaml,
    read_yaml,
)


def _share(value: float) -> float:
    if value > 1:
        raise ValueError(f"{value:g} is more than the whole; write a share such as 80 % or 0.8")
    return value


Share = Annotated[Ratio, AfterValidator(_share)]


class WaterRules(Section):
    daily_minimum: Microlitres = 1000.0
    per_gram: Microlitres = 0.0
    target_weight: Share | None = None
    most_top_up: Microlitres = 3500.0
    gel_water: Share = Field(default=0.9, gt=0)
    shortest_bottle: Seconds = Field(default=900.0, gt=0)

    @model_validator(mode="after")
    def _minimum_can_be_given(self) -> "WaterRules":
        if self.most_top_up < self.daily_minimum:
            raise ValueError("most_top_up is less than daily_minimum")
        return self


class WeightRules(Section):
    warn_below: Share = 0.85
    stop_below: Share = 0.8
    plausible_change: Share = 0.1
    weigh_before_session: bool = True
    weigh_every: Seconds = Field(default=3 * 86400.0, ge=86400.0, le=366 * 86400.0)
    fast_loss: Share = 0.05


class CalibrationRules(Section):
    remind_after: Seconds = 30 * 86400.0
    tolerance: Share = 0.1


class WarningRules(Section):
    shortest_drink: Seconds = 0.4
    early_quit: Share = 0.33
    left_in_box: Seconds = Field(default=3600.0, le=12 * 3600.0)


class OtherLimits(Section):
    """The limits in which a species or an animal differs from the lab's mice."""

    daily_minimum: Microlitres | None = None
    per_gram: Microlitres | None = None
    most_top_up: Microlitres | None = None
    target_weight: Share | None = None
    warn_below: Share | None = None
    stop_below: Share | None = None


@dataclass(frozen=True)
class AnimalLimits:
    """The welfare limits that hold for one animal."""

    has_water_rule: bool  # if not, the volumes are only a mouse's
    daily_minimum_ul: float
    per_gram_ul: float
    most_top_up_ul: float
    target_weight: float | None  # this and the next two are shares of the baseline
    warn_below: float
    stop_below: float
    shortest_bottle_s: float

    def minimum_ul(self, body_g: float) -> float:
        """The least water for a day."""
        return max(self.daily_minimum_ul, self.per_gram_ul * body_g)

    def changed(self, other: OtherLimits) -> "AnimalLimits":
        """With the values that `other` has in place of these."""

        def either(new: float | None, old: float) -> float:
            return old if new is None else new

        return replace(
            self,
            has_water_rule=self.has_water_rule or bool(other.daily_minimum or other.per_gram),
            daily_minimum_ul=either(other.daily_minimum, self.daily_minimum_ul),
            per_gram_ul=either(other.per_gram, self.per_gram_ul),
            most_top_up_ul=either(other.most_top_up, self.most_top_up_ul),
            target_weight=other.target_weight or self.target_weight,
            warn_below=either(other.warn_below, self.warn_below),
            stop_below=either(other.stop_below, self.stop_below),
        )


def _example_species() -> dict[Literal["mouse", "rat", "other"], OtherLimits]:
    return {"rat": OtherLimits.model_validate({"daily_minimum": "10 mL", "per_gram": "40 uL"})}


class LabSettings(Section):
    format: Literal[1]
    water: WaterRules = Field(default_factory=WaterRules)
    weight: WeightRules = Field(default_factory=WeightRules)
    calibration: CalibrationRules = Field(default_factory=CalibrationRules)
    warnings: WarningRules = Field(default_factory=WarningRules)
    species: dict[Literal["mouse", "rat", "other"], OtherLimits] = Field(
        default_factory=_example_species
    )

    def of_species(self, species: str) -> AnimalLimits:
        """`water` is a mouse's rule. Another species has one only under `species`."""
        general = AnimalLimits(
            has_water_rule=species == "mouse",
            daily_minimum_ul=self.water.daily_minimum,
            per_gram_ul=self.water.per_gram,
            most_top_up_ul=self.water.most_top_up,
            target_weight=self.water.target_weight,
            warn_below=self.weight.warn_below,
            stop_below=self.weight.stop_below,
            shortest_bottle_s=self.water.shortest_bottle,
        )
        other = next((own for name, own in self.species.items() if name == species), None)
        limits = general.changed(other) if other else general
        if "species" in self.model_fields_set:
            return limits
        # A file from before there were species may have set `water` for its rats.
        return replace(
            limits,
            daily_minimum_ul=max(limits.daily_minimum_ul, general.daily_minimum_ul),
            per_gram_ul=max(limits.per_gram_ul, general.per_gram_ul),
        )


def load_settings(path: Path) -> LabSettings:
    """Raises `FileProblems`. A file's text is checked only once, since every step asks for it."""
    with suppress(OSError):
        if path.stat().st_size <= MAX_BYTES:
            return _checked_once(path, path.read_bytes())
    return read_yaml(path).validate(LabSettings)


@lru_cache(maxsize=4)
def _checked_once(path: Path, _content: bytes) -> LabSettings:
    return read_yaml(path).validate(LabSettings)


# What setting up a lab asks, by each limit's key in lab.yaml.
LICENCE_QUESTIONS = {
    "daily_minimum": "The least water that a restricted mouse must have each day",
    "per_gram": "The least for each gram of its weight, if that comes to more",
    "warn_below": "The share of its baseline weight below which to warn",
    "stop_below": "The share below which it may not run",
    "weigh_every": "The longest that it may go unweighed",
}


def read_limits(typed: Mapping[str, str]) -> OtherLimits:
    """An animal's own limits, from text such as `daily_minimum` and `1.5 mL`."""
    for name in typed.keys() - OtherLimits.model_fields.keys():
        raise InputError(f"unknown limit '{name}'{suggest(name, OtherLimits.model_fields)}")
    try:
        return OtherLimits.model_validate(typed)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        raise InputError(f"{first['loc'][0]}: {cause}") from None


def value_in(text: str, key: str) -> str:
    """One of `LICENCE_QUESTIONS` as the text of a lab.yaml has it."""
    return _line_of(text, key)["value"]


def with_limits(text: str, answers: Mapping[str, str]) -> str:
    """The text of a lab.yaml with answers to `LICENCE_QUESTIONS` in it. Raises `InputError`."""
    for key, answer in answers.items():
        if key not in LICENCE_QUESTIONS:
            raise InputError(f"unknown limit '{key}'{suggest(key, LICENCE_QUESTIONS)}")
        if not re.fullmatch(r"[\w .,%]{1,40}", answer := answer.strip()):
            raise InputError(f"{key}: write a number and its unit, such as {value_in(text, key)}")
        line = _line_of(text, key)
        padded = f"{answer} ".ljust(len(line["value"] + line["gap"]))
        text = text[: line.start("value")] + padded + text[line.end("gap") :]
    try:
        parse_yaml(text, "lab.yaml").validate(LabSettings)
    except FileProblems as error:
        raise InputError("; ".join(each.message for each in error.problems)) from None
    return text


def _line_of(text: str, key: str) -> re.Match[str]:
    found = re.search(rf"^  {key}: (?P<value>[^#\n]*?)(?P<gap> *)(#|$)", text, re.MULTILINE)
    assert found, key
    return found
