format: 1
about: An arena with a water port, and a door to a platform with two poles and two sippers.

ports: {left: 1, arena: 2, right: 3}
inputs: {outside: BNC1}          # high while the rat is beyond the door
modules: {motors: 1}             # moves the poles and the door
