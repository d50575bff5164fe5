"""Running a session: the trial loop, stop rules, commands and resuming."""
