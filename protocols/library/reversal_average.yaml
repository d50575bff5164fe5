# After pyControl's example: github.com/pyControl/code, tasks/example/reversal_learning.py.
format: 1
about: Reversal learning. The good side swaps soon after the animal has come to prefer it.
defaults: {box: three_ports_house_light, mouse: expert}
groups: {sides: [left, right]}
always: {output: house}

parameters:
  valve_time: {default: 100 ms, min: 10 ms, max: 500 ms}
  good_chance: {default: 0.8, min: 0, max: 1}
  bad_chance: {default: 0.2, min: 0, max: 1}
  threshold: {default: 0.75, min: 0.5, max: 1, about: For the average of good choices.}
  memory: {default: 8, min: 1, max: 100, about: The time constant of that average in trials.}
  lag: {default: [5, 15], min: 0, max: 1000, about: Trials from the threshold to the reversal.}

trial:
  block:
    blocks:
      draw: [left, right]
      into: good_side
      order: different
      length: 1
      # The average starts at 0.5, and becomes 1 minus itself at each reversal.
      until: average(choice == good_side, memory, 0.5, flip=good_side) > threshold
      extra: lag
  p_left: good_chance if good_side == left else bad_chance
  p_right: good_chance if good_side == right else bad_chance
  _left_pays: chance(p_left)
  _right_pays: chance(p_right)

states:
  wait: {interruptible: true, light: center, on: {center.in: choose}}
  choose: {light: sides, on: {left.in: chose_left, right.in: chose_right}}
  chose_left:
    record: {choice: left, correct: good_side == left, rewarded: _left_pays}
    water: {port: left, time: valve_time, if: _left_pays}
    then: rest
  chose_right:
    record: {choice: right, correct: good_side == right, rewarded: _right_pays}
    water: {port: right, time: valve_time, if: _right_pays}
    then: rest
  rest: {after: {1 s: end}}

measure:
  preference: average(correct, memory, 0.5, flip=good_side)

stop: {duration: 1 h}
