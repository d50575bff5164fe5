"""What `rig firmware flash` says when it cannot work. firmware/tests runs a real upload."""

from contextlib import closing

import pytest

from rig.boards.arduino import flash
from rig.boards.link import PortBusy, open_port
from rig.errors import InputError, RigError
from tests.system_calls import ON_WINDOWS, com_port, needs_exclusive_ports, new_port


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path))


@pytest.fixture
def port():
    """A serial port, since nothing can be flashed through a socket."""
    if ON_WINDOWS:
        yield com_port()
        return
    with closing(new_port()) as far:
        yield far.name


def install_with_the_ide(package, version, name, fails=False):
    """A stand-in that does nothing, or else prints its arguments as an error."""
    tool = flash._ide_folder() / "packages/arduino/tools" / package / version / "bin" / name
    tool.parent.mkdir(parents=True, exist_ok=True)
    script = "#!/bin/sh\n" + ('echo "$@" >&2; exit 1' if fails else "")
    if ON_WINDOWS:
        tool = tool.with_name(f"{name}.cmd")
        script = "@echo %* 1>&2\n@exit 1" if fails else "@exit 0"
    tool.write_text(script + "\n", encoding="utf-8")
    tool.chmod(0o755)
    return tool


@pytest.fixture
def compiler(bare_machine):
    for name in ("avr-g++", "avr-objcopy"):
        install_with_the_ide("avr-gcc", "7.3.0-atmel3.6.1-arduino7", name)


def test_every_missing_tool_is_named_with_a_way_to_get_it(bare_machine, port):
    with pytest.raises(RigError, match=r"avr-g\+\+, avr-objcopy, avrdude; .*Arduino IDE"):
        flash.flash(port, print)


def test_the_ides_newest_avrdude_is_used_with_its_settings_and_its_error_shown(compiler, port):
    install_with_the_ide("avrdude", "6.3.0-arduino9", "avrdude")
    newest = install_with_the_ide("avrdude", "6.3.0-arduino17", "avrdude", fails=True)
    settings = newest.parents[1] / "etc" / "avrdude.conf"
    settings.parent.mkdir()
    settings.touch()
    with pytest.raises(RigError, match="the upload failed; check that") as failure:
        flash.flash(port, print)
    assert f"-C {settings} -P {port}" in str(failure.value)


def test_the_port_is_never_guessed(compiler):
    install_with_the_ide("avrdude", "8", "avrdude")
    with pytest.raises(InputError, match="--port"):
        flash.flash(None, print)


@needs_exclusive_ports
def test_a_board_in_a_session_is_left_alone(compiler, port):
    install_with_the_ide("avrdude", "8", "avrdude")
    with open_port(port), pytest.raises(PortBusy):
        flash.flash(port, print)
