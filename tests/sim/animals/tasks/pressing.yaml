format: 1
defaults: {box: bench.yaml}
trial:
  least: uniform(1 V, 3 V)
states:
  wait: {on: {force.above(least): hold}}
  hold: {on: {force.above(4 V): fail}, after: {1 s: pay}}
  pay: {record: {correct: true}, water: {port: spout, volume: 2 uL}, then: rest}
  fail: {record: {correct: false}, then: rest}
  rest: {after: {2 s: end}}
