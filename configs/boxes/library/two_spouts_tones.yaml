format: 1
about: A head-fixed animal with two spouts, and three tone generators that are switched by lines.

ports: {left: 1, right: 2}
outputs: {left_tone: PWM3, right_tone: PWM4, go_cue: BNC1}
