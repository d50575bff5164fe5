"""Importing Bpod's LiquidCalibration.mat or .json, or iblrig's. Its points count, not its fit."""

from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any

import orjson

from rig.errors import InputError
from rig.formats.load import kind_of
from rig.formats.matlab import Cells, Matrix
from rig.formats.matlab.opening import open_mat
from rig.lab import board_jobs
from rig.lab.calibration import curves, iblrig_import
from rig.lab.calibration.curves import Calibration, Point
from rig.lab.calibration.iblrig_import import Table
from rig.lab.concerns import NO_ANSWERS, Answers, Concern, settle
from rig.lab.connection import Connection
from rig.lab.lab import Lab

MAX_BYTES = 1_000_000
_MATLAB_DAYS = 366  # its day 1 is a year before Python's
# A new Bpod install comes with made-up points (ms, µL), which many labs never remove.
_EXAMPLES = ({(22, 2), (44, 5), (66, 9.5)}, {(22, 1.5), (46, 5.5), (66, 8.5)})


def import_file(
    lab: Lab,
    connection: Connection,
    path: Path,
    ports: Sequence[str] = (),
    answers: Answers = NO_ANSWERS,
) -> dict[str, Calibration]:
    """Tie the file's curves to this board: those of the named ports, or all that it has."""
    board = curves.board_needed(connection)
    box = connection.box
    unread: list[str] = []
    tables = _read(path, unread)
    named = board_jobs.chosen_ports(box, ports)
    found = {port: tables[n] for port in named if (n := box.water_ports[port]) in tables}
    if missing := [port for port in (ports if found else named) if port not in found]:
        raise InputError(
            f"{path} has no points for valve {box.water_ports[missing[0]]} ({missing[0]})"
        )
    text = f"{path.name} does not name its board; it must be from board {board} in {box.name}"
    concerns = [Concern("confirm", "same-board", text)]
    if unread:
        text = f"every row of {path.name} counts for one valve, and these columns are not read"
        concerns.append(Concern("confirm", "columns", f"{text}: {', '.join(unread)}"))
    in_use = curves.in_use(lab, connection)
    points: dict[str, list[Point]] = {}
    for port, (table, day) in found.items():
        points[port] = [Point(round(ms / 1000, 7), volume_ul) for ms, volume_ul in table]
        try:
            if any(example <= set(table) for example in _EXAMPLES):
                raise InputError("its points include Bpod's examples, which nobody measured")
            concerns += curves.doubts(port, points[port], curves.fit(points[port]))
        except InputError as error:
            concerns.append(Concern("refuse", "curve", f"{path}: the {port} valve: {error}"))
        if port in in_use and (newer := in_use[port].measured) and newer > (day or date.min):
            text = f"the {port} valve has a newer calibration, from {newer}, which this replaces"
            concerns.append(Concern("confirm", "newer", text))
    settle(concerns, answers)
    with lab.writing():
        for port, (_, day) in found.items():
            curves.keep(lab, connection, port, points[port], path.name, day)
    return {port: each for port, each in curves.in_use(lab, connection).items() if port in found}


def _read(path: Path, unread: list[str]) -> dict[int, Table]:
    """The table of each valve that has points, by the valve's number."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is too large to be a liquid calibration")
        if kind_of(path) == "mat":
            tables = _from_mat(path)
        elif table := iblrig_import.read_table(path, unread):
            tables = {iblrig_import.VALVE: table}
        else:
            tables = _from_json(path) if path.suffix.lower() == ".json" else _from_mat(path)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except InputError:
        raise
    except Exception as error:  # damage, or another program's file, can raise any kind
        raise InputError(
            f"{path} is not a Bpod liquid calibration ({type(error).__name__}: {error})"
        ) from None
    return {number: table for number, table in tables.items() if table[0]}


def _from_mat(path: Path) -> dict[int, Table]:
    with open_mat(path) as variables:
        if "SoundCal" in variables:
            raise InputError(
                f"{path} is a speaker's calibration, which does not carry over; "
                "measure the speaker again with `rig calibrate speaker`"
            )
        saved = variables["LiquidCal"]
        valves = saved if isinstance(saved, Cells) else [saved]
        tables = [_rows(valve["Table"]) for valve in valves]
        # Bpod dates only the first valve, whichever was changed.
        days = next(iter(valves)).get("LastDateModified")
    day = date.fromordinal(int(days[0]) - _MATLAB_DAYS) if days else None
    return {number: (table, day) for number, table in enumerate(tables, 1)}


def _rows(table: object) -> list[tuple[float, float]]:
    """A valve's points, from a matrix that holds all the times and then all the volumes."""
    rows = table.rows if isinstance(table, Matrix) else 1
    if not isinstance(table, list) or len(table) not in (0, 2 * rows):
        raise ValueError("a valve's Table is not two columns of numbers")
    return list(zip(table[:rows], table[rows:], strict=True))


def _from_json(path: Path) -> dict[int, Table]:
    def listed(given: Any) -> list[float]:  # MATLAB writes a list of one as a number
        return [float(each) for each in (given if isinstance(given, list) else [given])]

    tables = {}
    for valve in orjson.loads(path.read_text(encoding="utf-8-sig"))["ValveDatas"]:
        when = valve["LastDateModified"]
        table = list(zip(listed(valve["Durations"]), listed(valve["Amounts"]), strict=True))
        day = datetime.fromisoformat(when).date() if when else None
        tables[int(valve["ValveName"].removeprefix("Valve"))] = (table, day)
    return tables
