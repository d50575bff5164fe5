"""A box with one of everything, for the tests of simulated devices."""

BOX = """
format: 1
board: r2plus-v23
ports: {tray: 1, hole: wall 2}
pumps: {tray: {step: BNC1, per_step: 15 nL, rate: 1 kHz}}
feeders: {food: {output: BNC2, pellet: 20 mg}}
outputs: {puff: {valve: 3, longest: 1 s}}
speaker: {hifi: {module: 1, serial_number: "1"}}
wheel: {encoder: {module: 2, serial_number: "2"}}
devices:
  wall: {port_array: {module: 3, serial_number: "3"}}
  pins: {flex: {inputs: {force: 1}}}
programs: {screen: {osc: 7110}}
"""
