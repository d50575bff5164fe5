format: 1
about: Three nose ports, with a tone generator and a laser on the BNC outputs.

ports: {left: 1, center: 2, right: 3}
outputs: {tone: BNC1, laser: BNC2}
