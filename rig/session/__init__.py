"""Running a session: the trial loop, stop rules, the journal and its tables."""
