# After follow_the_light: github.com/BrainCircuitsBehaviorLab/demo-village-project.
# It follows two sessions of habituation; docs/library.md has a curriculum for that.
format: 1
about: Poke the centre, then choose the brighter side. Errors cost time from stage 2.
defaults: {box: default, mouse: expert}

parameters:
  stage: {default: 1, choices: [1, 2], about: Carried from the last session.}
  last_was_good: {default: false, about: Whether that session met the criterion. Also carried.}
  rewards: {default: [0.08 mL, 0.05 mL], min: 1 uL, max: 0.1 mL, about: For stages 1 and 2.}
  hard_trials: {default: 50 %, min: 0, max: 1, about: In these the wrong side is lit dimly.}
  dim: {default: 19.6 %, min: 0, max: 1, about: Its brightness; this is 50 of 255.}

trial:
  side: choice([left, right])
  hard: chance(hard_trials)
  _other: right if side == left else left
  _glow: dim if hard else 0

states:
  wait: {interruptible: true, light: center, on: {center.in: choose}}
  choose:
    light: {side: true, _other: _glow}
    on: {side.in: paid, _other.in: wrong}
    after: {10 s: unpaid}
  wrong:                         # in stage 1 the lights stay on, and the 10 s begin again
    light: {side: stage == 1, _other: _glow if stage == 1 else 0}
    after: {0 s if stage == 1 else 1 s: choose if stage == 1 else unpaid}
  paid:
    record: {rewarded: true}
    water: {port: side, volume: "item(rewards, stage)"}
    then: rest
  unpaid: {record: {rewarded: false}, then: rest}
  rest:                          # only the first poke is scored
    record:
      correct: false if count(wrong.entered) > 0 else true if rewarded else none
      choice: none if correct == none else side if correct else _other
    after: {2 s: end}

# Stage 2 follows two good sessions running.
carry:
  last_was_good: trial >= 100 and mean(correct) >= 85 %
  stage: 2 if last_was_good and trial >= 100 and mean(correct) >= 85 % else stage

stop:
  duration: 15 min
  water: 10 mL                   # 100 of these rewards have to fit; lower both for a mouse
