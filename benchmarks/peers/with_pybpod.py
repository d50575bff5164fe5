"""The VI task in pybpod-api, at its quickest.

The four machines are built once. A soft code tells of the choice, and its handler sends the next
trial while this one runs, so only `R` is left for the gap. pybpod-api cannot follow a trial that
starts by itself, so it cannot queue.
"""

import vi
from pybpodapi import settings
from pybpodapi.protocol import Bpod, StateMachine


def build(baits):
    machine = StateMachine(bpod)
    centre, sides = [("LED", vi.CENTRE)], [("LED", side) for side in vi.SIDES]
    for port in (*vi.SIDES, vi.CENTRE):
        machine.set_condition(port, f"Port{port}", int(port == vi.CENTRE))
    # pybpod-api's own record of states follows only the edges, so they stand beside the conditions.
    machine.add_state("wait", 0, {"Condition2": "hold", "Port2In": "hold"}, centre)
    machine.add_state("hold", 0, {"Port2Out": "wait", "Tup": "choose"}, centre)
    machine.add_state("choose", 0, {f"Port{side}In": f"chose{side}" for side in vi.SIDES}, sides)
    for side, baited in zip(vi.SIDES, baits, strict=True):
        outputs = [("SoftCode", side), *[("Valve", side)] * baited]
        machine.add_state(f"chose{side}", vi.VALVE_S * baited, {"Tup": f"leave{side}"}, outputs)
        exits = dict.fromkeys([f"Condition{side}", "Condition2", "Tup"], "exit")
        machine.add_state(f"leave{side}", vi.LEAVE_S, exits, [])
    return machine


def machine_after(choice):
    baits, hold_s = schedule.after(choice)
    machine = machines[baits]
    machine.state_timers[1] = hold_s
    return machine


def encode_after(choice):
    machine = machine_after(choice)
    machine.update_state_numbers()
    body = machine.build_message() + machine.build_message_global_timer()
    body += machine.build_message_32_bits()
    return machine.build_header(None, len(body)) + body


def send_after(choice):
    if len(sent) < options.trials:
        sent.append(machine_after(choice))
        bpod.send_state_machine(sent[-1])


options = vi.options()
settings.PYBPOD_API_STREAM2STDOUT = False
bpod = Bpod(workspace_path=options.folder, session_name="session")  # which it saves as it goes
schedule, machines, sent = vi.Schedule(options.hold), {b: build(b) for b in vi.BAITS}, []
if options.only_encode:
    vi.time_encoding(encode_after, options.trials)
else:
    bpod.softcode_handler_function = send_after
    send_after(None)
    for machine in sent:
        machine.current_state = 0
        bpod.run_state_machine(machine)
bpod.close()
