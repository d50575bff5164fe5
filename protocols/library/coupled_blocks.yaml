# After Foraging_bpod, by Han Hou (github.com/hanhou/Foraging-Pybpod).
format: 1
about: Lick left or right for baits, whose chances change together in blocks.
defaults: {box: two_spouts_stage, mouse: expert}
groups: {spouts: [left, right]}

parameters:
  valve_time: {default: 40 ms, min: 10 ms, max: 200 ms}
  total_chance: {default: 0.45, min: 0, max: 1, about: The two chances of a bait add up to this.}
  ratios: [[8, 1], [1, 8], [6, 1], [1, 6], [3, 1], [1, 3], [1, 1]]      # of left to right
  reach: {default: 60000, min: 0, about: The stage's step at which the spouts can be licked.}
  away: {default: 0, min: 0, about: Its step between trials.}

trial:
  block:
    blocks: {length: "min(20 + exponential(15), 50)", until: total(rewarded) >= 10,
             draw: ratios, into: [_left, _right], order: different}
  p_left: total_chance * _left / (_left + _right)
  p_right: total_chance - p_left
  bait_left: {bait: {probability: p_left, collected: choice == left}}
  bait_right: {bait: {probability: p_right, collected: choice == right}}
  helped: streak(not rewarded) >= 5 or streak(choice == none) >= 3
  mark: integer(0, 4095)                            # sent as a bit code, for other recorders
  delay: min(0.5 s + exponential(1 s), 3 s)
  interval: min(1 s + exponential(3 s), 10 s)

sounds: {go: {tone: 3 kHz, duration: 0.1 s}}

states:
  marking: {output: camera_trigger, code: {output: marker, value: mark}, then: approach}
  approach: {tell: {stage: {step: reach}}, then: wait}
  wait: {on: {spouts.in: wait}, after: {delay: help_left if helped else go}}
  # An animal that is losing heart gets a smaller, free drop at each baited side. The baits stay.
  help_left: {water: {port: left, time: 75 % * valve_time, if: bait_left}, then: help_right}
  help_right: {water: {port: right, time: 75 % * valve_time, if: bait_right}, then: go}
  go: {play: go, on: {left.in: licked_left, right.in: licked_right}, after: {2 s: ignored}}
  licked_left:
    record: {choice: left, rewarded: bait_left}
    water: {port: left, time: valve_time, if: bait_left}
    then: drink
  licked_right:
    record: {choice: right, rewarded: bait_right}
    water: {port: right, time: valve_time, if: bait_right}
    then: drink
  ignored: {record: {rewarded: false}, then: drink}
  drink: {on: {spouts.in: drink}, after: {1 s: retract}}
  retract: {tell: {stage: {step: away}}, after: {interval: end}}
