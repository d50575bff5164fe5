# After pyControl's 5CSRTT_task.py: github.com/pyControl/manuscript.
format: 1
about: Five-choice serial reaction time, with the reward pumped into a tray.
defaults: {box: five_holes_pump, mouse: expert}
groups: {holes: [hole1, hole2, hole3, hole4, hole5]}
always: {output: house}

parameters:
  reward: {default: 19.5 uL, min: 1 uL, max: 100 uL, about: "1,300 steps of this box's pump."}
  intervals: {default: [2 s], min: 0.1 s, max: 60 s, about: "One is drawn, as of [7 s, 9 s]."}
  light_time: {default: 20 s, min: 0.1 s, max: 60 s, about: Shorten it in later stages.}
  limited_hold: {default: 2 s, min: 0 s, max: 60 s, about: Further time to answer.}
  time_out: {default: 5 s, min: 0.1 s, max: 60 s, about: In the dark.}

trial:
  free: trial == 1               # the session starts with a reward for nothing
  lit: choice(holes)
  interval: choice(intervals)

states:
  begin: {then: offer if free else wait}
  wait: {on: {holes.in: too_soon}, after: {interval: cue}}
  cue: {light: lit, on: {lit.in: hit, holes.in: miss}, after: {light_time: hold}}
  hold: {on: {lit.in: hit, holes.in: miss}, after: {limited_hold: omission}}
  hit: {record: {hole: lit, correct: true, omitted: false}, then: offer}
  offer: {interruptible: true, light: tray, on: {tray.occupied: pump}}
  pump: {record: {rewarded: true}, water: {port: tray, volume: reward}, then: drink}
  drink: {on: {tray.empty: end}}
  miss: {record: {hole: which(holes.in), correct: false, omitted: false}, then: dark}
  too_soon: {record: {hole: which(holes.in), premature: true}, then: dark}
  omission: {record: {omitted: true}, then: dark}
  dark: {record: {rewarded: false}, output: {house: false}, after: {time_out: end}}

measure:
  # Further pokes in the holes between a right answer and its reward.
  perseverative: count(holes.in, during=offer) if correct else none

stop: {duration: 30 min}
