"""Spot checks of pellet feeders: give some pulses, and keep what a person counted and weighed."""

from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Struct

from rig.errors import InputError, RigError, suggest
from rig.files import whole_file
from rig.lab import board_jobs
from rig.lab.concerns import Concern
from rig.lab.connection import Connection
from rig.lab.lab import Lab
from rig.task.box import Box

CHECK_PELLETS = 20
MOST_PELLETS = 200


class FeederCheck(msgspec.Struct, frozen=True, omit_defaults=True):
    """One batch of pulses, and what came of it."""

    day: date
    by: str
    board: str | None
    pulses: Annotated[int, msgspec.Meta(ge=0)]  # 0 for a batch that was not seen to end
    counted: int | None = None  # None until someone has counted
    pellet_g: float | None = None  # of one, if they were weighed
    fault: str = ""  # why it failed

    def __str__(self) -> str:
        weight = f", {self.pellet_g * 1000:.3g} mg each" if self.pellet_g else ""
        return f"{self.counted} pellets from {self.pulses} pulses{weight}"


class _Checks(msgspec.Struct):
    """A feeder's file."""

    format: Literal[1]
    checks: list[FeederCheck]  # oldest first


def chosen(box: Box, name: str | None) -> str:
    """The feeder of this name, or the box's only one."""
    feeders = box.file.feeders
    if not feeders:
        raise InputError(f"{box.name} has no feeder; name one in its box file")
    if name is None and len(feeders) > 1:
        raise InputError(f"{box.name} has several feeders; choose from {', '.join(feeders)}")
    if name is not None and name not in feeders:
        raise InputError(f"{box.name} has no feeder '{name}'{suggest(name, feeders)}")
    return name or next(iter(feeders))


def dropping(lab: Lab, to: Connection, kind: str, name: str, pellets: int) -> board_jobs.Job:
    """One pellet a trial, so that at most two follow whatever happens to the computer."""
    if not 1 <= pellets <= MOST_PELLETS:
        raise InputError(f"a feeder gives 1 to {MOST_PELLETS} pellets at a time")
    interval_s = to.box.file.feeders[chosen(to.box, name)].interval
    protocol = {
        "states": {
            "feeder_on": {"food": {"feeder": name}, "then": "feeder_resting"},
            "feeder_resting": {"after": {board_jobs.seconds(interval_s): "end"}},
        },
        "stop": {"trials": pellets, "food": pellets},
    }
    return board_jobs.job(lab, to, kind, protocol, pellets * 2 * interval_s)


class PelletBatch(Struct, frozen=True):
    """Pulses to one feeder, whose pellets are then counted."""

    job: board_jobs.Job
    feeder: str
    pulses: int

    def run(self) -> None:
        """Raises `RigError` unless the board was seen to give every pulse."""
        self._keep(pulses=0)
        summary = self.job.run()
        if summary.food.pellets != self.pulses or summary.quality.reconnects:
            why = "the link broke" if summary.quality.reconnects else summary.ending.message
            raise RigError(
                f"the batch is void, after {summary.food.pellets} of {self.pulses} pulses: {why}; "
                "empty the tray and repeat it"
            )
        self._keep(self.pulses)

    def _keep(self, pulses: int) -> None:
        lab, to = self.job.lab, self.job.connection
        waiting = FeederCheck(lab.today(), lab.user, to.board, pulses)
        _write(lab, to.box, self.feeder, [*history(lab, to.box, self.feeder), waiting])


def spot_check(
    lab: Lab, to: Connection, name: str | None = None, pulses: int = CHECK_PELLETS
) -> PelletBatch:
    """Pellets, as a session would give them."""
    name = chosen(to.box, name)
    return PelletBatch(dropping(lab, to, "calibration", name, pulses), name, pulses)


def count(
    lab: Lab, box: Box, name: str | None, counted: int, weight_g: float | None = None
) -> FeederCheck:
    """Say how many pellets today's last batch gave, and their weight. Given again, it corrects."""
    name = chosen(box, name)
    checks = _read(lab, box, name)
    if not checks or not checks[-1].pulses or checks[-1].day != lab.today():
        raise InputError(f"no whole batch from the feeder '{name}' waits to be counted")
    if not 0 <= counted <= 10 * MOST_PELLETS or (weight_g is not None and weight_g < 0):
        raise InputError("that cannot be the number, or the weight, of a batch's pellets")
    pulses, stated_g = checks[-1].pulses, box.file.feeders[name].pellet
    pellet_g = weight_g / counted if weight_g is not None and counted else None
    tolerance = lab.settings().calibration.tolerance
    fault = ""
    if round(abs(counted / pulses - 1), 9) > tolerance:
        fault = f"it gave {counted} pellets from {pulses} pulses"
    elif pellet_g is not None and round(abs(pellet_g / stated_g - 1), 9) > tolerance:
        fault = f"a pellet weighs {pellet_g * 1000:.3g} mg, and the box says {stated_g * 1000:g} mg"
    done = msgspec.structs.replace(checks[-1], counted=counted, pellet_g=pellet_g, fault=fault)
    _write(lab, box, name, [*checks[:-1], done])
    return done


def history(lab: Lab, box: Box, name: str) -> list[FeederCheck]:
    """The batches that were counted, oldest first."""
    return [each for each in _read(lab, box, name) if each.counted is not None]


def last_check(lab: Lab, to: Connection, name: str) -> FeederCheck | None:
    """A rehearsal on a simulated board says nothing of the real feeder, nor the other way round."""
    own = [each for each in history(lab, to.box, name) if each.board == to.board]
    return own[-1] if own else None


def concerns(lab: Lab, to: Connection, names: Iterable[str]) -> Iterator[Concern]:
    """All that is amiss with these feeders."""
    for name in names:
        check, feeder = last_check(lab, to, name), f"the feeder '{name}'"
        if not check:
            if not to.simulated:
                yield Concern("note", "old", f"{feeder} has had no spot check")
        elif check.fault:
            text = f"{feeder} failed its spot check on {check.day}: {check.fault}"
            yield Concern("refuse", "calibration", f"{text}; mend that, and check it again")
        elif (days := (lab.today() - check.day).days) * 86400 > (
            lab.settings().calibration.remind_after
        ):
            text = f"{feeder} was last checked {days} days ago; a spot check is due"
            yield Concern("note", "old", text)


def _path(lab: Lab, box: Box, name: str) -> Path:
    return lab.folder.boxes / "feeders" / f"{box.name}.{name}.json"


def _read(lab: Lab, box: Box, name: str) -> list[FeederCheck]:
    path = _path(lab, box, name)
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Checks).checks
    except FileNotFoundError:
        return []
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"cannot read {path} ({error}); restore it, or move it away") from None


def _write(lab: Lab, box: Box, name: str, checks: list[FeederCheck]) -> None:
    if not lab.begun:
        lab.create()
    path = _path(lab, box, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(path, replace=True) as scratch:
        scratch.write_bytes(msgspec.json.format(msgspec.json.encode(_Checks(1, checks))) + b"\n")
