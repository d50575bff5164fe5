"""Runs first in each Python program under `rig emulate`, which puts this folder on PYTHONPATH.

It leaves pyserial with the emulator's ports and no others, and points pybpod-api at the first.
The program may use another Python, as old as 3.6 and without Rig: keep to what that has.
"""

import importlib.machinery
import importlib.util
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PORTS = [os.environ[name] for name in ("RIG_PORT", "RIG_SECOND_PORT") if os.environ.get(name)]
_TEENSY = 0x16C0
_PRODUCT_BY_PORTS = {1: 0x0483, 2: 0x048B}


def _is_emulated(port: "Any") -> bool:
    return os.path.realpath(str(port)) in map(os.path.realpath, _PORTS)


def _refuse_other_ports(serialutil: "Any") -> None:
    """Every kind of pyserial port is named through this one property."""
    plain = serialutil.SerialBase.port

    def set_port(self: "Any", port: "Any") -> None:
        if port and not _is_emulated(port) and not str(port).startswith("loop://"):
            raise serialutil.SerialException(
                f"{port} may be real hardware, which a program under `rig emulate` cannot open; "
                f"the simulated Bpod is on {_PORTS[0]}"
            )
        plain.fset(self, port)

    serialutil.SerialBase.port = property(plain.fget, set_port)


def _open_sockets_as_ports(serial: "Any") -> None:
    if not _PORTS[0].startswith("socket://"):
        return
    import socket

    from serial.urlhandler import protocol_socket

    class Serial(protocol_socket.Serial):
        def open(self: "Any") -> None:
            super().open()
            # Otherwise a write waits for the one before to be acknowledged, for 40 ms or more.
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        @property
        def in_waiting(self: "Any") -> int:
            """pyserial's says only 0 or 1, and pybpod-api needs the count."""
            return super().in_waiting and len(self._socket.recv(4096, socket.MSG_PEEK))

    serial.Serial = Serial


def _list_emulated_ports(list_ports: "Any") -> None:
    from serial.tools.list_ports_common import ListPortInfo

    def described(interface: int, port: str) -> ListPortInfo:
        info = ListPortInfo(port)
        info.vid, info.pid = _TEENSY, _PRODUCT_BY_PORTS[len(_PORTS)]
        info.serial_number, info.location = "simulated", f"0-0:1.{interface}"
        info.product = "Simulated Bpod"
        info.apply_usb_info()
        return info

    list_ports.comports = lambda include_links=False: [described(*p) for p in enumerate(_PORTS)]


def _point_pybpod_here(bpod_base: "Any") -> None:
    """Whether the port comes from an argument or a settings file, it is kept in this attribute."""

    def set_port(_: object, port: object) -> None:
        if port and not _is_emulated(port):  # pybpod-api has taken over sys.stderr by now
            print(f"The simulated board stands in for {port}", file=sys.__stderr__, flush=True)

    bpod_base.BpodBase.serial_port = property(lambda _: _PORTS[0], set_port)
    # Its own rate is not a standard one, which a pseudo-terminal on macOS needs.
    bpod_base.BpodBase.baudrate = property(lambda _: 115200, lambda *_: None)


def _check_board_for_bpod_core(_: object) -> None:
    if len(_PORTS) < 2:  # its own message would be that the port has no idle Bpod
        print("bpod-core needs `rig emulate --board r2.0-v23`, or r2.5-v23", file=sys.stderr)


_CHANGES = {
    "serial.serialutil": _refuse_other_ports,
    "serial": _open_sockets_as_ports,
    "serial.tools.list_ports": _list_emulated_ports,
    "pybpodapi.bpod.bpod_base": _point_pybpod_here,
    "bpod_core.bpod": _check_board_for_bpod_core,
}


class _ChangeOnImport:
    """Waits for the program's own imports, since it may bring its own copies of the libraries."""

    _finding = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> "Any":
        if name not in _CHANGES or self._finding:
            return None
        self._finding = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._finding = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_change(module: "Any") -> None:
                execute(module)
                if module.__name__ == name:  # one loader serves a whole zip file
                    _CHANGES[name](module)

            spec.loader.exec_module = execute_and_change
        return spec


def _run_the_hidden_sitecustomize() -> None:
    here = os.path.realpath(__file__).rpartition(os.sep)[0]
    others = [folder for folder in sys.path if os.path.realpath(folder) != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    if _PORTS:
        for _name in filter(sys.modules.get, _CHANGES):
            _CHANGES[_name](sys.modules[_name])
        sys.meta_path.insert(0, _ChangeOnImport())
    _run_the_hidden_sitecustomize()
