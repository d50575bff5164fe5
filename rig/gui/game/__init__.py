"""The foraging task for people: a protocol on a simulated board, with keys as its ports."""
