format: 1
extends: vi
about: VI with blocks from very short to long, at 0.1:0.4 (López-Yépez et al. 2021).

parameters:
  block_length: [14, 136]        # the paper's terciles are 14-54, 55-96 and 97-136
  pairs: [[0.1, 0.4], [0.4, 0.1]]

trial:
  block: {blocks: {order: different}}    # a repeated pair would join two blocks into one
