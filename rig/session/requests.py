"""Free drops and pauses, which are asked of the board by soft code.

A poke in the same cycle wins over a soft code, and the board may have moved on by the time
that one arrives. So a request stands until its state is seen, and is asked again only once the
board has reported the last asking. One that falls between two trials may be dropped unreported,
so a heartbeat is sent after it: if that is reported first, the asking is lost.
"""

from collections import deque
from collections.abc import Iterable

from rig.errors import InputError
from rig.task.compiling.variant import Step
from rig.task.task import Task
from rig.task.valves import Valves
from rig.task.wiring import Wiring

MOST_WAITING_DROPS = 5


def most_drop_ul(port: str, tasks: Iterable[Task], valves: Valves) -> float:
    """The most that a free drop can count, whichever of these tasks its trial was sent with."""
    tasks = list(tasks)
    valves = valves.with_pumps(tasks[0].box.file.pumps)
    volumes_ul = [task.free_drop.value for task in tasks if task.free_drop]
    return valves.for_volume(port, max(volumes_ul)).counts_ul


class Requests:
    """The pause and the free drops that stand, and how far the asking has got."""

    def __init__(self) -> None:
        self.paused = False
        self.drops: deque[str] = deque()  # by port
        self.asked: int | None = None  # the event code that will report the last asking
        self.in_doubt = False  # a trial has started since, and a heartbeat is on its way

    def add_drop(self, port: str) -> None:
        """Put a free drop in line; raises `InputError` if too many are waiting."""
        if len(self.drops) == MOST_WAITING_DROPS:
            raise InputError(f"{MOST_WAITING_DROPS} free drops are already waiting")
        self.drops.append(port)

    def answered(self) -> None:
        """Allow the next asking, since the last can have no further effect."""
        self.asked = None
        self.in_doubt = False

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
