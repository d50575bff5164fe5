format: 1
extends: vi
about: The baited foraging task as a game for people (López-Yépez et al. 2021); see `rig game`.

# The space bar is the centre port and the arrow keys are the side ports. The gate opens in the
# state `walk`, a tree can be picked when both sides are lit, and an apple falls when a valve opens.

parameters:
  reward: {about: What a mouse gets in place of an apple.}
  hold_min: null
  hold_max: null
  gate_delays:
    default: [0 s, 2 s, 4 s]
    min: 0 s
    max: 30 s
    about: Shortest waits at the gate; each block draws one.
  gate_spread: {default: 1 s, min: 0 s, max: 30 s, about: How much longer a wait can be.}
  walk_time:
    default: 2 s
    min: 0 s
    max: 30 s
    about: From the gate to where the player stops and can choose.
  outcome_time:
    default: 2.3 s
    min: 0.1 s
    max: 30 s
    about: From a choice to the next trial. The apple takes 0.7 s to fall.
  block_length: [20, 30]
  pairs: [[0.1, 0.4], [0.4, 0.1]]

trial:
  gate: previous(gate, 0 s) if block == previous(block, 0) else choice(gate_delays)
  hold: uniform(gate, gate + gate_spread)

states:
  hold_still:
    after: {hold: walk}
  walk:                          # no arrow counts until the player has stopped
    after: {walk_time: choose}
  chose_left: {then: outcome}
  chose_right: {then: outcome}
  leave_left: null
  leave_right: null
  outcome:
    after: {outcome_time: end}

measure:
  # From the stop, since a person can choose without letting go of the space bar.
  reaction: last(left.in, right.in, during=choose) - last(choose.entered)
