format: 1
# These limits are examples. Set them to what your own animal licence says.

water:                             # for mice
  daily_minimum: 1 mL              # for each restricted animal, earned and given together
  per_gram: 0 uL                   # of body weight; the larger of the two applies
  target_weight: null              # such as 85 %: top up 1 mL for each gram below it
  most_top_up: 3.5 mL              # no more is suggested, and more needs confirming
  gel_water: 90 %                  # of a gel's weight; see its label
  shortest_bottle: 15 min          # a day with a bottle for this long needs nothing more

weight:                            # shares are of the baseline, net of the implant
  warn_below: 85 %
  stop_below: 80 %                 # a session then needs a recorded override
  plausible_change: 10 %           # from the last weight; more needs confirming
  weigh_before_session: true
  weigh_every: 3 days              # a restricted animal that goes longer is a concern
  fast_loss: 5 %                   # within three days; 0 % for never

species:                           # one with no rule here cannot be restricted
  rat: {daily_minimum: 10 mL, per_gram: 40 uL}

calibration:
  remind_after: 30 days
  tolerance: 10 %                  # of a spot check

warnings:
  shortest_drink: 0.4 s            # shorter stays after rewards suggest a dry valve; 0 s for never
  early_quit: 33 %                 # of the subject's usual trials; 0 % for never
  left_in_box: 60 min              # after a session, with nothing entered for it; 0 s for never
