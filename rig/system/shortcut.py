"""A shortcut on the desktop that runs this Python with no console."""

import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from platformdirs import user_desktop_path

from rig.errors import InputError
from rig.files import whole_file

_SUFFIXES = {"win32": ".lnk", "darwin": ".command"}


def put_on_desktop(name: str, arguments: Sequence[str]) -> Path:
    """Make the shortcut, in place of an earlier one of this name, and return where it is."""
    if any(not word.isprintable() for word in arguments):
        raise InputError("a shortcut cannot hold a path with a line break or a control code")
    path = user_desktop_path() / f"{name}{_SUFFIXES.get(sys.platform, '.desktop')}"
    with whole_file(path, replace=True) as scratch:
        if sys.platform == "win32":
            from win32com.client import Dispatch

            link = Dispatch("WScript.Shell").CreateShortcut(str(scratch))
            link.TargetPath = str(Path(sys.executable).with_name("pythonw.exe"))
            link.Arguments = subprocess.list2cmdline(arguments)
            link.Save()
        else:
            command = [sys.executable, *arguments]
            script = f"#!/bin/sh\nexec {shlex.join(command)}\n"
            text = script if sys.platform == "darwin" else _desktop_entry(name, command)
            scratch.write_text(text, encoding="utf-8")
            scratch.chmod(0o755)
    return path


def _desktop_entry(name: str, command: Sequence[str]) -> str:
    """The file that Linux desktops read. Its command is quoted once for words and once as text."""
    words = ['"' + re.sub(r'(["`$\\])', r"\\\1", word) + '"' for word in command]
    line = " ".join(words).replace("\\", "\\\\").replace("%", "%%")
    return f"[Desktop Entry]\nType=Application\nName={name}\nExec={line}\nTerminal=false\n"
