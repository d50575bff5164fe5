format: 1
counters:
  licks: {event: center.in, count: 10}
states:
  count: {light: center, reset: licks, on: {licks.reached: pay}, after: {20 s: fail}}
  pay: {record: {correct: true}, water: {port: center, volume: 2 uL}, then: rest}
  fail: {record: {correct: false}, then: rest}
  rest: {after: {2 s: end}}
