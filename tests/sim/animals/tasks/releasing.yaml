format: 1
defaults: {box: flex.yaml}
states:
  wait: {on: {force.above(4 V): hold}}
  hold: {on: {force.below(1 V): fail}, after: {1 s: release}}
  release: {on: {force.below(1 V): pay}, after: {1 s: fail}}
  pay: {record: {correct: true}, water: {port: spout, volume: 2 uL}, then: rest}
  fail: {record: {correct: false}, then: rest}
  rest: {after: {2 s: end}}
