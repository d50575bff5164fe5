# What `rig game` tells and asks its player. To change it, copy it into the lab folder.
format: 1
protocol: apple_game

title: The orchard
instructions: |
  Two apple trees stand behind a gate. Collect as many apples as you can.

  1. Hold down the SPACE BAR until the gate opens. If you let go early, the wait starts again.

  2. When your figure has stopped walking, pick a tree with the LEFT or RIGHT ARROW key.

  3. If an apple falls, it is yours. Often none will.

  Play somewhere quiet. It takes 20 to 30 minutes. A message will say when you have played
  enough, and a few questions follow. You can stop at any time by pressing ESCAPE; before that
  message, your game is then left out of the study.

blocks: 6                        # the notice comes when this many are done
notice: |
  You have played enough, and may stop now. You are welcome to play on: ESCAPE takes you to the
  questions whenever you like.

questions:                       # with `choices`, a `number` range, or neither for free text
  age:
    ask: How old are you, in years?
    number: [1, 120]
  gender:
    ask: What is your gender?
    choices: [Woman, Man, Other, Prefer not to say]
  attention:
    ask: How much of the time did the game have your full attention?
    choices: [Hardly any, Some, Most, All]
  strategy:
    ask: How did you decide which tree to pick?
