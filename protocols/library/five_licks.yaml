# After LickToGetReward_5, in github.com/jtakatoh/Bpod.
format: 1
about: After a tone, five licks within ten seconds earn water.
defaults: {box: spout_speaker, mouse: expert}

parameters:
  reward: {default: 2 uL, min: 0.5 uL, max: 20 uL}
  needed: {default: 5, min: 1, max: 100, about: The licks that earn it.}
  lick_time: {default: 10 s, min: 0.5 s, max: 60 s, about: The time that there is for them.}

trial:
  interval: uniform(5 s, 10 s)

sounds:
  cue: {tone: 8 kHz, duration: 0.2 s, level: 50 %}

counters:
  licks: {event: lick.rise, count: needed}

states:                                             # `marker` is on in all but the interval
  wait: {after: {interval: tone}}
  tone: {output: marker, play: cue, after: {0.2 s: licking}}
  licking:
    output: marker
    reset: licks                                    # those before now do not count
    on: {licks.reached: paid}
    after: {lick_time: too_few}
  paid:
    output: marker
    record: {rewarded: true}
    water: {port: spout, volume: reward}
    then: drink
  drink: {output: marker, after: {5 s: end}}
  too_few: {record: {rewarded: false}, then: end}

stop: {trials: 200}
