"""Keeping watch with nobody there: looking, syncing, and sending word of what is wrong.

`keeper` runs it all, and holds the latest `view`. `news` decides what is to be said, `alerter`
sees that it is said once, and a `courier` process says it. `memory` is what outlasts a restart.
"""
