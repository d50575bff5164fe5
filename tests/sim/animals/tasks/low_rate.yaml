format: 1
defaults: {box: plain.yaml}
timers:
  least: {duration: 4 s}
  most: {duration: 9 s}
states:
  begin: {start: [least, most], then: wait}
  wait: {on: {lever.rise: judge, most.stopped: fail}}
  judge: {on: {least.running: fail, least.stopped: pay}}
  pay: {record: {correct: true}, water: {port: left, volume: 2 uL}, then: rest}
  fail: {record: {correct: false}, then: rest}
  rest: {cancel: [least, most], after: {2 s: end}}
