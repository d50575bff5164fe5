format: 1
about: Three nose ports, and a screen that another program on this computer draws.

ports: {left: 1, center: 2, right: 3}
programs: {screen: {osc: 7110}}
