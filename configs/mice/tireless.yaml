format: 1
extends: dt
about: The double-trace mouse, but it never slows down or quits. For long runs.

thirst: null
patience: null
