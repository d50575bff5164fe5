"""Valve calibrations on record: each tied to a board and a valve number, and never overwritten."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import date, datetime
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple

import orjson

from rig.errors import InputError, Remedy
from rig.lab.concerns import Concern
from rig.lab.connection import Connection
from rig.lab.lab import Lab
from rig.lab.records.history import as_json
from rig.lab.storage.database import insert
from rig.task.box import Box
from rig.task.valves import LONGEST_OPENING_S, LONGEST_PUMPING_S, SHORTEST_OPENING_S, Curve, Valves

_FLOWS_UL_PER_S = (2.0, 2000.0)  # beyond any reward valve: most likely the wrong unit
_PUMP_DOUBT = 1.25  # how far a pump may be from its box file's figure, with no question
_KINK = 3.0  # how far one stretch's slope may be from the others'


class Point(NamedTuple):
    open_time_s: float
    volume_ul: float  # of one pulse


@dataclass(frozen=True)
class SpotCheck:
    at: datetime
    who: str
    box: str
    expected_ul: float
    found_ul: float
    passed: bool

    def __str__(self) -> str:
        error = (self.found_ul / self.expected_ul - 1) * 100
        return f"{self.found_ul:.3g} µL in place of {self.expected_ul:g} µL ({error:+.1f} %)"


@dataclass(frozen=True)
class Calibration:
    id: int
    board: str
    valve: int
    box: str
    measured: date | None  # None if an imported file did not say
    who: str
    source: str
    points: list[Point]
    curve: Curve
    checks: list[SpotCheck]  # oldest first


def fit(points: Iterable[Point]) -> Curve:
    """The closest rising curve: neighbours that do not rise are pooled, and lines join the rest.

    It assumes no shape, and says nothing outside the measured range.
    """
    pools: list[list[Point]] = []
    for point in sorted(each for each in points if each.volume_ul > 0):
        if not SHORTEST_OPENING_S <= point.open_time_s <= LONGEST_OPENING_S:
            raise InputError(f"a valve opens for 1 ms to 2 s, not {point.open_time_s:g} s")
        pools.append([point])
        while len(pools) > 1 and not _rises(pools[-2], pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    if len(pools) < 2:
        raise InputError("a curve needs two or more open times, with more water from the longer")
    times_s, volumes_ul = zip(*map(_centre, pools), strict=True)
    return Curve(list(times_s), list(volumes_ul))


def dispenser(box: Box, port: str) -> str:
    """What gives a port's water, as messages call it."""
    return f"the {port} {'pump' if port in box.file.pumps else 'valve'}"


def curve_for(box: Box, port: str, points: Sequence[Point]) -> Curve:
    """A valve's `fit`. A pump's flow is steady, so its curve is a line through zero."""
    if not (pump := box.file.pumps.get(port)):
        return fit(points)
    flow = sum(each.volume_ul for each in points) / sum(each.open_time_s for each in points)
    if not flow > 0:
        raise InputError("it gave no water; check its line, and repeat the batch")
    times_s = [pump.period_s if pump.step else SHORTEST_OPENING_S, LONGEST_PUMPING_S]
    return Curve(times_s, [time_s * flow for time_s in times_s])


def pump_share(box: Box, port: str, curve: Curve) -> float:
    """A pump's measured flow over the one in its box file."""
    return curve.volumes_ul[-1] / curve.open_times_s[-1] / box.file.pumps[port].flow_ul_per_s


def pump_doubts(box: Box, port: str, curve: Curve) -> Iterator[Concern]:
    """Signs of a mistyped weight, or of another syringe than the box file's."""
    share = pump_share(box, port, curve)
    if not 1 / _PUMP_DOUBT <= share <= _PUMP_DOUBT:
        text = f"the {port} pump gave {share * 100:.0f} % of what the box file says"
        yield Concern("confirm", "curve", f"{text}; is the weight in grams, and the line full?")


def _centre(pool: Sequence[Point]) -> Point:
    return Point(*(round(fmean(column), 6) for column in zip(*pool, strict=True)))


def _rises(first: Sequence[Point], second: Sequence[Point]) -> bool:
    return all(a < b for a, b in zip(_centre(first), _centre(second), strict=True))


def doubts(port: str, points: Sequence[Point], curve: Curve) -> Iterator[Concern]:
    """Signs of a mistyped weight."""
    listed = ", ".join(f"{t * 1000:g} ms: {v:.3g} µL" for t, v in sorted(points))
    knots = list(zip(curve.open_times_s, curve.volumes_ul, strict=True))
    slopes = [(v2 - v1) / (t2 - t1) for (t1, v1), (t2, v2) in pairwise(knots)]
    usual, flow = median(slopes), knots[-1][1] / knots[-1][0]
    wet = [each for each in sorted(points) if each.open_time_s >= knots[0][0] or each.volume_ul]
    if not _FLOWS_UL_PER_S[0] <= flow <= _FLOWS_UL_PER_S[1]:
        why = f"flows at {flow:.3g} µL/s; were the weights in grams?"
    elif len(knots) < len({each.open_time_s for each in wet}):
        why = "gave no more water from a longer opening, so those points are pooled"
    elif len(knots) < 3:
        why = "has only two points, and a valve's curve is not straight"
    elif any(not usual / _KINK <= slope <= usual * _KINK for slope in slopes):
        why = "has a kink in its curve; is a weight mistyped?"
    else:
        return
    yield Concern("confirm", "curve", f"the {port} valve {why} ({listed})")


