# After CuedOutComeTask, by Balázs Hangya's lab (github.com/hangyabalazs/Bpod_r0_5).
format: 1
about: One tone mostly predicts water and the other a puff of air, whatever the animal does.
defaults: {box: spout_speaker, mouse: expert}
labels: [water, air, nothing]
always: {light: spout}

parameters:
  reward: {default: 3 uL, min: 0.5 uL, max: 20 uL}
  free_trials: {default: 10, min: 0, max: 1000, about: In these first trials a lick gives water.}
  after_high: {default: [80 %, 10 %, 10 %], min: 0, max: 1, about: "Water, air and nothing."}
  after_low: {default: [25 %, 65 %, 10 %], min: 0, max: 1, about: "Water, air and nothing."}
  loudness: {default: 40 dB, min: 30 dB, max: 75 dB}

trial:
  free: trial <= free_trials
  cue: none if free else shuffled([high, low], 500)
  _shares: after_high if cue == high else after_low
  outcome: none if free else choice([water, air, nothing], _shares)
  foreperiod: 1 s + redrawn(exponential(1 s), 0 s, 2 s)
  delay: uniform(400 ms, 600 ms)

sounds:
  high: {tone: 10 kHz, duration: 1 s, level: loudness}
  low: {tone: 4 kHz, duration: 1 s, level: loudness}

states:
  begin: {then: free_lick if free else no_licks}
  free_lick: {on: {spout.in: reward}}
  no_licks: {on: {spout.in: no_licks}, after: {1.5 s: get_ready}}
  get_ready: {on: {spout.in: no_licks}, after: {foreperiod: tone}}   # a lick restarts both waits
  tone: {play: cue, light: {spout: false}, after: {1 s: trace}}
  trace:
    after:
      delay: reward if outcome == water else air_puff if outcome == air else omission
  reward: {record: {rewarded: true}, water: {port: spout, volume: reward}, then: drink}
  air_puff: {record: {rewarded: false}, output: puff, after: {0.2 s: drink}}
  omission: {record: {rewarded: false}, then: drink}
  drink: {on: {spout.in: drink}, after: {1 s: end}}                  # until 1 s with no lick

measure:
  early_licks: count(spout.in, during=tone) + count(spout.in, during=trace)

stop: {trials: 1000}
