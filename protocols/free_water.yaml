format: 1
about: First training stage. All three ports are lit, and a poke in any of them pays.

parameters:
  reward: {default: 2 uL, min: 0.5 uL, max: 10 uL, about: Water for each poke.}
  drink_time: {default: 1 s, min: 0 s, max: 30 s, about: Dark pause after the water.}
  max_trials: {default: 20, min: 1, about: Stop after this many trials.}
  idle_limit: {default: 15 min, min: 0.1 s, about: Stop after this long without a trial.}

states:
  wait:
    interruptible: true
    light: [left, center, right]
    on: {left.in: poked_left, center.in: poked_center, right.in: poked_right}
  poked_left:
    record: {choice: left, rewarded: true}
    water: {port: left, volume: reward}
    then: drink
  poked_center:
    record: {choice: center, rewarded: true}
    water: {port: center, volume: reward}
    then: drink
  poked_right:
    record: {choice: right, rewarded: true}
    water: {port: right, volume: reward}
    then: drink
  drink:
    after: {drink_time: end}

stop:
  trials: max_trials
  idle: idle_limit
