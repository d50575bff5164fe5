"""lab.yaml: the lab's own rules for water, weight, calibration and warnings."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, model_validator

from rig.yamlfile import Microlitres, Ratio, Seconds, Section, read_yaml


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


class CalibrationRules(Section):
    remind_after: Seconds = 30 * 86400.0
    tolerance: Share = 0.1


class WarningRules(Section):
    shortest_drink: Seconds = 0.4
    early_quit: Share = 0.33


class LabSettings(Section):
    format: Literal[1]
    water: WaterRules = Field(default_factory=WaterRules)
    weight: WeightRules = Field(default_factory=WeightRules)
    calibration: CalibrationRules = Field(default_factory=CalibrationRules)
    warnings: WarningRules = Field(default_factory=WarningRules)


def load_settings(path: Path) -> LabSettings:
    return read_yaml(path).validate(LabSettings)
