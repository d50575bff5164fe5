format: 1
defaults: {box: bench.yaml}
trial:
  lit: choice([hole_a, hole_b])
  dark: hole_a if lit == hole_b else hole_b
states:
  touch: {on: {screen.2: pause}}
  pause: {on: {hole_a.in: fail, hole_b.in: fail}, after: {1 s: choose}}
  choose: {light: lit, on: {lit.in: collect, dark.in: fail}, after: {3 s: fail}}
  collect: {light: tray, on: {tray.in: pay}}
  pay: {record: {correct: true}, water: {port: tray, volume: 3 uL}, then: leave}
  leave: {on: {tray.empty: eat}}
  eat: {food: {feeder: magazine}, then: rest}
  fail: {record: {correct: false}, then: rest}
  rest: {after: {2 s: end}}
