"""Replaying a whole trace: each connection's set-up, and then its trials one by one."""

from collections.abc import Iterable
from dataclasses import replace

from rig.boards.wire_trace import Passage, TraceEntry
from rig.diagnosis.replay.findings import Doubt, ReplayedConnection, UnexpectedByte, Utterance
from rig.diagnosis.replay.one_trial import Mismatch, OutOfBytes, Stopped, TracedTrial, TrialRun
from rig.diagnosis.replay.orders import HEADER_BYTES, Orders, first_description
from rig.diagnosis.replay.set_up import END_MARK, KnownBoard, replay_set_up
from rig.diagnosis.replay.stretches import TracePart, stretches_of
from rig.diagnosis.replay.unsealing import after_statuses, unsealed
from rig.sim.board.description import DescriptionParser
from rig.sim.board.outputs import Outputs
from rig.sim.board.traits import TRAITS

_END_PACKET_BYTES = 19
_UNANSWERED = 2  # soft codes, after which a board counts as silent

Ending = Mismatch | OutOfBytes | Stopped | None


def replay(entries: Iterable[TraceEntry]) -> list[ReplayedConnection]:
    """Decode a trace, and find each connection's first byte that the simulator would not send."""
    connections: list[ReplayedConnection] = []
    board = None
    for raw in stretches_of(entries):
        if raw.has_greeting or not connections:
            connections.append(ReplayedConnection(raw.began_s))
            board = None
        into = connections[-1]
        into.ended_s, into.ending = raw.ended_s, raw.ending
        into.has_gap = not raw.has_greeting
        is_sealed = board is not None and board.hardware.capabilities.seals_line
        stretch = unsealed(raw, into, from_the_start=is_sealed)
        if raw.has_greeting and (end := replay_set_up(stretch, into)):
            board = end.board
            orders = Orders(stretch.sent, end.sent_at)
            _replay_trials(stretch, board, orders, end.heard_at, (0, end.clock_reset_s), into)
        elif board and not into.difference:
            orders = Orders(stretch.sent, first_description(stretch.sent))
            if (at := _first_start(stretch, orders)) is not None:
                _replay_trials(stretch, board, orders, at, None, into)
    for each in connections:
        each.utterances.sort(key=lambda utterance: utterance.time_s)
        if each.damaged_frames and each.difference and each.difference.found is None:
            each.difference = None  # what never came was in a damaged frame, or behind one
    return connections


def _first_start(stretch: TracePart, orders: Orders) -> int | None:
    """Where the first trial whose description is kept is acknowledged, after a gap."""
    if not orders.descriptions:
        return None
    first = orders.descriptions[0]
    follows_another = first.data[1]
    if not follows_another:
        return first.heard_before
    data, at = stretch.heard.data, first.heard_before
    while (at := data.find(END_MARK, at)) >= 0:
        end = at + _END_PACKET_BYTES
        if data[end - 1 : end] == b"\0":  # the top of the clock
            return end
        at += 1
    return None


def _replay_trials(
    stretch: TracePart,
    board: KnownBoard,
    orders: Orders,
    at: int,
    clock: tuple[int, float] | None,
    into: ReplayedConnection,
) -> None:
    parser = DescriptionParser(board.hardware, Outputs(board.hardware, TRAITS[board.profile]))
    high, earlier_at = board.high_inputs, 0
    ending: Ending = None
    for piece in orders.descriptions:
        body = piece.data[HEADER_BYTES:]
        description = parser.parse(body.ljust(4, b"\0"), len(body))
        trial = TracedTrial(
            board, stretch.heard, orders, description, piece.time_s, at, earlier_at, clock
        )
        run, ending = _best_run(trial, high)
        into.utterances += run.utterances
        earlier_at, at, high = at, run.at, run.high
        if ending:
            break
        clock = (run.end_clock_us, piece.time_s)
        into.trials += 1
    if board.hardware.capabilities.seals_line:
        at = after_statuses(stretch.heard.data, at)
    rest = bytes(stretch.heard.data[at:])
    if isinstance(ending, Mismatch):
        into.difference = ending.difference
    elif not rest or isinstance(ending, OutOfBytes):
        into.difference = _silence(stretch, orders)
    elif not orders.count(b"X", 0, at):
        time_s = stretch.heard.piece_at(at).time_s
        place = stretch.heard.place_of(at)
        into.difference = UnexpectedByte(
            place, time_s, "the wait between trials", rest[0], "nothing"
        )
    if rest:
        text = "its answers to the stop" if isinstance(ending, Stopped | None) else "the rest"
        time_s = stretch.heard.piece_at(at).time_s
        into.utterances.append(Utterance(time_s, True, f"{text}, not compared", rest))
    into.utterances += orders.utterances


def _tried(run: TrialRun) -> tuple[TrialRun, Ending]:
    try:
        run.run()
    except (Mismatch, OutOfBytes, Stopped) as ending:
        return run, ending
    return run, None


def _best_run(trial: TracedTrial, high: set[int]) -> tuple[TrialRun, Ending]:
    """An input can change unseen between two trials, so try that before blaming the board."""
    run, ending = _tried(TrialRun(trial, high))
    untried = [index for index, is_enabled in enumerate(trial.board.enabled) if is_enabled]
    changed: list[int] = []
    while isinstance(ending, Mismatch):
        for index in (each for each in untried if each not in run.first_edges):
            other, other_ending = _tried(TrialRun(trial, high ^ {index}))
            if other.at > run.at:
                run, ending, high = other, other_ending, high ^ {index}
                untried.remove(index)
                changed.append(index)
                break
        else:
            return run, _clearest(trial, high, ending, [run.first_edges.get(i) for i in changed])
    return run, ending


def _clearest(
    trial: TracedTrial, high: set[int], mismatch: Mismatch, surprises: list[int | None]
) -> Mismatch:
    """A damaged report of a timer can look like a poke, so see whether one byte explains it."""
    _, unprompted = _tried(TrialRun(trial, high, distrust_at=mismatch.item_at))
    if isinstance(unprompted, Mismatch) and unprompted.is_lone and not mismatch.is_lone:
        mismatch = unprompted
    places = [trial.heard.place_of(at) for at in surprises if at is not None]
    doubts = [Doubt(range(each, each + 1), "an edge that was not expected") for each in places]
    doubts += mismatch.difference.doubts
    mismatch.difference = replace(mismatch.difference, doubts=tuple(doubts))
    return mismatch


def _silence(stretch: TracePart, orders: Orders) -> UnexpectedByte | None:
    end = len(stretch.heard.data)
    if stretch.ending is not Passage.CLOSED or orders.count(b"~", end, end) < _UNANSWERED:
        return None
    place = stretch.heard.place_of(end)
    return UnexpectedByte(place, stretch.ended_s, "the answer to a soft code", None, "a report")
