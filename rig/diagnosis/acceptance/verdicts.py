"""From what the acceptance test measured to a verdict on each point, with the limits it uses."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Literal

from rig.boards.bpod.timeline import most_drift
from rig.boards.profiles import Hardware
from rig.diagnosis.acceptance.board_under_test import SeenTrial
from rig.diagnosis.acceptance.trials import EDGE_STATES, LARGE_STATES, Cable
from rig.diagnosis.replay.explaining import first_difference
from rig.diagnosis.replay.findings import ReplayedConnection
from rig.errors import Remedy
from rig.journal import summary
from rig.units import counted

Verdict = Literal["ok", "warn", "fail", "skipped"]

USUAL_ROUND_TRIP_MS = 50.0
SLOWEST_ROUND_TRIP_MS = 250.0
EDGE_DELAY_S = 0.0005  # from an output's change to its report
_FEWEST_CLOCK_PAIRS = 12
_ENVELOPE_S = 0.001  # how well the quickest of many reports fixes the link's delay


@dataclass(frozen=True)
class Checkpoint:
    """One thing that the acceptance test judges."""

    name: str
    verdict: Verdict
    text: str  # it names no person, box, port or path
    numbers: Mapping[str, float] = field(default_factory=dict)
    local_detail: str = ""  # may name them, so it is shown and never saved
    remedy: Remedy | None = None

    @property
    def shown(self) -> str:
        """All that there is to say, for this computer's screen."""
        return f"{self.text} ({self.local_detail})" if self.local_detail else self.text


def not_measured(name: str) -> Checkpoint:
    """A point that the test did not get to."""
    return Checkpoint(name, "skipped", "the test did not get far enough to measure this")


def round_trip(times_s: Sequence[float]) -> Checkpoint:
    """How long a command takes to reach the board and be answered."""
    if not times_s:
        return not_measured("round trip")
    usual_ms, worst_ms = 1000 * median(times_s), 1000 * max(times_s)
    text = f"{usual_ms:.1f} ms as a rule, and {worst_ms:.1f} ms at worst, in {len(times_s)} tries"
    verdict: Verdict = "ok"
    if usual_ms > USUAL_ROUND_TRIP_MS or worst_ms > SLOWEST_ROUND_TRIP_MS:
        verdict = "fail" if usual_ms > SLOWEST_ROUND_TRIP_MS else "warn"
        text += "; that is slow, so plug the board straight into an idle computer, with no hub"
    return Checkpoint("round trip", verdict, text, {"median_ms": usual_ms, "worst_ms": worst_ms})


def load_time(
    small: Sequence[SeenTrial], large: Sequence[SeenTrial], hardware: Hardware
) -> Checkpoint:
    """For how long the board is deaf between two trials."""
    small_ms, large_ms = (
        [1000 * each.gap_s for each in trials if each.gap_s is not None]
        for trials in (small, large)
    )
    if not (small_ms and large_ms):
        return not_measured("load time")
    numbers = {
        "small_ms": median(small_ms),
        "large_ms": median(large_ms),
        "worst_ms": max(small_ms + large_ms),
    }
    text = (
        "between trials the board is deaf for {small_ms:.1f} ms, or {large_ms:.1f} ms before one "
        "of {states} states, and for {worst_ms:.1f} ms at worst"
    ).format(states=LARGE_STATES, **numbers)
    usual_ms, most_ms = summary.LONGEST_LOAD_MS, summary.SLOWEST_BOARD_MS
    if not hardware.capabilities.queues_trials:
        usual_ms = most_ms = summary.LONGEST_ROUND_TRIP_MS
        text += "; it cannot queue trials, so that includes a round trip"
    verdict: Verdict = "ok"
    if numbers["worst_ms"] > usual_ms:
        verdict = "fail" if max(numbers["small_ms"], numbers["large_ms"]) > most_ms else "warn"
        text += f"; over {usual_ms:g} ms is slow, and a short poke can be missed in that time"
    return Checkpoint("load time", verdict, text, numbers)


