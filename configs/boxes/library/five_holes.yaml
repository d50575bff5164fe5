format: 1
about: Five holes, each with a beam, a light and a valve, and a house light.

board: r1.0-v23                  # it has eight ports
ports: {hole1: 1, hole2: 2, hole3: 3, hole4: 4, hole5: 5}
outputs: {house: PWM7}
