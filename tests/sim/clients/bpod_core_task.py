"""A lab's bpod-core script: `bpod_core_task.py TRIALS [PORT]`. It knows nothing of Rig."""

import json
import sys

from bpod_core.bpod import Bpod
from bpod_core.fsm import StateMachine

machine = StateMachine()
sides = {"Port1_High": "left", "Port3_High": "right"}
machine.add_state("wait", 0, {"Port2_High": "choose"}, {"PWM2": 255})
machine.add_state("choose", 0, sides, {"PWM1": 255, "PWM3": 255})
machine.add_state("left", 0.02, {"Tup": ">exit"}, {"Valve1": 1})
machine.add_state("right", 0.02, {"Tup": ">exit"}, {"Valve3": 1})

events = []
with Bpod(*sys.argv[2:], remote=False) as bpod:
    for _ in range(int(sys.argv[1])):
        bpod.run(machine)
        bpod.wait()
        events.append(bpod.get_data()["Event"].drop_nulls().to_list())
print(json.dumps(events))
