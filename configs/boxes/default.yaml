format: 1
about: Three nose ports, each with a beam, a light and a valve.

ports: {left: 1, center: 2, right: 3}
