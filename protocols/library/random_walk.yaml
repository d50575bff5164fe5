# After Foraging_randomwalk_bpod, by Han Hou (github.com/hanhou/Foraging-Pybpod).
format: 1
about: Lick left or right, where each side's chance of water takes its own random walk.
defaults: {box: two_spouts_stage, mouse: expert}
groups: {spouts: [left, right]}

parameters:
  valve_time: {default: 40 ms, min: 10 ms, max: 200 ms}
  lowest: {default: 0, min: 0, max: 1, about: The least chance that a side can have.}
  highest: {default: 1, min: 0, max: 1, about: And the greatest.}
  step: {default: 0.15, min: 0, max: 1, about: The SD of each trial's change.}
  hold: {default: false, about: Set this during a session to keep the present chances.}

trial:
  p_left:
    running: {start: "uniform(lowest, highest)", next: "p_left + normal(0, step)",
              when: not hold, min: lowest, max: highest}
  p_right:
    running: {start: "uniform(lowest, highest)", next: "p_right + normal(0, step)",
              when: not hold, min: lowest, max: highest}
  left_pays: chance(p_left)                         # drawn afresh: nothing waits to be collected
  right_pays: chance(p_right)
  mark: integer(0, 4095)                            # sent as a bit code, for other recorders
  delay: min(0.5 s + exponential(1 s), 3 s)
  interval: min(1 s + exponential(3 s), 10 s)

sounds: {go: {tone: 3 kHz, duration: 0.1 s}}

states:
  marking: {output: camera_trigger, code: {output: marker, value: mark}, then: wait}
  wait: {on: {spouts.in: wait}, after: {delay: go}}  # an early lick starts the delay again
  go: {play: go, on: {left.in: licked_left, right.in: licked_right}, after: {2 s: ignored}}
  licked_left:
    record: {choice: left, rewarded: left_pays}
    water: {port: left, time: valve_time, if: left_pays}
    then: drink
  licked_right:
    record: {choice: right, rewarded: right_pays}
    water: {port: right, time: valve_time, if: right_pays}
    then: drink
  ignored: {record: {rewarded: false}, then: drink}
  drink: {on: {spouts.in: drink}, after: {1 s: rest}}   # until 1 s passes with no lick
  rest: {after: {interval: end}}
