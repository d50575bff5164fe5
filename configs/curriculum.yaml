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
    # To have `rig cohort` say who is ready, take the # off these lines and set your own figures.
    # move_on:
    #   to: ready
    #   each:
    #     trials: {at_least: 200, sessions: 3}
    #     side_bias: {below: 25 %, sessions: 3}
    #     rich_side: {above: 55 %, sessions: 3}
