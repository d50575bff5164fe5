"""Sending each piece of news once, whatever is restarted, killed or unplugged on the way.

A letter is stored before it is sent, and is struck off when its courier reports. If the disk
fails, sending goes on from memory, since silence is worse than a repeat.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from datetime import datetime
from functools import partial

import msgspec

from rig.errors import RigError, explained
from rig.lab.lab import Lab
from rig.lab.monitor import alert_report
from rig.lab.monitor.alert_report import Trouble
from rig.lab.sharing import once_only
from rig.lab.watch import news
from rig.lab.watch.courier import clear_old_receipts, destination_id
from rig.lab.watch.errand import errand
from rig.lab.watch.lead import Lead
from rig.lab.watch.memory import Memory, News, Outgoing, recall, store
from rig.lab.watch.routes import Heartbeat, Route, name_of
from rig.lab.watch.view import LabView

_MOST_LETTERS = 500  # beyond this the oldest go; alarms that still stand are among the newest
_ASK_AGAIN_S = 5.0


class Alerter:
    """One thread calls `step` about once a second, and sooner when `wake` is set."""

    def __init__(self, lab: Lab, say: Callable[[str], object] = lambda _: None) -> None:
        """`say` is given a line for each thing that is sent or fails."""
        self.wake = threading.Event()
        self.settings_trouble: Trouble | None = None  # whoever reads the settings sets it
        self._lab = lab
        self._say = say
        self._path = lab.folder.watch / "memory.json"
        self._lead = Lead(lab.folder.watch)
        self._leads = False
        self._memory = Memory()
        self._stored = b""
        self._routes: dict[str, Route] = {}
        self._heartbeat = Heartbeat(self.wake)
        self._disk_trouble: Trouble | None = None
        self._reported: list[Trouble] = []
        self._report_due = 0.0
        self._asking: Future[dict[str, str]] | None = None
        self._ask_due = 0.0

    @property
    def troubles(self) -> list[Trouble]:
        """All that keeps word from getting out."""
        found = [each.trouble for each in self._routes.values()]
        found += [self._heartbeat.trouble, self._disk_trouble, self.settings_trouble]
        return [each for each in found if each]

    def take_lead(self) -> bool:
        """Whether this process is the one that sends, which it becomes if no other is."""
        leads = self._lead.is_ours()
        if leads and not self._leads:
            self._memory = recall(self._path) or self._memory
            self._report_due = 0.0
            self._report()
        self._leads = leads
        return leads

    def step(self, view: LabView, *, disk_hangs: bool = False) -> None:
        """Act on the latest view. If the `disk_hangs`, it is not touched."""
        if not (self._leads if disk_hangs else self.take_lead()):
            return
        self._follow_settings(view)
        self._collect(view.at)
        if self._routes:
            self._memory.waiting += news.take_in(self._memory, view)
            self._post(self._ours_to_say(view))
        if not disk_hangs:
            self._store(view.at)
        for destination, route in self._routes.items():
            letters = [each.letter for each in self._memory.outbox if destination in each.to]
            route.send(letters, None if disk_hangs else self._lab.folder.watch)
        self._beat(view)
        if not disk_hangs:
            self._report()

    def close(self) -> None:
        """Leave the lead to another. Couriers that are out finish on their own."""
        self._lead.give_up()

    def _follow_settings(self, view: LabView) -> None:
        routes = {}
        for number, url in enumerate(view.settings.urls, 1):
            destination, name = destination_id(url), name_of(url, number)
            routes[destination] = self._routes.get(destination) or Route(url, name, self.wake)
            routes[destination].name = name
        new = sorted(routes.keys() - self._routes.keys())
        self._routes = routes
        if not routes:
            return
        for each in self._memory.outbox:
            # A destination that has gone was most likely mistyped, and is now mended.
            if any(destination not in routes for destination in each.to):
                kept = [destination for destination in each.to if destination in routes]
                each.to = kept + [e for e in new if e not in kept and e not in each.reached]
        self._memory.outbox = [each for each in self._memory.outbox if each.to]

    def _collect(self, now: datetime) -> None:
        memory = self._memory
        for destination, route in self._routes.items():
            sent = route.collect(now)
            for each in memory.outbox:
                if each.letter.id in sent and destination in each.to:
                    each.to.remove(destination)
                    each.reached.append(destination)
                    memory.to_finish += each.colony_keys
                    each.colony_keys = []
                    self._say(f"Sent to {route.name}: {each.letter.title}")
        memory.outbox = [each for each in memory.outbox if each.to]

    def _ours_to_say(self, view: LabView) -> list[News]:
        """Take from the waiting news all that no other computer says."""
        memory = self._memory
        answers = self._ask_the_colony() if view.shared else {}
        ours, waiting = [], []
        for item in memory.waiting:
            answer = answers.get(item.colony_key, "busy")
            if not (item.colony_key and view.shared) or answer in ("yours", "unknown"):
                ours.append(item)
            elif answer == "busy":
                waiting.append(item)
        if not view.caught_up:
            waiting += [each for each in ours if each.colony_key]
            ours = [each for each in ours if not each.colony_key]
        elif not view.colony:
            memory.to_finish = []
        memory.waiting = waiting
        return ours

    def _ask_the_colony(self) -> dict[str, str]:
        """The server's answers, by key, once they have come."""
        memory = self._memory
        if self._asking and self._asking.done():
            asked, self._asking = self._asking, None
            answers = asked.result()
            if "busy" in answers.values():
                self._ask_due = time.monotonic() + _ASK_AGAIN_S
            return answers
        keys = [each.colony_key for each in memory.waiting if each.colony_key]
        if not self._asking and (memory.to_finish or (keys and time.monotonic() >= self._ask_due)):
            self._asking = errand(partial(_claim, self._lab, keys, memory.to_finish), self.wake)
            memory.to_finish = []
        return {}

    def _post(self, items: list[News]) -> None:
        for letter, batch in news.letters(items, self._lab.computer):
            keys = [each.colony_key for each in batch if each.colony_key]
            self._memory.outbox.append(Outgoing(letter, list(self._routes), keys))
            self._say(f"{letter.title}: {letter.body}".replace("\n", " | "))
        del self._memory.outbox[:-_MOST_LETTERS]

    def _store(self, now: datetime) -> None:
        encoded = msgspec.json.encode(self._memory)
        if not self._routes or encoded == self._stored:
            return
        try:
            store(self._path, self._memory)
        except (OSError, RigError) as error:
            cause = error.strerror if isinstance(error, OSError) else explained(error).fact
            fact = f"the record of sent alerts cannot be kept, so some may be repeated: {cause}"
            self._disk_trouble = self._disk_trouble or Trouble("alerts_unrecorded", fact, now)
            return
        self._stored, self._disk_trouble = encoded, None
        if not self._memory.outbox:
            clear_old_receipts(self._lab.folder.watch)

    def _beat(self, view: LabView) -> None:
        """The heartbeat says that an alarm would be seen, and that word of it would get out."""
        url = view.settings.heartbeat
        if not url:
            self._heartbeat.trouble = None
        elif not (view.blind or any(each.trouble for each in self._routes.values())):
            self._heartbeat.beat(url.get_secret_value(), view.settings.heartbeat_every, view.at)

    def _report(self) -> None:
        troubles = self.troubles
        if troubles == self._reported and time.monotonic() < self._report_due:
            return
        for each in troubles:
            if each not in self._reported:
                self._say(f"WARNING: {each.fact}")
        self._reported = troubles
        self._report_due = time.monotonic() + alert_report.RENEW_S
        try:
            alert_report.write(self._lab, troubles)
        except (OSError, RigError):
            self._report_due = 0.0


def _claim(lab: Lab, keys: list[str], sent: list[str]) -> dict[str, str]:
    """Tell the colony what was sent, and ask for the right to send the rest."""
    for key in sent:
        once_only.finish(lab, key)
    answers: dict[str, str] = {}
    for key in keys:
        answers[key] = once_only.claim(lab, key)
        if answers[key] == "unknown":  # each further question would wait as long
            return dict.fromkeys(keys, "unknown") | answers
    return answers
