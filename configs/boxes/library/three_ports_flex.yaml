format: 1
about: Three nose ports on a state machine 2+, whose first Flex channel records a voltage.

board: r2plus-v23
ports: {left: 1, center: 2, right: 3}
devices:
  flex: {flex: {inputs: {signal: 1}}}
