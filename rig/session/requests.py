"""Free drops and pauses, which are asked of the board by soft code.

A poke in the same cycle wins over a soft code, and the board may have moved on by the time
that one arrives. So a request stands until its state is seen, and is asked again only once the
board has reported the last asking. One that falls between two trials may be dropped unreported,
so a heartbeat is sent after it: if that is reported first, the asking is lost.
"""

from collections import deque
from collections.abc import Iterable

from rig.task.compiling.variant import Step
from rig.task.task import Task
from rig.task.valves import Valves
from rig.task.wiring import Wiring

MOST_WAITING_DROPS = 5


def most_drop_ul(port: str, tasks: Iterable[Task], valves: Valves) -> float:
    """A drop has the size that its trial was sent with, which an edit does not change."""
    volumes_ul = [task.free_drop.value for task in tasks if task.free_drop]
    return valves.for_volume(port, max(volumes_ul)).counts_ul


class Requests:
    def __init__(self) -> None:
        self.paused = False
        self.drops: deque[str] = deque()  # by port
        self.asked: int | None = None  # the event code that will report the last asking
        self.in_doubt = False  # a trial has started since, and a heartbeat is on its way

    def answered(self) -> None:
        """The last asking can have no further effect."""
        self.asked, self.in_doubt = None, False

    @property
    def hold_back(self) -> bool:
        """Whether the next trial must wait. Between trials, a request cannot be missed."""
        return self.paused or bool(self.drops)

    def to_ask(self, step: Step, wiring: Wiring) -> int | None:
        """The soft code to send now, if any."""
        if self.asked is not None or not step.takes_requests:
            return None
        if self.drops:
            code = wiring.drops[self.drops[0]]
        elif step.role != "handover" and self.paused != (step.role == "paused"):
            code = wiring.pause if self.paused else wiring.resume
        else:
            return None
        self.asked = wiring.hardware.event_codes[wiring.soft_event(code)]
        return code
