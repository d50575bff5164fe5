format: 1
about: The Allen Institute for Neural Dynamics' dynamic foraging sessions, as NWB files.

left: {animal_response: 0}
right: {animal_response: 1}
rewarded: {rewarded_historyL: 1, rewarded_historyR: 1}   # earned; free water does not count

columns: {p_left: reward_probabilityL, p_right: reward_probabilityR}
optional: [reward_probabilityL, reward_probabilityR]
