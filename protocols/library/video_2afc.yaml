# After Video2AFC, by Sanworks: github.com/sanworks/Bpod_Gen2, Examples/Protocols/Video.
# Another program draws the grating. It is told `drift` and `frames`, and then `play` 1 or 0.
format: 1
about: Watch a grating from the centre, then choose the side towards which it drifted.
defaults: {box: three_ports_screen, mouse: expert}
groups: {sides: [left, right]}

parameters:
  reward: {default: 3 uL, min: 0.5 uL, max: 50 uL}
  hold: {default: 0.2 s, min: 0 s, max: 10 s, about: In the centre before the grating.}
  frames: {default: 60, min: 1, max: 10000, about: The length of the video.}
  time_to_choose: {default: 5 s, min: 0.1 s, max: 10 min, about: From leaving the centre.}
  time_out: {default: 3 s, min: 0 s, max: 60 s, about: After the wrong side.}

trial:
  side: choice(sides)

states:
  wait: {interruptible: true, on: {center.in: holding}}
  holding: {on: {center.out: wait}, after: {hold: watch}}   # leaving early costs nothing
  watch:
    tell: {screen: {drift: side, frames: frames, play: true}}
    on: {center.empty: choose}
  choose:
    tell: {screen: {play: false}}
    on: {side.in: hit, sides.in: miss}
    after: {time_to_choose: no_answer}
  hit:
    record: {choice: side, correct: true, rewarded: true}
    water: {port: side, volume: reward}
    then: drink
  drink: {on: {sides.empty: end}, grace: 0.5 s}             # until it has been out for 0.5 s
  miss:
    record: {choice: which(sides.in), correct: false, rewarded: false}
    after: {time_out: end}
  no_answer: {record: {rewarded: false}, then: end}
