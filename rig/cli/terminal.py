"""Output that stays text, whatever someone typed into a reason, a note or a file."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from rig.text import inert, one_line


class _InertStream:
    """Stands in for a stream, and spells out the control codes that are written to it."""

    def __init__(self, stream: TextIO | None) -> None:
        # It is None when closed, or under pythonw on Windows.
        self._stream = stream or open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115, PTH123
        if isinstance(stream, io.TextIOWrapper):  # a console may have no µ
            stream.reconfigure(errors="backslashreplace")

    def write(self, text: str) -> int:
        self._stream.write(inert(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def inert_output() -> Iterator[None]:
    """Keep all that a command prints from commanding the terminal.

    A progress display, which has to move the cursor, writes to `sys.__stderr__`.
    """
    with redirect_stdout(_InertStream(sys.stdout)), redirect_stderr(_InertStream(sys.stderr)):
        yield


def say(*lines: str) -> None:
    """Print each as one line, so that a line break in typed text cannot forge an entry."""
    for line in lines:
        print(one_line(line), flush=True)
