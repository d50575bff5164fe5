"""Holding a session's journal against what happened on the simulated board's pins and valves."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from rig.journal.records import BreakRecord, EndRecord, EventRecord, Record, StartRecord
from rig.journal.trials import Assembler, ValveOpening
from rig.sim.board.timing import Timing
from rig.sim.faults import Faults
from rig.sim.world import World
from rig.task.box import Box

Times = dict[str, list[float]]  # of each event, such as left.in
_EDGES = (".in", ".out", ".rise", ".fall")  # other events are those of devices and timers
_CYCLE_S = 0.0001
_REJOINED_S = 0.005
_BACKLOG_S = 0.001  # in which a board reports what a module sent while no trial ran


@dataclass
class EdgeCount:
    true: int = 0
    lost: int = 0
    invented: int = 0  # an edge with the wrong time is both
    excused: int = 0  # missed while an injected fault had the link down
    in_loading: int = 0  # missed while the board was loading a trial
    first: str = ""


@dataclass
class ValveWater:
    delivered_ul: float = 0.0
    recorded_ul: float = 0.0
    cut_ul: float = 0.0  # of that, in openings that were under way when the link broke


class EdgeRecorder:
    """Notes each edge on a world's inputs."""

    def __init__(self, world: World, box: Box) -> None:
        self._world, self._zero = world, 0
        self._in_loading = 0
        self._cycles: dict[str, list[int]] = defaultdict(list)
        self._events = {
            channel: (f"{name}.out", f"{name}.in")
            if name in box.file.ports
            else (f"{name}.fall", f"{name}.rise")
            for name, channel in box.inputs.items()
        }
        world.on_input = self._on_change  # an input and an output can both be called BNC1

    def first_trial_starts(self) -> None:
        self._zero = self._world.cycle + 1

    def count_edges(self, account: "Account", faults: Faults | None, within_s: float) -> EdgeCount:
        """Hold a journal's edges against those that the board could hear."""
        timing = self._world.timing or Timing()
        count = _count_edges(self._times(), account, faults, timing, within_s)
        count.in_loading = self._in_loading
        return count

    def _times(self) -> Times:
        per_s = 1e6 / self._world.hardware.cycle_us  # by the board's clock, as in a journal
        return {
            event: [(cycle - self._zero) / per_s for cycle in cycles]
            for event, cycles in self._cycles.items()
        }

    def _on_change(self, cycle: int, channel: str, value: int) -> None:
        if events := self._events.get(channel):
            if self._world.device.loading:
                self._in_loading += 1
            else:
                self._cycles[events[value]].append(cycle)


@dataclass
class Account:
    """What a journal says of edges and water."""

    times: Times = field(default_factory=lambda: defaultdict(list))
    valves: dict[str, ValveWater] = field(default_factory=lambda: defaultdict(ValveWater))
    outages: list[tuple[float, float]] = field(default_factory=list)
    end_s: float = 0.0

    @classmethod
    def of(cls, records: Iterable[Record]) -> "Account":
        account, assembler = cls(), Assembler()
        openings: list[ValveOpening] = []
        assembler.on_opening = openings.append
        outages = account.outages
        for record in records:
            assembler.add(record)
            down = bool(outages) and outages[-1][1] == math.inf
            match record:
                case EventRecord():
                    account.times[record.event].append(record.t)
                case StartRecord() if down:
                    outages[-1] = (outages[-1][0], record.t)
                case BreakRecord() if not down:
                    outages.append((assembler.heard_s, math.inf))
                    last = assembler.opening
                    if last and last.time_s + last.open_time_s > assembler.heard_s + _CYCLE_S:
                        account.valves[last.port].cut_ul += last.volume_ul or 0
                case EndRecord():
                    account.end_s = record.t
        for opening in openings:
            account.valves[opening.port].recorded_ul += opening.volume_ul or 0
        return account


def _count_edges(
    truth: Times, account: Account, faults: Faults | None, timing: Timing, within_s: float
) -> EdgeCount:
    """After a break the host places the time line, so delay and drift are allowed as well."""
    outages, faults = account.outages, faults or Faults.model_validate({})
    first_break_s = outages[0][0] if outages else math.inf
    exact_s = within_s + _CYCLE_S / 2
    loose_s = exact_s + 2 * (faults.delay + timing.usb_delay) + _REJOINED_S
    loose_s += abs(timing.drift) * account.end_s
    injected = faults.breaks_links
    excuses = [(start - loose_s, end + loose_s) for start, end in outages if injected]
    last_s = account.end_s - (loose_s if outages else exact_s)
    count, wrong = EdgeCount(), []
    for event in truth.keys() | {each for each in account.times if each.endswith(_EDGES)}:
        true = truth.get(event, [])
        count.true += sum(time_s <= last_s for time_s in true)
        seen = [(t, exact_s if t <= first_break_s else loose_s) for t in account.times[event]]
        for time_s, lost in _unmatched(true, seen):
            if not lost and injected and _waited_on_a_module_line(time_s, true, outages):
                continue  # the true edge is among the excused
            if not lost:
                count.invented += 1
                wrong.append((time_s, f"{event} at {time_s:.4f} s is not on the pins"))
            elif any(start <= time_s <= end for start, end in excuses):
                count.excused += 1
            elif time_s <= last_s:
                count.lost += 1
                wrong.append((time_s, f"{event} at {time_s:.4f} s is not in the journal"))
    count.first = min(wrong)[1] if wrong else ""
    return count


def _waited_on_a_module_line(
    seen_s: float, true: list[float], outages: list[tuple[float, float]]
) -> bool:
    """Whether an edge came during an outage, and was reported as the next trial started."""
    return any(
        0 <= seen_s - end <= _BACKLOG_S and any(start <= time_s <= end for time_s in true)
        for start, end in outages
    )


def _unmatched(true: list[float], seen: list[tuple[float, float]]) -> Iterator[tuple[float, bool]]:
    """The times that only one list has, and whether that is the true one."""
    at = 0
    for seen_s, slack_s in seen:
        while at < len(true) and true[at] < seen_s - slack_s:
            yield true[at], True
            at += 1
        if at < len(true) and true[at] <= seen_s + slack_s:
            at += 1
        else:
            yield seen_s, False
    yield from ((time_s, True) for time_s in true[at:])
