# After BiasedChoiceWorld, by the International Brain Laboratory (github.com/int-brain-lab/iblrig).
format: 1
about: Turn a wheel to centre a Gabor, whose likelier side changes in blocks.
defaults: {box: wheel_screen, mouse: expert}
labels: [left, right]

parameters:
  reward: {default: 1.5 uL, min: 1.5 uL, max: 3 uL}
  contrasts: {default: [100 %, 25 %, 12.5 %, 6.25 %, 0 %], min: 0, max: 1}
  gain: {default: 4, min: 1, max: 20, about: Degrees on the screen for each mm of the wheel's rim.}
  wheel_radius: {default: 31 mm, min: 10 mm, max: 100 mm}

trial:
  block:                                            # the first is even; then the sides take turns
    blocks: {first: 90, length: "redrawn(exponential(60), 20, 100)",
             draw: [0.8, 0.2], into: _bias, order: different}
  p_left: 0.5 if block == 1 else _bias
  contrast: choice(contrasts)
  side: left if chance(p_left) else right
  _other: right if side == left else left
  azimuth: -35 deg if side == left else 35 deg
  _mm_per_degree: wheel_radius / 1 mm * 3.14159 / 180
  _goal: -azimuth / (gain * _mm_per_degree)         # the turn of the wheel that centres the Gabor
  still_time: 0.2 s + redrawn(exponential(0.35 s), 0.2 s, 0.5 s)

sounds:
  go: {tone: 5 kHz, duration: 0.1 s}
  noise: {noise: white, duration: 0.5 s}

states:
  still: {on: {"wheel.still(2 deg, still_time)": show}}
  show:                                             # the screen moves the Gabor with the wheel
    zero: wheel
    play: go
    tell: {screen: {contrast: contrast, azimuth: azimuth, gain: gain, visible: true}}
    on: {wheel.past(_goal): centred, wheel.past(-_goal): error}
    after: {60 s: no_answer}
  centred:
    record: {choice: side, correct: true, earned: reward}
    water: {port: spout, volume: reward}
    then: drink
  drink: {after: {1 s: grey}}
  error: {record: {choice: _other, correct: false}, then: time_out}
  no_answer: {record: {correct: false}, then: time_out}
  time_out: {play: noise, after: {2 s: grey}}
  grey: {tell: {screen: {visible: false}}, after: {1 s: end}}
