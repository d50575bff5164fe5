format: 1
defaults: {box: plain.yaml}
states:
  wait: {on: {lever.high: poke}}
  poke: {on: {lever.fall: fail, center.in: hold}, after: {2 s: fail}}
  hold: {on: {center.empty: fail, lever.low: fail}, after: {0.4 s: let_go}}
  let_go: {on: {lever.fall: pay}, after: {0.1 s: fail}}
  pay: {record: {correct: true}, water: {port: left, volume: 2 uL}, then: rest}
  fail: {record: {correct: false}, then: rest}
  rest: {after: {2 s: end}}
