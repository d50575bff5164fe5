"""Whether alerts are getting through, as the process that sends them tells every shell."""

import time
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

import msgspec

from rig.files import whole_file
from rig.lab.concerns import Concern
from rig.lab.lab import Lab

RENEW_S = 30.0  # how often the sender shows that it lives
_LAPSES_S = 120.0
_ALARM_AFTER = timedelta(minutes=10)


class Trouble(msgspec.Struct, frozen=True):
    """Something that keeps word from leaving the lab. It never holds a URL."""

    kind: str
    fact: str
    since: datetime
    will_last: bool = False  # until a person mends it

    def concern(self, now: datetime) -> Concern:
        """A warning, which becomes an alarm if it lasts, so that any other destination hears."""
        lasting = self.will_last or now - self.since >= _ALARM_AFTER
        return Concern("alarm" if lasting else "warning", self.kind, self.fact, since=self.since)


class _Report(msgspec.Struct):
    format: Literal[1]
    troubles: list[Trouble]


def write(lab: Lab, troubles: list[Trouble]) -> None:
    """Say how sending goes. Raises `OSError` or `InputError`."""
    with whole_file(_path(lab), replace=True) as scratch:
        scratch.write_bytes(msgspec.json.encode(_Report(1, troubles)))


def concerns(lab: Lab) -> list[Concern]:
    """What is wrong with the lab's alerts, which includes that nothing is there to send them."""
    with suppress(OSError, msgspec.DecodeError):
        if abs(time.time() - _path(lab).stat().st_mtime) < _LAPSES_S:
            report = msgspec.json.decode(_path(lab).read_bytes(), type=_Report)
            return [each.concern(lab.now()) for each in report.troubles]
    with suppress(OSError):
        if lab.folder.alerts.exists():
            fact = "alerts are set up, but nothing on this computer is keeping watch to send them"
            return [Concern("warning", "unwatched", fact)]
    return []


def _path(lab: Lab) -> Path:
    return lab.folder.watch / "report.json"
