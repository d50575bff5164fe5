"""Noticing that a stream which should never pause has stopped."""

import math

from rig.boards.bpod.stream import LinkError

_LOOK_EVERY_S = 0.75
# Counted in looks, not seconds, so that a frozen computer blames no device.
_LOOKS = 3


class SilenceCounter:
    """Counts the looks for which nothing was heard."""

    def __init__(self) -> None:
        self.deadline = math.inf  # when to `look`
        self._looks = 0

    def expect(self, now: float) -> None:
        """From now on the stream must flow."""
        self.deadline = min(self.deadline, now + _LOOK_EVERY_S)

    def heard(self) -> None:
        """Some of it has come."""
        self._looks = 0

    def look(self, now: float) -> None:
        """Raise `LinkError` if it has been silent for too long."""
        if now < self.deadline:
            return
        self.deadline = now + _LOOK_EVERY_S
        self._looks += 1
        if self._looks >= _LOOKS:
            raise LinkError("its stream has stopped")
