format: 1
about: Five holes, a tray that a stepper pump fills, and a house light.

board: r1.0-v23                  # it has eight ports
ports: {hole1: 1, hole2: 2, hole3: 3, hole4: 4, hole5: 5, tray: 6}
outputs: {house: PWM7}
pumps: {tray: {step: BNC1, per_step: 15 nL, rate: 1 kHz}}
