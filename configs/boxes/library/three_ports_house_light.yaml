format: 1
about: Three nose ports and a house light.

ports: {left: 1, center: 2, right: 3}
outputs: {house: PWM4}
