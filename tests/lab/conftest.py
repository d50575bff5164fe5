import sys
from types import SimpleNamespace

import pytest

from rig.cli import main
from tests.lab.bench import add_mouse, calibrate, new_lab


@pytest.fixture
def empty(tmp_path):
    return new_lab(tmp_path / "lab")


@pytest.fixture
def lab(empty):
    """With the mouse m1, and the calibrated board SN1."""
    add_mouse(empty)
    calibrate(empty)
    return empty


@pytest.fixture
def rig(monkeypatch, capsys):
    """The command, in this process."""

    def call(*words, status=0):
        monkeypatch.setattr(sys, "argv", ["rig", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        assert ended.value.code == status, out + err
        return SimpleNamespace(out=out, err=err)

    return call
