format: 1
defaults: {box: plain.yaml}
states:
  wait: {on: {center.in: hold}}
  hold: {on: {center.out: fail}, grace: 0.2 s, after: {1 s: pay}}
  pay: {record: {correct: true}, water: {port: left, volume: 2 uL}, then: rest}
  fail: {record: {correct: false}, then: rest}
  rest: {after: {2 s: end}}
