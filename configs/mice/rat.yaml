format: 1
species: rat
about: A trained rat that judges the offset between two poles (after Deutsch et al. 2019).

model: threshold_choice          # or threshold_reward, whose threshold follows the rewarded side
parameters: {sigma: 2, eta: -0.3, rho: 0}    # in mm; a negative eta repeats the last side

home: arena
sippers: [left, right]
sensor: outside

reaction_time: 1 s               # from passing the door to a sipper
travel_time: 0.8 s
check_time: 0.4 s
drink_time: 2 s
rest_time: 0.8 s

thirst: 8 mL
thirst_spread: 0.3
patience: 60
