format: 1
defaults: {box: plain.yaml}
trial:
  rare: chance(0.03)
  stuck: streak(not correct) >= 5
  learned: streak(correct) >= 30
states:
  wait: {on: {left.in: lucky if rare else pay, right.in: help if stuck else fail}}
  lucky: {then: pay}
  help: {then: fail}
  pay: {record: {correct: true}, water: {port: left, volume: 2 uL}, then: bonus if learned else rest}
  bonus: {then: rest}
  fail: {record: {correct: false}, then: rest}
  rest: {after: {2 s: end}}
