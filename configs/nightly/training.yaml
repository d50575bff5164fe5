format: 1
about: How long the curriculum takes 100 naive mice, and that it passes none that cannot learn.

sessions: 0
expect: {graduation: {never: true}, endings: true, edges: true}

cohorts:
  naive:
    mice: 100
    expect: {graduation: {days: [2, 7]}, water: true}
  dead_lights:
    mice: 10
    dead_lights: [left, center, right]
  dry_valves:
    mice: 10
    valve_flow: {left: 0, center: 0, right: 0}
