# After NosePoke, by the Ott lab: github.com/Ott-Decision-Circuits-Lab/BpodProtocols_NosePoke.
format: 1
about: Either side pays, but less each time until the animal switches.
defaults: {box: three_ports_wave_player, mouse: expert}
groups: {sides: [left, right]}

parameters:
  reward: {default: 25 uL, min: 1 uL, max: 100 uL, about: What a full side gives.}
  depletion: {default: 0.8, min: 0, max: 1, about: The share that is left after each choice.}
  shortest_hold: {default: 10 ms, min: 1 ms, max: 5 s}
  longest_hold: {default: 600 ms, min: 1 ms, max: 5 s}

trial:
  # The chosen side runs down and the other fills again. With no choice, neither changes.
  left_volume:
    running:
      start: reward
      next: left_volume * depletion if choice == left else reward
      when: choice != none
  right_volume:
    running:
      start: reward
      next: right_volume * depletion if choice == right else reward
      when: choice != none
  # The hold grows while the animal mostly manages it, and shrinks while it mostly fails.
  hold:
    running:
      start: shortest_hold
      next: hold + 10 ms if held else hold - 5 ms
      when: mean(held, 50) > 60 % if held else mean(held, 50) < 30 %
      min: shortest_hold
      max: longest_hold

sounds:
  noise: {noise: white, duration: 0.5 s}

states:
  begin: {after: {1.5 s: wait}}
  wait: {interruptible: true, light: center, on: {center.in: holding}}
  holding: {light: center, on: {center.out: left_early}, after: {hold: choose}}
  left_early: {record: {held: false}, play: noise, after: {3 s: rest}}
  choose:
    record: {held: true}
    light: sides
    on: {left.in: pay_left, right.in: pay_right}
    after: {10 s: rest}
  pay_left: {record: {choice: left}, water: {port: left, volume: left_volume}, then: drink}
  pay_right: {record: {choice: right}, water: {port: right, volume: right_volume}, then: drink}
  drink: {on: {sides.empty: rest}, grace: 50 ms, after: {0.3 s: rest}}
  rest: {after: {0.5 s: end}}

stop:
  water: 15 mL                   # for a rat
