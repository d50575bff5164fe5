# After Click2AFC, an example protocol of Sanworks (github.com/sanworks/Bpod_Gen2).
format: 1
about: Hold the wheel still, then turn it towards the ear that hears more clicks.
defaults: {box: wheel_speakers, mouse: expert}

parameters:
  reward: {default: 3 uL, min: 0.5 uL, max: 20 uL}
  still_time: {default: 1 s, min: 0.1 s, max: 10 s, about: The wheel must rest this long.}
  click_rate: {default: 100 Hz, min: 1 Hz, max: 500 Hz, about: Of both ears together.}
  click_time: {default: 1 s, min: 0.1 s, max: 5 s, about: An answer ends the clicks sooner.}
  turn: {default: 40 deg, min: 5 deg, max: 180 deg, about: The turn that is an answer.}
  answer_time: {default: 5 s, min: 0.1 s, max: 60 s}
  time_out: {default: 3 s, min: 0.1 s, max: 10 s}

trial:
  left_rate: uniform(0 Hz, click_rate)
  right_rate: click_rate - left_rate
  side: left if left_rate > right_rate else right
  _other: right if side == left else left
  _goal: -turn if side == left else turn            # a turn to the left counts as negative

labels: [left, right]

sounds:
  hiss: {noise: white, level: 1 %, background: true}
  clicks: {clicks: {left: left_rate, right: right_rate}, duration: click_time, level: 50 %}
  rising:
    sequence:
      - {tone: 4 kHz, duration: 50 ms}
      - {tone: 5 kHz, duration: 50 ms}
      - {tone: 6 kHz, duration: 50 ms}
  noise: {noise: white, duration: time_out}

states:
  still: {on: {"wheel.still(3 deg, still_time)": listen}}
  listen:
    zero: wheel
    play: clicks
    on: {wheel.past(_goal): right_way, wheel.past(-_goal): wrong_way}
    after: {answer_time: no_answer}
  right_way:
    record: {choice: side, correct: true}
    play: rising
    water: {port: spout, volume: reward}
    then: drink
  drink: {after: {0.5 s: end}}                      # the next trial's clicks are loaded meanwhile
  wrong_way: {record: {choice: _other, correct: false}, play: noise, after: {time_out: end}}
  no_answer: {record: {correct: false}, stop: speaker, after: {time_out: end}}
