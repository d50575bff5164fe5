"""How the simulated boards differ, beyond their firmware version and their `Hardware`."""

from typing import NamedTuple


class Traits(NamedTuple):
    """Sections are those of docs/wire-protocol.md."""

    sync_line: bool  # §7.6
    module_events: bool  # §7.3 step 3
    body_times_out: bool  # §8
    any_value_opens: bool  # a valve; otherwise only 1 does (§3)
    valve_driver: bool  # §3
    counter_restarts: bool  # at a clock reset; these boards look for wraps in the tick (§7.8)
    always_background: bool  # receives a body in the background even when idle (§8)


_Y, _N = True, False

TRAITS = {
    "r0.5-v22": Traits(_N, _N, _N, _N, _N, _N, _N),
    "r0.5-v23": Traits(_N, _N, _N, _N, _N, _N, _N),
    "r1.0-v22": Traits(_Y, _Y, _Y, _N, _N, _N, _N),
    "r1.0-v23": Traits(_Y, _Y, _Y, _N, _N, _N, _N),
    "r2.0-v22": Traits(_Y, _Y, _Y, _Y, _Y, _N, _N),
    "r2.0-v23": Traits(_Y, _Y, _Y, _Y, _Y, _Y, _N),
    "r2.5-v23": Traits(_Y, _Y, _Y, _Y, _Y, _Y, _Y),
    "r2plus-v23": Traits(_Y, _Y, _Y, _Y, _N, _Y, _Y),
    "mega": Traits(_Y, _Y, _Y, _Y, _Y, _N, _N),  # Rig's firmware, without its sealed line
}
