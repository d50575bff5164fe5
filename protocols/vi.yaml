format: 1
about: Baited two-port foraging (López-Yépez et al. 2021).

parameters:
  reward: {default: 2 uL, min: 0.5 uL, max: 10 uL, about: Water for a baited choice.}
  reward_left: {default: reward, about: Water on the left; it follows reward until it is set.}
  reward_right: {default: reward, about: Water on the right; it follows reward until it is set.}
  hold_min: {default: 0.2 s, min: 0 s, max: 5 s, about: Shortest wait in the centre port.}
  hold_max: {default: 0.4 s, min: 0 s, max: 5 s, about: Longest wait in the centre port.}
  block_length: {default: [50, 150], min: 1, about: Fewest and most trials in a block.}
  pairs:
    default: [[0.1, 0.4], [0.4, 0.1], [0.25, 0.25]]
    min: 0
    max: 1
    about: Left and right baiting probabilities; each block draws one pair.
  idle_limit: {default: 10 min, min: 0.1 s, about: Stop after this long without a trial.}

trial:
  block: {blocks: {length: block_length, draw: pairs, into: [p_left, p_right]}}
  baited_left: {bait: {probability: p_left, collected: choice == left}}
  baited_right: {bait: {probability: p_right, collected: choice == right}}
  hold: uniform(hold_min, hold_max)

states:
  wait:
    interruptible: true          # a free drop or a pause may happen here
    light: [center]
    on: {center.occupied: hold_still}
  hold_still:
    light: [center]
    on: {center.out: wait}       # leaving early starts the wait again
    after: {hold: choose}
  choose:
    light: [left, right]
    on: {left.in: chose_left, right.in: chose_right}
  chose_left:
    record: {choice: left, rewarded: baited_left}
    water: {port: left, volume: reward_left, if: baited_left}
    then: leave_left
  chose_right:
    record: {choice: right, rewarded: baited_right}
    water: {port: right, volume: reward_right, if: baited_right}
    then: leave_right
  leave_left:
    on: {left.empty: end, center.occupied: end}
    after: {5 s: end}            # a stuck beam must not leave the box dark
  leave_right:
    on: {right.empty: end, center.occupied: end}
    after: {5 s: end}

measure:
  reaction: last(left.in, right.in, during=choose) - last(center.out, during=choose)

stop:
  idle: idle_limit
