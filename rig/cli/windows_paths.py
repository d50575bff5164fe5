"""`~`, variables and wildcards in paths, which the shells of Windows leave to each program.

Typer would expand them in every argument, and so rewrite a note such as `~0.5 mL spilled`.
"""

import glob
import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path

import typer


def expand_paths_of(app: typer.Typer) -> None:
    """Have every command of this app expand its path arguments, and no others."""
    for command in app.registered_commands:
        if command.callback and not hasattr(command.callback, "expands_paths"):
            command.callback = _expanding(command.callback)
    for group in app.registered_groups:
        if group.typer_instance:
            expand_paths_of(group.typer_instance)


def _expanding(command: Callable[..., object]) -> Callable[..., object]:
    @wraps(command)
    def with_paths_expanded(**given: object) -> object:
        return command(**{name: _expanded(value) for name, value in given.items()})

    vars(with_paths_expanded)["expands_paths"] = True
    return with_paths_expanded


def _expanded(given: object) -> object:
    if isinstance(given, Path):
        matches = _matches(given)
        return matches[0] if len(matches) == 1 else given
    if isinstance(given, list) and all(isinstance(each, Path) for each in given):
        return [path for each in given for path in _matches(each)]
    return given


def _matches(typed: Path) -> list[Path]:
    if os.path.lexists(typed):
        return [typed]
    pattern = os.path.expandvars(os.path.expanduser(typed))  # noqa: PTH111 (Path's would raise)
    found = sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207 (Path's takes no drive)
    return [Path(each) for each in found or [pattern]]
