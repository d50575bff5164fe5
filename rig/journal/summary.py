"""How a session stands, from its records so far: for session.json, the terminal and the GUI."""

from collections import Counter, deque
from dataclasses import asdict, dataclass, field
from typing import Any

import msgspec

from rig.boards.profiles import PROFILES
from rig.devices.records import NOT_LISTENING, DeviceLostRecord, DeviceNoteRecord
from rig.errors import RigError
from rig.journal import animal_remarks, records
from rig.journal.trials import Assembler, FoodTotals

STUCK_S = 30.0
CHATTER_EDGES = 60  # within a second; a licking mouse makes about 20
SILENT_AFTER_S = 120.0  # with as many trials, by when every input should have fired
SILENT_AFTER_TRIALS = 10
# Gaps between trials.
LONGEST_LOAD_MS = 10.0  # never a fault; the vendor gives about 0.2 ms for a small trial
SLOWEST_BOARD_MS = 25.0  # always a fault, even before every trial
# To hear from the board, send it a trial and have that loaded, over a slow USB link. A trial that
# is decided only as it ends waits for that, and a board that cannot queue is deaf for it.
LONGEST_ROUND_TRIP_MS = 45.0
_UNQUEUED_TYPES = {build.machine_type for build, can in PROFILES.values() if not can.queues_trials}
_LEVELS = {"in": True, "rise": True, "out": False, "fall": False}


@dataclass
class Quality:
    """All that was not perfect in a session. docs/sessions.md explains each count."""

    gaps: int = 0  # between trials, longer than the board needs
    longest_gap_ms: float = 0.0
    waits: int = 0  # of the board for the host, longer than a round trip
    longest_wait_ms: float = 0.0
    ignored_pokes: int = 0
    unpaired_edges: int = 0
    chattering: list[str] = field(default_factory=list)
    stuck: list[str] = field(default_factory=list)
    silent: list[str] = field(default_factory=list)
    not_listening: list[str] = field(default_factory=list)  # programs, at any time
    withheld_rewards: int = 0  # too small for their dispenser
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
            "inputs that never fired": ", ".join(self.silent),
            "programs that were not listening": ", ".join(self.not_listening),
            "rewards too small to be given": self.withheld_rewards,
            "clock faults": self.clock_faults,
            "reconnections": self.reconnects,
            "damaged lines in the journal": self.damaged_lines,
            **{f"{name.replace('_', ' ')} on the board": n for name, n in self.board.items()},
        }
        return [f"{what}: {count}" for what, count in counted.items() if count]


class Gaps:
    """Counts a session's gaps that were longer than its board needs.

    A Bpod is deaf while it loads the next trial. It does not say for how long, and that grows with
    the trial's size, so the session's own shortest gap is the measure of a slow one.
    """

    def __init__(self) -> None:
        self.queues_trials = True  # whether the board does
        self._certain = 0
        self._doubtful: Counter[float] = Counter()  # a slow board might need these
        self._shortest_ms = SLOWEST_BOARD_MS

    def add(self, gap_ms: float) -> int:
        """Take in the gap before a trial, and return how many so far were too long."""
        if not self.queues_trials:
            self._certain += gap_ms > LONGEST_ROUND_TRIP_MS
        elif gap_ms > SLOWEST_BOARD_MS:
            self._certain += 1
        elif gap_ms > LONGEST_LOAD_MS:
            self._doubtful[gap_ms] += 1
        if 0 < gap_ms < self._shortest_ms:  # the first trial has none
            self._shortest_ms = gap_ms
        if not self._doubtful:
            return self._certain
        needed_ms = 2 * self._shortest_ms
        return self._certain + sum(n for ms, n in self._doubtful.items() if ms > needed_ms)


@dataclass(slots=True)
class Beam:
    """A port's beam or another input."""

    is_port: bool
    high: bool = False
    since_s: float = 0.0
    edges_s: deque[float] = field(default_factory=lambda: deque(maxlen=CHATTER_EDGES))

    def stuck(self, time_s: float) -> bool:
        """Whether a port's beam has been broken for longer than an animal stays."""
        return self.is_port and self.high and time_s - self.since_s >= STUCK_S

    def chatters(self, time_s: float) -> bool:
        """Whether it is changing faster than an animal can lick."""
        return len(self.edges_s) == CHATTER_EDGES and time_s - self.edges_s[0] < 1


def protocol_version(header: records.HeaderRecord) -> str | None:
    """The digest of the logic that a session ran; None if its header is too damaged to say."""
    if header.protocol_version or not header.sources:
        return header.protocol_version or None
    # Slow to import, and only the first release's journals need them.
    from rig.task.reading.protocol import Protocol
    from rig.task.reading.versions import version_of

    try:
        return version_of(Protocol(header.protocol, header.sources))
    except RigError:
        return None


