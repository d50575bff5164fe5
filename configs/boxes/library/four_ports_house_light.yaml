format: 1
about: Two centre ports, one above the other, with two side ports and a house light.

ports: {left: 1, upper: 2, lower: 3, right: 4}
outputs: {house: BNC1}
