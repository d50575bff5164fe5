format: 1
about: From a naive mouse to the baited foraging task (López-Yépez et al. 2021).

# A new subject starts in the first stage. Rules are judged after each session.
stages:
  free_water:
    protocol: free_water
    parameters: {max_trials: 20}
    move_on: {trials: 20}
  follow_light:
    protocol: follow_light
    move_on:
      trials: 100                  # the paper gives the 80 %; the count and window are Rig's
      mean:
        correct: {above: 80 %, window: 100}
  vi:
    protocol: vi
