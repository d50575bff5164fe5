format: 1
extends: vi
about: VI at 0.1:0.4, with short, medium or long blocks in each session (López-Yépez et al. 2021).

parameters:
  block_length: null
  block_lengths:
    default: [[14, 54], [55, 96], [97, 136]]    # the paper's terciles
    min: 1
    about: Fewest and most trials in a block; each session draws one range.
  pairs: [[0.1, 0.4], [0.4, 0.1]]

session:
  _range: choice(block_lengths)
  shortest_block: item(_range, 1)
  longest_block: item(_range, 2)

trial:
  block:                         # a repeated pair would join two blocks into one
    blocks: {length: "integer(shortest_block, longest_block)", order: different}
