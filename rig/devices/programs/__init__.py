"""Other programs: those that states tell things, and recorders that run for a whole session."""
