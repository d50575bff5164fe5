"""The running trial, as a test animal is shown it."""

from rig.sim.animals.testers.chart import Chart


class View:
    """Where the trial stands. The session or the board keeps it up to date."""

    def __init__(self) -> None:
        self.chart: Chart | None = None  # None before the first trial
        self.trials = 0  # that have begun
        self.entries = 0  # into states, in all trials
        self.room = 0
        self.entered_s = 0.0  # by the animal's clock
        self.passed: list[tuple[Chart, int, int]] = []  # from room to room, since it last looked

    def begin(self, chart: Chart, now_s: float) -> None:
        """A trial has begun, in its first room."""
        self.chart = chart
        self.trials += 1
        self.entries += 1
        self.room = 0
        self.entered_s = now_s

    def enter(self, room: int, now_s: float) -> None:
        """The trial has moved on."""
        assert self.chart
        self.passed.append((self.chart, self.room, room))
        self.entries += 1
        self.room = room
        self.entered_s = now_s
