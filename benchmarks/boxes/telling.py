"""From a state's entry to its OSC packet: `python -m benchmarks.boxes.telling`.

The emulator times each from writing the bytes that tell of the state until the packet is at a
listener on loopback. Rig, bpod-core's soft-code handler and a bare echo take turns in one run.
Where the system allows it, each is put before other programs, so a busy machine counts for less.
"""

import argparse
import gc
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil

from benchmarks.figures import Figures
from benchmarks.peers.runs import put_emulator_first
from rig.sim.emulate import client_environment
from rig.sim.serve import Server, TerminalPort
from rig.sim.world import World
from rig.task.box import load_box

BOARD = "r2.0-v23"
STATE_S = 0.015
REST_S = 0.07
PACKET = b"/contrast\0\0\0,f\0\0?\0\0\0"
_PATIENCE_S = 90

BOX = "format: 1\nports: {center: 2}\nprograms: {screen: {osc: PORT}}\n"
PROTOCOL = f"""
format: 1
parameters: {{level: 0.5}}
states:
  wait: {{after: {{{STATE_S} s: show}}}}
  show: {{light: [center], tell: {{screen: {{contrast: level}}}}, after: {{{STATE_S} s: done}}}}
  done: {{record: {{shown: true}}, after: {{{REST_S} s: end}}}}
"""
# The two others have their packet made beforehand, and keep no record of it.
_SENDER = f"""
import os, socket, sys
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.connect(("127.0.0.1", int(sys.argv[1])))
packet = {PACKET!r}
"""
BPOD_CORE = f"""{_SENDER}
from bpod_core.bpod import Bpod
from bpod_core.fsm import StateMachine
machine = StateMachine()
machine.add_state("wait", {STATE_S}, {{"Tup": "show"}})
machine.add_state("show", {STATE_S}, {{"Tup": "done"}}, {{"PWM2": 255, "SoftCode": 1}})
machine.add_state("done", {REST_S}, {{"Tup": ">exit"}})
with Bpod(remote=False) as bpod:
    bpod.set_softcode_handler(lambda code: udp.send(packet))
    while True:
        bpod.run(machine, validate=False)
"""
ECHO = f"""{_SENDER}
port = os.open(sys.argv[2], os.O_RDWR | os.O_NOCTTY)
udp.send(b"ready")
while os.read(port, 4096):
    udp.send(packet)
"""


class TimedPort(TerminalPort):
    """Waits for the packet after the write that is due one, so the emulator's work is not timed."""

    def __init__(self, listener):
        super().__init__()
        self.listener = listener
        self.packet_is_due = False
        self.client = None  # its process id
        self.delays_ms = []

    def send(self, data):
        if not self.packet_is_due:
            return super().send(data)
        self.packet_is_due = False
        began = time.perf_counter()
        taken = super().send(data)
        packet = self.listener.recv(100)
        self.delays_ms.append((time.perf_counter() - began) * 1000)
        if packet != PACKET:
            raise SystemExit(f"the packet was {packet!r}")
        if len(self.delays_ms) == 1:
            _put_first(self.client)
        return taken


def _put_first(process_id):
    """The listener stays ahead of it, or what it does after sending would be timed too."""
    with suppress(AttributeError, OSError):
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(2))
        for thread in psutil.Process(process_id).threads():
            os.sched_setscheduler(thread.id, os.SCHED_FIFO, os.sched_param(1))


def delays_ms(client, count):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        listener = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(10)
        port = stack.enter_context(closing(TimedPort(listener)))
        second = stack.enter_context(closing(TerminalPort()))
        homes = ("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR", "RIG_LAB")
        environment = client_environment(port, second) | dict.fromkeys(homes, str(folder))
        command = _command(client, folder, str(listener.getsockname()[1]), port.name)
        log = stack.enter_context((folder / "log").open("wb"))
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        stack.callback(stack.enter_context(process).kill)
        port.client = process.pid
        gc.disable()
        stack.callback(gc.enable)
        if client == "bare echo":
            _feed_echo(port, count)
        else:
            _serve(port, second, process, count)
        if len(port.delays_ms) < count:
            raise SystemExit(f"{client} failed:\n{(folder / 'log').read_text(errors='replace')}")
        return port.delays_ms


def _command(client, folder, udp_port, serial_port):
    if client != "Rig":
        script = ECHO if client == "bare echo" else BPOD_CORE
        return [sys.executable, "-c", script, udp_port, serial_port]
    (folder / "box.yaml").write_text(BOX.replace("PORT", udp_port), "utf-8")
    (folder / "show.yaml").write_text(PROTOCOL, "utf-8")
    run = ["run", folder / "show.yaml", "--box", folder / "box.yaml", "--port", serial_port]
    run += ["--subject", "test", "--valve-time", "30ms", "--out", folder / "out"]
    return [sys.executable, "-m", "rig", *map(str, run)]


def _feed_echo(port, count):
    port.listener.recv(100)
    for _ in range(count):
        port.receive(0)
        time.sleep(STATE_S)
        port.packet_is_due = True
        port.send(bytes(7))


def _serve(port, second, process, count):
    def on_change(cycle, channel, value):
        port.packet_is_due |= channel == "PWM2" and value > 0

    world = World(BOARD, load_box("default"), None)
    world.on_change = on_change
    give_up_at = time.perf_counter() + _PATIENCE_S + count * 2 * REST_S

    def over():
        ended = process.poll() is not None or time.perf_counter() > give_up_at
        return ended or len(port.delays_ms) >= count

    Server(world, port, second).run(over)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.boxes.telling", description=__doc__)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--messages", type=int, default=100, help="for each client in a round")
    options = parser.parse_args()
    print(f"real-time priority: {'yes' if put_emulator_first() else 'not allowed'}")
    found = {"Rig": [], "bpod-core": [], "bare echo": []}
    for _ in range(options.rounds):
        for client, delays in found.items():
            delays += delays_ms(client, options.messages)
    figures = Figures()
    medians = {client: statistics.median(delays) for client, delays in found.items()}
    figures.show_row("from a state's entry to its packet, ms", found)
    figures.show_row("median", medians.values())
    figures.show_row("90th percentile", [statistics.quantiles(d, n=10)[-1] for d in found.values()])
    figures.show("Rig's share of bpod-core's", medians["Rig"] / medians["bpod-core"], at_most=1)
    figures.show("Rig beyond the echo", medians["Rig"] - medians["bare echo"], "ms", at_most=0.15)
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
