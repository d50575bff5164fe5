format: 1
ports: {spout: 1, tray: 3, hole_a: wall 1, hole_b: wall 2}
inputs: {lick: BNC1, lever: BNC2}
pumps: {tray: {step: BNC1, per_step: 15 nL, rate: 1 kHz}}
feeders: {magazine: {output: BNC2, pellet: 20 mg}}
modules: {screen: 1}
wheel: {encoder: {module: 2, serial_number: "102"}}
devices:
  wall: {port_array: {module: 3, serial_number: "103"}}
  adc: {analog_input: {module: 4, serial_number: "104", rate: 200 Hz, inputs: {force: 1}}}
