format: 1
extends: vi
about: VI with small, medium and large contrast between the sides (López-Yépez et al. 2021).

parameters:
  pairs: [[0.4, 0.6], [0.6, 0.4], [0.3, 0.7], [0.7, 0.3], [0.2, 0.8], [0.8, 0.2]]
