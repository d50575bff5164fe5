format: 1
parameters: {cued: true}
states:
  wait: {light: {center: cued}, on: {center.in: hold}}
  hold: {on: {center.out: early}, after: {0.9 s: pay}}
  early: {record: {correct: false}, after: {1 s: end}}
  pay: {record: {correct: true}, water: {port: center, volume: 2 uL}, then: rest}
  rest: {after: {1 s: end}}
