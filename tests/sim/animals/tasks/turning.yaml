format: 1
defaults: {box: bench.yaml}
trial:
  goal: choice([-35 deg, 35 deg])
states:
  quiet: {zero: wheel, on: {wheel.beyond(2 deg): quiet}, after: {0.5 s: still}}
  still: {on: {"wheel.still(2 deg, 0.5 s)": choose}}
  choose: {zero: wheel, on: {wheel.past(goal): pay, wheel.past(-goal): fail}, after: {5 s: rest}}
  pay: {record: {correct: true}, water: {port: spout, volume: 2 uL}, then: rest}
  fail: {record: {correct: false}, then: rest}
  rest: {after: {2 s: end}}
