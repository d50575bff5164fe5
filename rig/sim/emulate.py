"""`rig emulate`: a served world with its truth file, and a client to run against it."""

import csv
import math
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from rig.boards.profiles import Hardware
from rig.errors import InputError, RigError
from rig.sim.board.timing import Timing
from rig.sim.peripherals.served import served_devices
from rig.sim.serve import ServedPort, Server, SocketPort, TerminalPort
from rig.sim.world import Animal, Behaviour, Surroundings, World
from rig.system.children import dies_with_this_process
from rig.system.stopping import CTRL_C, on_stop_signals
from rig.task.box import Box

_STARTUP = Path(__file__).with_name("startup")
_OWN_CTRL_C_S = 2.0
_TIDY_UP_S = 5.0
_LAST_BYTES_S = 0.05

Say = Callable[[str], object]


def emulate(
    board: str,
    box: Box,
    animal: Animal,
    on_ready: Callable[[str], object],
    say: Say,
    *,
    timing: Timing | None = None,
    cables: Mapping[str, str] | None = None,
    link: Path | None = None,
    on_socket: bool = False,
    truth: Path | None = None,
    seconds: float | None = None,
    command: Sequence[str] = (),
) -> None:
    """Serve until the time is up, the command ends or a signal comes.

    `on_ready` is given the port. `cables` join outputs of the board to its inputs. Raises
    `RigError` if the command fails.
    """
    if link and on_socket:
        raise InputError("give --link or --socket, not both")
    world = World(board, box, _saying_when_it_quits(animal, say), timing=timing)
    world.cables.update(cables or {})
    world.is_served = True
    world.next_animal = _saying_when_it_quits(animal, say)
    with ExitStack() as stack:
        signals = stack.enter_context(_caught_signals())

        def new_port(link: Path | None) -> ServedPort:
            if on_socket or (sys.platform == "win32" and not link):
                port = SocketPort(lambda: say("Refused a second client: the board is in use"))
                return stack.enter_context(closing(port))
            return stack.enter_context(closing(TerminalPort(link)))

        port = new_port(link)
        second_port = new_port(None) if command and has_second_port(world.hardware) else None
        write = stack.enter_context(_truth_file(truth, world)) if truth else None
        world.on_change = _watcher(box, write, say)
        devices = stack.enter_context(served_devices(world, box, port.name, lambda: new_port(None)))
        stack.callback(lambda: [say(line) for line in world.hazards_in_words()])
        server = Server(world, port, second_port, list(devices.values()))
        on_ready(port.name)
        for name, device in devices.items():
            say(f"The {box.devices[name].title} '{name}' is on {device.port.name}")
        limit_s = math.inf if seconds is None else seconds
        if command:
            client = stack.enter_context(_client(command, client_environment(port, second_port)))
            _attend(server, client, signals, limit_s, say)
        else:
            server.run(lambda: bool(signals), limit_s)


def has_second_port(hardware: Hardware) -> bool:
    return "Z" in hardware.inputs


def client_environment(port: ServedPort, second_port: ServedPort | None) -> dict[str, str]:
    """In it, a Python program reaches these ports and no others: see startup/sitecustomize.py."""
    paths = filter(None, [str(_STARTUP), os.environ.get("PYTHONPATH")])
    return {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(paths),
        "RIG_PORT": port.name,
        "RIG_SECOND_PORT": second_port.name if second_port else "",
        # bpod-core puts these before what a script asks for.
        "BPOD_OVERRIDE_PORT": port.name,
        "BPOD_OVERRIDE_SERIAL_NUMBER": "simulated",
    }


