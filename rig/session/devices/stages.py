"""Running the stages of one driver's life, one after another."""

import math
from collections import deque

from rig.boards.bpod.handshake import Wait
from rig.devices.driver import Stage, Until

_QUICKEST_POLL_S = 0.001
_BACKING_OFF = 0.25  # a reply that is long in coming is looked for less often


class Stages:
    """Gives the present stage what it waits for, and starts the next when that is over."""

    def __init__(self) -> None:
        self.waiting: deque[Stage[None]] = deque()  # the first is under way
        self._wait: Wait | Until | None = None
        self._replies = b""
        self._since = 0.0

    def deadline(self, now: float) -> float:
        """When to look for replies and `advance` again."""
        if not self.waiting:
            return math.inf
        if self._wait is None:
            return now
        time_is_up = self._since + self._wait.seconds
        poll_s = max(_QUICKEST_POLL_S, self._wait.poll_s, (now - self._since) * _BACKING_OFF)
        return min(time_is_up, now + poll_s)

    def advance(self, replies: bytes, now: float) -> None:
        """Go as far as these replies and this time allow. Raises what a stage raises.

        A wait that begins here never times out here, so the board is read between two pauses.
        """
        self._replies += replies
        may_time_out = True
        while self.waiting:
            wait = self._wait
            if wait is None:
                self._replies = b""  # nothing that came earlier answers a new stage
                reply = None
            else:
                timed_out = may_time_out and now >= self._since + wait.seconds
                if (reply := self._reply_to(wait, timed_out)) is None:
                    return
            may_time_out = False
            self._wait = None
            self._since = now
            stage = self.waiting[0]
            try:
                self._wait = next(stage) if reply is None else stage.send(reply)
            except StopIteration:
                self.waiting.popleft()
            except BaseException:
                self.waiting.popleft()
                raise
        self._replies = b""

    def drop(self) -> None:
        """Give up all stages, because the link is lost."""
        self.waiting.clear()
        self._wait = None

    def _reply_to(self, wait: Wait | Until, timed_out: bool) -> bytes | None:
        if isinstance(wait, Until):
            return b"" if timed_out or wait.holds() else None
        if len(self._replies) < wait.size and not timed_out:
            return None
        reply = self._replies[: wait.size]
        self._replies = self._replies[wait.size :]
        return reply