def board_needed(connection: Connection) -> str:
    if connection.board is None:
        raise InputError(
            "this board has no serial number that Rig can read, "
            "so no calibration can be tied to it",
            remedy=Remedy.USE_NUMBERED_BOARD,
        )
    return connection.board


def keep(
    lab: Lab,
    connection: Connection,
    port: str,
    points: Sequence[Point],
    source: str,
    day: date | None,
) -> int:
    """Store a valve's new calibration, and return its id."""
    box = connection.box
    valve = {"board": board_needed(connection), "valve": box.water_ports[port], "box": box.name}
    curve = curve_for(box, port, points)
    data = {"points": as_json([*map(tuple, points)]), "curve": as_json(asdict(curve))}
    measured, source = day and str(day), source + _pump_setting(box, port)
    with lab.writing() as db:
        return insert(
            db, "calibrations", **valve, **data, measured=measured, who=lab.user, source=source
        )


def history(lab: Lab, board: str, valve: int, most: int = -1) -> list[Calibration]:
    """Newest first; the first is in use."""
    query = "SELECT * FROM calibrations WHERE board = ? AND valve = ? ORDER BY id DESC LIMIT ?"
    with lab.reading() as db:
        return [_calibration(db, row) for row in db.execute(query, (board, valve, most)).fetchall()]


def in_use(lab: Lab, connection: Connection) -> dict[str, Calibration]:
    """By port, for this very board, and for each pump as the box file now sets it."""
    board, box = connection.board or "", connection.box
    with lab.reading():
        found = {port: history(lab, board, n, 1) for port, n in box.water_ports.items()}
    return {
        port: latest[0]
        for port, latest in found.items()
        if latest and latest[0].source.endswith(_pump_setting(box, port))
    }


def _pump_setting(box: Box, port: str) -> str:
    """What ends a pump's `source`. Its curve is in time, so it is wrong at any other setting."""
    if not (pump := box.file.pumps.get(port)):
        return ""
    return f", set to {pump.flow_ul_per_s:.6g} uL/s in steps of {pump.period_s:.4f} s"


def valves_of(lab: Lab, connection: Connection) -> Valves:
    known = connection.known_valves.curves if connection.known_valves else {}
    return Valves({**known, **{port: c.curve for port, c in in_use(lab, connection).items()}})


def concerns(lab: Lab, connection: Connection, ports: Iterable[str]) -> Iterator[Concern]:
    """All that is amiss with the calibration of these ports' valves."""
    box, calibrations = connection.box, in_use(lab, connection)
    for port in ports:
        if found := calibrations.get(port):
            yield from _concerns_of(lab, dispenser(box, port), box.name, found)
        elif not connection.known_valves and port not in box.file.pumps:  # its rate is declared
            text = f"the {port} valve is not calibrated{_other_board(lab, connection, port)}"
            yield Concern("refuse", "calibration", text, Remedy.CALIBRATE_OR_TIME)


def _concerns_of(lab: Lab, valve: str, box: str, found: Calibration) -> Iterator[Concern]:
    check = found.checks[-1] if found.checks else None
    if check and not check.passed:
        text = f"{valve} failed its spot check on {check.at.date()}, giving {check}"
        yield Concern("refuse", "calibration", f"{text}; flush and check it again, or calibrate it")
        return
    day, where = (check.at.date(), check.box) if check else (found.measured, found.box)
    if where != box:
        text = f"{valve} was calibrated while this board was in {where}, not in {box}"
        yield Concern("confirm", "other-box", f"{text}; a spot check settles that")
    if not day or (lab.today() - day).days * 86400 > lab.settings().calibration.remind_after:
        age = f"{(lab.today() - day).days} days ago" if day else "on an unknown date"
        yield Concern("note", "old", f"{valve} was last measured {age}; a spot check is due")


def _other_board(lab: Lab, connection: Connection, port: str) -> str:
    query = "SELECT board FROM calibrations WHERE box = ? AND valve = ? ORDER BY id DESC"
    box = connection.box
    with lab.reading() as db:
        row = db.execute(query, (box.name, box.water_ports[port])).fetchone()
    return f" on this board ({box.name}'s curve is for board '{row['board']}')" if row else ""


def _calibration(db: sqlite3.Connection, row: sqlite3.Row) -> Calibration:
    query = """SELECT at, who, box, expected_ul, grams * 1000 / pulses, passed FROM weighings
        WHERE board = ? AND valve = ? AND calibration = ? AND passed IS NOT NULL ORDER BY id"""
    checks = [
        SpotCheck(datetime.fromisoformat(at), who, box, expected_ul, found_ul, bool(passed))
        for at, who, box, expected_ul, found_ul, passed in db.execute(
            query, (row["board"], row["valve"], row["id"])
        )
    ]
    return Calibration(
        **{name: row[name] for name in ("id", "board", "valve", "box", "who", "source")},
        measured=date.fromisoformat(row["measured"]) if row["measured"] else None,
        points=[Point(*each) for each in orjson.loads(row["points"])],
        curve=Curve(**orjson.loads(row["curve"])),
        checks=checks,
    )
