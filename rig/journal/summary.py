"""How a session stands, from its records so far: for session.json, the terminal and the GUI."""

from collections import deque
from dataclasses import asdict, dataclass, field
from typing import Any

from rig.journal.file import FORMAT, Record

STUCK_S = 30.0
CHATTER_EDGES = 60  # within a second; a licking mouse makes about 20
NORMAL_GAP_MS = 0.2  # the cycle between trials, and one more for rounding
_LEVELS = {"in": True, "rise": True, "out": False, "fall": False}


@dataclass
class Quality:
    gaps: int = 0  # longer than the one cycle between trials
    longest_gap_ms: float = 0.0
    waits: int = 0  # of the board for the host
    longest_wait_ms: float = 0.0
    ignored_pokes: int = 0
    unpaired_edges: int = 0
    chattering: list[str] = field(default_factory=list)
    stuck: list[str] = field(default_factory=list)
    clock_faults: int = 0
    reconnects: int = 0
    damaged_lines: int = 0
    board: dict[str, int] = field(default_factory=dict)  # faults that Rig's firmware counts

    def findings(self) -> list[str]:
        """All that was not perfect, in words."""
        counted = {
            f"gaps in listening (longest {self.longest_gap_ms:g} ms)": self.gaps,
            f"waits for the computer (longest {self.longest_wait_ms:g} ms)": self.waits,
            "pokes recorded but not acted on during waits": self.ignored_pokes,
            "edges without their pair": self.unpaired_edges,
            "chattering": ", ".join(self.chattering),
            "stuck": ", ".join(self.stuck),
            "clock faults": self.clock_faults,
            "reconnections": self.reconnects,
            "damaged lines in the journal": self.damaged_lines,
            **{f"{name.replace('_', ' ')} on the board": n for name, n in self.board.items()},
        }
        return [f"{what}: {count}" for what, count in counted.items() if count]


@dataclass(slots=True)
class Beam:
    """A port's beam or another input."""

    is_port: bool
    high: bool = False
    since_s: float = 0.0
    edges_s: deque[float] = field(default_factory=lambda: deque(maxlen=CHATTER_EDGES))

    def stuck(self, time_s: float) -> bool:
        return self.is_port and self.high and time_s - self.since_s >= STUCK_S

    def chatters(self, time_s: float) -> bool:
        return len(self.edges_s) == CHATTER_EDGES and time_s - self.edges_s[0] < 1


