format: 1
about: Three nose ports, and a WavePlayer with one speaker.

ports: {left: 1, center: 2, right: 3}
speaker: {wave_player: {module: 1, serial_number: "1002", left: 1}}   # put your number here