def _attend(
    server: Server, client: subprocess.Popen[bytes], signals: list[str], seconds: float, say: Say
) -> None:
    def over() -> bool:
        return bool(signals) or client.poll() is not None

    def serve_on(seconds: float) -> bool:
        """Returns whether the client is still there. Another signal cuts the wait short."""
        signals.clear()
        server.run(over, seconds)
        return client.poll() is None

    server.run(over, seconds)
    stopped = bool(signals) or client.poll() is None
    # A terminal gives Ctrl-C to the client too, and a second one would break into its tidying up.
    if serve_on(_OWN_CTRL_C_S if CTRL_C in signals else 0):
        client.send_signal(signal.SIGTERM if sys.platform == "win32" else signal.SIGINT)
        if serve_on(_TIDY_UP_S):
            say("The command did not stop when asked to, so it is killed")
    server.run(lambda: False, _LAST_BYTES_S)
    if not server.heard_client:
        say("The command never spoke to the simulated board")
    if client.returncode and not stopped:
        status = client.returncode
        how = f"ended with status {status}" if status > 0 else f"was killed by signal {-status}"
        raise RigError(f"The command {how}")


@contextmanager
def _client(
    command: Sequence[str], environment: dict[str, str]
) -> Iterator[subprocess.Popen[bytes]]:
    _refuse_isolated_python(command)
    try:
        client = subprocess.Popen(command, env=environment)
    except OSError as error:
        hint = f"; try `-- python {command[0]}`" if command[0].lower().endswith(".py") else ""
        raise InputError(f"cannot run '{command[0]}': {error.strerror}{hint}") from None
    with client, dies_with_this_process(client):
        try:
            yield client
        finally:
            client.kill()


def _refuse_isolated_python(command: Sequence[str]) -> None:
    """With -E, -I or -S, Python skips the start-up file that keeps it away from real ports."""
    in_options = takes_value = False
    for word in command:
        if not in_options:
            in_options = bool(re.fullmatch(r"(?i)py(thon)?[\d.]*w?(\.exe)?", Path(word).name))
        elif takes_value:
            takes_value = False
        elif re.match(r"-[^-cmWX]*[EIS]", word):
            raise InputError(f"with {word}, Python could reach a real board; leave that option out")
        elif re.match(r"[^-]|-[^-WX]*[cm]", word):
            return
        else:
            takes_value = bool(re.fullmatch(r"-[^-WX]*[WX]", word))


@contextmanager
def _caught_signals() -> Iterator[list[str]]:
    caught: list[str] = []
    with on_stop_signals(caught.append):
        yield caught


@contextmanager
def _truth_file(path: Path, world: World) -> Iterator[Callable[[Sequence[object]], object]]:
    try:
        # By the line, so that it can be followed and outlasts a kill.
        file = path.open("x", encoding="utf-8", newline="", buffering=1)
    except FileExistsError:
        raise InputError(f"{path} already exists, and Rig does not overwrite it") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    try:
        with file:
            write = csv.writer(file, lineterminator="\n").writerow
            write(("cycle", "channel", "value"))
            yield write
    finally:
        if not world.cycle and sys.exc_info()[1]:  # it would block the corrected command
            path.unlink()


def _watcher(
    box: Box, write: Callable[[Sequence[object]], object] | None, say: Say
) -> Callable[[int, str, int], None]:
    """Keeps the truth, and tells of ports that the client uses and the animal cannot see."""
    known = set(box.outputs.values())

    def on_change(cycle: int, channel: str, value: int) -> None:
        if write:
            write((cycle, channel, value))
        if channel.rpartition("/")[2].startswith(("PWM", "Valve")) and channel not in known:
            known.add(channel)
            say(f"The animal cannot sense {channel}: the box '{box.name}' lacks it (see --box)")

    return on_change


def _saying_when_it_quits(animal: Animal, say: Say) -> Animal:
    """Few scripts have an idle limit, so one would otherwise just seem to hang."""

    def behave(senses: Surroundings) -> Behaviour:
        yield from animal(senses)
        if senses.ports or senses.sensors:
            say("The animal has had enough and pokes no more (`--mouse tireless` never quits)")
        else:
            say("The animal finds nothing to poke or lick (`--mouse expert` works any sensor)")

    return behave
