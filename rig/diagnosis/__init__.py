"""Finding out whether a board is what Rig takes it for: trace replay, and the acceptance test."""
