# After HiFiSound2AFC, by Sanworks: github.com/sanworks/Bpod_Gen2, Examples/Protocols/Sound.
format: 1
about: Listen in the centre, then go left for a low tone and right for a high one.
defaults: {box: three_ports_hifi, mouse: expert}
groups: {sides: [left, right]}

parameters:
  reward: {default: 5 uL, min: 0.5 uL, max: 50 uL}
  left_pitch: {default: 500 Hz, min: 100 Hz, max: 40 kHz}
  right_pitch: {default: 2 kHz, min: 100 Hz, max: 40 kHz}
  tone_time: {default: 0.5 s, min: 10 ms, max: 5 s, about: It has to stay for all of it.}
  time_to_choose: {default: 5 s, min: 0.1 s, max: 10 min}
  time_out: {default: 2 s, min: 0.1 s, max: 10 s, about: After leaving early or the wrong side.}
  pay_both: {default: false, about: For early training. The wrong side pays too.}

trial:
  side: choice(sides)
  _other: right if side == left else left

sounds:
  low: {tone: left_pitch, duration: tone_time}
  high: {tone: right_pitch, duration: tone_time}
  buzz: {tone: [1 kHz, 1.2 kHz], duration: 0.5 s, pulses: {rate: 20 Hz}}
  noise: {noise: white, duration: time_out}

states:
  wait: {interruptible: true, on: {center.in: listen}}
  listen:
    play: low if side == left else high
    output: marker
    on: {center.out: left_early}
    after: {tone_time: choose}
  choose:
    light: sides
    on: {side.in: hit, _other.in: miss}
    after: {time_to_choose: no_answer}
  hit:
    record: {choice: side, correct: true, rewarded: true}
    water: {port: side, volume: reward}
    then: drink
  miss:
    record: {choice: _other, correct: false, rewarded: pay_both}
    water: {port: _other, volume: reward, if: pay_both}
    then: drink if pay_both else punish
  drink: {on: {sides.empty: end}, grace: 0.5 s}             # until it has been out for 0.5 s
  punish: {play: noise, after: {time_out: end}}
  left_early: {record: {early: true, rewarded: false}, play: buzz, after: {time_out: end}}
  no_answer: {record: {rewarded: false}, then: end}
