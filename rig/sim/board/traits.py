"""The quirks of each simulated board, which no host needs to know of.

What a host does need is in the board's profile (rig/boards/profiles.py).
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class Traits:
    """How one board's firmware behaves. Sections are those of docs/wire-protocol.md."""

    body_times_out: bool = False  # §8
    any_value_opens: bool = False  # a valve; otherwise only 1 does (§3)
    valve_driver: bool = False  # §3
    counter_restarts: bool = False  # at a clock reset; such boards find wraps in the tick (§7.8)
    always_background: bool = False  # receives a body in the background even when idle (§8)
    # When the computer stops taking packets. The defaults are an Arduino Due's.
    unread_writes: int = 2  # that the board can hold
    write_wait_s: float | None = None  # for room, once, before it drops bytes; None is for ever


_R05 = Traits()
_R1 = replace(_R05, body_times_out=True)
_R2 = replace(_R1, any_value_opens=True, valve_driver=True)
_R2 = replace(_R2, unread_writes=8, write_wait_s=0.07)  # a Teensy 3.6
_R25 = replace(_R2, counter_restarts=True, always_background=True)
_R25 = replace(_R25, unread_writes=4, write_wait_s=0.12)  # a Teensy 4.1

TRAITS = {
    "r0.5-v22": _R05,
    "r0.5-v23": _R05,
    "r1.0-v22": _R1,
    "r1.0-v23": _R1,
    "r2.0-v22": _R2,
    "r2.0-v23": replace(_R2, counter_restarts=True),
    "r2.5-v23": _R25,
    "r2plus-v23": replace(_R25, valve_driver=False),
    "mega": replace(_R2, write_wait_s=0),  # its USB bridge cannot hold the chip back
}
