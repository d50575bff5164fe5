"""Times Rig's steps from a trial's outcome to the next one's bytes, as the peers' scripts do."""

import sys

import vi

from rig.boards.profiles import BOARDS
from rig.task.check import load_task
from rig.task.compiling.compiler import Compiler
from rig.task.trial_sequence import TrialSequence
from rig.task.valves import Valves


def encode_after(choice):
    global frame
    side = "left" if choice == vi.SIDES[0] else "right"
    frame.values |= {"choice": side, "rewarded": frame.values[f"baited_{side}"]}
    schedule.settle(frame)
    frame = schedule.draw(frame.number + 1)
    program = compiler.compile(frame)[1]
    return program.layout.command(program.times, run_asap=True)


board, trials = sys.argv[1], int(sys.argv[2])
task = load_task("vi", None, {})
compiler = Compiler(task, BOARDS[board], Valves(fixed_time_s=vi.VALVE_S))
schedule = TrialSequence(task, 1)
frame = schedule.draw(1)
vi.time_encoding(encode_after, trials)
