"""What the emulator can see of any client that runs the VI task: pins, bytes and process."""

import sys
import time
from dataclasses import dataclass, field

import psutil

from rig.boards.bpod.stream import End, EventFrame, Start, StreamParser
from rig.sim.animals.catalogue import animal_of, load_animal
from rig.sim.serve import TerminalPort
from rig.sim.world import World
from rig.task.box import load_box

# From the cycle in which a trial's last state is due to end, to the next trial's first. Anything
# more is the board waiting for the host.
JOIN_CYCLES = 2
_LISTEN_S = 0.005


@dataclass
class Seen:
    trials: int = 0  # that have ended
    edges: int = 0  # on the pins, from the first trial's start to the last one's end
    edges_sent: int = 0
    edges_saved: int = 0
    gaps_ms: list[float] = field(default_factory=list)  # in which the board was not listening
    waits_ms: list[float] = field(default_factory=list)
    replies_ms: list[float] = field(default_factory=list)  # deciding event to next trial's write
    resident_mb: list[float] = field(default_factory=list)  # at each trial's start
    cpu_s: list[tuple[float, float]] = field(default_factory=list)  # by the clock, likewise
    opened_at: float | None = None
    hung: bool = False
    launched_at: float = 0.0


class Probe(World):
    """A world that takes notes. `port` is what to serve it on."""

    def __init__(self, board, mouse, trials):
        super().__init__(board, load_box("default"), animal_of(load_animal(mouse), 1))
        self.seen, self.port = Seen(), _TimedPort(self)
        self.client: psutil.Process | None = None
        self.deciding = False  # the bytes about to be sent tell of a choice
        self.progress_at = time.perf_counter()
        self.on_change = self._on_change
        self._wanted = trials
        self._parser = StreamParser(self.hardware.capabilities.events_per_cycle)
        names = enumerate(self.hardware.event_names)
        self._edge_codes = {code for code, name in names if name.startswith("Port")}
        self._edges = self._edges_sent = self._due = self._ended = 0
        self._chosen = self._sample = False
        self._side_in = None

    def advance(self, last):
        sent = super().advance(last)
        if self.begun and self.seen.trials < self._wanted:
            self._parser.start_expected = self._parser.exit_expected = True
            for item in self._parser.items(sent):
                self._on_item(item)
        return sent

    def _on_change(self, cycle, channel, value):
        self._edges += channel.startswith("Port")
        if channel in ("Port1", "Port3"):
            if value and not self._chosen:
                self._side_in = channel
            elif not value and channel == self._side_in:
                self._due, self._side_in = max(self._due, cycle), None
        elif channel == "PWM1" and not value:
            self._chosen = self.deciding = True
            self._due = cycle + 2  # a cycle in the state that pays, and one in the last
        elif channel.startswith("Valve") and not value:
            self._due = max(self._due, cycle + 1)

    def _on_item(self, item):
        seen, cycle_ms = self.seen, self.hardware.cycle_us / 1000
        if type(item) is EventFrame:
            self._edges_sent += sum(code in self._edge_codes for code in item.codes)
        elif type(item) is End:
            seen.trials += 1
            seen.edges, seen.edges_sent = self._edges, self._edges_sent
            self._ended, self.progress_at = self.cycle, time.perf_counter()
        elif type(item) is Start:
            self._chosen, self._sample = False, True
            if seen.trials:
                seen.gaps_ms.append((self.cycle - self._ended) * cycle_ms)
                seen.waits_ms.append(max(self.cycle - self._due - JOIN_CYCLES, 0) * cycle_ms)

    def look_at_client(self):
        """Once a trial, after its start has been sent, where that delays nothing that is timed."""
        if self._sample and self.seen.trials < self._wanted:
            self._sample = False
            self.seen.resident_mb.append(self.client.memory_info().rss / 1e6)
            self.seen.cpu_s.append((time.perf_counter(), cpu_s(self.client)))


def cpu_s(process):
    if sys.platform == "linux":
        # What clock_getcpuclockid(3) gives. psutil counts in steps of 10 ms there.
        return time.clock_gettime(~process.pid << 3 | 2)
    return sum(process.cpu_times()[:2])


class _TimedPort(TerminalPort):
    def __init__(self, probe):
        super().__init__()
        self._probe, self._decided_at, self._reply = probe, None, b""

    def send(self, data):
        if not self._probe.deciding:
            return super().send(data)
        self._probe.deciding, self._decided_at = False, time.perf_counter()
        taken = super().send(data)
        # Only listen, so that the emulator's own work is not timed. It catches up afterwards.
        self._reply = self.receive(_LISTEN_S)
        return taken

    def receive(self, timeout_s):
        if self._reply:
            reply, self._reply = self._reply, b""
            return reply
        data = super().receive(timeout_s)
        now, seen = time.perf_counter(), self._probe.seen
        if data is None:
            seen.opened_at = seen.opened_at or now
        elif self._decided_at and data.startswith(b"C"):
            seen.replies_ms.append((now - self._decided_at) * 1000)
            self._decided_at = None
        return data
