"""How one session is doing, by its journal alone."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

from rig.errors import RigError
from rig.journal.file import JOURNAL
from rig.journal.records import Record
from rig.journal.summary import Summary
from rig.lab.concerns import Concern
from rig.lab.records import history
from rig.lab.records.dry_box_signs import Follower

_MAY_SLEEP = (
    "the computer could not be kept awake. If it sleeps, the board can stop with a valve open, "
    "so turn sleep off in its power settings"
)


@dataclass(frozen=True)
class Vitals:
    """What a journal says of its session at one moment. The default is for no journal at all."""

    session: str = ""  # its id; empty until it has begun
    subject: str = ""
    stage: str = ""  # outside the curriculum, the protocol
    simulated: bool = False
    trials: int = 0
    trial_limit: int | None = None
    water_ul: float | None = None  # unknown if the valves have no calibration
    paused: bool = False
    ending: str | None = None  # why it ended; None until it has
    concerns: tuple[Concern, ...] = ()
    heard: datetime | None = None  # when the journal last grew
    silent_s: float = math.inf  # how long ago that was

    def concern(self, kind: str) -> Concern | None:
        """The first of its concerns that is of this kind."""
        return next((each for each in self.concerns if each.kind == kind), None)


def _alarms(summary: Summary) -> Iterator[Concern]:
    """All that needs someone at this session's box now."""
    if not summary.header:
        return
    header = summary.header
    started = None if "started" in header.damaged else datetime.fromisoformat(header.started)

    def alarm(kind: str, fact: str, since_s: float) -> Concern:
        return Concern("alarm", kind, fact, since=started and started + timedelta(seconds=since_s))

    if summary.end:
        if summary.end.reason == "fault":
            yield alarm("fault", summary.end.message, summary.time_s)
        return
    if not summary.linked and (lost := summary.lost_device):
        yield alarm("link_lost", f"the link to '{lost.device}' is lost", lost.t)
    elif not summary.linked:
        yield alarm("link_lost", "the link to the board is lost", summary.time_s)
    for name, beam in summary.beams.items():
        if beam.stuck(summary.time_s):
            yield alarm("beam_stuck", f"the {name} beam is stuck", beam.since_s)
        elif beam.chatters(summary.time_s):
            yield alarm("beam_chattering", f"the {name} beam is chattering", beam.edges_s[0])


class VitalsReader:
    """Follows a journal that any process may be writing, and times its silences."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._follower = Follower(folder)
        self.summary = self._follower.summary
        self._size = 0
        self._heard: datetime | None = None
        self._heard_at = -math.inf  # by the monotonic clock
        self._unreadable: Concern | None = None

    def catch_up(self, also: Callable[[Record], object] | None = None) -> bool:
        """Take in the new records, showing each to `also`. Returns whether the journal grew."""
        try:
            journal = (self._folder / JOURNAL).stat()
        except OSError:
            return False  # it has yet to begin, or else its silence will tell
        if journal.st_size == self._size:
            return False
        try:
            with history.readable(self._folder):
                self._follower.catch_up(also)
            self._unreadable = None
        except RigError as error:
            self._unreadable = Concern.from_error("alarm", "journal_unreadable", error)
        # Only the first look has to trust the file's time, and a time to come proves no life.
        age_s = 0.0 if self._size else abs(time.time() - journal.st_mtime)
        self._heard_at = time.monotonic() - age_s
        self._heard = datetime.fromtimestamp(journal.st_mtime).astimezone()
        self._size = journal.st_size
        return True

    def vitals(self) -> Vitals:
        """The session as it stood at the last `catch_up`, and its silence up to now."""
        summary = self.summary
        concerns = [self._unreadable] if self._unreadable else []
        concerns += _alarms(summary)
        if summary.may_sleep and not summary.end:
            concerns.append(Concern("warning", "may_sleep", _MAY_SLEEP))
        for fact in self._follower.watch.warnings(summary):
            concerns.append(Concern("warning", "dry_box", fact))
        for name in summary.silent_inputs:
            fact = f"the input '{name}' has never fired; check its cable and what drives it"
            concerns.append(Concern("warning", "silent_input", fact))
        for name in summary.quality.not_listening:
            fact = f"the program '{name}' has missed messages; check that it runs, and its port"
            concerns.append(Concern("warning", "not_listening", fact))
        silent_s = time.monotonic() - self._heard_at
        vitals = Vitals(concerns=tuple(concerns), heard=self._heard, silent_s=silent_s)
        if not (header := summary.header):
            return vitals
        trial_limit = (summary.settings or header).limits.trials
        return replace(
            vitals,
            session=header.id,
            subject=summary.subject,
            stage=(header.notes.lab and header.notes.lab.stage) or header.protocol,
            simulated=header.simulated,
            trials=summary.trials,
            trial_limit=int(trial_limit) if trial_limit else None,
            water_ul=summary.water_ul,
            paused=summary.paused,
            ending=summary.end.message if summary.end else None,
        )
