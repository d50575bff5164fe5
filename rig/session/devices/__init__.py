"""A box's devices in a session. `session.py` fits them into its phases; `group.py` has them all.

Each is an `attached.py`, which joins a driver to its link and takes it through its life.
`stages.py` runs a driver's generators, and `clock.py` puts the host's time on the session's line.
"""
