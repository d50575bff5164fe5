"""Flushing a box's water lines, bounded by time or by volume, and running its feeders."""

import math
from collections.abc import Sequence

from rig.errors import InputError
from rig.journal.summary import Summary
from rig.lab import board_jobs
from rig.lab.calibration import curves as calibration
from rig.lab.calibration import feeders
from rig.lab.connection import Connection
from rig.lab.lab import Lab
from rig.task.valves import Valves
from rig.units import counted

MOST_TIME_S = 3600.0
MOST_VOLUME_UL = 50_000.0
USUAL_PELLETS = 5


def by_time(
    lab: Lab, connection: Connection, time_s: float, ports: Sequence[str] = ()
) -> board_jobs.Job:
    """Each valve is open for that long in all."""
    if not 0.001 <= time_s <= MOST_TIME_S:
        raise InputError("a flush opens each valve for 1 ms to 1 h")
    rounds = math.ceil(time_s / board_jobs.LONGEST_PULSE_S)
    openings = [(port, time_s / rounds) for port in board_jobs.chosen_ports(connection.box, ports)]
    return board_jobs.pulses(lab, connection, "flush", openings, rounds)


def by_volume(
    lab: Lab, connection: Connection, volume_ul: float, ports: Sequence[str] = ()
) -> board_jobs.Job:
    """Each valve or pump gives that much, in drops that its calibration covers."""
    if not 0 < volume_ul <= MOST_VOLUME_UL:
        raise InputError("a flush gives up to 50 mL at each valve")
    ports = board_jobs.chosen_ports(connection.box, ports)
    curves = calibration.valves_of(lab, connection).curves
    pumps = connection.box.file.pumps
    if missing := [port for port in ports if port not in curves and port not in pumps]:
        raise InputError(f"the {missing[0]} valve is not calibrated, so flush it by time")
    known = Valves(curves).with_pumps(pumps)
    longest = (known.for_time(port, board_jobs.LONGEST_PULSE_S) for port in ports)
    largest_ul = min(each.volume_ul or curves[each.port].volumes_ul[-1] for each in longest)
    rounds = math.ceil(volume_ul / largest_ul)
    drop_ul = min(volume_ul / rounds, largest_ul)
    openings = [(port, known.for_volume(port, drop_ul).open_time_s) for port in ports]
    return board_jobs.pulses(lab, connection, "flush", openings, rounds)


def of_feeder(
    lab: Lab, connection: Connection, name: str | None = None, pellets: int | None = None
) -> board_jobs.Job:
    """A few pellets, as after refilling a feeder or clearing a jam."""
    name = feeders.chosen(connection.box, name)
    pellets = USUAL_PELLETS if pellets is None else pellets
    return feeders.dropping(lab, connection, "flush", name, pellets)


def given(summary: Summary) -> str:
    """What a flush gave, in words."""
    if summary.header and summary.header.gives_food:
        return counted(summary.food.pellets, "pellet")
    return f"{summary.water.valve_time_s:.3g} s of open valve in all"
