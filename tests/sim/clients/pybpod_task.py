"""A lab's PyBpod script: `pybpod_task.py TRIALS BRIGHTNESS [PORT]`. It knows nothing of Rig."""

import json
import sys

from pybpodapi.protocol import Bpod, StateMachine

trials, brightness = map(int, sys.argv[1:3])
bpod = Bpod(serial_port=sys.argv[3]) if sys.argv[3:] else Bpod()
events = []
try:
    for _ in range(trials):
        machine = StateMachine(bpod)
        sides = {"Port1In": "left", "Port3In": "right"}
        machine.add_state("wait", 0, {"Port2In": "choose"}, [("PWM2", brightness)])
        machine.add_state("choose", 0, sides, [("PWM1", brightness), ("PWM3", brightness)])
        machine.add_state("left", 0.02, {"Tup": "exit"}, [("Valve", 1)])
        machine.add_state("right", 0.02, {"Tup": "exit"}, [("Valve", 3)])
        bpod.send_state_machine(machine)
        bpod.run_state_machine(machine)
        events.append([each.event_name for each in bpod.session.current_trial.events_occurrences])
finally:
    bpod.close()
    print(json.dumps(events), file=sys.__stdout__)
