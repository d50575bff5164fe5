format: 1
species: mouse
about: A trained mouse that chooses by the double-trace model (López-Yépez et al. 2021).

model: dt
parameters: {alpha: 0.75, beta: 1.6, phi: -2.22, theta: 3.31, tau_f: 0.71, tau_s: 0.24}

# Times are means; each is drawn anew, with a long tail.
reaction_time: 0.2 s             # from leaving one port to a chosen one
travel_time: 0.3 s               # to any other port
check_time: 0.25 s               # nose in a port, feeling for water
drink_time: 1 s
rest_time: 0.62 s                # between trials at first; it triples as the mouse drinks
explore_time: 3 s                # in the dark, before it may try a port
early_exits: 8 %                 # of holds
stray_pokes: 4 %                 # at a dark port, when one is lit

thirst: 494 uL                   # it quits after this much, on average over sessions
thirst_spread: 0.55              # standard deviation over mean
patience: 150                    # it also quits after this many pokes in a row with no water
