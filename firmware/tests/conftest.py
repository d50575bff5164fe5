"""Tests hand in the figures that they measure, and these are printed at the end of the run."""

import pytest

_MEASURED = []


@pytest.fixture
def figures():
    def note(what, **numbers):
        _MEASURED.append(f"{what}: " + ", ".join(f"{k} {v:g}" for k, v in numbers.items()))

    return note


def pytest_terminal_summary(terminalreporter):
    if _MEASURED:
        terminalreporter.section("measured on an emulated Mega")
        terminalreporter.line("\n".join(_MEASURED))
