format: 1
defaults: {box: bench.yaml}
states:
  wait: {on: {wheel.faster(60 deg/s): run}}
  run: {on: {wheel.slower(40 deg/s): fail, wheel.faster(200 deg/s): fail}, after: {4 s: halt}}
  halt: {on: {wheel.slower(10 deg/s): pay}, after: {2 s: fail}}
  pay: {record: {correct: true}, water: {port: spout, volume: 2 uL}, then: rest}
  fail: {record: {correct: false}, then: rest}
  rest: {after: {2 s: end}}
