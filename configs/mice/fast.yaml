format: 1
extends: tireless
about: Far quicker than a real mouse, to put a driver under strain.

reaction_time: 40 ms
travel_time: 20 ms
check_time: 40 ms
drink_time: 20 ms
rest_time: 0 s
explore_time: 0.1 s
