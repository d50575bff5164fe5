format: 1
extends: vi
about: VI with a small, medium or large contrast in each session (López-Yépez et al. 2021).

parameters:
  pairs:
    default: [[0.4, 0.6], [0.3, 0.7], [0.2, 0.8]]
    about: Baiting probabilities of the lean and the rich side; each session draws one pair.

session:
  _pair: choice(pairs)
  p_lean: item(_pair, 1)
  p_rich: item(_pair, 2)

trial:
  block:                         # the sides change places at each block
    blocks: {draw: "[[p_lean, p_rich], [p_rich, p_lean]]", order: different}
