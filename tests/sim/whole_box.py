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

SENSING_BOX = """
format: 1
ports: {spout: 1}
speaker: {hifi: {module: 1, serial_number: "1", rate: 48 kHz}}
wheel: {encoder: {module: 2, serial_number: "2", reversed: true, lines: 500}}
devices:
  adc: {analog_input: {module: 3, serial_number: "3", inputs: {force: 3}}}
programs: {screen: {serial_number: "4", wake_up: 0 s}}
"""

# A box and a task that a virtual mouse can do: it has only to follow a light.
POKING_BOX = """
format: 1
board: r2plus-v23
ports: {hole: wall 2}
speaker: {hifi: {module: 1, serial_number: "1", rate: 48 kHz}}
wheel: {encoder: {module: 2, serial_number: "2"}}
devices:
  wall: {port_array: {module: 3, serial_number: "3"}}
  pins: {flex: {inputs: {force: 1}}}
"""
POKING_TASK = """
format: 1
sounds:
  go: {clicks: {left: 30 Hz, right: 10 Hz}, duration: 0.2 s, level: 20 %}
watch: [force.above(4 V)]
states:
  wait: {light: [hole], play: go, zero: wheel, on: {hole.in: drink}}
  drink: {water: {port: hole, volume: 2 uL}, then: rest}
  rest: {after: {0.3 s: end}}
"""
