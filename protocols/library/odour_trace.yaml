# After OdorWater_VariableProbability, in github.com/mgcampb/BpodProtocols.
format: 1
about: An odour, a second's wait, and then water with that odour's own chance.
defaults: {box: spout_odours, mouse: expert}

parameters:
  reward: {default: 4 uL, min: 0.5 uL, max: 20 uL}
  chances: {default: [1, 0], min: 0, max: 1, about: "Of water, after odour 1 and odour 2."}
  # Once this task is a stage of its curriculum, give each mouse its own order:
  #   rig subject set M12 "valves=[odour_b, odour_a]" --reason counterbalancing
  valves: {default: [odour_a, odour_b], choices: [odour_a, odour_b], about: Of odours 1 and 2.}

trial:
  odour: shuffled([1, 2], 5)                        # five of each in every ten trials
  valve: item(valves, odour)
  pays: chance(item(chances, odour))
  interval: min(8 s + exponential(4 s), 20 s)

states:
  foreperiod: {output: [marker_1, marker_2], after: {0.5 s: smell}}
  smell: {output: [marker_1, marker_2, carrier, valve], after: {1 s: trace}}
  trace: {output: [marker_1, marker_2], after: {1 s: outcome}}
  outcome:
    record: {rewarded: pays}
    water: {port: spout, volume: reward, if: pays}
    then: rest
  rest: {after: {interval: end}}

measure:
  early_licks: count(spout.in, during=smell) + count(spout.in, during=trace)

stop: {trials: 160}
