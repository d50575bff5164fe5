"""Upkeep on a board, as small protocols on the one session engine.

The board times each opening, and holds at most two trials. So whatever happens to the computer,
no more than two openings follow.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import orjson

from rig.errors import InputError, suggest
from rig.journal.records import Record
from rig.journal.summary import Summary
from rig.lab.connection import Connection
from rig.lab.lab import Lab
from rig.lab.records import claims
from rig.lab.storage.folder import TEST, folder_name
from rig.session.commands import Inbox, StopCommand
from rig.session.runner import run_session
from rig.session.setup import Setup
from rig.task.box import Box
from rig.task.check import checked_task
from rig.task.reading.protocol import Protocol
from rig.task.task import Task
from rig.task.valves import ASSUMED_FLOW_UL_PER_S, SHORTEST_OPENING_S, Valves

LONGEST_PULSE_S = 1.0
REST_S = 0.1  # after each opening
_SAME_VALVE_REST_S = 0.2  # so that a valve's line regains its pressure


@dataclass(frozen=True)
class Job:
    """`run` blocks; any thread may `stop` it, or follow its journal in `folder`."""

    lab: Lab
    connection: Connection
    kind: str
    setup: Setup
    duration_s: float  # if nothing stops it
    inbox: Inbox = field(default_factory=Inbox)

    @property
    def folder(self) -> Path:
        return self.lab.folder.upkeep / self.connection.box.name / folder_name(self.setup)

    def run(self, also: Callable[[Record], object] | None = None) -> Summary:
        """Raises `RigError` if the board is in use or cannot be reached."""
        setup, to = self.setup, self.connection
        if not self.lab.begun:
            self.lab.create()
        where = (to.box.name, to.place, setup.task.protocol.name, self.folder, self.lab.now())
        with claims.holding(self.lab, claims.Claim(setup.id, self.kind, TEST, False, *where)):
            link = to.link()
            return run_session(setup, link, self.folder, live=to.live, inbox=self.inbox, also=also)

    def stop(self) -> None:
        self.inbox.post(StopCommand("it was stopped"))

    def left_s(self, summary: Summary) -> float:
        """For a countdown."""
        return 0.0 if summary.end else max(self.duration_s - summary.time_s, 0.0)


@dataclass(frozen=True)
class _TaskWithDevices(Task):
    """A task that has devices opened, though no state acts on them."""

    opening: frozenset[str] = frozenset()

    @cached_property
    def devices_used(self) -> frozenset[str]:
        return super().devices_used | self.opening


def job(
    lab: Lab,
    connection: Connection,
    kind: str,
    protocol: Mapping[str, Any],
    duration_s: float,
    opening: Sequence[str] = (),
) -> Job:
    """`protocol` is what its file would hold. Its own devices are opened, and those `opening`."""
    stop = {"duration": seconds(2 * duration_s + 60), **protocol["stop"]}
    text = orjson.dumps({"format": 1, **protocol, "stop": stop}, option=orjson.OPT_INDENT_2)
    name = kind.replace("-", "_")
    task = checked_task(Protocol(name, ((f"{name}.yaml", text.decode()),)), connection.box)
    if opening:
        parts = {each.name: getattr(task, each.name) for each in fields(task)}
        task = _TaskWithDevices(**parts, opening=frozenset(opening))
    notes = msgspec.structs.replace(connection.notes, by=lab.user)
    setup = Setup(task, Valves(), TEST, connection.simulated, notes=notes, started=lab.now())
    return Job(lab, connection, kind, setup, duration_s)


def pulses(
    lab: Lab, connection: Connection, kind: str, openings: Sequence[tuple[str, float]], rounds: int
) -> Job:
    """Make each (port, open time) in turn, one a trial, and go round that many times."""
    ports = [port for port, _ in openings]
    times_s = [pulse_time_s(connection.box, port, time_s) for port, time_s in openings]
    rest_s = REST_S if len(set(ports)) > 1 else _SAME_VALVE_REST_S

    flows = (pump.flow_ul_per_s for pump in connection.box.file.pumps.values())
    flow_ul_per_s = max([ASSUMED_FLOW_UL_PER_S, *flows])

    def in_turn(items: Sequence[str], name: str) -> dict[str, Any]:
        return {"blocks": {"length": 1, "draw": items, "into": name, "order": "cycle"}}

    protocol = {
        "trial": {
            "valve_turn": in_turn(ports, "valve_port"),
            "time_turn": in_turn([seconds(each) for each in times_s], "open_time"),
        },
        "states": {
            "valve_open": {"water": {"port": "valve_port", "time": "open_time"}, "then": "resting"},
            "resting": {"after": {seconds(rest_s): "end"}},
        },
        "stop": {
            "trials": rounds * len(openings),
            "water": f"{rounds * sum(times_s) * flow_ul_per_s + 1:.0f} uL",
        },
    }
    return job(lab, connection, kind, protocol, rounds * (sum(times_s) + rest_s * len(ports)))


def pulse_time_s(box: Box, port: str, time_s: float) -> float:
    """How long a pulse really lasts: a pump takes whole steps. Raises `InputError`."""
    if pump := box.file.pumps.get(port):
        time_s = max(time_s, pump.period_s) if time_s > 0 else time_s
        return Valves().with_pumps(box.file.pumps).for_time(port, time_s).open_time_s
    if not SHORTEST_OPENING_S <= time_s <= LONGEST_PULSE_S:
        raise InputError(f"a pulse lasts from 1 ms to {LONGEST_PULSE_S:g} s")
    return round(time_s, 4)


def seconds(time_s: float) -> str:
    return f"{time_s:.4f} s"


def chosen_ports(box: Box, ports: Sequence[str] = ()) -> list[str]:
    """Those named, or else all."""
    for port in ports:
        if port not in box.water_ports:
            raise InputError(f"{box.name} has no port '{port}'{suggest(port, box.water_ports)}")
    if not box.water_ports:
        raise InputError(f"{box.name} has no ports, and so no valves")
    return list(dict.fromkeys(ports or box.water_ports))
