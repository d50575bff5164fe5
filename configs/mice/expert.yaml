format: 1
species: expert
about: A test animal. It reads each trial, and takes the way to a reward on any sensor.

accuracy: 90 %                   # of trials; in the rest it answers wrongly, if it can
early_exits: 5 %                 # of trials, in which it first lets go during a hold
reaction_time: 0.3 s             # the mean before each move; it hurries if a state leaves less
drink_time: 1 s
