"""The self-test of a box's devices: each by itself, and then with a person.

Each test is a small session, so a device is greeted only as the kind that its box file names.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from rig.devices.records import DeviceConnectedRecord, DeviceLostRecord
from rig.devices.sound.player import Player
from rig.errors import RigError
from rig.journal.records import Record, StateRecord
from rig.lab import board_jobs
from rig.lab.calibration import feeders
from rig.lab.connection import Connection
from rig.lab.lab import Lab
from rig.lab.upkeep import box_devices
from rig.lab.upkeep.findings import Finding, Status, witnessed
from rig.task.box import Box

TURN_DEG = 30
_LISTEN_S = 0.5
_TONE_S = 1.0
_TONE_LEVEL = "5 %"
_VALVE_S = 0.2
_ONCE = {"stop": {"trials": 1}}
_REST = {"states": {"resting": {"after": {board_jobs.seconds(_LISTEN_S): "end"}}}, **_ONCE}


def check_devices(lab: Lab, to: Connection) -> Iterator[Finding]:
    """Connect to each device as a session does. Nothing is opened, played or told."""
    for name, kind in to.box.devices.items():
        finding, records = partial(Finding, to.box.name, name), list[Record]()
        try:
            job = board_jobs.job(lab, to, "self-test", _REST, _LISTEN_S, opening=[name])
            end = job.run(records.append).ending
            signals = _signals(job, name, records) if kind.analog_channels else {}
        except RigError as error:
            yield finding("fail", error.fact, remedy=error.remedy)
            continue
        lost = [each.reason for each in records if isinstance(each, DeviceLostRecord)]
        opened = [each for each in records if isinstance(each, DeviceConnectedRecord)]
        if lost or end.reason != "trials" or not opened:
            yield finding("fail", f"the {kind.title} failed: {lost[0] if lost else end.message}")
        elif kind.analog_channels and not signals:
            yield finding("fail", f"the {kind.title} sent no samples")
        else:
            firmware, port = opened[0].firmware, to.box.module_ports.get(name)
            text = f"{kind.title} on module port {port}, firmware {firmware}"
            if not port:
                is_one_way = kind.kind == "program"
                text = f"the {kind.title} opens" + "; nothing shows that it listens" * is_one_way
            text += "".join(f"; {each} is at {volts:.2f} V" for each, volts in signals.items())
            yield finding("ok", text, {"kind": kind.kind, "firmware": firmware, "volts": signals})


def _signals(job: board_jobs.Job, name: str, records: list[Record]) -> dict[str, float]:
    """Each analog channel's median."""
    from rig.formats.streams import Streams

    streams = Streams(job.folder)
    for record in records:
        streams.add(record)
    if name not in streams or (table := streams[name]).empty:
        return {}
    channels = job.connection.box.devices[name].analog_channels
    return {each: round(float(table[f"{each}_v"].median()), 4) for each in channels}


def new_modules(lab: Lab, to: Connection) -> list[Finding]:
    """Ask the board for its `unnamed_modules`. Raises `RigError` if it is away or in use."""
    connected = board_jobs.job(lab, to, "self-test", _REST, _LISTEN_S).run().connection
    return list(unnamed_modules(to.box, connected.modules if connected else {}))


def unnamed_modules(box: Box, answers: Mapping[str, str]) -> Iterator[Finding]:
    """Modules that answered the board, and that the box file lacks."""
    named = {*box.module_ports.values(), *box.file.modules.values()}
    for port, line_name in answers.items():
        if int(port) not in named and (kind := box_devices.kind_answering(line_name)):
            text = f"it has a {kind.title} ({kind.kind}), which the box file does not name"
            numbers = {"kind": kind.kind, "module": int(port)}
            yield Finding(box.name, f"module port {port}", "warn", text, numbers)


def calibrations(lab: Lab, to: Connection) -> Iterator[Finding]:
    """How each speaker's calibration and each feeder's spot check stand."""
    box = to.box
    for name, player in speakers_of(box).items():
        finding = partial(Finding, box.name, f"{name} calibration")
        if found := player.calibration:
            yield finding("ok", f"{len(found.readings)} sounds, measured on {found.measured[:10]}")
        elif not to.simulated:
            yield finding("warn", f"{player.why_uncalibrated}, so no level can be given in dB")
    for name in box.file.feeders:
        finding = partial(Finding, box.name, f"{name} pellets")
        try:
            concerns = list(feeders.concerns(lab, to, [name]))
            check = feeders.last_check(lab, to, name)
        except RigError as error:
            yield finding("fail", error.fact)
            continue
        if concerns:
            yield finding("fail" if concerns[0].level == "refuse" else "warn", concerns[0].fact)
        elif check:
            yield finding("ok", f"{check}, on {check.day}")


