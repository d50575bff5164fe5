format: 1
species: explorer
about: A test animal. It tries every state and transition, and reports those it never reached.

reaction_time: 0.3 s             # the mean before each move; it hurries if a state leaves less
drink_time: 1 s
