"""Building Rig's firmware and uploading it to an Arduino Mega 2560."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from serial.tools import list_ports

from rig import shipped
from rig.boards.arduino import mega
from rig.boards.link import open_port
from rig.errors import InputError, RigError

_BUILD_TOOLS = ("avr-g++", "avr-objcopy")
# The Arduino IDE's, less those with no effect here. The sketch needs no Arduino library.
_COMPILER_FLAGS = (
    *("-mmcu=atmega2560", "-DF_CPU=16000000L", "-std=gnu++11", "-Os", "-flto", "-fno-exceptions"),
    *("-fno-threadsafe-statics", "-ffunction-sections", "-fdata-sections"),
    "-Wl,--gc-sections,--relax",
)
_UPLOADER_FLAGS = ("-p", "atmega2560", "-c", "wiring", "-b", "115200", "-D")
_TOOL_TIME_OUT_S = 60


def flash(port: str | None, say: Callable[[str], None]) -> None:
    """Replace whatever program the board on this port has."""
    *_, avrdude = _tools(*_BUILD_TOOLS, "avrdude")
    if not port or "://" in port:
        # Never a guess, even with one candidate: the program that it replaces cannot be got back.
        raise InputError(f"name the Arduino's serial port with --port ({_candidates()})")
    open_port(port).close()  # refuses a port in use, whose session the upload would reset
    with TemporaryDirectory() as folder:
        say("Building the firmware")
        image = build(Path(folder))
        say(f"Uploading to {port}")
        settings = avrdude.parents[1] / "etc" / "avrdude.conf"  # the IDE's copy must be told
        options = [*_UPLOADER_FLAGS, *(["-C", str(settings)] if settings.is_file() else [])]
        _run(
            [avrdude, *options, "-P", port, "-U", f"flash:w:{image}:i"],
            f"the upload failed; check that {port} is an Arduino Mega 2560, and replug it",
        )
    say(f"Revision {mega.REVISION} of the firmware is on the board, and was read back intact")


def build(folder: Path) -> Path:
    """Compile the shipped sketch to an Intel hex file in this folder."""
    compiler, objcopy = _tools(*_BUILD_TOOLS)
    program, image = folder / "rig.elf", folder / "rig.hex"
    sources = sorted(shipped.SKETCH.glob("*.cpp"))
    _run([compiler, *_COMPILER_FLAGS, *sources, "-o", program], "the build failed")
    _run([objcopy, "-O", "ihex", program, image], "the build failed")
    return image


def _candidates() -> str:
    ids = mega.USB_IDS | mega.CLONE_USB_IDS
    ports = [port.device for port in list_ports.comports() if (port.vid, port.pid) in ids]
    return f"found {', '.join(ports)}" if ports else "found none; check the USB cable"


def _ide_folder() -> Path:
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA", Path.home())) / "Arduino15"
    return Path.home() / ("Library/Arduino15" if sys.platform == "darwin" else ".arduino15")


def _tools(*names: str) -> list[Path]:
    """Each from the PATH, or else the newest that the Arduino IDE has installed."""
    of_ide = sorted(
        _ide_folder().glob("packages/arduino/tools/avr*/*/bin"),
        key=lambda folder: [int(number) for number in re.findall(r"\d+", folder.parent.name)],
        reverse=True,
    )
    search = os.pathsep.join([*os.get_exec_path(), *map(str, of_ide)])
    found = {name: shutil.which(name, path=search) for name in names}
    if missing := [name for name, path in found.items() if not path]:
        apt = "run `sudo apt install gcc-avr avr-libc avrdude` on Debian or Ubuntu, or "
        packages = apt if sys.platform == "linux" else ""
        raise RigError(
            f"cannot find {', '.join(missing)}; {packages}install the "
            "Arduino IDE, add 'Arduino AVR Boards' in its Boards Manager, and try again"
        )
    return [Path(path).absolute() for path in found.values() if path]


def _run(command: Sequence[str | Path], failure: str) -> None:
    try:
        result = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TOOL_TIME_OUT_S,
        )
    except subprocess.TimeoutExpired:
        raise RigError(f"{failure}\n{Path(command[0]).name} did not finish") from None
    if result.returncode:
        raise RigError("\n".join([failure, *result.stderr.strip().splitlines()[-8:]]))
