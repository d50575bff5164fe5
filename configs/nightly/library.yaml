format: 1
about: The expert earns in every task of the library, and the explorer finds every path.

protocols: library
sessions: 1
stop: {trials: 400, duration: 24 h, water: 100 mL}
expect:
  water: true
  endings: true
  edges: true

cohorts:
  expert:
    mice: 1
    mouse: expert
    expect: {earns: true}
  explorer:
    mice: 1
    mouse: explorer
    expect: {reached: true}
