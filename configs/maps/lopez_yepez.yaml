format: 1
about: The mice of López-Yépez et al. 2021 (figshare 14540283), as Bpod SessionData files.

left: [LeftReward, LeftRewardDelay, NoRewardLeft, LeftInactivated]
right: [RightReward, RightRewardDelay, NoRewardRight, RightInactivated]
rewarded: [LeftReward, RightReward]

columns: {p_left: LeftProbabilities, p_right: RightProbabilities}

optional:
  - LeftRewardDelay
  - RightRewardDelay
  - LeftInactivated
  - RightInactivated
  - LeftProbabilities
  - RightProbabilities

file_name: "{number}_{subject}_FreeChoice*"
