format: 1
about: Second training stage. One port is lit, and only it pays.

parameters:
  reward: {default: 2 uL, min: 0.5 uL, max: 10 uL, about: Water for a poke in the lit port.}
  drink_time: {default: 1 s, min: 0 s, max: 30 s, about: Dark pause after each poke.}
  window: {default: 50, min: 1, max: 1000, about: Trials that the running accuracy covers.}
  idle_limit: {default: 10 min, min: 0.1 s, about: Stop after this long without a trial.}

trial:
  lit: shuffled([left, center, right], 2)

states:
  wait:
    interruptible: true
    light: [lit]
    on: {left.in: poked_left, center.in: poked_center, right.in: poked_right}
  poked_left:
    record: {choice: left, correct: lit == left, rewarded: correct}
    water: {port: left, volume: reward, if: lit == left}
    then: drink
  poked_center:
    record: {choice: center, correct: lit == center, rewarded: correct}
    water: {port: center, volume: reward, if: lit == center}
    then: drink
  poked_right:
    record: {choice: right, correct: lit == right, rewarded: correct}
    water: {port: right, volume: reward, if: lit == right}
    then: drink
  drink:
    after: {drink_time: end}

measure:
  accuracy: mean(correct, window)

stop:
  idle: idle_limit
