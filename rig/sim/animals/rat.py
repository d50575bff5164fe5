"""A virtual rat for pole localization.

It feels where the motors put the poles and whether the door is open, and judges the offset by
a threshold model. The motors' messages are listed in protocols/pole_localization.yaml.
"""

from collections.abc import Collection
from typing import Literal

from pydantic import ValidationInfo, field_validator

from rig.errors import InputError
from rig.sim.animals.body import Body, BodyFile
from rig.sim.world import Behaviour, Surroundings
from rig.yamlfile import Text

_RESET, _OFFSET, _DOOR = 1, 2, 3
_LENGTHS = {_RESET: 1, _OFFSET: 4, _DOOR: 2}
_WAIT_S = 60.0


class RatFile(BodyFile):
    species: Literal["rat"]
    home: Text  # the port in the arena
    sippers: tuple[Text, Text]  # for a negative and for a positive offset
    sensor: Text  # high while it is beyond the door

    @field_validator("sippers", "sensor")
    @classmethod
    def _all_different(cls, given: str | tuple[str, str], info: ValidationInfo) -> object:
        names = [info.data.get("home"), *info.data.get("sippers", ())]
        names += [given] if isinstance(given, str) else given
        if len(set(names)) < len(names):
            raise ValueError("the home port, the two sippers and the sensor must all differ")
        return given


def check_box(file: RatFile, ports: Collection[str], sensors: Collection[str]) -> None:
    missing = [f"a port '{name}'" for name in (file.home, *file.sippers) if name not in ports]
    missing += [f"an input '{file.sensor}'"] * (file.sensor not in sensors)
    if missing:
        raise InputError(f"this virtual rat needs a box with {' and '.join(missing)}")


class Rat(Body):
    file: RatFile

    def __init__(self, file: RatFile, senses: Surroundings, seed: int) -> None:
        super().__init__(file, senses, seed)
        check_box(file, senses.ports, senses.sensors)
        self._offset_mm = 0.0
        self._door_open = False

    def behave(self) -> Behaviour:
        senses, file = self.senses, self.file
        while self.willing:
            self._feel()
            if not self._door_open:
                yield _WAIT_S, True
                continue
            yield self.rest()
            senses.touch(file.sensor, 1)
            yield self.about(file.reaction_time)
            self._feel()
            choice = int(self.random.random() < self.chooser.p_right(self._offset_mm))
            rewarded = yield from self.poke(file.sippers[choice])
            self.chooser.update(choice, rewarded, self._offset_mm)
            yield self.about(file.travel_time)
            senses.touch(file.sensor, 0)
            yield self.about(file.travel_time)
            yield from self.poke(file.home)

    def _feel(self) -> None:
        pending = self.senses.motor_bytes
        while pending and len(pending) >= (length := _LENGTHS.get(pending[0], 1)):
            command, *values = pending[:length]
            del pending[:length]
            if command == _RESET:
                self._offset_mm = 0.0
            elif command == _OFFSET:
                self._offset_mm = (values[1] + values[2] / 100) * (1 if values[0] else -1)
            elif command == _DOOR:
                self._door_open = bool(values[0])