class Summary:
    def __init__(self) -> None:
        self.header: Record = {}
        self.settings: Record = {}  # `parameters` and `limits`, as last edited
        self.connection: Record = {}
        self.end: Record | None = None
        self.reassigned: list[Record] = []
        self.time_s = 0.0
        self.trials = self.rewards = self.free_drops = 0
        self.earned_ul = self.free_ul = self.unconfirmed_ul = self.valve_time_s = 0.0
        self.volumes_known = True
        self.state = ""
        self.outputs: dict[str, int] = {}
        self.beams: dict[str, Beam] = {}
        self.last_poke_s: float | None = None
        self.linked = False
        self.quality = Quality()
        self._active_s = 0.0
        self._paused_s: float | None = None
        self._edges: dict[str, tuple[str, Beam, bool]] = {}
        self._handlers = {name[4:]: getattr(self, name) for name in dir(self) if name[:4] == "_on_"}

    def add(self, record: Record) -> None:
        if record["t"] > self.time_s:
            self.time_s = record["t"]
        if handler := self._handlers.get(record["type"]):
            handler(record)

    @property
    def water_ul(self) -> float | None:
        """Confirmed water, or None if the valves have no calibration."""
        return round(self.earned_ul + self.free_ul, 6) if self.volumes_known else None

    @property
    def paused(self) -> bool:
        return self._paused_s is not None

    @property
    def idle_left_s(self) -> float | None:
        limit_s = self.settings.get("limits", {}).get("idle_s")
        clock_s = self.time_s if self._paused_s is None else max(self._paused_s, self._active_s)
        return limit_s and max(limit_s - (clock_s - self._active_s), 0.0)

    def alarms(self) -> list[str]:
        """What is wrong at this moment."""
        if self.end:
            return [self.end["message"]] if self.end["reason"] == "fault" else []
        alarms = ["the link to the board is lost"] if self.header and not self.linked else []
        for name, beam in self.beams.items():
            if beam.stuck(self.time_s):
                alarms.append(f"the {name} beam is stuck")
            elif beam.chatters(self.time_s):
                alarms.append(f"the {name} beam is chattering")
        return alarms

    def as_json(self) -> dict[str, Any]:
        """The content of session.json."""
        for name, beam in self.beams.items():
            self._check_stuck(name, beam)
        header, end = self.header, self.end or {"reason": "fault", "message": "it was cut off"}
        known = self.volumes_known
        return {
            "format": FORMAT,
            **{key: header.get(key) for key in ("id", "subject", "protocol", "box", "simulated")},
            **{key: header.get(key) for key in ("started", "seed", "rig", "notes")},
            "board": self.connection.get("board"),
            "parameters": self.settings.get("parameters"),
            "trials": self.trials,
            "rewards": self.rewards,
            "free_drops": self.free_drops,
            "water_ul": self.water_ul,
            "earned_ul": round(self.earned_ul, 6) if known else None,
            "free_ul": round(self.free_ul, 6) if known else None,
            "unconfirmed_ul": round(self.unconfirmed_ul, 6),
            "valve_time_s": round(self.valve_time_s, 4),
            "duration_s": self.end["t"] if self.end else self.time_s,
            "finished": self.end is not None,
            "end_reason": end["reason"],
            "end_message": end["message"],
            "reassigned": self.reassigned,
            "quality": asdict(self.quality),
        }

    def _on_header(self, record: Record) -> None:
        self.header = self.settings = record
        self.volumes_known = record["valves"]["fixed_time_s"] is None

    def _on_reassign(self, record: Record) -> None:
        self.header = {**self.header, "subject": record["subject"]}
        self.reassigned.append({key: record[key] for key in record if key not in ("type", "t")})

    def _on_edit(self, record: Record) -> None:
        self.settings = record

    def _on_connected(self, record: Record) -> None:
        self.quality.reconnects += bool(self.connection)
        self.connection, self.linked, self.end = record, True, None
        for event in record["events"]:
            name, _, verb = event.partition(".")
            if verb in _LEVELS:
                beam = self.beams.setdefault(name, Beam(verb in ("in", "out")))
                self._edges[event] = (name, beam, _LEVELS[verb])
                if _LEVELS[verb] and beam.high != (event in record["high"]):
                    self.quality.unpaired_edges += bool(self.quality.reconnects)
                    beam.high, beam.since_s = not beam.high, record["t"]

    def _on_resume(self, record: Record) -> None:
        self._active_s, self._paused_s = record["t"], None

    def _on_start(self, record: Record) -> None:
        self.quality.gaps += record["gap_ms"] > NORMAL_GAP_MS
        self.quality.longest_gap_ms = max(self.quality.longest_gap_ms, record["gap_ms"])

    def _on_event(self, record: Record) -> None:
        if edge := self._edges.get(record["event"]):
            name, beam, high = edge
            time_s = record["t"]
            if beam.high == high:
                self.quality.unpaired_edges += 1
            elif time_s - beam.since_s >= STUCK_S:
                self._check_stuck(name, beam)
            beam.high, beam.since_s = high, time_s
            beam.edges_s.append(time_s)
            if beam.chatters(time_s) and name not in self.quality.chattering:
                self.quality.chattering.append(name)
            if high:
                self.last_poke_s = time_s

    def _check_stuck(self, name: str, beam: Beam) -> None:
        if self.linked and beam.stuck(self.time_s) and name not in self.quality.stuck:
            self.quality.stuck.append(name)

    def _on_state(self, record: Record) -> None:
        self.state, self.outputs = record["state"], record["outputs"]

    def _on_water(self, record: Record) -> None:
        given = record["open_time_s"] > 0  # a stop that cuts an opening takes some back
        self.valve_time_s += record["open_time_s"]
        self.volumes_known &= record["volume_ul"] is not None
        if record["free"]:
            self.free_drops += given
            self.free_ul += record["volume_ul"] or 0
        else:
            self.rewards += given
            self.earned_ul += record["volume_ul"] or 0

    def _on_outcome(self, record: Record) -> None:
        self.trials += 1
        if record["engaged"]:
            self._active_s = record["t"]

    def _on_finish(self, record: Record) -> None:
        if record["waited_ms"]:
            self.quality.waits += 1
            self.quality.longest_wait_ms = max(self.quality.longest_wait_ms, record["waited_ms"])
            self.quality.ignored_pokes += record["ignored_pokes"]

    def _on_pause(self, record: Record) -> None:
        if self._paused_s is not None:
            self._active_s += record["t"] - max(self._paused_s, self._active_s)
        self._paused_s = record["t"] if record["paused"] else None

    def _on_clock_fault(self, record: Record) -> None:
        self.quality.clock_faults += 1

    def _on_board_counts(self, record: Record) -> None:
        for name, more in record["counts"].items():
            self.quality.board[name] = self.quality.board.get(name, 0) + more

    def _on_break(self, record: Record) -> None:
        self.unconfirmed_ul += record["unconfirmed_ul"]
        self.linked, self.state, self.outputs = False, "", {}

    def _on_end(self, record: Record) -> None:
        self.end, self.state, self.outputs = record, "", {}
