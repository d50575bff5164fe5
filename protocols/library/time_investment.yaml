# After the Ott lab's task: github.com/Ott-Decision-Circuits-Lab/2ArmBanditVariant.
# For its blocks, set rich=1 and lean=0.4. To measure time investment, set catch_trials=true.
format: 1
about: A two-armed bandit. How long the animal waits in an empty side shows its confidence.
defaults: {box: default, mouse: expert}
groups: {sides: [left, right]}

parameters:
  reward: {default: 30 uL, min: 1 uL, max: 100 uL}
  rich: {default: 0.5, min: 0, max: 1, about: The chance of a bait on the better side.}
  lean: {default: 0.5, min: 0, max: 1, about: The same on the other side.}
  shortest_delay: {default: 0 s, min: 0 s, max: 30 s, about: From the choice to its outcome.}
  extra_delay: {default: 0 s, min: 0 s, max: 10 s, about: The mean of an exponential addition.}
  catch_trials: {default: false, about: An empty side keeps the animal waiting for 30 s.}
  forgiven: {default: 0.2 s, min: 1 ms, max: 5 s, about: A shorter exit is not giving up.}

trial:
  block:
    blocks: {length: [100, 150], order: different,
             draw: [[rich, lean], [lean, rich]], into: [p_left, p_right]}
  baited_left: chance(p_left)    # drawn afresh: no bait is kept
  baited_right: chance(p_right)
  delay: min(shortest_delay + extra_delay * exponential(1), 30 s)
  _left_delay: 30 s if catch_trials and not baited_left else delay
  _right_delay: 30 s if catch_trials and not baited_right else delay

states:
  begin: {after: {0.5 s: wait}}
  wait: {light: center, on: {center.in: holding}, after: {20 s: rest}}
  holding: {light: center, on: {center.out: broke}, after: {0.35 s: choose}}
  broke: {record: {held: false}, after: {1 s: rest}}
  choose:
    record: {held: true}
    light: sides
    on: {left.in: in_left, right.in: in_right}
    after: {10 s: gave_up}
  in_left:
    record: {choice: left}
    on: {left.out: gave_up}
    grace: forgiven
    after: {_left_delay: pay_left if baited_left else empty}
  in_right:
    record: {choice: right}
    on: {right.out: gave_up}
    grace: forgiven
    after: {_right_delay: pay_right if baited_right else empty}
  pay_left: {record: {rewarded: true}, water: {port: left, volume: reward}, then: drink}
  pay_right: {record: {rewarded: true}, water: {port: right, volume: reward}, then: drink}
  drink: {on: {sides.empty: rest}, grace: 0.5 s}            # until it has been out for 0.5 s
  empty: {record: {rewarded: false}, then: rest}
  gave_up:                       # with no choice, nothing was invested and the cell is empty
    record: {rewarded: false, invested: "last(sides.out) - first(sides.in, during=choose)"}
    then: rest
  rest: {after: {3 s: end}}

stop:
  water: 15 mL                   # for a rat
