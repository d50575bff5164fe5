format: 1
about: Go/no-go. A poke pays while the centre is lit, and costs a time-out during the tone.
defaults: {box: ttl}

parameters:
  reward: {default: 2 uL, min: 0.5 uL, max: 10 uL, about: Water for a hit.}
  p_go: {default: 0.5, min: 0, max: 1, about: Share of go trials.}
  response_window: {default: 2 s, min: 0.1 s, max: 60 s, about: How long the cue lasts.}
  time_out: {default: 4 s, min: 0 s, max: 60 s, about: Pause after a false alarm.}
  idle_limit: {default: 10 min, min: 0.1 s, about: Stop after this long without a hit.}

trial:
  go: chance(p_go)
  quiet: exponential(1 s, 1 s, 4 s)      # so that the cue cannot be timed

states:
  withhold:
    on: {center.in: withhold}            # a poke starts the quiet time again
    after: {quiet: go_cue if go else no_go_cue}
  go_cue:
    light: [center]
    on: {center.in: hit}
    after: {response_window: miss}
  no_go_cue:
    output: [tone]
    on: {center.in: false_alarm}
    after: {response_window: correct_rejection}
  hit:
    record: {outcome: hit, correct: true}
    water: {port: center, volume: reward}
    then: drink
  miss:
    record: {outcome: miss, correct: false}
    then: end
  false_alarm:
    record: {outcome: false_alarm, correct: false}
    after: {time_out: end}
  correct_rejection:
    record: {outcome: correct_rejection, correct: true}
    then: end
  drink:
    after: {1 s: end}

measure:
  reaction: first(hit.entered, false_alarm.entered) - first(go_cue.entered, no_go_cue.entered)

stop:
  idle: idle_limit
  engaged: outcome == hit                # trials run by the clock, with or without a mouse
