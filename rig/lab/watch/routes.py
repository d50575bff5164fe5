"""The ways out of the lab: each destination of alerts, and the heartbeat."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from datetime import datetime
from functools import partial
from pathlib import Path

from rig.errors import InputError
from rig.lab.lab import Lab
from rig.lab.monitor.alert_report import Trouble
from rig.lab.watch.courier import MOST_AT_ONCE, Delivery, Letter, deliver
from rig.lab.watch.errand import errand
from rig.lab.watch.settings import load_alerts

_FIRST_RETRY_S, _LAST_RETRY_S = 2.0, 60.0
_HEARTBEAT_WAIT_S = 10.0


def name_of(url: str, number: int) -> str:
    """What a destination is called wherever it is shown, such as `destination 1 (tgram)`."""
    return f"destination {number} ({url.partition(':')[0][:20]})"


class Route:
    """One destination. It has one courier out at a time, and tries again after a failure."""

    def __init__(self, url: str, name: str, wake: threading.Event) -> None:
        self.name = name
        self.trouble: Trouble | None = None
        self._url = url
        self._wake = wake
        self._out: Future[Delivery] | None = None
        self._is_checked = False
        self._retry_s = _FIRST_RETRY_S
        self._not_before = 0.0

    def send(self, letters: list[Letter], receipts: Path | None) -> None:
        """Start on these, unless it is busy or waiting to retry. The first call checks the URL."""
        if self._out or time.monotonic() < self._not_before or (self._is_checked and not letters):
            return
        self._is_checked = True
        job = partial(deliver, self._url, letters[:MOST_AT_ONCE], receipts)
        self._out = errand(job, self._wake)

    def collect(self, now: datetime) -> list[str]:
        """The ids of the letters that have got there since the last call."""
        if not (self._out and self._out.done()):
            return []
        out, self._out = self._out, None
        delivery = out.result()
        if delivery.failure:
            fact = f"alerts cannot be sent to {self.name}: {delivery.failure}"
            self.trouble = Trouble(
                "alert_failed", fact, self.trouble.since if self.trouble else now
            )
            self._not_before = time.monotonic() + self._retry_s
            self._retry_s = min(2 * self._retry_s, _LAST_RETRY_S)
        else:
            self.trouble = None
            self._retry_s = _FIRST_RETRY_S
        return delivery.sent


class Heartbeat:
    """Fetches a URL again and again, so that a service outside notices when that stops."""

    def __init__(self, wake: threading.Event) -> None:
        self.trouble: Trouble | None = None
        self._wake = wake
        self._out: Future[str] | None = None
        self._last_at: float | None = None

    def beat(self, url: str, every_s: float, now: datetime) -> None:
        """Call it often, and only while all is well enough to say so."""
        if self._out and self._out.done():
            failure, self._out = self._out.result(), None
            since = self.trouble.since if self.trouble else now
            fact = f"the heartbeat cannot be sent: {failure}"
            self.trouble = Trouble("heartbeat_failed", fact, since) if failure else None
        if not self._out and (self._last_at is None or time.monotonic() - self._last_at >= every_s):
            self._last_at = time.monotonic()
            self._out = errand(partial(ping, url), self._wake)


def ping(url: str) -> str:
    """Fetch the heartbeat's URL. Returns why that failed, in words that hold none of it."""
    import requests

    try:
        with requests.get(url, timeout=_HEARTBEAT_WAIT_S, stream=True) as response:
            return "" if response.ok else f"its server answered {response.status_code}"
    except (OSError, ValueError):
        return "its server could not be reached"


def try_each(lab: Lab) -> Iterator[tuple[str, str]]:
    """Send a test by every route. Yields each one's name, and why it failed if it did."""
    settings = load_alerts(lab.folder.alerts)
    if not (settings.to or settings.heartbeat):
        raise InputError(f"name a destination under `to` in {lab.folder.alerts}")
    body = f"Alerts from this lab will reach you here. {lab.user} sent this test."
    letter = Letter("test", f"Rig on {lab.computer}: a test", body, "info")
    for number, url in enumerate(settings.urls, 1):
        yield name_of(url, number), deliver(url, [letter]).failure
    if settings.heartbeat:
        yield "the heartbeat", ping(settings.heartbeat.get_secret_value())
