"""The VI task in bpod-core, at its quickest.

The four machines are built and checked once. A soft code tells of the choice, sooner than
`peek_data` would, and its handler queues the next trial. The main thread saves each finished one.
"""

import threading
from pathlib import Path

import vi
from bpod_core.bpod import Bpod
from bpod_core.fsm import StateMachine


def build(baits):
    machine = StateMachine()
    centre, sides = {"PWM2": 255}, {f"PWM{side}": 255 for side in vi.SIDES}
    for port in (*vi.SIDES, vi.CENTRE):
        machine.set_condition(port - 1, f"Port{port}", port == vi.CENTRE)
    machine.add_state("wait", 0, {"Condition1": "hold"}, centre)
    machine.add_state("hold", 0, {"Port2_Low": "wait", "Tup": "choose"}, centre)
    machine.add_state("choose", 0, {f"Port{side}_High": f"chose{side}" for side in vi.SIDES}, sides)
    for side, baited in zip(vi.SIDES, baits, strict=True):
        outputs = {"SoftCode": side} | ({f"Valve{side}": 1} if baited else {})
        machine.add_state(f"chose{side}", vi.VALVE_S * baited, {"Tup": f"leave{side}"}, outputs)
        exits = dict.fromkeys([f"Condition{side - 1}", "Condition1", "Tup"], ">exit")
        machine.add_state(f"leave{side}", vi.LEAVE_S, exits)
    bpod.validate_state_machine(machine)
    return machine


def machine_after(choice):
    baits, hold_s = schedule.after(choice)
    machine = machines[baits]
    machine.states["hold"].timer = hold_s
    return machine


def encode_after(choice):
    """What `Bpod.run` does before it writes."""
    machine = machine_after(choice)
    return bpod._compiler.compile(state_machine=machine, known_hash=machine.hash, validate=False)


def queue_after(choice):
    if next(to_send, None) is not None:
        bpod.run(machine_after(choice), validate=False)  # which returns as that trial starts
        started.release()


options = vi.options()
with Bpod(remote=False) as bpod:
    schedule, machines = vi.Schedule(options.hold), {b: build(b) for b in vi.BAITS}
    to_send, started = iter(range(options.trials)), threading.Semaphore(0)
    if options.only_encode:
        vi.time_encoding(encode_after, options.trials)
    else:
        bpod.set_softcode_handler(queue_after)
        queue_after(None)
        with Path(options.folder, "session.csv").open("wb", buffering=0) as file:
            for trial in range(options.trials):
                started.acquire()
                bpod.get_data(concat=False).write_csv(file, include_header=not trial)
