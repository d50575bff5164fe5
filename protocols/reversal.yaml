format: 1
about: Probabilistic reversal learning. The better side swaps once the mouse prefers it.

parameters:
  reward: {default: 2 uL, min: 0.5 uL, max: 10 uL, about: Water for a rewarded choice.}
  p_better: {default: 0.8, min: 0, max: 1, about: Chance that the better side pays.}
  p_worse: {default: 0.2, min: 0, max: 1, about: Chance that the worse side pays.}
  window: {default: 10, min: 1, max: 1000, about: Trials that the criterion looks at.}
  criterion: {default: 80 %, min: 0, max: 1, about: Share of better choices that ends a block.}
  drink_time: {default: 1 s, min: 0 s, max: 30 s, about: Dark pause after each choice.}
  idle_limit: {default: 10 min, min: 0.1 s, about: Stop after this long without a trial.}

trial:
  block:
    blocks:
      draw: [left, right]
      into: better
      order: different
      length: window
      until: recent(correct, window) >= criterion
  # Nothing is baited: a reward that is not taken is gone.
  pays_left: chance(p_better if better == left else p_worse)
  pays_right: chance(p_better if better == right else p_worse)

states:
  wait:
    interruptible: true
    light: [center]
    on: {center.in: choose}
  choose:
    light: [left, right]
    on: {left.in: chose_left, right.in: chose_right}
  chose_left:
    record: {choice: left, correct: better == left, rewarded: pays_left}
    water: {port: left, volume: reward, if: pays_left}
    then: drink
  chose_right:
    record: {choice: right, correct: better == right, rewarded: pays_right}
    water: {port: right, volume: reward, if: pays_right}
    then: drink
  drink:
    after: {drink_time: end}

stop:
  idle: idle_limit
