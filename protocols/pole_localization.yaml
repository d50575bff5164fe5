format: 1
about: Rats judge which of two poles is nearer, on a staircase (after Deutsch et al. 2019).
defaults: {box: pole_arena, mouse: rat}

# The motors take: [1] go to the reset position; [2, side, mm, hundredths] set the offset, with
# side 1 for positive and 0 for negative; [3, 1] open the door; [3, 0] close it.

parameters:
  reward: {default: 30 uL, min: 5 uL, max: 100 uL, about: Water for a correct choice.}
  return_reward: {default: 15 uL, min: 5 uL, max: 100 uL, about: Water back in the arena.}
  move_time: {default: 1.5 s, min: 0 s, max: 30 s, about: What the motors need for one move.}
  largest: {default: 20 mm, min: 0.1 mm, max: 100 mm, about: The first and the largest offset.}
  smallest: {default: 0.1 mm, min: 0.01 mm, max: 100 mm, about: The smallest offset.}
  step_down: {default: 0.1, min: 0, max: 1, about: "After a correct trial, in log10 units."}
  step_up: {default: 0.3, min: 0, max: 1, about: After an error. These steps settle at 75 %.}
  idle_limit: {default: 10 min, min: 0.1 s, about: Stop after this long without a trial.}

trial:
  size:
    staircase:
      {start: largest, min: smallest, max: largest,
       scale: log, down: step_down, up: step_up, correct: correct}
  side: choice([left, right])            # right is the positive side
  hundredths: round(size / 0.01 mm)
  offset: hundredths * (0.01 mm if side == right else -0.01 mm)

states:
  reset_poles:                           # always, so that the sound of the move tells nothing
    send: {motors: [1]}
    after: {move_time: set_poles}
  set_poles:
    send:
      motors:
        - 2
        - side == right
        - floor(hundredths / 100)
        - mod(hundredths, 100)
    after: {move_time: open_door}
  open_door:
    send: {motors: [3, 1]}
    then: wait
  wait:
    interruptible: true
    on: {outside.high: judge}
  judge:
    on: {left.in: licked_left, right.in: licked_right}
  licked_left:
    record: {choice: left, correct: side == left, rewarded: correct}
    water: {port: left, volume: reward, if: side == left}
    then: come_back
  licked_right:
    record: {choice: right, correct: side == right, rewarded: correct}
    water: {port: right, volume: reward, if: side == right}
    then: come_back
  come_back:                             # the door stays open until the rat is at the arena port
    on: {arena.in: welcome}
  welcome:
    send: {motors: [3, 0]}
    water: {port: arena, volume: return_reward}
    then: end

measure:
  reaction: first(left.in, right.in, during=judge) - first(judge.entered)

stop:
  idle: idle_limit
  water: 20 mL
  send: {motors: [3, 1]}                 # leave the door open, wherever the rat is
