# After Thomas Akam's task: github.com/ThomasAkam/Two-step_ACC, pyControl_code/two_step.py.
format: 1
about: The two-step task. Each centre port mostly leads to one side, which may then pay.
defaults: {box: four_ports_house_light, mouse: expert}
labels: [neither]
groups: {sides: [left, right]}
always: {output: house}

parameters:
  valve_time: {default: 80 ms, min: 10 ms, max: 500 ms}
  usual: {default: 80 %, min: 0, max: 1, about: How often a centre port leads to its own side.}

trial:
  block:
    blocks:
      into: [upper_side, good_side]       # where the upper port mostly leads; which side is rich
      draw: [[left, left], [left, neither], [left, right],
             [right, left], [right, neither], [right, right]]
      order: different
      # The transitions never reverse out of a neutral block, nor together with the rewards.
      avoid: >-
        upper_side != previous(upper_side, upper_side) and (previous(good_side, left) == neither
        or good_side != neither and good_side != previous(good_side, left))
      length: 40
      until: _lucky if good_side == neither else total(learned) >= 20
  _lucky: chance(0.1)
  upper_share: average(choice == upper, 8, 0.5)
  better: none if good_side == neither else upper if upper_side == good_side else lower
  _above: better != none and (upper_share if better == upper else 1 - upper_share) > 0.75
  learned: _above or total(_above, per=block) > 0         # it holds for the rest of the block
  common: chance(usual)
  _upper_goes_left: common == (upper_side == left)
  baited_left: chance(0.4 if good_side == neither else 0.8 if good_side == left else 0.2)
  baited_right: chance(0.4 if good_side == neither else 0.8 if good_side == right else 0.2)

states:
  choose: {light: [upper, lower], on: {upper.in: chose_upper, lower.in: chose_lower}}
  chose_upper:
    record: {choice: upper, correct: better == upper}
    then: left_lit if _upper_goes_left else right_lit
  chose_lower:
    record: {choice: lower, correct: better == lower}
    then: right_lit if _upper_goes_left else left_lit
  left_lit: {light: left, on: {left.in: at_left}}
  right_lit: {light: right, on: {right.in: at_right}}
  at_left:
    record: {side: left, rewarded: baited_left}
    water: {port: left, time: valve_time, if: baited_left}
    then: drink
  at_right:
    record: {side: right, rewarded: baited_right}
    water: {port: right, time: valve_time, if: baited_right}
    then: drink
  drink: {on: {sides.empty: rest}}
  rest: {after: {1 s: end}}

stop: {duration: 90 min}
