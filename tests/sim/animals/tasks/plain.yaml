format: 1
ports: {left: 1, center: 2, right: 3}
inputs: {lick: BNC1, lever: BNC2}
