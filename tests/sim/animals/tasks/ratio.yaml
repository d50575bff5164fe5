format: 1
defaults: {box: plain.yaml}
trial:
  needed: integer(3, 30)
counters:
  licks: {event: lick.rise, count: needed}
states:
  cue: {after: {0.2 s: count}}
  count: {reset: licks, on: {licks.reached: pay}, after: {3 s: fail}}
  pay: {record: {correct: true}, water: {port: left, volume: 2 uL}, then: rest}
  fail: {record: {correct: false}, then: rest}
  rest: {after: {2 s: end}}
