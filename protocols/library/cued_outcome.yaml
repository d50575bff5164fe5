# After CuedOutcome_Sensors, by the Kepecs lab (github.com/KepecsLab/CuedOutcome_Sensors).
format: 1
about: A tone predicts water, a puff of air or nothing, while photometry is recorded.
defaults: {box: spout_photometry, mouse: expert}

parameters:
  phase: {default: 3, choices: [1, 2, 3], about: The line of the tables below.}
  # Each phase has a line in each table, with places for three kinds of trial. Phase 1 is cued and
  # uncued reward, phase 2 is three sizes, and in phase 3 cue A always pays and cue B half the time.
  cues:
    default: [[cue_a, no_cue, no_cue], [cue_a, cue_a, cue_a], [cue_a, cue_b, cue_b]]
    choices: [cue_a, cue_b, cue_c, cue_d, no_cue]
  outcomes:
    default: [[usual, usual, dummy], [usual, small, large], [usual, usual, dummy]]
    choices: [small, usual, large, puff, dummy]
  shares: [[80 %, 20 %, 0 %], [80 %, 10 %, 10 %], [50 %, 25 %, 25 %]]
  volumes: {default: [2 uL, 5 uL, 8 uL], min: 0.5 uL, max: 20 uL, about: "Small, usual and large."}

trial:
  _kind: choice([1, 2, 3], item(shares, phase))
  cue: item(item(cues, phase), _kind)
  outcome: item(item(outcomes, phase), _kind)
  _size: position([small, usual, large], outcome)   # none if the outcome is not water
  volume: 0 uL if _size == none else item(volumes, _size)
  interval: redrawn(exponential(8 s), 0 s, 48 s)

sounds:
  cue_a: {tone: 4 kHz, duration: 0.5 s}
  cue_b: {tone: 20 kHz, duration: 0.5 s}
  cue_c: {tone: 10 kHz, duration: 0.5 s}
  cue_d: {tone: 15 kHz, duration: 0.5 s}

states:
  wait: {after: {interval: baseline}}
  baseline: {output: trigger, after: {3 s: tone}}
  tone: {play: none if cue == no_cue else cue, after: {0.5 s: delay}}
  delay: {after: {1 s: no_water if _size == none else reward}}
  reward: {record: {rewarded: true}, water: {port: spout, volume: volume}, then: rest}
  no_water:                                         # a puff of air, or the dummy valve's click
    record: {rewarded: false}
    output: {puff: outcome == puff, dummy: outcome == dummy}
    after: {0.2 s: rest}
  rest: {after: {4 s: end}}

measure:
  licks_in_delay: count(spout.in, during=delay)

stop: {trials: 100}
