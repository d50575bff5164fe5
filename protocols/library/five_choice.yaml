# After the Hangya lab's home-cage training system: github.com/hangyabalazs/ATS (CSRTT5_1_func).
format: 1
about: Five-choice serial reaction time, in twelve stages that the animal passes by itself.
defaults: {box: five_holes, mouse: expert}
groups: {holes: [hole1, hole2, hole3, hole4, hole5]}
always: {output: house}

parameters:
  first_stage: {default: 1, min: 1, max: 12, about: Carried from the last session.}
  earlier_hits: {default: 0, min: 0, max: 50, about: In stage 1 or 2. Also carried.}
  light_times:
    default: [30 s, 20 s, 10 s, 5 s, 2.5 s, 1.25 s, 1 s, 0.9 s, 0.8 s, 0.7 s, 0.6 s, 0.5 s]
    about: One for each stage.

trial:
  # `per=stage` counts only this session's trials in the present stage.
  stage:
    running:
      start: first_stage
      next: stage + 1
      max: 12
      when: >-
        _head_start + total(correct, per=stage) >= (30 if stage == 1 else 50)
        and (stage < 3 or mean(correct, per=stage) > 80 %)
        and (stage < 4 or mean(omitted, per=stage) < 20 %)
  _head_start: earlier_hits if stage == first_stage and stage < 3 else 0
  lit: choice(holes)
  interval: 2 s if stage < 3 else choice([3 s, 4 s, 5 s])
  light_time: item(light_times, stage)
  limited_hold: item([30 s, 20 s, 10 s, 5 s], min(stage, 4))      # further time to answer
  reward: item([6 uL, 5 uL, 6 uL, 4 uL], min(stage, 4))

states:
  wait: {on: {holes.in: too_soon}, after: {interval: cue}}
  cue: {light: lit, on: {lit.in: hit, holes.in: miss}, after: {light_time: hold}}
  hold: {on: {lit.in: hit, holes.in: miss}, after: {limited_hold: omission}}
  hit:
    record: {hole: lit, correct: true, omitted: false}
    water: {port: lit, volume: reward}
    then: drink
  drink: {on: {lit.empty: end}, grace: 0.5 s}                     # until it has been out for 0.5 s
  miss: {record: {hole: which(holes.in), correct: false, omitted: false}, on: {holes.out: dark}}
  too_soon: {record: {hole: which(holes.in), premature: true}, then: dark}
  omission: {record: {omitted: true}, then: dark}
  dark: {output: {house: false}, after: {5 s: end}}

carry:
  first_stage: stage
  earlier_hits: >-
    0 if stage > 2 else total(correct, per=stage) + (earlier_hits if stage == first_stage else 0)

stop: {duration: 15 min, trials: 200}
