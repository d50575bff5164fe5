"""The watch itself: three threads that look, alert and sync, so that none can hold up another."""

import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from types import TracebackType
from typing import Self

from rig.errors import RigError, explained
from rig.lab.concerns import Concern
from rig.lab.lab import Lab
from rig.lab.monitor.alert_report import Trouble
from rig.lab.monitor.status import Monitor, standing_concerns
from rig.lab.monitor.survey import Survey, unreadable
from rig.lab.records import claims
from rig.lab.records.colony_state import colony_state
from rig.lab.sharing.exchange import EVERY_S, exchange
from rig.lab.watch.alerter import Alerter
from rig.lab.watch.settings import AlertSettings, load_alerts
from rig.lab.watch.view import LabView
from rig.lab.welfare.deadline import STILL_DUE, still_due
from rig.yamlfile import FileProblems

_LOOK_S = 1.0
_STUCK_S = 60.0  # a look that takes longer than this is an alarm
_CURRENT_S = 10.0
_JOIN_S = 2.0


class Keeper:
    """Keeps watch for as long as it is entered. Any thread may read `view`."""

    def __init__(self, lab: Lab, say: Callable[[str], object] = lambda _: None) -> None:
        """`say` is given lines for a log, which hold no secret."""
        self.lab = lab
        self.view: LabView | None = None  # until the first look is over
        self.has_looked = threading.Event()
        self._looked_at = time.monotonic()
        self._monitor = Monitor(lab)
        self._alerter = Alerter(lab, say)
        self._settings = AlertSettings(format=1)
        self._settings_stamp: tuple[int, int] | None = None
        self._has_exchanged = False
        self._acted_on: LabView | None = None
        self._waited_s = 0.0  # for a newer view than that
        self._stepped_at = time.monotonic()
        self._look_now = threading.Event()
        self._closing = threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=each, daemon=True)
            for each in (
                (self._alert, self._alerter.wake, 2 * _LOOK_S),
                (self._look, self._look_now, _LOOK_S),
            )
        ]
        self._threads.append(threading.Thread(target=self._keep_syncing, daemon=True))

    def __enter__(self) -> Self:
        self._alerter.take_lead()  # so that the first look finds the lab watched
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        for event in (self._closing, self._look_now, self._alerter.wake):
            event.set()
        give_up = time.monotonic() + _JOIN_S
        for thread in self._threads:
            thread.join(max(give_up - time.monotonic(), 0.0))
        if not self._threads[0].is_alive():
            self._alerter.close()

    @property
    def age_s(self) -> float:
        """How long ago the last look ended."""
        return time.monotonic() - self._looked_at

    def _repeat(self, job: Callable[[], None], wake: threading.Event, every_s: float) -> None:
        last_failure = ""
        while not self._closing.is_set():
            try:
                job()
            except Exception as error:  # a thread that ended would leave the lab unwatched
                if repr(error) != last_failure:
                    traceback.print_exc()
                last_failure = repr(error)
            if not self._closing.is_set() and wake.wait(every_s) and wake is not self._closing:
                wake.clear()

    def _look(self) -> None:
        try:
            self.view = self._seen()
        except Exception as error:
            self.view = self._blinded(unreadable(error))
            raise
        finally:
            self._looked_at = time.monotonic()
            self.has_looked.set()
            self._alerter.wake.set()

    def _seen(self) -> LabView:
        lab, caught_up = self.lab, self._has_exchanged
        unusable = self._read_settings()
        claims.try_booking_dead_sessions(lab)
        survey, boxes = self._monitor.look() if self.view else self._monitor.look_once()
        # A lab folder that has gone is one alarm, and not another for this file in it.
        self._note_settings("" if survey.problem and self._settings.to else unusable)
        view = LabView(
            lab.now(),
            self._settings,
            survey,
            tuple(boxes),
            colony=self._monitor.colony,
            caught_up=caught_up,
        )
        # This process knows its own troubles even if the disk would not take them.
        own = [each.concern(view.at) for each in self._alerter.troubles]
        kinds = {each.kind for each in own}
        if unusable and self._settings_stamp:  # the deadline of the last sound file holds too
            kinds.add(STILL_DUE)
            own += still_due(lab, view.days_due, self._settings.water_deadline)
        concerns = [each for each in standing_concerns(survey, boxes) if each.kind not in kinds]
        concerns += own
        return replace(view, concerns=tuple(sorted(concerns, key=lambda e: e.level != "alarm")))

    def _blinded(self, why: Concern) -> LabView:
        now = self.lab.now()
        return LabView(now, self._settings, Survey(now.date(), problem=why), concerns=(why,))

    def _read_settings(self) -> str:
        """Returns why the file cannot be used, if so. The last sound one then holds."""
        path = self.lab.folder.alerts
        try:
            found = path.stat()
            if (stamp := (found.st_mtime_ns, found.st_size)) != self._settings_stamp:
                self._settings = load_alerts(path)
                self._settings_stamp = stamp
        except FileNotFoundError:
            return "it is missing" if self._settings.to or self._settings.heartbeat else ""
        except FileProblems as error:
            return f"line {error.problems[0].line}: {error.problems[0].message}"
        except (OSError, RigError) as error:
            return explained(error).fact
        return ""

    def _note_settings(self, unusable: str) -> None:
        before = self._alerter.settings_trouble
        then = "alerts go where they did" if self._settings.to else "no alerts are sent"
        fact = f"{self.lab.folder.alerts.name} cannot be used ({unusable}), so {then}"
        since = before.since if before else self.lab.now()
        trouble = Trouble("alert_settings", fact, since, will_last=True)
        self._alerter.settings_trouble = trouble if unusable else None

    def _alert(self) -> None:
        # Time in which this thread did not run either, as when the computer slept, does not count.
        now = time.monotonic()
        self._waited_s += min(now - self._stepped_at, 3 * _LOOK_S)
        self._stepped_at = now
        if (view := self.view) is not self._acted_on:
            self._acted_on = view
            self._waited_s = 0.0
        if self._waited_s > _STUCK_S:
            fact = f"the lab's folder has not answered for {_STUCK_S:g} s, so nothing is known"
            stuck = self._blinded(Concern("alarm", "lab_unreadable", fact))
            self._alerter.step(stuck, disk_hangs=True)
        elif view and self._waited_s < 2 * _LOOK_S:  # or else the disk may hold this thread too
            self._alerter.step(view)

    def _keep_syncing(self) -> None:
        self._repeat(self._sync, self._closing, EVERY_S)
        # The day's last top-up is often entered just before the window is closed.
        with suppress(RigError, OSError):
            if (colony := colony_state(self.lab)) and colony.unsent:
                self._sync()

    def _sync(self) -> None:
        # Boxes as they were a while ago must not be published as news.
        is_current = self.view and self.view.boxes and self.age_s < _CURRENT_S
        try:
            done = exchange(self.lab, self.view.boxes if self.view and is_current else None)
        finally:
            is_first, self._has_exchanged = not self._has_exchanged, True
        if is_first or done.received:
            self._look_now.set()
