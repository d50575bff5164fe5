"""Byte-level twins of the Bpod modules (docs/module-protocol.md).

They share no logic with the drivers in `rig.devices`, because each checks the other. `twin.py`
says how a twin is run, and `catalogue.py` makes one from a profile's name.
"""
