format: 1
defaults: {box: plain.yaml}
timers:
  limit: {duration: 6 s}
states:
  begin: {start: limit, then: wait}
  wait: {on: {center.in: hold, limit.stopped: fail}}
  hold: {on: {center.out: wait, limit.stopped: too_late}, after: {0.2 s: pay}}
  pay: {record: {correct: true}, water: {port: left, volume: 2 uL}, then: rest}
  too_late: {record: {correct: false}, then: rest}
  fail: {record: {correct: false}, then: rest}
  rest: {cancel: limit, after: {2 s: end}}
