# After TrainingChoiceWorld, by the International Brain Laboratory
# (github.com/int-brain-lab/iblrig). The trial itself is that of ibl_biased.
format: 1
about: Learn to centre a Gabor with a wheel, at contrasts that grow fainter from day to day.
extends: ibl_biased

parameters:
  reward: 3 uL
  gain: 8
  first_level: {default: 1, choices: [1, 2, 3, 4, 5, 6], about: The line of `contrasts`.}
  contrasts:
    - [100 %, 50 %]
    - [100 %, 50 %, 25 %]
    - [100 %, 50 %, 25 %, 12.5 %]
    - [100 %, 50 %, 25 %, 12.5 %, 6.25 %]
    - [100 %, 50 %, 25 %, 12.5 %, 6.25 %, 0 %]
    - [100 %, 25 %, 12.5 %, 6.25 %, 0 %]

trial:
  block: null
  p_left: null
  # Level 1 is passed at over 80 % correct in the last 50 trials of each contrast on each side, and
  # level 2 likewise at 25 % contrast. Each later level lasts 200 trials.
  level:
    running:
      start: first_level
      next: level + 1
      max: 6
      when: >
        (level == 1 and recent(correct, 50, where=side == left and contrast == 100 %) > 80 %
                    and recent(correct, 50, where=side == right and contrast == 100 %) > 80 %
                    and recent(correct, 50, where=side == left and contrast == 50 %) > 80 %
                    and recent(correct, 50, where=side == right and contrast == 50 %) > 80 %)
        or (level == 2 and recent(correct, 50, where=side == left and contrast == 25 %) > 80 %
                       and recent(correct, 50, where=side == right and contrast == 25 %) > 80 %)
        or (level >= 3 and repeats(level) >= 200)
  # An error at an easy contrast is given again, most often on the side that the animal neglects:
  # one that mostly turns rightward, as a Gabor on the left asks, gets one on the right.
  repeat: previous(choice != none and not correct and contrast >= 50 %, false)
  _rightward: otherwise(mean(choice == left), 0.5)
  _on_the_left: normal(_rightward, 0.5) < 0.5 if repeat else chance(0.5)
  contrast: previous(contrast, 1) if repeat else choice(item(contrasts, level))
  side: left if _on_the_left else right

carry:                                              # to this animal's next session
  first_level: level
  gain: 4 if total(choice != none) >= 200 else gain
  reward: >
    reward - (0.1 uL if trial > 200 else 0 uL)
           + (0.1 uL if total(earned) < 1 mL * (subject.weight / 25 g) else 0 uL)
