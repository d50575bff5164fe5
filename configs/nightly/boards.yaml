format: 1
about: Trained mice forage on every board, and over a cable that damages bytes.

mouse: dt
start: vi
sessions: 3
timing: {load: 0.2 ms, load_per_kb: 2 ms, usb_delay: 1 ms, drift: 0.002 %}
faults: {delay: 5 ms, split: true, bounce: 10 %, unplug_every: 10 min, reset_every: 20 min}
expect:
  baiting: true
  blocks:
    length: [50, 150]
    pairs: [[0.1, 0.4], [0.4, 0.1], [0.25, 0.25]]
  water: true
  endings: true
  edges: true

cohorts:
  # These two cannot queue a trial, and do not listen while they are sent the next.
  r0.5-v22: {mice: 2, board: r0.5-v22, expect: {edges: {wrong: 6 %}}}
  r0.5-v23: {mice: 2, board: r0.5-v23, expect: {edges: {wrong: 6 %}}}
  r1.0-v22: {mice: 2, board: r1.0-v22}
  r1.0-v23: {mice: 2, board: r1.0-v23}
  r2.0-v22: {mice: 2, board: r2.0-v22}
  r2.0-v23: {mice: 2, board: r2.0-v23}
  r2.5-v23: {mice: 2, board: r2.5-v23}
  r2plus-v23: {mice: 2, board: r2plus-v23}
  mega: {mice: 2, board: mega}
  noisy_mega:
    about: A Mega's bytes are checked, so none of the damage reaches the data.
    mice: 2
    board: mega
    faults: {corrupt: 0.3 %}
  damaged_bytes:
    about: A Bpod has no checksum, so a little of the damage reaches the data.
    mice: 2
    faults: {corrupt: 0.01 %}
    expect: {edges: {within: 0.3 s, wrong: 0.1 %}}
