"""`~`, variables and wildcards in paths, which the shells of Windows leave to each program.

Typer would expand them in every argument, and so rewrite a note such as `~0.5 mL spilled`.
"""

import glob
import os
from typing import Any


def expand_paths_of(command: Any) -> None:
    """Have this command and all below it expand their path arguments, and no others."""
    for parameter in command.params:
        if parameter.type.name in ("path", "file", "directory") and not parameter.callback:
            parameter.callback = lambda _context, _parameter, given: _expanded(given)
    for below in getattr(command, "commands", {}).values():
        expand_paths_of(below)


def _expanded(given: Any) -> Any:
    if isinstance(given, tuple | list):
        return tuple(path for each in given for path in _matches(str(each)))
    if given is None:
        return None
    matches = _matches(str(given))
    return matches[0] if len(matches) == 1 else given


def _matches(typed: str) -> list[str]:
    if os.path.lexists(typed):
        return [typed]
    pattern = os.path.expandvars(os.path.expanduser(typed))  # noqa: PTH111 (Path's would raise)
    return sorted(glob.glob(pattern, recursive=True)) or [pattern]  # noqa: PTH207
