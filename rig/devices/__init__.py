"""The host's side of everything in a box but its board: one file for each kind of device.

A kind is two classes. Its `DeviceKind` (`kind.py`) holds the box file's settings and says what
the compiler needs to know. Its `DeviceDriver` (`driver.py`) lives through a session. `needs.py` has
the values that a trial hands to both, `wires.py` the ways to reach a device, `streams.py` the
files of what it samples, and `registry.py` finds a kind by its name.
"""
