"""A box's devices in a simulated world.

`choosing.py` finds each device's twin, `bay.py` gives it cables that can fail, and `rack.py` wires
them all to the board and the animal. `served.py` puts each on a port, for `rig emulate`.
"""
