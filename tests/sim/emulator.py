"""Running `rig emulate` as its users do, for the tests."""

import csv
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

RIG = [sys.executable, "-m", "rig"]
EMULATE = [*RIG, "emulate", "--mouse", "fast", "--seed", "1"]
PATIENCE_S = 90

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs pseudo-terminals and signals")


def run(*words, **options):
    command = list(map(str, words))
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, **options)


@contextmanager
def started(*words, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, words)), **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def emulator(*words):
    """Yields the process and its port."""
    with started(*EMULATE, *words) as process:
        line = process.stdout.readline()
        assert " is on " in line, process.stderr.read()
        yield process, line.strip().partition(" is on ")[2]


def read_truth(path):
    with path.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["cycle", "channel", "value"]
    return [(int(cycle), channel, int(value)) for cycle, channel, value in rows]
