"""Measuring valves, step by step: give a batch of pulses, weigh it, and at last save the curves.

Each step is kept in the database, so the steps can be separate commands, and a break loses none.
"""

import math
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rig.errors import InputError, Remedy, RigError, suggest
from rig.lab import board_jobs
from rig.lab.calibration import curves as calibration
from rig.lab.calibration.curves import Calibration, Point, SpotCheck, board_needed
from rig.lab.concerns import NO_ANSWERS, Answers, Concern, settle
from rig.lab.connection import Connection
from rig.lab.lab import Lab
from rig.lab.storage.database import insert
from rig.task.box import Box
from rig.task.valves import SHORTEST_OPENING_S, Valves

OPEN_TIMES_S = (0.015, 0.025, 0.04, 0.07, 0.12)
CHECK_PULSES = 200
CHECK_VOLUME_UL = 2.0
MOST_PULSES = 2000
PUMP_PULSE_UL = 5.0
PUMP_PULSES = 100
_KEPT_S = 12 * 3600  # older weighings that were never saved do not mix with today's
_MOST_GRAMS = 1000.0
_VOID = 0  # the pulses of a batch that has not been seen to end


@dataclass(frozen=True)
class Batch:
    """The same number of pulses from each valve, into a cup of its own."""

    job: board_jobs.Job
    open_times_s: dict[str, float]  # by port
    pulses: int
    expected_ul: dict[str, float] = field(default_factory=dict)  # by port, in a spot check

    def run(self) -> None:
        """Raises `RigError` unless the board was seen to give every pulse."""
        job = self.job
        self._begin()
        try:
            summary = job.run()
        except RigError:
            if not job.folder.exists():  # it never reached the board, so the cups are as they were
                with job.lab.writing() as db:
                    db.execute("DELETE FROM weighings WHERE batch = ?", (job.setup.id,))
            raise
        assert summary.end
        wanted = self.pulses * len(self.open_times_s)
        if summary.end.reason != "trials" or summary.quality.reconnects:
            why = "the link broke" if summary.quality.reconnects else summary.end.message
            raise RigError(
                f"the batch is void, after {summary.rewards} of {wanted} pulses: {why}; "
                "empty the cups and repeat it"
            )
        with job.lab.writing() as db:
            query = "UPDATE weighings SET pulses = ? WHERE batch = ?"
            db.execute(query, (self.pulses, job.setup.id))

    def _begin(self) -> None:
        """Put the batch on record as void, which it stays however it is cut off."""
        lab, to = self.job.lab, self.job.connection
        checked = calibration.in_use(lab, to) if self.expected_ul else {}
        with lab.writing() as db:
            for port, open_time_s in self.open_times_s.items():
                insert(
                    db,
                    "weighings",
                    board=to.board,
                    valve=to.box.water_ports[port],
                    box=to.box.name,
                    **{"port": port, "batch": self.job.setup.id, **lab.stamp()},
                    at_s=lab.now().timestamp(),
                    open_time_s=open_time_s,
                    pulses=_VOID,
                    expected_ul=self.expected_ul.get(port),
                    calibration=checked[port].id if checked else None,
                )


def pulses_for(open_time_s: float) -> int:
    """Short openings give little water, so they get more pulses."""
    return min(max(round(10 / max(open_time_s, 0.001)), 100), 500)


def batch(
    lab: Lab,
    connection: Connection,
    open_time_s: float,
    ports: Sequence[str] = (),
    pulses: int | None = None,
) -> Batch:
    """One point of each valve's curve. Pumps take part only if named, or if there is no valve."""
    box = connection.box
    valves, pumps = valves_and_pumps(box, ports)
    ports = [*valves, *pumps] if ports or not valves else valves
    times_s = {port: board_jobs.pulse_time_s(box, port, open_time_s) for port in ports}
    return _batch(lab, connection, times_s, pulses or pulses_for(open_time_s), {})


def valves_and_pumps(box: Box, ports: Sequence[str] = ()) -> tuple[list[str], list[str]]:
    """The ports that are named, or else all, by what gives their water."""
    ports = board_jobs.chosen_ports(box, ports)
    pumps = [port for port in ports if port in box.file.pumps]
    return [port for port in ports if port not in pumps], pumps


def pump_batch(
    lab: Lab, connection: Connection, ports: Sequence[str] = (), pulses: int | None = None
) -> Batch:
    """The one batch that measures each pump's flow, in pulses the size of a reward."""
    box, times_s = connection.box, {}
    for port in valves_and_pumps(box, ports)[1]:
        time_s = PUMP_PULSE_UL / box.file.pumps[port].flow_ul_per_s
        time_s = min(max(time_s, SHORTEST_OPENING_S), board_jobs.LONGEST_PULSE_S)
        times_s[port] = board_jobs.pulse_time_s(box, port, time_s)
    if not times_s:
        raise InputError("a valve's pulses need an open time, such as 30ms")
    return _batch(lab, connection, times_s, pulses or PUMP_PULSES, {})


def spot_check(
    lab: Lab,
    connection: Connection,
    volume_ul: float = CHECK_VOLUME_UL,
    ports: Sequence[str] = (),
    pulses: int | None = None,
) -> Batch:
    """Rewards of one volume, as a session would give them."""
    curves = {port: each.curve for port, each in calibration.in_use(lab, connection).items()}
    ports = board_jobs.chosen_ports(connection.box, ports or list(curves))
    if missing := [port for port in ports if port not in curves]:
        what = calibration.dispenser(connection.box, missing[0])
        raise InputError(f"{what} has no calibration to check", remedy=Remedy.CALIBRATE)
    known = Valves(curves).with_pumps(connection.box.file.pumps)
    openings = [known.for_volume(port, volume_ul) for port in ports]
    times_s = {each.port: each.open_time_s for each in openings}
    expected_ul = {each.port: each.counts_ul for each in openings}  # a pump takes whole steps
    return _batch(lab, connection, times_s, pulses or CHECK_PULSES, expected_ul)


