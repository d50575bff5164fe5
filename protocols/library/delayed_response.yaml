# After MasterProtocol, in github.com/elandry22/BpodProtos.
format: 1
about: Hear one of two tones, wait for the go cue, and lick the side that the tone stands for.
defaults: {box: two_spouts_tones, mouse: expert}
groups: {spouts: [left, right]}
labels: [autolearn, anti_bias, hit, error, no_answer]

parameters:
  sides: {default: autolearn, choices: [autolearn, anti_bias], about: How each side is picked.}
  valve_time: {default: 25 ms, min: 10 ms, max: 200 ms}
  left_scale: {default: 1, min: 0.5, max: 2, about: The left valve's time is multiplied by this.}
  right_scale: {default: 1, min: 0.5, max: 2, about: And the right valve's by this.}
  sample_time: {default: 1.2 s, min: 0.1 s, max: 10 s}
  delay_time: {default: 0.3 s, min: 0.01 s, max: 10 s}

trial:
  # Autolearn keeps a side until it has had four hits.
  _run: {blocks: {length: 1, until: total(outcome == hit) >= 4,
                  draw: [left, right], into: _kept, order: different}}
  # Anti-bias favours the side with fewer of the last 20 trials' hits, and more of their errors.
  _hits: total(outcome == hit, 20)
  _errors: total(outcome == error, 20)
  _right_hits: total(outcome == hit and side == right, 20) / _hits if _hits > 0 else 0.5
  _left_errors: total(outcome == error and side == left, 20) / _errors if _errors > 0 else 0.5
  p_left: (_right_hits + _left_errors) / 2
  # A side that has failed three times running is forced, but none comes over four times in a row.
  _left_fails: streak(outcome != hit, where=side == left) >= 3
  _right_fails: streak(outcome != hit, where=side == right) >= 3
  _left: _left_fails if _left_fails != _right_fails else chance(p_left)
  _drawn: previous(_other, left) if repeats(side) >= 4 else left if _left else right
  side: _kept if sides == autolearn else _drawn
  _other: right if side == left else left
  _open_time: valve_time * (left_scale if side == left else right_scale)

timers: {go: {output: go_cue, duration: 10 ms}}

states:
  sample:
    output: {left_tone: side == left, right_tone: side == right}
    on: {spouts.in: too_early}
    after: {sample_time: delay}
  too_early: {on: {spouts.in: too_early}, after: {1.2 s: sample}}   # then the tone begins again
  delay: {on: {spouts.in: delay}, after: {delay_time: answer}}
  answer: {start: go, on: {side.in: paid, _other.in: wrong}, after: {10 s: ignored}}
  paid:
    record: {choice: side, correct: true, outcome: hit}
    water: {port: side, time: _open_time}
    then: drink
  drink: {after: {1.5 s: settle}}
  wrong: {record: {choice: _other, correct: false, outcome: error}, after: {0.1 s: settle}}
  ignored: {record: {outcome: no_answer}, then: settle}
  settle: {on: {spouts.in: settle}, after: {1.5 s: end}}            # until 1.5 s with no lick
