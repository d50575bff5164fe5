"""Sounds and waveforms, and the devices that play them.

`description.py` says what a sound is, `levels.py` how loud, and `synthesis.py` makes its samples.
`player.py` has what all players share. Each player has a file of settings and limits, which
loads no numpy, and one in `drivers/`.
"""
