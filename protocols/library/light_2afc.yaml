# After Light2AFC, by Sanworks: github.com/sanworks/Bpod_Gen2, Examples/Protocols/Light/Light2AFC.
format: 1
about: Hold the centre, then choose the lit side.
defaults: {box: default, mouse: expert}
groups: {sides: [left, right]}

parameters:
  reward: {default: 3 uL, min: 0.5 uL, max: 50 uL}
  hold: {default: 0.2 s, min: 0 s, max: 10 s, about: In the centre before the cue.}
  time_to_choose: {default: 5 s, min: 0.1 s, max: 10 min, about: From leaving the centre.}
  reward_delay: {default: 0 s, min: 0 s, max: 60 s, about: The hold on the lit side before it pays.}
  time_out: {default: 3 s, min: 0 s, max: 60 s, about: After the wrong side.}

trial:
  side: choice(sides)

states:
  wait: {interruptible: true, on: {center.in: holding}}
  holding: {on: {center.out: wait}, after: {hold: cue}}     # leaving early costs nothing
  cue: {light: side, on: {center.empty: choose}}
  choose:
    light: side
    on: {side.in: delay, sides.in: wrong}
    after: {time_to_choose: unpaid}
  delay: {on: {side.out: unpaid}, after: {reward_delay: paid}}
  paid:
    record: {choice: side, correct: true, rewarded: true}
    water: {port: side, volume: reward}
    then: drink
  drink: {on: {sides.empty: end}, grace: 0.5 s}             # until it has been out for 0.5 s
  wrong:
    record: {choice: which(sides.in), correct: false, rewarded: false}
    after: {time_out: end}
  unpaid:                                                   # no answer, or it left too soon
    record: {choice: "which(sides.in, during=choose)", correct: choice == side, rewarded: false}
    then: end

stop:
  trials: 1000
  water: 3 mL                                               # all 1,000 rewards
