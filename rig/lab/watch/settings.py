"""alerts.yaml: where word is sent and when, and where the page is served.

Its URLs are secrets, so no message about it quotes a value.
"""

import re
from datetime import time
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, SecretStr, field_validator

from rig.lab.welfare.deadline import DEFAULT_DEADLINE, time_of_day
from rig.yamlfile import Document, FileProblems, Seconds, Section, read_yaml

DEFAULT_PORT = 8750
MOST_DESTINATIONS = 10
_URL = re.compile(r"\w[\w+.-]*://\S.*")
_FOUND = re.compile(r", but found ['\"].*")
_QUOTED = re.compile(r"(?<!\w)'(.*)'(?!\w)")
_HARMLESS = re.compile(r"[A-Za-z_ ;?',:]{0,120}")


def _url(given: object) -> object:
    if not (isinstance(given, str) and _URL.fullmatch(given.strip())):
        raise ValueError(
            "expected a URL such as ntfys://HOST/TOPIC; one with a comma needs quotes inside [ ]"
        )
    return given.strip()


def _listed(given: object) -> object:
    return [given] if isinstance(given, str) else given


TimeOfDay = Annotated[time | None, BeforeValidator(time_of_day)]
Url = Annotated[SecretStr, BeforeValidator(_url)]


class PageSettings(Section):
    """Where the web page listens."""

    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=DEFAULT_PORT, ge=1, le=65535)
    certificate: Path | None = None
    key: Path | None = None  # unless it is in the certificate's file
    proxy_gives_tls: bool = False


class AlertSettings(Section):
    """The whole file."""

    format: Literal[1]
    to: Annotated[list[Url], BeforeValidator(_listed)] = Field(
        default=[], max_length=MOST_DESTINATIONS
    )
    remind_every: Seconds = Field(default=3600.0, ge=60.0, le=7 * 86400.0)
    water_deadline: TimeOfDay = DEFAULT_DEADLINE
    daily_summary: TimeOfDay = time(19)
    heartbeat: Url | None = None
    heartbeat_every: Seconds = Field(default=60.0, ge=1.0, le=86400.0)
    page: PageSettings = Field(default_factory=PageSettings)

    @field_validator("heartbeat")
    @classmethod
    def _is_on_the_web(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().lower().startswith(("http://", "https://")):
            raise ValueError("it has to begin with https:// or http://")
        return url

    @property
    def urls(self) -> list[str]:
        """Each destination once."""
        return list(dict.fromkeys(each.get_secret_value() for each in self.to))


def load_alerts(path: Path) -> AlertSettings:
    """With no such file, nothing is sent. Raises `FileProblems`."""
    return _read(path)[1] if path.exists() else AlertSettings(format=1)


def check_alerts(path: Path) -> AlertSettings:
    """As `load_alerts`, and also ask Apprise, which is slow to load, if it knows each URL."""
    if not path.exists():
        return AlertSettings(format=1)
    from rig.lab.watch.courier import UNKNOWN_URL, service_for

    document, settings = _read(path)
    problems = [
        document.problem(("to", index), f"to: {UNKNOWN_URL}")
        for index, url in enumerate(settings.to)
        if service_for(url.get_secret_value()) is None
    ]
    if problems:
        raise FileProblems(problems)
    return settings


def is_alerts_file(document: Document) -> bool:
    """Whether it is an alerts.yaml, by its name or its keys."""
    named = Path(document.name).stem.casefold() == "alerts"
    return named or bool(document.data.keys() & {"to", "heartbeat", "page"})


def _read(path: Path) -> tuple[Document, AlertSettings]:
    try:
        document = read_yaml(path)
        return document, document.validate(AlertSettings)
    except FileProblems as error:
        raise FileProblems(
            each._replace(message=_without_values(each.message)) for each in error.problems
        ) from None


def _without_values(message: str) -> str:
    """A misspelt key may be quoted, but nothing that could be part of a URL."""
    message = _FOUND.sub("", message)
    if "://" in message and '"' in message:
        return "this line cannot be used"
    return _QUOTED.sub(lambda found: found[0] if _HARMLESS.fullmatch(found[1]) else "'…'", message)
