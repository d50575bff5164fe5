format: 1
about: The expert earns in every task of the library, and the explorer finds every path.

protocols: library
sessions: 1
stop: {trials: 400, duration: 24 h, water: 100 mL}
expect:
  water: true
  endings: true
  edges: true

cohorts:
  expert:
    mice: 1
    mouse: expert
    expect: {earns: true}
  explorer:
    mice: 1
    mouse: explorer
    expect:
      reached:
        except:                    # the default parameters rule these out
          - "brighter_side/wrong: after 0 s if stage == 1 else 1 s -> unpaid"
          - "light_2afc/delay: side.out -> unpaid"
          - "light_2afc_analog/delay: side.out -> unpaid"
          - "time_investment/in_left: left.out -> gave_up"
          - "time_investment/in_right: right.out -> gave_up"
          - "tone_2afc/miss: then -> drink"
