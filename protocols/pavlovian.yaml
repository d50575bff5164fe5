format: 1
about: Pavlovian conditioning. A light predicts water; half the trials add a laser pulse train.
defaults: {box: ttl}

parameters:
  reward: {default: 3 uL, min: 0.5 uL, max: 10 uL, about: Water after the cue.}
  p_reward: {default: 0.9, min: 0, max: 1, about: Share of cues that are followed by water.}
  cue_time: {default: 1 s, min: 0.1 s, max: 30 s, about: How long the light is on.}
  trace_time: {default: 1 s, min: 0 s, max: 30 s, about: From the light going off to the water.}
  brightness: {default: 50 %, min: 0, max: 1, about: Of the cue.}
  pulses: {default: 20, min: 1, max: 255, about: Laser pulses in a train.}
  pulse_rate: {default: 20 Hz, min: 1 Hz, max: 100 Hz, about: Of the laser.}
  pulse_width: {default: 5 ms, min: 0.1 ms, max: 500 ms, about: Of each laser pulse.}
  max_trials: {default: 100, min: 1, about: Stop after this many trials.}

trial:
  stimulated: shuffled([true, false], 2)
  pays: chance(p_reward)
  interval: exponential(6 s, 5 s, 25 s)

timers:
  train: {output: laser, duration: pulse_width, rate: pulse_rate, pulses: pulses}

states:
  rest:
    after: {interval: laser_on if stimulated else cue}
  laser_on:
    start: [train]
    then: cue
  cue:
    light: {center: brightness}
    after: {cue_time: trace}
  trace:
    after: {trace_time: outcome}
  outcome:
    record: {rewarded: pays}
    water: {port: center, volume: reward, if: pays}
    then: drink
  drink:
    after: {2 s: end}

measure:
  anticipation: count(center.in, during=cue) + count(center.in, during=trace)

stop:
  trials: max_trials