def speakers_of(box: Box) -> dict[str, Player]:
    """The players that make sound. A WavePlayer may drive only lasers."""
    return {
        name: kind
        for name, kind in box.devices.items()
        if isinstance(kind, Player) and (getattr(kind, "left", True) or getattr(kind, "right", 0))
    }


@dataclass(frozen=True)
class Tryout:
    """One thing that is done with a person at the box."""

    name: str  # in the box file
    part: str  # sound, turn, valve or pellet
    instruction: str  # said before it happens
    question: str  # asked afterwards; empty if Rig can tell for itself
    protocol: Mapping[str, Any]
    duration_s: float

    @property
    def releases(self) -> bool:
        """Whether something comes out, so that it must be asked for by name."""
        return self.part in ("valve", "pellet")

    def job(self, lab: Lab, to: Connection) -> board_jobs.Job:
        """Raises `InputError` if the box cannot do it."""
        return board_jobs.job(lab, to, "self-test", {**self.protocol, **_ONCE}, self.duration_s)

    def run(self, job: board_jobs.Job) -> Finding | None:
        """Do it. Returns None if the `question` must settle how it went."""
        finding, records = partial(self.finding, job.connection.box.name), list[Record]()
        try:
            end = job.run(records.append).ending
        except RigError as error:
            return finding("fail", error.fact)
        if end.reason == "fault":
            return finding("fail", end.message)
        if end.reason != "trials":
            return finding("skipped", "the test was stopped")
        if self.question:
            return None
        states = {each.state for each in records if isinstance(each, StateRecord)}
        if "turned_up" in states or "turned_down" in states:
            sign = "positive" if "turned_up" in states else "negative"
            return finding("ok", f"it turned, and that way counts as {sign}")
        return finding("fail", f"no turn of {TURN_DEG}° was seen")

    def finding(self, box: str, status: Status, fact: str) -> Finding:
        """A result of this test."""
        return Finding(box, f"{self.name} {self.part}", status, fact)

    def answered(self, box: str, seen: bool | None) -> Finding:
        """`seen` is None if nobody said."""
        return witnessed(box, f"{self.name} {self.part}", seen)


def tryouts(box: Box, within_s: float = 20.0) -> list[Tryout]:
    """Each speaker, wheel, plain valve and feeder. A line is left out: it may fire a laser."""
    found = [_sound(name, player) for name, player in speakers_of(box).items()]
    found += [_turn(name, within_s) for name, kind in box.devices.items() if "zero" in kind.can]
    for name, output in box.file.outputs.items():
        if output.is_valve:
            found.append(_valve(name, min(_VALVE_S, (output.longest or _VALVE_S * 2) / 2)))
    return found + [_pellet(name) for name in box.file.feeders]


def _sound(name: str, player: Player) -> Tryout:
    length, hz = board_jobs.seconds(_TONE_S), min(2000, int(player.rate / 4))
    protocol = {
        "sounds": {
            "probe": {"tone": f"{hz} Hz", "duration": length, "level": _TONE_LEVEL, "player": name}
        },
        "states": {"playing": {"play": "probe", "after": {length: "end"}}},
    }
    instruction = f"Listen: '{name}' plays a soft tone of {hz} Hz."
    return Tryout(name, "sound", instruction, "Did it come from this box?", protocol, _TONE_S)


def _turn(name: str, within_s: float) -> Tryout:
    ways = {
        f"{name}.past({TURN_DEG} deg)": "turned_up",
        f"{name}.past(-{TURN_DEG} deg)": "turned_down",
    }
    states = {
        "unturned": {"zero": name, "on": ways, "after": {board_jobs.seconds(within_s): "end"}},
        **{state: {"after": {"0.1 s": "end"}} for state in ways.values()},
    }
    return Tryout(name, "turn", f"Turn '{name}' a quarter turn.", "", {"states": states}, within_s)


def _valve(name: str, time_s: float) -> Tryout:
    states = {
        "valve_open": {"output": name, "after": {board_jobs.seconds(time_s): "resting"}},
        "resting": {"after": {"0.2 s": "end"}},
    }
    instruction = f"The valve '{name}' opens once, for {time_s:g} s."
    return Tryout(name, "valve", instruction, "Did it open, and no other?", {"states": states}, 1)


def _pellet(name: str) -> Tryout:
    states = {
        "feeder_on": {"food": {"feeder": name}, "then": "resting"},
        "resting": {"after": {"0.2 s": "end"}},
    }
    instruction = f"The feeder '{name}' gives one pellet."
    return Tryout(name, "pellet", instruction, "Did one pellet drop?", {"states": states}, 1)
