# After TaskMatching, by the Kepecs lab: github.com/KepecsLab/TaskMatching.
format: 1
about: Forage between two baited sides, and wait in the chosen one to learn the outcome.
defaults: {box: three_ports_wave_player, mouse: expert}
groups: {sides: [left, right]}

parameters:
  reward: {default: 30 uL, min: 1 uL, max: 100 uL}
  rich: {default: 0.5, min: 0, max: 1, about: The chance that the rich side gets a bait.}
  lean: {default: 0.12, min: 0, max: 1, about: The same for the other side.}
  first_delay: {default: 0 s, min: 0 s, max: 60 s, about: Until there have been ten waits.}
  longest_delay: {default: 1 s, min: 0 s, max: 60 s}

trial:
  block:
    blocks: {length: "redrawn(exponential(70.7), 50, 100)", order: different,
             draw: [[rich, lean], [lean, rich]], into: [p_left, p_right]}
  baited_left:                   # both start baited, and a bait stays until it is collected
    bait: {probability: 1 if trial == 1 else p_left, collected: rewarded and choice == left}
  baited_right:
    bait: {probability: 1 if trial == 1 else p_right, collected: rewarded and choice == right}
  hold: uniform(0.2 s, 0.5 s)
  # `stay` is how long the animal waited in its choice, before and after the outcome.
  delay: first_delay if total(stay != none) < 10 else min(median(stay), longest_delay)

sounds:
  go: {tone: 8 kHz, duration: 0.1 s}
  no_bait: {tone: 1 kHz, duration: 0.1 s}
  noise: {noise: white, duration: 0.5 s}

states:
  wait: {interruptible: true, light: center, on: {center.in: holding}}
  holding: {light: center, on: {center.out: wait}, after: {hold: choose}}
  choose: {play: go, light: sides, on: {left.in: in_left, right.in: in_right}, after: {10 s: rest}}
  in_left:
    record: {choice: left}
    on: {left.out: gave_up}
    grace: 0.2 s
    after: {delay: pay_left if baited_left else empty}
  in_right:
    record: {choice: right}
    on: {right.out: gave_up}
    grace: 0.2 s
    after: {delay: pay_right if baited_right else empty}
  pay_left: {record: {rewarded: true}, water: {port: left, volume: reward}, then: linger}
  pay_right: {record: {rewarded: true}, water: {port: right, volume: reward}, then: linger}
  empty: {record: {rewarded: false}, play: no_bait, then: linger}
  linger: {on: {sides.empty: gone}, grace: 0.2 s}
  gone: {record: {stay: "last(sides.out) - first(sides.in, during=choose)"}, then: rest}
  gave_up:
    record: {stay: "last(sides.out) - first(sides.in, during=choose)", rewarded: false}
    play: noise
    after: {1 s: rest}
  rest: {after: {1 s: end}}

stop:
  water: 15 mL                   # for a rat
