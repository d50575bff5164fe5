"""A recorder, such as ffmpeg, that runs from before the first trial until after the last."""

import re
import shlex
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from rig.devices.kind import DeviceKind
from rig.yamlfile import Seconds, Text

if TYPE_CHECKING:
    from rig.devices.driver import DeviceDriver, Host

FILE = "{file}"
# In a session's folder, where either would be written over the other. Windows ignores case.
_RIGS_OWN = re.compile(
    r"(trials|events|states)\.csv|(session|remarks)\.json|journal\.jsonl|streams", re.IGNORECASE
)
_SHELL_WORD = re.compile(r"\|\|?|&&?|;|<|[12&]?>.*")


def _words(given: object) -> object:
    """A list is taken as it is. A line is split at spaces outside quotes, and nothing more."""
    if isinstance(given, list):
        if {"file": None} in given:
            raise ValueError(f'in a list, write "{FILE}" with its quotes')
        if any(isinstance(word, float | bool) for word in given):
            raise ValueError("in a list, put decimals, true and false in quotes")
    if not isinstance(given, str):
        return given
    splitter = shlex.shlex(given, posix=True)
    splitter.whitespace_split = True
    splitter.commenters = ""
    splitter.escape = ""  # a backslash is part of a Windows path
    words = list(splitter)
    if stray := next(filter(_SHELL_WORD.fullmatch, words), None):
        raise ValueError(f"'{stray}' needs a shell, and a recorder's command never meets one")
    return words


Command = Annotated[
    list[Text],
    BeforeValidator(_words),
    Field(min_length=1, max_length=500),
    WithJsonSchema({"type": ["string", "array"]}),
]
Patience = Annotated[Seconds, Field(ge=0.1, le=25)]


class Recorder(DeviceKind):
    """A command that the box file gives whole. Nothing of a protocol or a subject goes into it."""

    kind: ClassVar[str] = "recorder"
    title: ClassVar[str] = "recorder"

    command: Command
    file: Text | None = None  # in the session's folder; its path stands in place of {file}
    stop_key: Text | None = None  # typed to stop it, in place of Ctrl-C
    start_within: Patience = 10.0
    stop_within: Patience = 10.0  # after which it is killed

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        if not self.command[0] or any("\0" in word for word in self.command):
            raise ValueError("the command must begin with a program, and hold only text")
        if self.command[0].lower().endswith((".bat", ".cmd")):
            raise ValueError("a batch file needs a shell; give the command that is in it")
        if any(FILE in word for word in self.command) != bool(self.file):
            raise ValueError(f"{FILE} in the command and a name under 'file' go together")
        if self.file and not re.fullmatch(r"\w[\w.-]{0,99}", self.file):
            raise ValueError(f"'{self.file}' must be a plain name, such as video.mkv")
        if self.file and _RIGS_OWN.fullmatch(self.file):
            raise ValueError(f"Rig itself writes '{self.file}'; give the recorder another name")
        return self

    def driver(self, host: "Host") -> "DeviceDriver[Any]":
        from rig.devices.programs.recorder_driver import RecorderDriver

        return RecorderDriver(self, host)
