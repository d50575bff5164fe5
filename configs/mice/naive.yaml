format: 1
extends: dt
about: A mouse that has yet to learn to follow a light and to hold still.

# Set so that the shipped curriculum takes it 2 to 7 days, as it took the paper's mice.
learning:
  follow: 0.88 %                 # of the skill, from a session's first reward at a lit port
  hold: 1.2 %                    # likewise, from a reward after a completed hold
  fatigue: 2 %                   # each further reward that day teaches this much less
  siblings: 1.8                  # a mouse's own rates are up to this many times higher or lower
