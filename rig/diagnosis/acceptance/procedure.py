"""The acceptance test's steps, from the first greeting to the pulled cable."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from io import BytesIO
from typing import NamedTuple

from rig.boards.bpod.handshake import Board
from rig.boards.bpod.stream import LinkError
from rig.boards.bpod.tracker import Program
from rig.boards.link import Link
from rig.boards.wire_trace import TracedLink, packed, read_trace
from rig.diagnosis.acceptance import trials, verdicts
from rig.diagnosis.acceptance.board_under_test import (
    BoardUnderTest,
    Interrupted,
    PortFailed,
    SeenTrial,
)
from rig.diagnosis.acceptance.trials import Cable
from rig.diagnosis.acceptance.verdicts import Checkpoint
from rig.diagnosis.replay.replaying import replay
from rig.errors import InputError, RigError

PULL = "Pull the board's USB cable out now."
PLUG = "Now plug the cable in again."
HAND_S = 60.0  # for each of those
_ROUND_TRIPS = 200
_LOADS = 20
_AFTER_RECOVERY = 10  # handovers that show the board to work again
_MOST_BREAKS = 5
_REOPEN_S = 0.25
_TELL_EVERY = 25  # handovers


@dataclass(frozen=True, kw_only=True)
class AcceptancePlan:
    """What the acceptance test is to do."""

    cable: Cable | None = None  # without one, no output is switched at all
    pull_cable: bool = False  # whether someone is there to pull the USB cable
    handovers: int = 1000
    safe_bytes: Mapping[int, bytes] = field(default_factory=dict)  # of the box's modules, by port


class AcceptanceStep(NamedTuple):
    """What the test is doing, or what it wants of the user."""

    text: str
    done: float  # of the whole test, from 0 to 1


@dataclass(frozen=True)
class Acceptance:
    """How the test went."""

    points: list[Checkpoint]
    board: Board | None  # if it could be connected to
    trace: bytes  # a trace file's content
    is_complete: bool

    @property
    def passed(self) -> bool:
        """Whether it ran to its end, and nothing failed."""
        return self.is_complete and all(each.verdict != "fail" for each in self.points)

    @property
    def conclusion(self) -> str:
        """The result in a sentence or two."""
        failed, warned, skipped = (
            ", ".join(each.name for each in self.points if each.verdict == verdict)
            for verdict in ("fail", "warn", "skipped")
        )
        if failed:
            return f"The board failed: {failed}."
        if not self.is_complete:
            return "The test was stopped before its end, so the board has not passed."
        look = f" Look at: {warned}." if warned else ""
        return f"The board passed.{look}" + (f" Not tested: {skipped}." if skipped else "")


class _TooManyBreaks(Exception):
    pass


def accept(
    link: Link,
    plan: AcceptancePlan,
    tell: Callable[[AcceptanceStep], object] = lambda stage: None,
    stop: threading.Event | None = None,
) -> Acceptance:
    """Test this link's board. Raises `InputError` if it is in use or the plan does not fit."""
    return _Procedure(link, plan, tell, stop or threading.Event()).run()


