"""The test animals, which read each trial's state machine: the expert and the explorer.

`chart` is what they know of a trial, taken from Rig's session (`session_chart`) or from the board
alone (`board_chart`). `maze` finds routes through it, `limbs` works the box's sensors, and `player`
follows a route. `expert` and `explorer` only choose where to go.
"""
