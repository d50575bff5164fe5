format: 1
extends: pole_localization
about: Pole localization with one size of offset for each block (after Deutsch et al. 2019).

parameters:
  sizes: {default: [8 mm, 4 mm, 2 mm, 1 mm], min: 0.01 mm, max: 100 mm, about: In block order.}
  block_length: {default: 20, min: 1, about: Trials in a block.}
  largest: null                          # null removes what the staircase used
  smallest: null
  step_down: null
  step_up: null

trial:
  block: {blocks: {length: block_length, draw: sizes, into: size, order: cycle}}
  size: null
  side: shuffled([left, right], 5)
