format: 1
extends: vi_contrast
about: VI with a lean side of 0.1, and a rich side drawn for each session (López-Yépez et al. 2021).

parameters:
  pairs: [[0.1, 0.4], [0.1, 0.5], [0.1, 0.6], [0.1, 0.8]]
