format: 1
about: A head-fixed animal with a spout, and an olfactometer on a valve driver module.

ports: {spout: 1}
devices:
  olfactometer: {valve_driver: {module: 1, serial_number: "20003"}}
outputs:
  carrier: {valve: olfactometer 1, longest: 5 s}     # opens with every odour
  odour_a: {valve: olfactometer 2, longest: 5 s}
  odour_b: {valve: olfactometer 3, longest: 5 s}
  marker_1: BNC1
  marker_2: BNC2