class Summary(Assembler):
    """How a session stands: its trials and water, and also its settings, box and quality."""

    def __init__(self) -> None:
        super().__init__()
        self.header: records.HeaderRecord | None = None  # with the subject as last reassigned
        self.settings: records.HeaderRecord | records.EditRecord | None = (
            None  # the latest parameters and limits
        )
        self.connection: records.ConnectedRecord | None = None  # the latest
        self.end: records.EndRecord | None = None
        self.reassigned: list[records.ReassignRecord] = []
        self.time_s = 0.0
        self.state = ""
        self.outputs: dict[str, int] = {}
        self.beams: dict[str, Beam] = {}
        self.last_poke_s: float | None = None
        self.linked = False
        self.lost_device: DeviceLostRecord | None = None  # until trials go on
        self.may_sleep = False  # whether the computer would not promise to stay awake
        self.animal: records.AnimalRecord | None = None
        self.drawn: dict[str, object] = {}  # the values under `session`, by their columns
        self.carried: dict[str, str] = {}  # parameters for the subject's next session
        self.quality = Quality()
        self._gaps = Gaps()
        self._active_s = 0.0
        self._paused_s: float | None = None
        self._edges: dict[str, tuple[str, Beam, bool]] = {}

    def add(self, record: records.Record) -> None:
        """Take in the journal's next record."""
        super().add(record)
        if record.t > self.time_s:
            self.time_s = record.t
        if type(record) is records.EventRecord:
            self._on_event(record)
        elif type(record) is records.StateRecord:
            self.state = record.state
            self.outputs = record.outputs
        elif type(record) is records.StartRecord:
            self.quality.gaps = self._gaps.add(record.gap_ms)
            self.quality.longest_gap_ms = max(self.quality.longest_gap_ms, record.gap_ms)
        elif type(record) is records.OutcomeRecord and record.engaged:
            self._active_s = record.t
        elif type(record) is records.SentRecord and self.header and self.header.session_values:
            columns = self.header.columns
            names = (name for name in self.header.session_values if name in columns)
            self.drawn = {columns[name]: record.values.get(name) for name in names}
        elif type(record) is records.CarryRecord:
            self.carried = record.parameters
        elif type(record) is records.WithheldRecord:
            self.quality.withheld_rewards += 1
        elif type(record) is records.MaySleepRecord:
            self.may_sleep = True
        elif type(record) is records.FinishRecord and record.waited_ms:
            self.quality.longest_wait_ms = max(self.quality.longest_wait_ms, record.waited_ms)
            if record.waited_ms > LONGEST_ROUND_TRIP_MS:
                self.quality.waits += 1
                self.quality.ignored_pokes += record.ignored_pokes
        elif type(record) is records.HeaderRecord:
            self.header = self.settings = record
        elif type(record) is records.EditRecord:
            self.settings = record
        elif type(record) is records.ReassignRecord:
            self.reassigned.append(record)
            if self.header:
                self.header = msgspec.structs.replace(self.header, subject=record.subject)
        elif type(record) is records.ConnectedRecord:
            self._on_connected(record)
        elif type(record) is records.PauseRecord:
            if self._paused_s is not None:
                self._active_s += record.t - max(self._paused_s, self._active_s)
            self._paused_s = record.t if record.paused else None
        elif type(record) is records.ResumeRecord:
            self._active_s = record.t
            self._paused_s = None
        elif type(record) is records.AnimalRecord:
            self.animal = record
        elif type(record) is records.ClockFaultRecord:
            self.quality.clock_faults += 1
        elif type(record) is records.BoardCountsRecord:
            for name, more in record.counts.items():
                self.quality.board[name] = self.quality.board.get(name, 0) + more
        elif type(record) is DeviceLostRecord:
            self.lost_device = record
        elif type(record) is DeviceNoteRecord and record.what == NOT_LISTENING:
            if record.device not in self.quality.not_listening:
                self.quality.not_listening.append(record.device)
        elif type(record) is records.BreakRecord:
            self.linked = False
            self.state, self.outputs = "", {}
        elif type(record) is records.EndRecord:
            self.end = record
            self.state, self.outputs = "", {}

    @property
    def subject(self) -> str:
        """Whose session it is, as last reassigned. Empty before it has begun."""
        return self.header.subject if self.header else ""

    @property
    def rewards(self) -> int:
        """How many rewards were earned."""
        return self.water.rewards

    @property
    def water_ul(self) -> float | None:
        """Confirmed water, or None if the valves have no calibration."""
        return self.water.confirmed_ul

    @property
    def ending(self) -> records.EndRecord:
        """How a session that is over ended. One that was cut off ended in a fault."""
        return self.end or records.EndRecord(self.time_s, reason="fault", message="it was cut off")

    @property
    def paused(self) -> bool:
        """Whether a pause has been asked for, and not ended."""
        return self._paused_s is not None

    @property
    def idle_left_s(self) -> float | None:
        """How long until the session stops for idleness, or None if it never does."""
        limit_s = self.settings.limits.idle_s if self.settings else None
        clock_s = self.time_s if self._paused_s is None else max(self._paused_s, self._active_s)
        return limit_s and max(limit_s - (clock_s - self._active_s), 0.0)

    @property
    def silent_inputs(self) -> list[str]:
        """The box's inputs, ports apart, that should have fired by now and never have."""
        if self.time_s < SILENT_AFTER_S or self.trials < SILENT_AFTER_TRIALS:
            return []
        if self.header and self.header.notes.is_upkeep:
            return []
        return [name for name, beam in self.beams.items() if not (beam.is_port or beam.edges_s)]

    def findings(self) -> list[str]:
        """All that was not perfect, in words, with a virtual animal's failure to do the task."""
        own = animal_remarks.findings(self.header.notes, self.animal) if self.header else []
        return self.quality.findings() + own

    def animal_lines(self) -> list[str]:
        """What else there is to say of a virtual animal."""
        return animal_remarks.lines(self.header.notes, self.animal) if self.header else []

    def animal_sentences(self) -> list[str]:
        """All that there is to say of a virtual animal, for a paragraph."""
        return animal_remarks.sentences(self.header.notes, self.animal) if self.header else []

    def _food_json(self) -> dict[str, float]:
        return {
            "pellets": self.food.pellets,
            "food_g": round(self.food.weight_g, 6),
            "unconfirmed_pellets": self.food.unconfirmed_pellets,
        }

    def as_json(self) -> dict[str, Any]:
        """The content of session.json. What a damaged or missing header does not say is None."""
        for name, beam in self.beams.items():
            self._check_stuck(name, beam)
        self.quality.silent = self.silent_inputs
        header, water = self.header, self.water
        about = {
            "id": header and header.id,
            "subject": header and header.subject,
            "protocol": header and header.protocol,
            "protocol_version": header and protocol_version(header),
            "box": header and header.box,
            "simulated": header and header.simulated,
            "started": header and header.started,
            "seed": header and header.seed,
            "rig": header and header.rig,
            "notes": header and msgspec.to_builtins(header.notes),
        }
        about |= {name: None for name in about if header and name in header.damaged}
        return {
            "format": records.FORMAT,
            **about,
            "board": self.connection and msgspec.to_builtins(self.connection.board),
            "parameters": self.settings and self.settings.parameters,
            **({"drawn": self.drawn} if self.drawn else {}),
            **({"carried": self.carried} if self.carried else {}),
            "trials": self.trials,
            "rewards": water.rewards,
            "free_drops": water.free_drops,
            "water_ul": water.confirmed_ul,
            "earned_ul": round(water.earned_ul, 6) if water.volumes_known else None,
            "free_ul": round(water.free_ul, 6) if water.volumes_known else None,
            "unconfirmed_ul": round(water.unconfirmed_ul, 6),
            "valve_time_s": round(water.valve_time_s, 4),
            **(self._food_json() if self.food != FoodTotals() else {}),
            "duration_s": self.ending.t,
            "finished": self.end is not None,
            "end_reason": self.ending.reason,
            "end_message": self.ending.message,
            "reassigned": [
                {name: value for name, value in msgspec.structs.asdict(each).items() if name != "t"}
                for each in self.reassigned
            ],
            "quality": asdict(self.quality),
            **(animal_remarks.as_json(header.notes, self.animal) if header else {}),
        }

    def _on_connected(self, record: records.ConnectedRecord) -> None:
        self.quality.reconnects += bool(self.connection)
        self.connection = record
        self._gaps.queues_trials = record.board.machine_type not in _UNQUEUED_TYPES
        self.linked = True
        self.lost_device = None
        self.end = None
        for event in record.events:
            name, _, verb = event.partition(".")
            if verb in _LEVELS:
                beam = self.beams.setdefault(name, Beam(is_port=verb in ("in", "out")))
                self._edges[event] = (name, beam, _LEVELS[verb])
                if _LEVELS[verb] and beam.high != (event in record.high):
                    self.quality.unpaired_edges += bool(self.quality.reconnects)
                    beam.high, beam.since_s = not beam.high, record.t

    def _on_event(self, record: records.EventRecord) -> None:
        if edge := self._edges.get(record.event):
            name, beam, high = edge
            time_s = record.t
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
