"""Every command, under the job that it serves. A command's module is loaded only when needed."""

import re
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

from rig.cli.windows_paths import expand_paths_of

# For each heading of `rig --help`: modules of `rig.cli`, and the commands that each gives to it.
JOBS = {
    "Run sessions": {
        "gui": "gui",
        "sessions": "run resume tell",
        "lab.status": "status",
        "game": "game",
    },
    "Look after animals": {
        "lab.water": "weigh water top-up vet",
        "lab.weekend": "weekend",
        "lab.welfare": "welfare acknowledge bottle taken-out limits",
    },
    "Keep the records": {
        "lab.colony": "subject cohort session",
        "lab.folder": "people reassign swap backup rebuild",
        "lab.welfare": "clock",
    },
    "Set up the lab and its boxes": {
        "lab.folder": "init box",
        "sessions": "ports",
        "lab.calibrate": "calibrate",
        "lab.upkeep": "flush doctor",
        "diagnosis": "trace",
        "lab.firmware": "firmware",
        "computer": "shortcut udev-rules",
    },
    "Share records and keep watch": {
        "lab.sharing": "colony sync",
        "lab.serve": "serve test-alert page-password",
    },
    "Write and try tasks": {
        "authoring": "new check diagram schema",
        "simulation": "simulate emulate",
        "nightly": "nightly",
    },
    "Analyse and export data": {
        "analysis.recorded": "report describe fit compare regress",
        "data": "export align",
        "sessions": "tables",
    },
    "Study choice models": {
        "analysis.foragers": "models agents tune recover",
        "analysis.recorded": "reproduce",
    },
}
_HOMES = {
    name: module for job in JOBS.values() for module, names in job.items() for name in names.split()
}
_BETWEEN_SENTENCES = re.compile(r"(?<=\.)\s+(?=[A-Z])")

Command = Any  # Typer does not publish the class


@cache
def commands_of(module: str) -> Mapping[str, Command]:
    """The commands in the `app` of a module of `rig.cli`."""
    holder = typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False)
    holder.add_typer(import_module(f"rig.cli.{module}").app)
    if sys.platform == "win32":
        expand_paths_of(holder)
    commands = typer.main.get_group(holder).commands
    _summarise(commands)
    return commands


def _summarise(commands: Mapping[str, Command]) -> None:
    """Have lists show each command's whole first sentence, which Typer would cut to one line."""
    for command in commands.values():
        command.short_help = " ".join(_BETWEEN_SENTENCES.split(command.help or "")[0].split())
        _summarise(getattr(command, "commands", {}))


class _LoadedOnUse(Mapping[str, Command]):
    def __getitem__(self, name: str) -> Command:
        return commands_of(_HOMES[name])[name]

    def __iter__(self) -> Iterator[str]:
        return iter(_HOMES)

    def __len__(self) -> int:
        return len(_HOMES)


class CommandsByJob(TyperGroup):
    """The `rig` command itself."""

    def __init__(self, **settings: Any) -> None:
        settings["commands"] = _LoadedOnUse()
        super().__init__(**settings)

    def list_commands(self, ctx: Any) -> list[str]:
        return list(self.commands)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for heading, job in JOBS.items():
            names = " ".join(job.values()).split()
            with formatter.section(heading):
                formatter.write_dl(
                    [(name.ljust(width), self.commands[name].short_help) for name in names]
                )
