"""`rig --help`, and completion in a shell."""

import os
import pkgutil
import subprocess
import sys
from importlib import import_module

import pytest
from typer.testing import CliRunner

import rig.cli
from rig.cli.contents import JOBS, commands_of


def test_every_command_stands_under_one_job():
    modules = [one.name for one in pkgutil.walk_packages(rig.cli.__path__, "rig.cli.")]
    homes = [one.removeprefix("rig.cli.") for one in modules if hasattr(import_module(one), "app")]
    listed = [(home, name) for job in JOBS.values() for home in job for name in job[home].split()]
    assert sorted(listed) == sorted((home, name) for home in homes for name in commands_of(home))


@pytest.mark.parametrize(
    ("words", "whole"),
    [
        ([], "Study choice models: models List the choice models"),
        ([], "López-Yépez et al. 2021 again, beside the published values."),
        (["subject"], "weight, last session and the colony's own columns."),
    ],
)
def test_summaries_are_whole(words, whole):
    output = CliRunner().invoke(rig.cli.app, [*words, "--help"]).output
    assert whole in " ".join(output.split())
    assert not [line for line in output.splitlines()[1:] if line.endswith("...")]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("rig wee", "weekend"),
        ("rig subject imp", "import"),
        ("rig subject se", "set"),
        ("rig fit --hier", "--hierarchical"),
    ],
)
def test_a_shell_is_told_how_to_complete_a_word(typed, offered):
    asked = {"COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    environment = os.environ | asked | {"_RIG_COMPLETE": "complete_bash"}
    done = subprocess.run([sys.executable, "-m", "rig"], env=environment, capture_output=True)
    assert done.stdout.decode().split() == [offered]