class _Procedure:
    def __init__(
        self,
        link: Link,
        plan: AcceptancePlan,
        tell: Callable[[AcceptanceStep], object],
        stop: threading.Event,
    ) -> None:
        self._link = TracedLink(link)
        self._plan = plan
        self._tell = tell
        self._tested = BoardUnderTest(self._link, plan.cable, plan.safe_bytes, stop)
        self._board: Board | None = None
        self._breaks: list[str] = []
        self._retries = 0  # greetings that had to be repeated
        self._trips_s: list[float] = []
        self._small: list[SeenTrial] = []
        self._large: list[SeenTrial] = []
        self._failure: Checkpoint | None = None  # that ended the test
        self._reconnecting = verdicts.not_measured("reconnecting")
        self._pulled = verdicts.not_measured("pulled cable")
        if not plan.pull_cable:
            self._pulled = Checkpoint("pulled cable", "skipped", "nobody was asked to pull it")

    def run(self) -> Acceptance:
        is_complete = False
        try:
            self._measure()
            is_complete = True
        except (Interrupted, _TooManyBreaks):
            pass
        except InputError:
            raise
        except RigError as error:
            self._failure = _failure_of(error, is_first=not self._board)
        finally:
            self._tested.let_go()
        trace = packed(self._link.snapshot())
        return Acceptance(self._points(trace), self._board, trace, is_complete)

    def _measure(self) -> None:
        tested, plan = self._tested, self._plan
        self._tell(AcceptanceStep("Greeting the board.", 0.0))
        tested.connect(self._note_retry)
        self._board = tested.board
        hardware = tested.board.hardware
        waiting = trials.waiting_trial(hardware)
        pulsing = trials.pulsing_trial(hardware, plan.cable)

        self._tell(AcceptanceStep("Timing the link.", 0.03))
        self._keep_trying(lambda: self._time_round_trips(waiting))
        self._tell(AcceptanceStep("Timing how long a trial takes to load.", 0.08))
        self._hand_over(trials.waiting_trial(hardware, trials.LARGE_STATES), _LOADS, self._large)
        while len(self._small) < plan.handovers:
            done = len(self._small) / plan.handovers
            self._tell(
                AcceptanceStep(f"Running {plan.handovers:,} short trials.", 0.12 + 0.8 * done)
            )
            count = min(len(self._small) + _TELL_EVERY, plan.handovers)
            self._hand_over(pulsing, count, self._small)
        self._keep_trying(lambda: tested.start(waiting))  # so that the last of them ends

        self._tell(AcceptanceStep("Closing the port in the middle of a trial.", 0.92))
        tested.connect(self._note_retry)
        self._reconnecting = self._recovered("reconnecting", "the port was closed", waiting)
        if plan.pull_cable:
            self._pulled = self._pull_cable(waiting)

    def _time_round_trips(self, waiting: Program) -> None:
        self._tested.start(waiting)
        while len(self._trips_s) < _ROUND_TRIPS:
            self._trips_s.append(self._tested.round_trip_s())

    def _hand_over(self, program: Program, count: int, seen: list[SeenTrial]) -> None:
        """Run this trial again and again, until `seen` has so many."""
        while len(seen) < count:
            self._keep_trying(lambda: self._tested.start(program))
            seen.append(self._tested.trials[-1])

    def _keep_trying(self, step: Callable[[], None]) -> None:
        """Do this, connecting again after each break as a session would."""
        while True:
            try:
                step()
                return
            except PortFailed:
                raise
            except LinkError as error:
                self._breaks.append(error.fact)
            if len(self._breaks) >= _MOST_BREAKS:
                raise _TooManyBreaks
            self._tested.connect(self._note_retry)

    def _note_retry(self, error: LinkError) -> None:
        self._retries += 1

    def _recovered(self, name: str, what: str, waiting: Program) -> Checkpoint:
        took_s = self._link.now() - self._tested.opened_s
        self._hand_over(waiting, _AFTER_RECOVERY, [])
        text = f"after {what} in a trial, the board was ready {took_s:.1f} s from its opening"
        return Checkpoint(name, "ok", text, {"ready_s": took_s})

    def _pull_cable(self, waiting: Program) -> Checkpoint:
        tested, link = self._tested, self._link
        self._tell(AcceptanceStep(PULL, 0.95))
        try:
            tested.idle(HAND_S)
            text = f"the link was still up after {HAND_S:g} s, so this board's cable was not pulled"
            return Checkpoint("pulled cable", "fail", text)
        except LinkError:
            tested.drop_link()
        self._tell(AcceptanceStep(PLUG, 0.97))
        until_s = link.now() + HAND_S
        while True:
            tested.check_stop()
            link.sleep(_REOPEN_S)
            try:
                tested.connect(lambda error: None)  # a board that is starting up may miss a try
                return self._recovered("pulled cable", "the cable was pulled", waiting)
            except LinkError as error:
                if link.now() >= until_s:
                    text = f"the board did not come back within {HAND_S:g} s"
                    return Checkpoint("pulled cable", "fail", text, local_detail=str(error))

    def _points(self, trace: bytes) -> list[Checkpoint]:
        tested = self._tested
        if not self._board:
            return [self._failure or verdicts.not_measured("board")]
        hardware = self._board.hardware
        replayed = replay(read_trace(BytesIO(trace), "the test's trace"))
        line = verdicts.line(self._breaks, self._retries, tested.counts, replayed)
        clock = verdicts.clock(self._small, tested.clock_faults, hardware)
        is_fast = clock.verdict == "fail" and clock.numbers.get("drift_ppm", 0) > 0
        if is_fast and line.verdict == "fail":  # times from the future look like damaged ones
            line = Checkpoint(
                line.name, "skipped", "they cannot be judged while the clock runs fast"
            )
        return [
            _identity(self._board),
            *filter(None, [self._failure]),
            line,
            verdicts.round_trip(self._trips_s),
            verdicts.load_time(self._small, self._large, hardware),
            clock,
            verdicts.edges(self._small, self._plan.cable),
            self._reconnecting,
            self._pulled,
        ]


def unreachable(error: RigError) -> Acceptance:
    """The result for a board whose port cannot even be found."""
    return Acceptance([_no_port(error)], None, packed([]), is_complete=False)


def _no_port(error: RigError) -> Checkpoint:
    text = "the board's port cannot be reached; check that its USB cable is in, at both ends"
    return Checkpoint("USB cable", "fail", text, local_detail=error.fact)


def _failure_of(error: RigError, *, is_first: bool) -> Checkpoint:
    if isinstance(error, PortFailed):
        return _no_port(error)
    if isinstance(error, LinkError):
        text = f"no greeting worked: {error.fact}"
        return Checkpoint("board" if is_first else "link", "fail", text, remedy=error.remedy)
    return Checkpoint("firmware", "fail", error.fact, remedy=error.remedy)


def _identity(board: Board) -> Checkpoint:
    hardware = board.hardware
    minor = "" if board.minor_version is None else f".{board.minor_version}"
    text = f"{board.maker}, machine type {hardware.machine_type}, version {hardware.version}{minor}"
    return Checkpoint("firmware", "ok", text)
