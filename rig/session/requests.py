"""Free drops and pauses, which are asked of the board by soft code.

A poke in the same cycle wins over a soft code, and the board may have moved on by the time
that one arrives. So a request stands until its state is seen, and is asked again only once the
board has reported the last asking.
"""

from collections import deque

from rig.task.valves import Opening
from rig.task.variant import Step
from rig.task.wiring import Wiring

MOST_WAITING_DROPS = 5


class Requests:
    def __init__(self) -> None:
        self.paused = False
        self.drops: deque[Opening] = deque()
        self.asked: int | None = None  # the event code that will report the last asking

    @property
    def drops_ul(self) -> float:
        return sum(drop.counts_ul for drop in self.drops) if self.drops else 0.0

    @property
    def hold_back(self) -> bool:
        """Whether the next trial must wait. Between trials, a request cannot be missed."""
        return self.paused or bool(self.drops)

    def to_ask(self, step: Step, wiring: Wiring) -> int | None:
        """The soft code to send now, if any."""
        if self.asked is not None or not step.takes_requests:
            return None
        if self.drops:
            code = wiring.drops[self.drops[0].port]
        elif step.role != "handover" and self.paused != (step.role == "paused"):
            code = wiring.pause if self.paused else wiring.resume
        else:
            return None
        self.asked = wiring.hardware.event_codes[wiring.soft_event(code)]
        return code
