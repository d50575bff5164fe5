format: 1
extends: dt
about: A mouse that has yet to learn to follow a light and to hold still.

learning: {follow: 0.4 %, hold: 2 %}
