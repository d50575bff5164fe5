format: 1
about: Naive mice through training and ten VI sessions each, in sound and in faulty boxes.

seed: 1                            # or `fresh`, for other mice in each run
training_days: 10                  # a mouse that is not in the last stage by then is given up
sessions: 10                       # in the last stage

expect:
  graduation: {days: [2, 7]}
  baiting: true
  blocks:
    length: [50, 150]
    pairs: [[0.1, 0.4], [0.4, 0.1], [0.25, 0.25]]
  water: {within: 2 %}
  endings: true
  edges: true
  lag_weights: true

# A cohort can also set any of the above for itself, but for the seed.
cohorts:
  standard:
    mice: 7
  slow_link:
    about: An older board on a slow, busy computer, with beams that flicker.
    mice: 2
    board: r1.0-v22
    timing: {load: 1 ms, load_per_kb: 20 ms, usb_delay: 16 ms, drift: -0.005 %}
    faults: {delay: 4 ms, split: true, stall_every: 2 min, bounce: 5 %}
  outages:
    about: The cable comes out and the board restarts.
    mice: 2
    timing: {load: 0.2 ms, usb_delay: 1 ms, drift: 0.002 %}
    faults: {delay: 2 ms, unplug_every: 10 min, reset_every: 20 min}
  dead_lights:
    about: A control. With no light to follow, a mouse must not be moved on.
    mice: 1
    training_days: 7
    dead_lights: [left, center, right]
    expect: {graduation: {never: true}, baiting: false, blocks: false, lag_weights: false}
  dry_valves:
    about: A control. With no water, a mouse learns nothing and must not be moved on.
    mice: 1
    training_days: 7
    valve_flow: {left: 0, center: 0, right: 0}
    expect:
      {graduation: {never: true}, baiting: false, blocks: false, lag_weights: false, water: false}