def clock(trials: Sequence[SeenTrial], faults: Sequence[str], hardware: Hardware) -> Checkpoint:
    """How the board's clock runs against the computer's, over trials that are all alike.

    A report can be late but never early, so the quickest of the first and of the last quarter
    show the drift, whatever the delays between.
    """
    connections = [each.connection for each in trials]
    longest = max(set(connections), key=connections.count, default=0)
    pairs = [(each.start_s, each.heard_s) for each in trials if each.connection == longest]
    if len(pairs) < _FEWEST_CLOCK_PAIRS:
        return Checkpoint("clock", "fail", faults[0]) if faults else not_measured("clock")
    quarter, drift, span_s = len(pairs) // 4, 0.0, 1.0
    for _ in range(3):  # which reports were quickest depends on the drift
        first, last = (
            min(part, key=lambda pair: pair[1] * (1 + drift) - pair[0])
            for part in (pairs[:quarter], pairs[-quarter:])
        )
        span_s = max(last[1] - first[1], _ENVELOPE_S)
        drift = (last[0] - first[0]) / span_s - 1
    doubt, limit = _ENVELOPE_S / span_s, most_drift(hardware.capabilities.has_crystal)
    way = "fast" if drift > 0 else "slow"
    numbers = {"drift_ppm": 1e6 * drift, "doubt_ppm": 1e6 * doubt, "span_s": span_s}
    if abs(drift) > limit + doubt:
        text = (
            f"the board's clock runs {way} by {abs(drift):.2%}, and {limit:.1%} is the most for "
            "this board; every valve time and delay would be wrong by as much"
        )
        return Checkpoint("clock", "fail", text, numbers)
    if faults:
        return Checkpoint("clock", "fail", faults[0], numbers)
    text = f"it runs {3600 * abs(drift):.2f} s an hour {way}, give or take {3600 * doubt:.2f} s"
    return Checkpoint("clock", "ok", text, numbers)


def edges(trials: Sequence[SeenTrial], cable: Cable | None) -> Checkpoint:
    """Whether every edge that the board made came back, on time and once."""
    if not cable:
        return Checkpoint(
            "edges", "skipped", "no cable was named, so no input or output was tested"
        )
    whole = [each for each in trials if each.end_s is not None]
    if not whole:
        return not_measured("edges")
    made = lost = extra = unseen = 0
    for trial in whole:
        left = list(trial.edges)
        for state, time_s in trial.entries:
            if state in EDGE_STATES:
                made += 1
                lost += not _take_edge(left, EDGE_STATES[state], time_s)
        # The last trial's output fell in the handover, when the board may not have been looking.
        has_seen_fall = _take_edge(left, False, trial.start_s)
        unseen += trial is not whole[0] and not has_seen_fall
        extra += len(left)
    numbers = {"handovers": len(whole), "made": made, "lost": lost, "extra": extra}
    numbers["unseen_between_trials"] = unseen
    if not any(each.edges for each in trials):
        text = f"no edge came back, so the cable from {cable} is missing, or in other sockets"
        return Checkpoint("edges", "fail", text, numbers)
    if lost or extra:
        text = (
            f"of {made:,} edges, {lost:,} were lost or late, and {extra:,} came that were not "
            "made; try another cable, and if that does not help, the board's socket is faulty"
        )
        return Checkpoint("edges", "fail", text, numbers)
    text = f"all {made:,} came back, across {counted(len(whole), 'handover')}"
    if unseen:
        text += f"; {unseen:,} more were made between trials, where this board is deaf"
    return Checkpoint("edges", "ok", text, numbers)


def _take_edge(edges: list[tuple[bool, float]], is_rise: bool, made_s: float) -> bool:
    for edge in edges:
        if edge[0] == is_rise and 0 <= edge[1] - made_s <= EDGE_DELAY_S + 1e-9:
            edges.remove(edge)
            return True
    return False


def line(
    breaks: Sequence[str],
    retries: int,
    counts: Counter[str],
    replayed: Sequence[ReplayedConnection],
) -> Checkpoint:
    """Whether every byte arrived, and was what the simulator sends."""
    # A board that another program left half-way can answer a first greeting with anything.
    difference = first_difference([each for each in replayed if each.board])
    numbers = {"breaks": len(breaks), "repeated_greetings": retries, **counts}
    repeated = f"{counted(retries, 'greeting')} had to be repeated"
    where = f" {difference}" if difference else ""
    troubles = [f"{kind.replace('_', ' ')}: {count:,}" for kind, count in counts.items()]
    if breaks:
        troubles.append(f"the link broke {counted(len(breaks), 'time')}, first because {breaks[0]}")
    if retries and difference:
        troubles.append(repeated)
    if troubles:
        text = (
            f"bytes were dropped or damaged on the way ({'; '.join(troubles)}). Try another USB "
            f"cable and socket, with no hub.{where}"
        )
        return Checkpoint("bytes", "fail", text, numbers)
    if difference:
        text = f"the board does not behave as the firmware that Rig knows.{where}"
        return Checkpoint("bytes", "fail", text, numbers)
    if retries:
        return Checkpoint(
            "bytes", "warn", f"{repeated}; run the test again to see if it recurs", numbers
        )
    trials = counted(sum(each.trials for each in replayed), "trial")
    return Checkpoint(
        "bytes", "ok", f"none was lost, and {trials} agree with the simulator", numbers
    )
