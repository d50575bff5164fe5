"""The two threads that watch the lab: a slow one for its records, a quick one for its journals."""

import threading
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from PyQt5.QtCore import QObject, pyqtSignal

from rig.gui.live.feed import Feed, Snapshot
from rig.lab.lab import Lab
from rig.lab.monitor.survey import Survey, Surveyor, unreadable
from rig.lab.records import claims

_SURVEY_S = 1.0
_TAIL_S = 0.012


class Watchers(QObject):
    """Brings the monitor's latest news to the GUI thread, which owns these attributes."""

    surveyed = pyqtSignal()
    fed = pyqtSignal(set)  # the folders that have a new snapshot
    _posted = pyqtSignal()

    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self.survey = Survey(lab.today())
        self.snapshots: dict[Path, Snapshot] = {}
        self._lab = lab
        self._surveyor = Surveyor(lab)
        self._feeds: dict[Path, Feed] = {}
        self._lock = threading.Lock()
        self._new_survey: Survey | None = None
        self._new_snapshots: dict[Path, Snapshot] = {}
        self._closing, self._wanted = threading.Event(), threading.Event()
        self._posted.connect(self._collect)
        self._threads = [
            threading.Thread(target=self._repeat, args=each, daemon=True)
            for each in (
                (self._survey, self._wanted, _SURVEY_S),
                (self._tail_all, self._closing, _TAIL_S),
            )
        ]
        for thread in self._threads:
            thread.start()

    def look_again(self) -> None:
        """Read the records anew without delay, as after a change to them."""
        self._surveyor.stale = True
        self._wanted.set()

    def close(self) -> None:
        """End both threads, and wait for them."""
        self._closing.set()
        self._wanted.set()
        for thread in self._threads:
            thread.join()

    def _repeat(self, job: Callable[[], None], wake: threading.Event, every_s: float) -> None:
        while not self._closing.is_set():
            try:
                job()
            except Exception as error:  # a room that froze without a word would look well
                traceback.print_exc()
                self._post(replace(self.survey, problem=unreadable(error)), {})
                self._closing.wait(_SURVEY_S)
            if not self._closing.is_set():
                wake.wait(every_s)

    def _survey(self) -> None:
        claims.try_booking_dead_sessions(self._lab)
        self._wanted.clear()
        survey = self._surveyor.survey()
        self._post(survey, {})
        folders = [place.folder for place in survey.places.values() if place.folder]
        self._feeds = {key: feed for key, feed in self._feeds.items() if key in folders}
        for folder in folders:
            if folder not in self._feeds and not self._closing.is_set():
                # A long journal is read here, where it holds up no other box's pokes.
                self._tail({folder: (feed := Feed(folder))})
                self._feeds = self._feeds | {folder: feed}

    def _tail_all(self) -> None:
        self._tail(self._feeds)

    def _tail(self, feeds: dict[Path, Feed]) -> None:
        if news := {folder: new for folder, feed in feeds.items() if (new := feed.poll())}:
            self._post(None, news)

    def _post(self, survey: Survey | None, snapshots: dict[Path, Snapshot]) -> None:
        with self._lock:
            was_empty = not (self._new_survey or self._new_snapshots)
            self._new_survey = survey or self._new_survey
            self._new_snapshots |= snapshots
        if was_empty:
            self._posted.emit()

    def _collect(self) -> None:
        with self._lock:
            survey, self._new_survey = self._new_survey, None
            snapshots, self._new_snapshots = self._new_snapshots, {}
        if self._closing.is_set():
            return
        self.snapshots |= snapshots
        if survey and survey != self.survey:
            self.survey = survey
            folders = {place.folder for place in survey.places.values()}
            self.snapshots = {key: each for key, each in self.snapshots.items() if key in folders}
            self.surveyed.emit()
        if snapshots:
            self.fed.emit(set(snapshots))
