"""What is on record: subjects, weights, sessions, stages, and who holds which board."""
