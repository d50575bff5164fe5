"""Each change of a light, valve or other output, from a session's records.

A state's record lists what it holds on. What a timer drives is in the protocol, which the header
holds, so this replays the board's own rules (docs/wire-protocol.md §7.4, §7.5) over both.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from rig.errors import RigError
from rig.journal import records
from rig.task.box import Box, parse_box
from rig.task.compiling.timers import SYNC_PULSE_S, sync_delay_s
from rig.task.equipment.actions import pin_level
from rig.task.expressions.values import TrialValues
from rig.task.loading import read_task
from rig.task.reading.box_parts import CYCLE_S, on_device
from rig.task.reading.protocol import Protocol
from rig.task.task import HANDOVER, Task
from rig.task.wiring import FRAME_EVENT, SYNC_EVENT

OUTPUT_COLUMNS = ("time_s", "trial", "output", "value")
SYNC = "sync"
CAMERA = "camera"


class _TimerUse(NamedTuple):
    """What one timer does in one trial."""

    output: str
    level: int
    at_once: bool  # its first pulse begins with the state that starts it


class OutputFollower:
    """Gives `on_change` a row of `OUTPUT_COLUMNS` for each change, in order of time.

    Give each record to `add`, and call `close` after the last.
    """

    def __init__(self, on_change: Callable[[tuple[float, int, str, int]], object]) -> None:
        self.lacks_timers = False  # the protocol in the journal could not be read again
        self._on_change = on_change
        self._header: records.HeaderRecord | None = None
        self._overrides: Mapping[str, str] = {}
        self._task: Task | None = None  # read only if it has timers
        self._channels: Mapping[str, str] = {}
        self._has_timers = False
        self._trains: dict[
            str, tuple[str, float]
        ] = {}  # by event: its output, and a pulse's length
        self._sync_starts_again = False  # each time that a trial's first state is entered
        self._decided = 0
        self._sent: dict[int, tuple[Task, dict[str, _TimerUse]]] = {}

        self._trial = 0
        self._time_s = 0.0  # of the changes that are being gathered
        self._heard_s = 0.0
        self._levels: dict[str, int] = {}
        self._shown: dict[str, int] = {}
        self._first_state = self._state = ""
        self._held: dict[str, str] = {}  # the output of each timer that is on
        self._pulse_ends_s: dict[str, float] = {}  # of those trains, which report only their rises
        self._water_ends_s = 0.0
        self._finished_s: float | None = None

    def add(self, record: records.Record) -> None:
        """Take in the journal's next record."""
        if type(record) is records.EventRecord:
            self._heard_s = record.t
            if self._has_timers or self._trains:
                self._on_event(record)
        elif type(record) is records.StateRecord:
            self._on_state(record)
        elif type(record) is records.FinishRecord:
            # A board that is stopped does not count the cycle in which it takes that.
            self._finished_s = record.t if self._state == HANDOVER else record.t + CYCLE_S
        elif type(record) is records.WaterRecord:
            begins_s = record.t if record.open_time_s > 0 else self._water_ends_s
            self._water_ends_s = begins_s + record.open_time_s
        elif type(record) is records.OutcomeRecord:
            self._decided += 1
        elif type(record) is records.SentRecord and self._has_timers:
            self._note_timers(record)
        elif type(record) is records.BeatRecord:
            self._heard_s = record.t
        elif isinstance(record, records.BreakRecord | records.ResumeRecord | records.EndRecord):
            self._end_trial()
        elif isinstance(record, records.HeaderRecord | records.EditRecord):
            self._header = record if type(record) is records.HeaderRecord else self._header
            self._overrides = record.overrides
            self._task = None
        elif type(record) is records.ConnectedRecord:
            self._on_connected(record)

    def close(self) -> None:
        """Give out the last changes. What was on when a journal breaks off stays on."""
        if self._finished_s is not None:
            self._end_trial()
        self._show()

    def _on_connected(self, record: records.ConnectedRecord) -> None:
        self._channels = record.outputs
        own = (SYNC_EVENT, FRAME_EVENT)
        boards = (board for name, board in record.events.items() if name not in own)
        self._has_timers = any(name.startswith("GlobalTimer") for name in boards)
        if SYNC_EVENT in record.events:
            self._trains[SYNC_EVENT] = (SYNC, SYNC_PULSE_S)
        if any(name in record.events for name in own) and (box := self._box()):
            self._sync_starts_again = not (box.devices or box.file.camera)
            if box.file.camera:
                self._trains[FRAME_EVENT] = (CAMERA, round(box.file.camera.pulse, 4))

    def _box(self) -> Box | None:
        try:
            return parse_box(self._header.box, self._header.box_text) if self._header else None
        except RigError:
            self.lacks_timers = True
            return None

    def _on_state(self, record: records.StateRecord) -> None:
        if record.trial != self._trial:
            self._end_trial(has_follower=True)
            self._trial = record.trial
            self._first_state = record.state
        self._move_to(record.t)
        self._heard_s = record.t
        self._state = record.state
        if record.trial in self._sent:
            self._work_timers(record.state, *self._sent[record.trial])
        if SYNC in self._held and self._sync_starts_again and record.state == self._first_state:
            assert self._header
            delay_s = round(sync_delay_s(self._header.sync_seed, record.trial), 4)
            self._pulse_ends_s[SYNC] = record.t + delay_s + SYNC_PULSE_S
        if self._held:
            held = {name: self._levels.get(name, 0) for name in self._held.values()}
            self._levels = record.outputs | held
        else:
            self._levels = record.outputs

    def _work_timers(self, state: str, task: Task, uses: Mapping[str, _TimerUse]) -> None:
        """These act at once, though the board reports them a cycle later."""
        if plan := task.states.get(state):
            for timer in plan.cancel:
                self._switch_off(timer)
            for timer in plan.start:
                if timer in uses and uses[timer].at_once:
                    self._switch_on(timer, uses[timer].output, uses[timer].level)

    def _on_event(self, record: records.EventRecord) -> None:
        timer, _, verb = record.event.rpartition(".")
        if record.event in self._trains:
            output, pulse_s = self._trains[record.event]
            self._move_to(record.t)
            self._switch_on(output, output, 1)
            self._pulse_ends_s[output] = record.t + pulse_s
        elif record.trial in self._sent and (use := self._sent[record.trial][1].get(timer)):
            self._move_to(record.t)
            if verb == "start":
                self._switch_on(timer, use.output, use.level)
            elif verb == "end":
                self._switch_off(timer)

    def _switch_on(self, timer: str, output: str, level: int) -> None:
        if timer not in self._held:
            self._held[timer] = output
            self._levels = self._levels | {output: level}

    def _switch_off(self, timer: str) -> None:
        if output := self._held.pop(timer, None):
            self._levels = self._levels | {output: 0}

    def _end_trial(self, *, has_follower: bool = False) -> None:
        """Switch all off at the trial's end, or when it was last heard. A module must be told."""
        ended_s = self._heard_s if self._finished_s is None else self._finished_s
        self._move_to(max(ended_s, self._water_ends_s, self._time_s))
        self._levels = {
            name: level
            for name, level in self._levels.items()
            if has_follower and on_device(self._channels.get(name, ""))[0]
        }
        self._show()
        self._held.clear()
        self._pulse_ends_s.clear()
        self._finished_s = None
        self._sent.pop(self._trial, None)

    def _move_to(self, time_s: float) -> None:
        while self._pulse_ends_s:
            ends_s, output = min((at_s, name) for name, at_s in self._pulse_ends_s.items())
            if ends_s > time_s + CYCLE_S / 2:
                break
            del self._pulse_ends_s[output]
            self._gather_at(ends_s)
            self._switch_off(output)
        self._gather_at(time_s)

    def _gather_at(self, time_s: float) -> None:
        if abs(time_s - self._time_s) > CYCLE_S / 2:
            self._show()
            self._time_s = round(time_s, 4)

    def _show(self) -> None:
        if self._levels == self._shown:
            return
        for name in sorted(self._levels.keys() | self._shown.keys()):
            if (level := self._levels.get(name, 0)) != self._shown.get(name, 0):
                self._on_change((self._time_s, self._trial, name, level))
        self._shown = self._levels

    def _note_timers(self, record: records.SentRecord) -> None:
        header = self._header
        box = self._task.box if self._task else self._box()
        if not header or not box or self.lacks_timers:
            return
        frame = TrialValues(header.seed, record.trial, self._decided, values=record.values)
        try:
            if not self._task:
                protocol = Protocol(header.protocol, header.sources)
                self._task = read_task(protocol, box, self._overrides)
            uses = {}
            for name, timer in self._task.timers.items():
                if timer.switch:
                    output = timer.switch.name.run(frame) + timer.switch.part
                    level = pin_level(self._channels[output], timer.switch.level.run(frame))
                    at_once = round(timer.delay.run(frame) / CYCLE_S) == 0
                    uses[name] = _TimerUse(output, level, at_once)
        except (RigError, LookupError, TypeError):  # its text or its values may be damaged
            self.lacks_timers = True
            return
        self._sent[record.trial] = (self._task, {n: use for n, use in uses.items() if use.level})
