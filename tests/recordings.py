"""The recordings of the vendor's firmware (docs/wire-protocol.md §12)."""

import json
import lzma
from pathlib import Path

from rig.boards.machine import Condition, Counter, Machine, Message, State, Timer

RECORDINGS = [
    json.loads(line)
    for path in sorted(
        (Path(__file__).parent / "boards" / "bpod" / "recordings").glob("*.jsonl.xz")
    )
    for line in lzma.decompress(path.read_bytes()).splitlines()
]


def machine_of(readable):
    return Machine(
        states=[State(**state) for state in readable["states"]],
        timers=[Timer(**timer) for timer in readable.get("timers", [])],
        counters=[Counter(**counter) for counter in readable.get("counters", [])],
        conditions=[Condition(**condition) for condition in readable.get("conditions", [])],
        messages=[
            Message(message["module"], message["index"], bytes.fromhex(message["hex"]))
            for message in readable.get("messages", [])
        ],
        back_signal=readable["back_signal"],
    )
