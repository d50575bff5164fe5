# After random_ratio, an example task of pyControl (github.com/pyControl/code).
format: 1
about: Each left poke may set up a reward, which a right poke collects.
defaults: {box: three_ports_house_light, mouse: expert}
always: {output: house}

parameters:
  ratio: {default: 5, min: 1, max: 1000, about: A left poke succeeds with a chance of 1 in this.}
  valve_time: {default: 100 ms, min: 10 ms, max: 500 ms}

# The animal meets no trials and no cues. A row of the table is one cycle, up to its reward.
trial:
  needed: geometric(1 / ratio)                      # the pokes up to the first that succeeds

counters:
  pokes: {event: left.in, count: needed}

states:
  work: {on: {pokes.reached: set_up}}
  set_up: {on: {right.in: collect}}                 # more left pokes do nothing
  collect: {water: {port: right, time: valve_time}, then: end}

measure:
  left_pokes: count(left.in)

stop: {duration: 1 h}