def _batch(
    lab: Lab, to: Connection, times_s: dict[str, float], pulses: int, expected_ul: dict[str, float]
) -> Batch:
    board_needed(to)
    if not 1 <= pulses <= MOST_PULSES:
        raise InputError(f"a batch has 1 to {MOST_PULSES:,} pulses")
    job = board_jobs.pulses(lab, to, "calibration", list(times_s.items()), pulses)
    return Batch(job, times_s, pulses, expected_ul)


def weigh(
    lab: Lab, connection: Connection, grams: Mapping[str, float]
) -> dict[str, Point | SpotCheck]:
    """Give, by port, the weight of the water from its last batch. Given again, it corrects."""
    tolerance, results = lab.settings().calibration.tolerance, dict[str, Point | SpotCheck]()
    with lab.writing() as db:
        last = {row["port"]: row for row in _recent(lab, connection)}
        for port, weight_g in grams.items():
            row = last.get(port)
            if not row or (row["calibration"] and not row["expected_ul"]):
                hint = "" if row else suggest(port, last)
                raise InputError(f"no batch from a valve '{port}' waits to be weighed{hint}")
            if row["pulses"] == _VOID:
                raise InputError(
                    f"no batch from the {port} valve waits to be weighed: its last is void or "
                    "still running; if it was cut off, empty the cups and repeat it"
                )
            if not 0 <= weight_g <= _MOST_GRAMS:
                raise InputError(f"{weight_g:g} g cannot be the weight of a batch's water")
            found_ul, expected_ul = weight_g * 1000 / row["pulses"], row["expected_ul"]
            passed = expected_ul and round(abs(found_ul / expected_ul - 1), 9) <= tolerance
            query = "UPDATE weighings SET grams = ?, passed = ? WHERE id = ?"
            db.execute(query, (weight_g, passed, row["id"]))
            results[port] = (
                SpotCheck(lab.now(), lab.user, row["box"], expected_ul, found_ul, passed)
                if expected_ul
                else Point(row["open_time_s"], found_ul)
            )
    return results


def unsaved(lab: Lab, connection: Connection) -> dict[str, list[Point]]:
    """The points weighed so far, by port. A repeated open time replaces the earlier one."""
    found: dict[str, dict[float, float]] = {}
    for row in _recent(lab, connection):
        if row["grams"] is not None and not row["calibration"]:
            volume_ul = round(row["grams"] * 1000 / row["pulses"], 6)
            found.setdefault(row["port"], {})[row["open_time_s"]] = volume_ul
    return {port: sorted(map(Point._make, points.items())) for port, points in found.items()}


def save(
    lab: Lab, connection: Connection, answers: Answers = NO_ANSWERS, ports: Sequence[str] = ()
) -> dict[str, Calibration]:
    """Make the points weighed so far, at these ports or all, into the curves that sessions use."""
    box, concerns = connection.box, list[Concern]()
    with lab.writing() as db:
        points = {p: own for p, own in unsaved(lab, connection).items() if p in ports or not ports}
        if not points:
            raise InputError("no weighed batch waits to be saved")
        for port, own in points.items():
            try:
                curve = calibration.curve_for(box, port, own)
            except InputError as error:
                text = f"{calibration.dispenser(box, port)}: {error}"
                concerns.append(Concern("refuse", "curve", text))
                continue
            if port in box.file.pumps:
                concerns += calibration.pump_doubts(box, port, curve)
            else:
                concerns += calibration.doubts(port, own, curve)
        settle(concerns, answers)
        for port, own in points.items():
            kept = calibration.keep(lab, connection, port, own, "weighed", lab.today())
            db.execute(
                "UPDATE weighings SET calibration = ? "
                "WHERE board = ? AND valve = ? AND calibration IS NULL",
                (kept, connection.board, connection.box.water_ports[port]),
            )
    return {
        port: each for port, each in calibration.in_use(lab, connection).items() if port in points
    }


def discard(lab: Lab, connection: Connection) -> None:
    """Forget the batches that were not saved."""
    with lab.writing() as db:
        query = "DELETE FROM weighings WHERE board = ? AND calibration IS NULL"
        db.execute(query, (board_needed(connection),))


def drift(old: Calibration, new: Calibration) -> float | None:
    """How much more the valve gives now at the middle of the old curve, as a share."""
    time_s = math.sqrt(old.curve.open_times_s[0] * old.curve.open_times_s[-1])
    before_ul, now_ul = old.curve.volume_ul(time_s), new.curve.volume_ul(time_s)
    return now_ul / before_ul - 1 if before_ul and now_ul else None


def pump_in_words(box: Box, port: str, found: Calibration) -> str:
    """What a pump was measured to give."""
    pump, share = box.file.pumps[port], calibration.pump_share(box, port, found.curve)
    gives = f"{pump.flow_ul_per_s * share:.3g} µL/s"
    if pump.per_step:
        gives = f"{pump.per_step * share * 1000:.4g} nL a step"
    return f"{gives}, {(share - 1) * 100:+.1f} % against the box file"


def _recent(lab: Lab, connection: Connection) -> list[sqlite3.Row]:
    query = "SELECT * FROM weighings WHERE board = ? AND box = ? AND at_s > ? ORDER BY id"
    given = (board_needed(connection), connection.box.name, lab.now().timestamp() - _KEPT_S)
    ports = connection.box.water_ports
    with lab.reading() as db:
        return [row for row in db.execute(query, given) if ports.get(row["port"]) == row["valve"]]
