format: 1
board: r2plus-v23
ports: {spout: 1}
devices: {flex: {flex: {rate: 200 Hz, inputs: {force: 1}}}}
