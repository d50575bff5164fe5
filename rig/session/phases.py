"""The phases of a session, and every legal way from one to another.

A session is CONNECTING until a board first answers and the box's devices are open. Nothing is on
record yet, so one that never gets further leaves nothing behind.

While RUNNING it sends each trial as soon as the one before is decided. A pause is no phase: the
board holds the trial or the session holds back the next, and all else goes on.

It ends in one of two ways. A rule about trials or water sends no more, and lets those that the
board has run out. A stop, a time limit or a fault does not wait for that, but is HALTING for up to
3 s while the animal is owed water. Either way it is then SWITCHING_OFF: the board is told to end
its trials and put all outputs off, and the session goes on to end only once the board confirms.

If the link fails after the first connection, the session marks a break, counts the most water that
may be given unseen, and is RECONNECTING. That holds even for one that was about to end, since the
board must still be switched off. Why it is ending (`Session.ending`) is kept through the break, so
it is RUNNING again only to go straight on to its end, and sends no trial. It gives up after 30 s,
or 3 s after being told to halt.

The loss of a device is a break too, but the board can still be told. So it is first INTERRUPTING:
the board is stopped as at the end, once it owes the animal no water. It is RECONNECTING until the
board and all devices are ready, and if a device stays away it switches the board off and ends as a
fault. Last of all it is CLOSING, while the devices, if the box has any, are made safe and closed.

A failure of Rig itself ends it from any phase after the first. The board is then told to switch
off, and nobody waits for its answer.
"""

from enum import Enum, auto


class SessionPhase(Enum):
    """Where a session stands."""

    CONNECTING = auto()
    RUNNING = auto()
    HALTING = auto()
    SWITCHING_OFF = auto()
    INTERRUPTING = auto()
    RECONNECTING = auto()
    CLOSING = auto()
    ENDED = auto()


class Cause(Enum):
    """What moves a session to another phase."""

    BOARD_ANSWERED = auto()  # and all devices are ready
    HALT_ASKED = auto()
    TRIALS_RAN_OUT = auto()
    WATER_SETTLED = auto()  # none is owed, or the wait for it is over
    BOARD_IS_OFF = auto()
    LINK_FAILED = auto()
    BOARD_STAYED_AWAY = auto()
    DEVICE_LOST = auto()
    DEVICE_STAYED_AWAY = auto()
    DEVICES_ARE_OFF = auto()
    RIG_FAILED = auto()


TRANSITIONS: dict[SessionPhase, dict[Cause, SessionPhase]] = {
    SessionPhase.CONNECTING: {
        Cause.BOARD_ANSWERED: SessionPhase.RUNNING,
    },
    SessionPhase.RUNNING: {
        Cause.HALT_ASKED: SessionPhase.HALTING,
        Cause.TRIALS_RAN_OUT: SessionPhase.SWITCHING_OFF,
        Cause.DEVICE_LOST: SessionPhase.INTERRUPTING,
        Cause.LINK_FAILED: SessionPhase.RECONNECTING,
        Cause.RIG_FAILED: SessionPhase.ENDED,
    },
    SessionPhase.HALTING: {
        Cause.WATER_SETTLED: SessionPhase.SWITCHING_OFF,
        Cause.LINK_FAILED: SessionPhase.RECONNECTING,
        Cause.RIG_FAILED: SessionPhase.ENDED,
    },
    SessionPhase.SWITCHING_OFF: {
        Cause.BOARD_IS_OFF: SessionPhase.CLOSING,
        Cause.LINK_FAILED: SessionPhase.RECONNECTING,
        Cause.RIG_FAILED: SessionPhase.ENDED,
    },
    SessionPhase.INTERRUPTING: {
        Cause.BOARD_IS_OFF: SessionPhase.RECONNECTING,
        Cause.LINK_FAILED: SessionPhase.RECONNECTING,
        Cause.RIG_FAILED: SessionPhase.ENDED,
    },
    SessionPhase.RECONNECTING: {
        Cause.BOARD_ANSWERED: SessionPhase.RUNNING,
        Cause.BOARD_STAYED_AWAY: SessionPhase.CLOSING,
        Cause.DEVICE_STAYED_AWAY: SessionPhase.SWITCHING_OFF,
        Cause.RIG_FAILED: SessionPhase.ENDED,
    },
    SessionPhase.CLOSING: {
        Cause.DEVICES_ARE_OFF: SessionPhase.ENDED,
        Cause.RIG_FAILED: SessionPhase.ENDED,
    },
    SessionPhase.ENDED: {},
}


def phase_after(phase: SessionPhase, cause: Cause) -> SessionPhase:
    """The phase that follows. A move that is not in the table is a bug, and ends the session."""
    if cause not in TRANSITIONS[phase]:
        raise RuntimeError(f"{cause.name} cannot happen to a session that is {phase.name}")
    return TRANSITIONS[phase][cause]
