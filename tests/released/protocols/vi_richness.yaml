format: 1
extends: vi
about: VI with a lean side of 0.1 and a rich side from 0.4 to 0.8 (López-Yépez et al. 2021).

parameters:
  pairs: [[0.1, 0.4], [0.4, 0.1], [0.1, 0.5], [0.5, 0.1],
          [0.1, 0.6], [0.6, 0.1], [0.1, 0.8], [0.8, 0.1]]
