"""The game's window. Its rules are in `rig.game`."""
